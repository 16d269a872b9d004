// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of one measurement. The client prints the figures as JSON. */
#include "beside.h"
#include "channel.h"
#include "host.h"
#include "meter.h"
#include "settings.h"
#include "tests.h"

int main(int argc, char **argv)
{
	int channel;

	parse_settings(argv + parse_options(argc, argv, "address=SERVER [serve=1] NAME=VALUE..."));
	channel = channel_open(settings.serve ? NULL : settings.address);
	if (is(settings.test, "idle")) {
		run_idle(channel);
		return 0;
	}
	beside_start(channel);
	if (is(settings.test, "stream") || is(settings.test, "latency"))
		run_traffic(channel);
	else if (is(settings.test, "connect"))
		run_connect(channel);
	else if (is(settings.test, "udp_stream"))
		run_udp_stream(channel);
	else if (is(settings.test, "udp_latency"))
		run_udp_latency(channel);
	else
		run_control(channel);
	beside_stop(channel);
	meter_report(channel);
	return 0;
}

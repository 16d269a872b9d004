// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Both ends must be on one machine, where nothing else is going on. */
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "channel.h"
#include "meter.h"
#include "rig.h"
#include "tests.h"

#define SLICES 5

/* The quietest slice leaves out the kernel's own occasional work, but not a periodic timer. */
static double switches_per_second(void)
{
	uint64_t fewest = UINT64_MAX;

	for (int i = 0; i < SLICES; i++) {
		uint64_t before = proc_number("/proc/stat", "ctxt ", 0), switches;

		usleep(settings.milliseconds * 1000 / SLICES);
		switches = proc_number("/proc/stat", "ctxt ", 0) - before;
		fewest = MIN(fewest, switches);
	}
	return fewest * SLICES * 1000.0 / settings.milliseconds;
}

static double available_bytes(void)
{
	return proc_number("/proc/meminfo", "MemAvailable:", 0) * KIB;
}

void run_idle(int channel)
{
	double switches = settings.serve ? 0 : switches_per_second();
	double available = available_bytes();

	channel_barrier(channel);
	rig_open(channel);
	channel_barrier(channel);
	if (!settings.serve) {
		switches = switches_per_second() - switches;
		printf("{\"wake-ups\": %g, \"memory\": %g}\n", MAX(switches, 0),
		       (available - available_bytes()) / (2 * settings.qps));
	}
	channel_barrier(channel);
}

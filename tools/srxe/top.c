// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* srxe top */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "command.h"
#include "deadline.h"
#include "files.h"
#include "resources.h"

#define MAX_INTERVAL	3600
#define CLEAR_SCREEN	"\033[H\033[J"
#define QP_COLUMNS	"%9s %-4s %-5s %-23s %8s %8s %8s %8s  %s\n"

static const char *const qp_counters[] = {
	"tx_packets", "tx_bytes", "rx_packets", "rx_bytes", "resent_packets", "dropped_packets",
};

/* The device's counters that its summary covers. */
static const struct {
	const char *label;
	const char *packets;
	const char *bytes;
} flows[] = {
	{ "sent", "tx_packets", "tx_bytes" },
	{ "received", "rx_packets", "rx_bytes" },
	{ "within this host", "local_packets", "local_bytes" },
};

static json_object *member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static void sample_port(json_object *port, const char *device, int number, json_object *all_qps)
{
	json_object *qps = put_object(port, "qps");

	put_string(port, "device", device);
	put_number(port, "port", number);
	json_object_object_add(port, "counters", read_counters(device, number));
	for (size_t i = 0; i < json_object_array_length(all_qps); i++) {
		json_object *qp = json_object_array_get_idx(all_qps, i);

		/* A QP has no port until it leaves RESET. */
		if ((number_in(qp, "port") ?: 1) == number)
			json_object_object_add(qps, string_in(qp, "qpn"), json_object_get(qp));
	}
}

/* An object of ports by "DEVICE/PORT", each with its QPs by number. */
static json_object *sample(const char *only)
{
	json_object *ports = must(json_object_new_object());
	const char **devices = names_in(RDMA_CLASS);

	for (const char **device = devices; *device; device++) {
		const char **numbers;
		json_object *qps;

		if (only && strcmp(only, *device))
			continue;
		numbers = names_in(text(RDMA_CLASS "/%s/ports", *device));
		qps = read_qps(*device);
		for (const char **number = numbers; *number; number++)
			sample_port(put_object(ports, text("%s/%s", *device, *number)), *device,
				    atoi(*number), qps);
		json_object_put(qps);
		free(numbers);
	}
	free(devices);
	return ports;
}

/* A counter that has fallen belongs to a new device or QP. Rounding up shows rare events. */
static void put_rate(json_object *rates, const char *name, json_object *now, json_object *before,
		     int64_t ms)
{
	uint64_t value = number_in(now, name), earlier = number_in(before, name);
	uint64_t growth = value < earlier ? value : value - earlier;

	put_number(rates, name, (growth * 1000 + ms - 1) / ms);
}

static void add_rates(json_object *port, json_object *before, int64_t ms)
{
	json_object *counters = member(port, "counters"), *rates = put_object(port, "rates");

	json_object_object_foreach(counters, name, value)
		put_rate(rates, name, counters, member(before, "counters"), ms);
	json_object_object_foreach(member(port, "qps"), qpn, qp) {
		rates = put_object(qp, "rates");
		for (size_t i = 0; i < ARRAY_SIZE(qp_counters); i++)
			if (member(qp, qp_counters[i]))
				put_rate(rates, qp_counters[i], qp, member(member(before, "qps"), qpn), ms);
	}
}

static const char *scaled(json_object *object, const char *name)
{
	double value = number_in(object, name);
	const char *unit = " kMGTPE";

	if (!member(object, name))
		return "-";
	for (; value >= 1000; unit++)
		value /= 1000;
	return *unit == ' ' ? text("%.0f", value) : text("%.1f%c", value, *unit);
}

static bool is_summarised(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(flows); i++)
		if (!strcmp(name, flows[i].packets) || !strcmp(name, flows[i].bytes))
			return true;
	return false;
}

static void show_counters(json_object *counters, json_object *rates)
{
	for (size_t i = 0; i < ARRAY_SIZE(flows); i++)
		if (member(counters, flows[i].packets))
			say("  %-28s %8s packets/s %8s bytes/s\n", flows[i].label,
			    scaled(rates, flows[i].packets), scaled(rates, flows[i].bytes));
	json_object_object_foreach(counters, name, value)
		if (json_object_get_uint64(value) && !is_summarised(name))
			say("  %-28s %8s/s %16s in all\n", name, scaled(rates, name),
			    scaled(counters, name));
}

static uint64_t activity(const void *slot)
{
	json_object *rates = member(*(json_object *const *)slot, "rates");

	return number_in(rates, "tx_packets") + number_in(rates, "rx_packets") +
	       number_in(rates, "dropped_packets");
}

static int busiest_first(const void *a, const void *b)
{
	return (activity(a) < activity(b)) - (activity(a) > activity(b));
}

static void show_qp(json_object *qp)
{
	json_object *rates = member(qp, "rates");
	const char *program = string_in(qp, "program");

	say(QP_COLUMNS, string_in(qp, "qpn"), string_in(qp, "type"), string_in(qp, "state"),
	    member(qp, "pid") ? text("%s %s", program, string_in(qp, "pid")) : program,
	    scaled(rates, "tx_bytes"), scaled(rates, "rx_bytes"), scaled(rates, "resent_packets"),
	    scaled(rates, "dropped_packets"),
	    string_in(qp, member(qp, "failure") ? "failure" : "last_drop"));
}

static void show_port(json_object *shown, json_object *port, size_t max_qps)
{
	json_object *qps = put_array(shown, "qps");
	json_object_iter qp;
	size_t count;

	json_object_object_foreach(port, key, value)
		if (strcmp(key, "qps"))
			json_object_object_add(shown, key, json_object_get(value));
	json_object_object_foreachC(member(port, "qps"), qp)
		json_object_array_add(qps, json_object_get(qp.val));
	count = json_object_array_length(qps);
	json_object_array_sort(qps, busiest_first);

	say("%s/%s\n", string_in(port, "device"), string_in(port, "port"));
	show_counters(member(port, "counters"), member(port, "rates"));
	say(QP_COLUMNS, "QP", "TYPE", "STATE", "PROGRAM", "TX B/s", "RX B/s", "RESENT/s", "DROPS/s",
	    "WHY");
	for (size_t i = 0; i < count && i < max_qps; i++)
		show_qp(json_object_array_get_idx(qps, i));
	if (count > max_qps)
		say("%9s %zu more\n", "and", count - max_qps);
	say("\n");
}

static void show(json_object *ports, json_object *before, int64_t ms)
{
	json_object *document = must(json_object_new_object()), *shown = put_array(document, "ports");
	size_t max_qps = SIZE_MAX;
	struct winsize screen;

	put_number(document, "interval_ms", ms);
	if (!json_output && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) && screen.ws_row) {
		fputs(CLEAR_SCREEN, stdout);
		/* Half the screen is left for the counters. */
		max_qps = screen.ws_row / 2 / (json_object_object_length(ports) ?: 1);
	}
	json_object_object_foreach(ports, name, port) {
		add_rates(port, member(before, name), ms);
		show_port(append_object(shown), port, max_qps);
	}
	emit_json(document);
}

static enum exit_status watch(const char *device, unsigned int seconds, uint64_t count)
{
	int64_t sampled = now_ms();
	json_object *before = sample(device);

	if (!json_object_object_length(before)) {
		complain("there is no RDMA device%s; 'srxe status' tells more",
			 device ? text(" named %s", device) : "");
		return EXIT_PROBLEM;
	}
	while (count-- && !ferror(stdout)) {
		int64_t earlier = sampled;
		json_object *ports;

		sleep(seconds);
		sampled = now_ms();
		ports = sample(device);
		show(ports, before, sampled - earlier);
		json_object_put(before);
		before = ports;
		forget_texts();
	}
	json_object_put(before);
	return EXIT_OK;
}

static enum exit_status run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'n' },
		{},
	};
	uint64_t count = UINT64_MAX;
	const char *device = NULL;
	unsigned int seconds = 1;

	for (int letter; (letter = next_option(argc, argv, options)) != -1;) {
		if (letter == 'd')
			device = optarg;
		else if (letter == 'i')
			seconds = number_argument("the interval", optarg, 1, MAX_INTERVAL);
		else
			count = number_argument("the count", optarg, 1, UINT32_MAX);
	}
	if (optind < argc)
		usage_error("top takes no argument; name a device with -d");
	return watch(device, seconds, count);
}

const struct command top_command = {
	.name = "top",
	.summary = "Watch rates, resends and drops, for each device and QP",
	.help = "Usage: srxe top [OPTION]...\n"
		"Shows each device's rates and every counter that is not 0, then its QPs, the\n"
		"busiest first. Ctrl-C ends it.\n\n"
		"  -d, --device DEVICE     only this device\n"
		"  -i, --interval SECONDS  the time between reports (1)\n"
		"  -n, --count N           end after N reports\n"
		"  -j, --json              print one JSON object a line for each report\n",
	.run = run,
};

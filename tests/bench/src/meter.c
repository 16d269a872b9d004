// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "beside.h"
#include "buffer.h"
#include "channel.h"
#include "meter.h"
#include "settings.h"

#define NS_PER_MS 1000000ull
#define MOST_DURATIONS (16 * MIB)
#define IDLE_COLUMN 3
#define IOWAIT_COLUMN 4

struct moment {
	uint64_t ns;
	uint64_t idle_ticks;
	uint64_t beside_bytes;
};

bool meter_closed;
static uint64_t started_ns, operations_counted, *durations, timed;
static struct moment opened;
static struct reading reading;

/* Idle time is measured exactly, while the kinds of busy time are only sampled at ticks. */
static struct moment moment_at(uint64_t ns)
{
	return (struct moment){
		.ns = ns,
		.idle_ticks = proc_number("/proc/stat", "cpu ", IDLE_COLUMN) +
			      proc_number("/proc/stat", "cpu ", IOWAIT_COLUMN),
		.beside_bytes = beside_bytes(),
	};
}

void meter_start(void)
{
	durations = map_anonymous(MOST_DURATIONS * sizeof(*durations));
	started_ns = now_ns();
}

static void close_window(struct moment closed)
{
	double seconds = (closed.ns - opened.ns) / 1e9;
	double idle = (double)(closed.idle_ticks - opened.idle_ticks) / sysconf(_SC_CLK_TCK);

	reading.rate = operations_counted / seconds;
	reading.cpu = (seconds * sysconf(_SC_NPROCESSORS_ONLN) - idle) / operations_counted;
	reading.beside_bandwidth = (closed.beside_bytes - opened.beside_bytes) / seconds;
	meter_closed = true;
}

/* Returns whether the operations fell in the window. */
static bool count_at(uint64_t ns, unsigned int qp, unsigned int operations)
{
	if (meter_closed)
		return false;
	if (!opened.ns) {
		if (ns - started_ns >= settings.warm_up_milliseconds * NS_PER_MS)
			opened = moment_at(ns);
		return false;
	}
	operations_counted += operations;
	reading.per_qp[qp % COUNTED_QPS] += operations;
	if (ns - opened.ns >= settings.milliseconds * NS_PER_MS &&
	    operations_counted >= settings.count)
		close_window(moment_at(ns));
	return true;
}

void meter_count(unsigned int qp, unsigned int operations)
{
	count_at(now_ns(), qp, operations);
}

void meter_time(uint64_t began_ns)
{
	uint64_t ns = now_ns();

	if (count_at(ns, 0, 1) && timed < MOST_DURATIONS)
		durations[timed++] = ns - began_ns;
}

void meter_repeat(void (*operation)(void))
{
	meter_start();
	while (!meter_closed) {
		uint64_t began_ns = now_ns();

		operation();
		meter_time(began_ns);
	}
}

static int ascending(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static double quantile(double share)
{
	return timed ? durations[(size_t)(share * timed)] / 1e9 : 0;
}

void meter_report(int channel)
{
	struct reading theirs;
	double rate;

	if (timed)
		qsort(durations, timed, sizeof(*durations), ascending);
	reading.median = quantile(0.5);
	reading.p99 = quantile(0.99);
	reading.p999 = quantile(0.999);
	channel_swap(channel, &reading, &theirs, sizeof(theirs));
	if (settings.serve)
		return;

	rate = reading.rate + theirs.rate;
	printf("{\"rate\": %g, \"bandwidth\": %g, \"cpu\": %g, \"beside_bandwidth\": %g, ", rate,
	       rate * settings.size, MAX(reading.cpu, theirs.cpu),
	       reading.beside_bandwidth + theirs.beside_bandwidth);
	printf("\"median\": %g, \"p99\": %g, \"p99.9\": %g, \"per_qp\": [", reading.median,
	       reading.p99, reading.p999);
	for (int qp = 0; settings.qps <= COUNTED_QPS && qp < settings.qps; qp++)
		printf("%s%lu", qp ? ", " : "", reading.per_qp[qp] + theirs.per_qp[qp]);
	printf("]}\n");
}

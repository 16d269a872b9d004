/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Counts operations in a window of time. The window opens and closes on an operation, so that
 * a run of a few large messages is not rounded to a whole number of them.
 */
#ifndef METER_H
#define METER_H

#include <stdint.h>

#define COUNTED_QPS 16

struct reading {
	double rate;
	double cpu; /* the whole machine's busy seconds for each operation */
	double beside_bandwidth;
	double median, p99, p999;
	uint64_t per_qp[COUNTED_QPS];
};

extern bool meter_closed;

void meter_start(void);
void meter_count(unsigned int qp, unsigned int operations);
/* Counts one operation that began at @began_ns and has just ended. */
void meter_time(uint64_t began_ns);
/* Repeats and times @operation until the window closes. */
void meter_repeat(void (*operation)(void));
/* The client prints what both ends have measured. */
void meter_report(int channel);

#endif

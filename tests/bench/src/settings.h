/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The NAME=VALUE operands. Both processes get the same ones, but for serve. */
#ifndef SETTINGS_H
#define SETTINGS_H

struct settings {
	const char *address; /* the server's */
	long serve;
	const char *test; /* stream, latency, or another that main.c or control.c names */
	long warm_up_milliseconds;
	long milliseconds;
	long count; /* the run goes on until it has this many operations */

	const char *op; /* one of requests.c */
	const char *qp; /* rc, uc, ud or xrc */
	long qps;
	long size;
	long offset; /* of the buffers in their pages */
	long sges;
	long depth; /* operations in flight on each QP */
	long batch; /* operations for each completion */
	long list; /* post a batch in one call */
	long both_ways;
	const char *beside; /* other traffic on the path: tcp or bulk */

	long events; /* sleep on a completion channel */
	long extended; /* ibv_wr_*() and ibv_start_poll() */
	long inlined;
	long fence;
	long solicited;
	long srq;
	long multicast;
	long timestamps;
	long moderation; /* completions for each event */
	long cq_entries;
	const char *odp; /* explicit or implicit */
	long refault; /* drop the destination's pages before each operation */
};

extern struct settings settings;

void parse_settings(char **operands);
/* False if @setting was not given. */
bool is(const char *setting, const char *value);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What bench_verbs can measure. @channel leads to the other process. */
#ifndef TESTS_H
#define TESTS_H

/* Streams of requests, and round trips. */
void run_traffic(int channel);
/* Verbs that move no data. */
void run_control(int channel);
/* What idle QPs cost. Prints its own figures. */
void run_idle(int channel);
/* rdma_cm connections. */
void run_connect(int channel);
/* The path without RDMA. */
void run_udp_stream(int channel);
void run_udp_latency(int channel);

#endif

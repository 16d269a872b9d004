// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A program beside a load. Until SIGUSR1 it exchanges messages and times its own wake-ups. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "case.h"

#define NAP_US 1000

static volatile sig_atomic_t stopped;
static uint64_t latest_ns, slowest_ns, messages;
static struct pair pair;

static void stop(int signal)
{
	stopped = true;
}

/* Only code that holds the CPU in the kernel can make a real-time thread late. */
static void watch_the_cpu(void)
{
	CHECK_OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 50 }));
	while (!stopped) {
		uint64_t due = now_ns() + NAP_US * 1000, woken;

		usleep(NAP_US);
		woken = now_ns();
		latest_ns = MAX(latest_ns, MAX(woken, due) - due);
	}
}

static void exchange_messages(void)
{
	for (; !stopped; messages++) {
		uint64_t start = now_ns(), took;

		ping(pair);
		took = now_ns() - start;
		slowest_ns = MAX(slowest_ns, took);
		usleep(10 * NAP_US);
	}
}

static void run(int thread)
{
	if (thread)
		watch_the_cpu();
	else
		exchange_messages();
}

CASE(keeps_running)
{
	pair = connected(IBV_QPT_RC);
	ping(pair);
	/* Waiting for a page of its own code would look like a CPU that is held. */
	CHECK_OK(mlockall(MCL_CURRENT));
	signal(SIGUSR1, stop);
	printf("process %d\n", getpid());
	in_parallel(run, 2);
	printf("messages %lu, slowest %lu us, CPU held %lu us\n", messages, slowest_ns / 1000,
	       latest_ns / 1000);
}

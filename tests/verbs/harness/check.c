// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <execinfo.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define TRIES_BEFORE_SLEEPING 32

unsigned int patience_seconds = 60;
unsigned int stress_seconds = 1;
static char current_step[160];

void fail_at(const char *file, int line, const char *format, ...)
{
	void *callers[8];
	va_list arguments;

	printf("%s:%d: ", file, line);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	printf("\n%s", current_step);
	fflush(stdout);
	backtrace_symbols_fd(callers, backtrace(callers, COUNT(callers)), STDOUT_FILENO);
	_exit(EXIT_FAILURE);
}

void check_at(const char *file, int line, const char *text, bool holds)
{
	if (!holds)
		fail_at(file, line, "not true: %s (errno: %m)", text);
}

void check_equal_at(const char *file, int line, const char *text, int64_t got, int64_t want)
{
	if (got != want)
		fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, text, got, want);
}

void step(const char *format, ...)
{
	char text[128];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	snprintf(current_step, sizeof(current_step), "at: %s\n", text);
}

void require(bool present, const char *feature)
{
	if (present)
		return;
	printf("the device lacks %s\n", feature);
	exit(EXIT_UNSUPPORTED);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

bool time_remains(void)
{
	static _Atomic uint64_t end_ns;

	if (!end_ns)
		end_ns = now_ns() + stress_seconds * 1000000000ull;
	return now_ns() < end_ns;
}

void keep_waiting(struct waiter *waiter, const char *file, int line, const char *text)
{
	if (!waiter->tries++)
		waiter->since_ns = now_ns();
	if (waiter->tries < TRIES_BEFORE_SLEEPING) {
		sched_yield();
		return;
	}
	if (now_ns() - waiter->since_ns > patience_seconds * 1000000000ull)
		fail_at(file, line, "waited %u s for %s", patience_seconds, text);
	usleep(500);
}

void linger(void)
{
	usleep(30 * 1000);
}

struct task {
	pthread_t thread;
	void (*run)(int index);
	int index;
};

static void *run_task(void *argument)
{
	struct task *task = argument;

	task->run(task->index);
	return NULL;
}

void in_parallel(void (*run)(int), int count)
{
	struct task tasks[count];

	for (int i = 0; i < count; i++) {
		tasks[i] = (struct task){ .run = run, .index = i };
		CHECK_OK(pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]));
	}
	for (int i = 0; i < count; i++)
		CHECK_OK(pthread_join(tasks[i].thread, NULL));
}

uint64_t proc_number(const char *file, const char *label, int column)
{
	FILE *stream = fopen(file, "r");
	char line[256], *rest;
	uint64_t number;

	CHECK(stream);
	do
		CHECK(fgets(line, sizeof(line), stream));
	while (strncmp(line, label, strlen(label)));
	fclose(stream);
	rest = line + strlen(label);
	do
		number = strtoull(rest, &rest, 10);
	while (column--);
	return number;
}

static void (*turns[2])(void);
static atomic_int turn;

static void take_turns(int cpu)
{
	cpu_set_t only = { 0 };

	CPU_SET(cpu, &only);
	CHECK_OK(sched_setaffinity(0, sizeof(only), &only));
	while (turn >= 0) {
		if (turn != cpu)
			continue;
		turns[cpu]();
		turn = cpu && !time_remains() ? -1 : !cpu;
	}
}

void alternate_cpus(void (*first)(void), void (*second)(void))
{
	turns[0] = first;
	turns[1] = second;
	turn = 0;
	in_parallel(take_turns, 2);
}

/* A 64-bit linear congruential generator, with its strong high half folded into the low one. */
uint64_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005ull + 1442695040888963407ull;
	return *state ^ *state >> 32;
}

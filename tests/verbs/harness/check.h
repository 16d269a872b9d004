/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Verdicts and waiting. Every verdict ends the process, which also frees what it created. */
#ifndef CHECK_H
#define CHECK_H

#include <errno.h>
#include <stdint.h>

#define EXIT_UNSUPPORTED 77
#define NOBODY 65534

#define KIB (1ul << 10)
#define MIB (1ul << 20)
#define GIB (1ul << 30)
#define PAGE 4096ul
#define HUGE_PAGE (2 * MIB)

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) check_at(__FILE__, __LINE__, #condition, condition)
#define CHECK_EQ(got, want) check_equal_at(__FILE__, __LINE__, #got, got, want)
/* For calls that return 0 or an error. */
#define CHECK_OK(call) CHECK_EQ(call, 0)
/* For calls that return NULL and set errno. */
#define CHECK_REFUSED(call, error) CHECK_EQ((call) ? 0 : errno, error)

/* Evaluates @condition until it holds, and fails if that takes longer than patience_seconds. */
#define WAIT_UNTIL(condition)                                                  \
	do {                                                                   \
		for (struct waiter waiter = { 0 }; !(condition);)              \
			keep_waiting(&waiter, __FILE__, __LINE__, #condition); \
	} while (0)

struct waiter {
	uint64_t since_ns;
	unsigned int tries;
};

extern unsigned int patience_seconds;
/* How long a case that has no natural end goes on. */
extern unsigned int stress_seconds;

[[noreturn]] void fail_at(const char *file, int line, const char *format, ...);
void check_at(const char *file, int line, const char *text, bool holds);
void check_equal_at(const char *file, int line, const char *text, int64_t got, int64_t want);
/* Names the current step of a loop, for the message of a later failure. */
void step(const char *format, ...);
/* The caller of the program decides whether a missing @feature is a fault. */
void require(bool present, const char *feature);

uint64_t now_ns(void);
/* True for stress_seconds from the first call. */
bool time_remains(void);
void keep_waiting(struct waiter *waiter, const char *file, int line, const char *text);
/* Gives something that must not happen the time to happen. A slow machine cannot fail on it. */
void linger(void);

/* Calls @run(0) to @run(count - 1), each in a thread of its own, and waits for them all. */
void in_parallel(void (*run)(int), int count);
/* Calls @first on CPU 0 and then @second on CPU 1, again and again while time remains. */
void alternate_cpus(void (*first)(void), void (*second)(void));

uint64_t random_next(uint64_t *state);

/* The number after @label at the start of a line of @file, skipping @column numbers. */
uint64_t proc_number(const char *file, const char *label, int column);

#endif

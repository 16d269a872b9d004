/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checks, tracing and seeded random numbers. */
#ifndef RIG_SUPPORT_H
#define RIG_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>

#include "compat.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

#define expect(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))
#define expect_equal(actual, wanted) check_equal(__FILE__, __LINE__, #actual, actual, wanted)
#define trace(...) (tracing ? print_trace(__VA_ARGS__) : (void)0)

extern bool tracing;

[[noreturn]] void fail(const char *file, int line, const char *format, ...)
	__attribute__((format(__printf__, 3, 4)));
void print_trace(const char *format, ...) __attribute__((format(__printf__, 1, 2)));
void check_equal(const char *file, int line, const char *name, u64 actual, u64 wanted);
void *zeroed(size_t size);

/*
 * C leaves the order of arguments and initializers open, so no expression may draw twice:
 * a seed must mean the same to every compiler.
 */
void random_seed(u64 seed);
u64 random_bits(void);
void random_fill(void *bytes, size_t length);

static inline u32 below(u32 limit)
{
	return (random_bits() >> 32) * limit >> 32;
}

static inline u32 between(u32 low, u32 high)
{
	return low + below(high - low + 1);
}

/* Never, if @odds is 0. */
static inline bool one_in(u32 odds)
{
	return odds && !below(odds);
}

#define one_of(...) ({ const u64 choices[] = { __VA_ARGS__ }; choices[below(ARRAY_SIZE(choices))]; })

#endif

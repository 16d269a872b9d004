// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdarg.h>

#include "rig/rig.h"

bool tracing;
static u64 random_state;

void fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	printf("# %s:%d: ", file, line);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
	abort();
}

void print_trace(const char *format, ...)
{
	va_list arguments;

	printf("%12.3f us  ", rig.now / 1e3);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

void check_equal(const char *file, int line, const char *name, u64 actual, u64 wanted)
{
	if (actual != wanted)
		fail(file, line, "%s is %#llx, not %#llx", name, actual, wanted);
}

void *zeroed(size_t size)
{
	void *memory = calloc(1, size);

	expect(memory, "out of memory");
	return memory;
}

void random_seed(u64 seed)
{
	random_state = seed;
	random_state = random_bits();
}

/* SplitMix64. */
u64 random_bits(void)
{
	u64 bits = random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

void random_fill(void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((u8 *)bytes)[i] = random_bits();
}

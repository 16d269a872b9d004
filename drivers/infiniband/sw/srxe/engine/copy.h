/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The copy that every byte of payload goes through. */
#ifndef SRXE_ENGINE_COPY_H
#define SRXE_ENGINE_COPY_H

#include <linux/instrumented.h>
#include <linux/string.h>

/*
 * On recent x86, memcpy() is `rep movsb`. A processor runs `rep movsq` as fast, but an emulator
 * steps through either element by element, and many guests in CI have no KVM.
 */
static __always_inline void srxe_copy(void *to, const void *from, size_t length)
{
#if defined(CONFIG_X86_64) && !defined(CONFIG_KMSAN)
	if (length >= 64) {
		size_t words = length / sizeof(u64);

		instrument_read(from, length);
		instrument_write(to, length);
		asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
		length %= sizeof(u64);
	}
#endif
	if (length)
		memcpy(to, from, length);
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the wire and transport sources take from the kernel, for a single thread in user space. */
#ifndef SRXE_UNIT_COMPAT_H
#define SRXE_UNIT_COMPAT_H

#include <endian.h>
#include <linux/types.h>
#include <netinet/in.h>
#include <stddef.h>
#include <string.h>
#include <zlib.h>

#define u8 __u8
#define u16 __u16
#define u32 __u32
#define u64 __u64
#define s32 __s32
#define s64 __s64

#define __aligned(bytes)	__attribute__((aligned(bytes)))
#define fallthrough		__attribute__((__fallthrough__))
#define likely(condition)	(condition)
#define unlikely(condition)	(condition)
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

#define min(a, b)		({ auto a_ = (a); auto b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)		({ auto c_ = (a); auto d_ = (b); c_ > d_ ? c_ : d_; })
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))

#define READ_ONCE(place)	__atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, new)	__atomic_store_n(&(place), new, __ATOMIC_RELAXED)
#define barrier()		__atomic_signal_fence(__ATOMIC_SEQ_CST)
#define smp_mb			barrier
#define smp_load_acquire(at)	READ_ONCE(*(at)) /* One thread needs no ordering. */
#define cmpxchg			__sync_val_compare_and_swap

#define UNALIGNED(order, bits) \
static inline u##bits get_unaligned_##order##bits(const void *at) \
{ \
	u##bits value; \
\
	memcpy(&value, at, sizeof(value)); \
	return order##bits##toh(value); \
} \
\
static inline void put_unaligned_##order##bits(u##bits value, void *at) \
{ \
	value = hto##order##bits(value); \
	memcpy(at, &value, sizeof(value)); \
}

UNALIGNED(be, 16)
UNALIGNED(be, 32)
UNALIGNED(be, 64)
UNALIGNED(le, 32)

/* zlib inverts the CRC on the way in and out; the kernel's crc32_le() does not. */
static inline u32 srxe_crc32(u32 seed, const void *bytes, size_t length)
{
	return ~crc32(~seed, bytes, length);
}

#endif

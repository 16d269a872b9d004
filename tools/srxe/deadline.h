/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Points in time, in milliseconds of the monotonic clock. */
#ifndef SRXE_DEADLINE_H
#define SRXE_DEADLINE_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static inline int64_t in_seconds(unsigned int seconds)
{
	return now_ms() + seconds * 1000LL;
}

/* poll() that is false once the deadline has passed, however busy the files are. */
static inline bool poll_until(struct pollfd *files, nfds_t count, int64_t deadline)
{
	int64_t left = deadline - now_ms();

	return left > 0 && poll(files, count, left) > 0;
}

static inline bool wait_for(int fd, short events, int64_t deadline)
{
	return poll_until(&(struct pollfd){ fd, events }, 1, deadline);
}

#endif

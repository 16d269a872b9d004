/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The TCP connection on which two checks talk. It does not block, and its peer has greeted. */
#ifndef SRXE_CONTACT_H
#define SRXE_CONTACT_H

#include <stddef.h>
#include <stdint.h>

struct meeting {
	const char *host;	/* to call, or to listen on; NULL for every address */
	unsigned int tcp_port;
	unsigned int step_seconds;
	unsigned int wait_seconds;
};

/* Both return a socket, or -1 after a finding. */
int call_listener(const struct meeting *meeting);
int await_caller(const struct meeting *meeting);

/* Both return 0 or an errno. The peer's closing is ECONNRESET. */
int send_all(int fd, const void *bytes, size_t size, int64_t deadline);
int receive_all(int fd, void *bytes, size_t size, int64_t deadline);

#endif

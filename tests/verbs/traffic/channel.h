/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The TCP connection over which the two processes meet and keep in step. */
#ifndef CHANNEL_H
#define CHANNEL_H

#include <stddef.h>

/* Connects to @server, or waits for a connection if it is NULL. */
int channel_open(const char *server);
void channel_swap(int channel, const void *mine, void *theirs, size_t length);
void channel_barrier(int channel);

#endif

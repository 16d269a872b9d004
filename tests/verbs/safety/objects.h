/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every kind of object that a process can create on the near host, for cases that try them all. */
#ifndef OBJECTS_H
#define OBJECTS_H

#include "case.h"

struct kind {
	const char *name;
	/* Makes one verbs call, and returns NULL with errno set if that fails. */
	void *(*create)(void);
	int (*destroy)(void *object);
	bool charged; /* false where only the RDMA core allocates anything */
};

/* Ends with a kind that has no name. The first call makes what the objects depend on. */
const struct kind *kinds(void);
const struct kind *kind_called(const char *name);

long pinned_kib(void);
void write_number(const char *path, long number);
void become_user(size_t lock_limit);

#endif

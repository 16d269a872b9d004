/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Small reads from /sys, /proc and the like. The strings are text()'s. */
#ifndef SRXE_FILES_H
#define SRXE_FILES_H

#include <stdbool.h>

#define RDMA_CLASS "/sys/class/infiniband"

/* Without its newline, and empty if the file cannot be read. */
const char *first_line(const char *folder, const char *name);
/* The first line that matches an fnmatch() pattern, or NULL. */
const char *matching_line(const char *path, const char *pattern);
/* The last part of where a link points, or NULL. */
const char *link_target(const char *folder, const char *name);
bool exists(const char *path);
/* The first path that matches a glob() pattern, or NULL. */
const char *first_match(const char *pattern);
/* The names in a folder, in natural order, ending with NULL. The caller frees the array. */
const char **names_in(const char *folder);

#endif

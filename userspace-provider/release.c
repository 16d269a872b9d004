// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * libibverbs changes the structures that it shares with providers without always changing the
 * number of that interface. Only its file's name, libibverbs.so.1.N.RELEASE, tells its release.
 */
#define _GNU_SOURCE
#include <config.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <infiniband/driver.h>

#include "release.h"

bool srxe_provider_is_stale(void)
{
	char path[PATH_MAX], release[32];
	Dl_info library;

	/* A static or renamed library does not tell. */
	if (!dladdr(verbs_set_ops, &library) || !realpath(library.dli_fname, path) ||
	    sscanf(basename(path), "libibverbs.so.1.%*u.%31s", release) != 1 ||
	    !strcmp(release, PACKAGE_VERSION))
		return false;
	fprintf(stderr,
		"srxe: the provider was built for rdma-core %s, but libibverbs is %s. Build and install it again.\n",
		PACKAGE_VERSION, release);
	errno = ELIBBAD;
	return true;
}

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_RELEASE_H
#define SRXE_RELEASE_H

#include <stdbool.h>

/* If it is, says so on stderr and sets errno to ELIBBAD. */
bool srxe_provider_is_stale(void);

#endif

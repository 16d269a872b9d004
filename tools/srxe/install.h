/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Findings about what is installed: the module, the RDMA core and the provider. */
#ifndef SRXE_INSTALL_H
#define SRXE_INSTALL_H

#include "ports.h"
#include "report.h"

/* Finds what keeps this namespace from having an srxe device, and how to get one. */
void explain_missing_device(enum severity severity);
/* Finds why libibverbs does not list a device that the kernel has. */
void explain_unlisted_device(const struct port *port, enum severity severity);
void explain_stale_provider(const struct port *port, enum severity severity);
/* Adds to the last finding how to get access to a file in /dev/infiniband. */
void fix_device_file(const char *path);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Asks the driver to set, clear and list faults. Each call returns why it failed, or NULL. */
#ifndef SRXE_FAULT_NETLINK_H
#define SRXE_FAULT_NETLINK_H

#include <rdma/srxe-fault.h>

/* @device may be NULL for the only one. A transient fault lasts as long as this process. */
const char *driver_add_fault(const char *device, const struct srxe_fault_spec *spec,
			     struct srxe_fault_info *info);
/* @device may be NULL and @id 0 for any. */
const char *driver_clear_faults(const char *device, __u32 id);
const char *driver_list_faults(void (*visit)(const struct srxe_fault_info *info, void *context),
			       void *context);

#endif

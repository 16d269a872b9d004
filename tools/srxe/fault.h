/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The faults that users set on purpose. */
#ifndef SRXE_FAULT_H
#define SRXE_FAULT_H

#include <json.h>

#include "command.h"

extern const struct command fault_command;

/*
 * An array of objects with "id", "device", "kind", "description", "seed", "seen" and "hits". It
 * is empty if the module is not loaded. This needs no privilege, and prints nothing.
 */
json_object *list_faults(void);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the kernel tells of any device's counters and QPs. The caller frees the JSON. */
#ifndef SRXE_RESOURCES_H
#define SRXE_RESOURCES_H

#include "output.h"

/* An object from names to values. */
struct json_object *read_counters(const char *device, int port);
/* 0 if the device has no such counter. */
uint64_t read_counter(const char *device, int port, const char *name);

/*
 * An array. Each QP has "qpn", "type", "state" and "program", and if they apply "port",
 * "peer_qpn", "pid" and the driver's own attributes.
 */
struct json_object *read_qps(const char *device);

/* 0 and "" if there is no such member. */
uint64_t number_in(json_object *object, const char *key);
const char *string_in(json_object *object, const char *key);

#endif

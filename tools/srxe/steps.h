/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The steps of a check that send RDMA packets, in their order. */
#ifndef SRXE_STEPS_H
#define SRXE_STEPS_H

#include "endpoint.h"

bool probe_path(struct endpoint *endpoint);
bool transfer_data(struct endpoint *endpoint);
/* @qpn is only a name for the connection, and no other may have it. */
bool connect_by_cm(struct session *session, uint32_t qpn);

#endif

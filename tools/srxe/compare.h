/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What two hosts' profiles show to be wrong, before any RDMA packet is sent. */
#ifndef SRXE_COMPARE_H
#define SRXE_COMPARE_H

#include "session.h"

bool compare_hosts(struct session *session);
void fix_mtu(const struct session *session, enum host host, unsigned int mtu);
bool compare_mtus(const struct session *session);
/* For a path that has passed. */
void show_path_recipe(const struct session *session);
/* Adds to the last finding how to stop the rewriting of packets from @sender. */
void fix_nat(const struct session *session, enum host sender);

#endif

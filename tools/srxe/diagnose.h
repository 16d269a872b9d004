/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What can be found wrong with this host without sending anything. */
#ifndef SRXE_DIAGNOSE_H
#define SRXE_DIAGNOSE_H

#include "ports.h"

bool some_port_works(const struct gid_wish *wish);
/* The installation, and every port that the wish allows. */
void diagnose_host(const struct gid_wish *wish);
/* The port of a GID that is about to be used. */
void diagnose_gid(const struct gid *gid);
/* Returns whether the GID is on lo, where rdma_cm cannot work. */
bool diagnose_loopback(const struct gid *gid);
/* Finds why choose_gid() has found nothing although a port works. */
void explain_missing_gid(const struct gid_wish *wish);
/* @refused: a registration has just failed, as it does at the limit. Returns whether it is low. */
bool diagnose_memlock(bool refused);

#endif

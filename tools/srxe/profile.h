/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The first step of a check: each host chooses its GID and describes itself. */
#ifndef SRXE_PROFILE_H
#define SRXE_PROFILE_H

#include "session.h"

/* Some GID must fit the wish. */
bool introduce_hosts(struct session *session, struct gid_wish wish);
void describe_lone_host(struct session *session, const struct gid *gid);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Command lines of stock programs that will work on this host. */
#ifndef SRXE_RECIPES_H
#define SRXE_RECIPES_H

#include "ports.h"

/* One end of a plain verbs program. */
struct verbs_end {
	const char *device;
	int port;
	int gid_index;
};

/* ibv_rc_pingpong meets its peer over IPv4 only, so without that it is ib_send_bw. */
const char *verbs_command(const struct verbs_end *end, unsigned int mtu, bool meet_over_ipv4);
/* Ends with ibv_rc_pingpong. */
void show_recipes(const struct gid *gid);
void show_pingpong(const struct gid *gid);

/* These add commands to the last finding. */
void fix_by_adding_link(const char *netdev);
void fix_by_adding_dummy(void);

#endif

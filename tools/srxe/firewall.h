/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Fixes that name this host's own nftables chains. Only root can read those. */
#ifndef SRXE_FIREWALL_H
#define SRXE_FIREWALL_H

#include "address.h"

/* Each adds a command to the last finding for every chain that may be the cause. */
void fix_input_chains(const struct in6_addr *peer);
void fix_output_chains(const struct in6_addr *peer);
void fix_nat_chains(const struct in6_addr *source, const struct in6_addr *destination);

#endif

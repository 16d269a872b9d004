/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The interfaces of this network namespace, as they were at the first call. */
#ifndef SRXE_NETDEVS_H
#define SRXE_NETDEVS_H

#include <net/if.h>

#include "address.h"

struct netdev {
	const char *name;
	int index;
	unsigned int flags;
	unsigned int mtu;
	struct in6_addr mac_address;	/* the link-local address that its MAC gives */
};

const struct netdev *netdev_named(const char *name);
const struct netdev *netdev_with(const struct in6_addr *address);
/* The interface that a newcomer most likely wants a device on, or NULL without a network. */
const struct netdev *likeliest_netdev(void);
bool netdev_has(const struct netdev *netdev, const struct in6_addr *address);
/* Whether @address is one host in a subnet of the interface. */
bool netdev_neighbours(const struct netdev *netdev, const struct in6_addr *address);

#endif

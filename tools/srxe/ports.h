/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The ports of all RDMA devices, as they were at the first call. Needs no provider. */
#ifndef SRXE_PORTS_H
#define SRXE_PORTS_H

#include <infiniband/verbs.h>

#include "netdevs.h"

#define ANY_INDEX (-1)

struct gid {
	struct gid *next;
	const struct port *port;
	int index;
	struct in6_addr address;
	bool v1;
	const char *netdev_name;
	const struct netdev *netdev;	/* NULL if it belongs to another namespace */
	bool from_mac;
	bool assigned;	/* the interface has this address */
};

struct port {
	struct port *next;
	const char *device;
	int number;
	const char *driver;
	const char *bus_address;	/* of hardware only */
	bool roce;
	bool active;
	struct gid *gids;
	const struct netdev *netdev;	/* NULL unless it is RoCE with a GID in this namespace */
	struct ibv_device *verbs;	/* NULL if libibverbs does not list it */
	int open_error;
	unsigned int mtu;	/* 0 unless it can be opened */
};

/* What narrows the choice of a GID, and what guides it. Each pointer may be NULL. */
struct gid_wish {
	const char *device;
	const struct port *port;
	int index;
	const struct in6_addr *own_address;
	const struct in6_addr *peer_address;
	bool peer_v1;
};

#define for_each_port(each) for (const struct port *each = all_ports(); each; each = each->next)
#define for_each_gid(each, port) for (const struct gid *each = (port)->gids; each; each = each->next)

const struct port *all_ports(void);
bool is_srxe(const struct port *port);
bool port_works(const struct port *port);
bool port_is_wished(const struct port *port, const struct gid_wish *wish);
/* The best GID in this namespace, or NULL. */
const struct gid *choose_gid(const struct gid_wish *wish);
bool gid_works(const struct gid *gid);
bool is_on_loopback(const struct gid *gid);

#endif

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "files.h"
#include "output.h"
#include "ports.h"

static struct gid *read_gid(const char *folder, const char *index)
{
	struct in6_addr address;
	struct gid *gid;

	if (inet_pton(AF_INET6, first_line(folder, text("gids/%s", index)), &address) != 1 ||
	    (!address.s6_addr32[2] && !address.s6_addr32[3]))
		return NULL;
	gid = must(calloc(1, sizeof(*gid)));
	gid->index = atoi(index);
	gid->address = address;
	gid->v1 = strcmp(first_line(folder, text("gid_attrs/types/%s", index)), "RoCE v2");
	gid->netdev_name = first_line(folder, text("gid_attrs/ndevs/%s", index));
	gid->netdev = netdev_named(gid->netdev_name);
	if (gid->netdev) {
		gid->from_mac = same_address(&address, &gid->netdev->mac_address);
		gid->assigned = netdev_has(gid->netdev, &address);
	}
	/* Every namespace sees every device, and has interfaces of the same names. */
	if (!gid->from_mac && !gid->assigned)
		gid->netdev = NULL;
	return gid;
}

static void read_gids(struct port *port, const char *folder)
{
	const char **indices = names_in(text("%s/gids", folder));
	struct gid **end = &port->gids;

	for (const char **index = indices; *index; index++) {
		struct gid *gid = read_gid(folder, *index);

		if (!gid)
			continue;
		gid->port = port;
		port->netdev = port->netdev ?: gid->netdev;
		*end = gid;
		end = &gid->next;
	}
	free(indices);
}

static void ask_libibverbs(struct port *port)
{
	static struct ibv_device **devices;
	struct ibv_context *context;
	struct ibv_port_attr attr;

	devices = devices ?: ibv_get_device_list(NULL);
	for (struct ibv_device **device = devices; device && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), port->device))
			port->verbs = *device;
	if (!port->verbs)
		return;
	context = ibv_open_device(port->verbs);
	port->open_error = context ? ibv_query_port(context, port->number, &attr) : errno ?: EIO;
	if (!port->open_error)
		port->mtu = 128 << attr.active_mtu;
	if (context)
		ibv_close_device(context);
}

static const char *software_driver(const char *folder)
{
	if (!strcmp(first_line(folder, "node_desc"), "srxe"))
		return "srxe";
	if (exists(text("%s/parent", folder)))
		return strstr(first_line(folder, "node_type"), "RNIC") ? "siw" : "rxe";
	return NULL;
}

static struct port *read_port(const char *device, const char *number)
{
	const char *device_folder = text(RDMA_CLASS "/%s", device);
	const char *folder = text("%s/ports/%s", device_folder, number);
	struct port *port = must(calloc(1, sizeof(*port)));

	port->device = device;
	port->number = atoi(number);
	port->driver = software_driver(device_folder);
	if (!port->driver) {
		port->driver = link_target(device_folder, "device/driver") ?: "unknown";
		port->bus_address = link_target(device_folder, "device");
	}
	port->roce = !strcmp(first_line(folder, "link_layer"), "Ethernet") &&
		     atoi(first_line(device_folder, "node_type")) == IBV_NODE_CA;
	port->active = atoi(first_line(folder, "state")) == IBV_PORT_ACTIVE;
	if (port->roce)
		read_gids(port, folder);
	ask_libibverbs(port);
	return port;
}

const struct port *all_ports(void)
{
	static const char **devices;
	static struct port *first;
	struct port **end = &first;

	if (devices)
		return first;
	devices = names_in(RDMA_CLASS);
	for (const char **device = devices; *device; device++) {
		const char **numbers = names_in(text(RDMA_CLASS "/%s/ports", *device));

		for (const char **number = numbers; *number; number++) {
			*end = read_port(*device, *number);
			end = &(*end)->next;
		}
		free(numbers);
	}
	return first;
}

bool is_srxe(const struct port *port)
{
	return !strcmp(port->driver, "srxe");
}

bool port_works(const struct port *port)
{
	return port->netdev && port->active && port->mtu;
}

bool port_is_wished(const struct port *port, const struct gid_wish *wish)
{
	return port->netdev && (!wish->port || wish->port == port) &&
	       (!wish->device || !strcmp(wish->device, port->device));
}

/* RoCEv1 needs no IP address. */
bool gid_works(const struct gid *gid)
{
	return gid->assigned || (gid->netdev && gid->v1);
}

bool is_on_loopback(const struct gid *gid)
{
	return gid->netdev->flags & IFF_LOOPBACK;
}

static unsigned int merit(const struct gid *gid, const struct gid_wish *wish)
{
	const struct in6_addr *own = wish->own_address, *peer = wish->peer_address;
	const struct in6_addr *address = &gid->address;
	const bool weightiest_first[] = {
		peer && is_ipv4(peer) == is_ipv4(address),
		peer && is_link_local(peer) == is_link_local(address),
		own && netdev_has(gid->netdev, own),
		gid->v1 == wish->peer_v1,
		own && same_address(own, address),
		port_works(gid->port),
		peer && netdev_neighbours(gid->netdev, peer),
		gid->assigned,
		!is_on_loopback(gid),
		is_ipv4(address),
		!is_link_local(address),
		is_srxe(gid->port),
	};
	unsigned int sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(weightiest_first); i++)
		sum = sum << 1 | weightiest_first[i];
	return sum;
}

const struct gid *choose_gid(const struct gid_wish *wish)
{
	const struct gid *best = NULL;

	for_each_port(port) {
		for_each_gid(gid, port) {
			if (!gid->netdev || !port_is_wished(port, wish) ||
			    (wish->index != ANY_INDEX && wish->index != gid->index))
				continue;
			if (!best || merit(gid, wish) > merit(best, wish))
				best = gid;
		}
	}
	return best;
}

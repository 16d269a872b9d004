// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <ifaddrs.h>
#include <net/if_arp.h>
#include <netlink/route/link/vlan.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "command.h"
#include "netdevs.h"
#include "output.h"

#define for_each_entry(entry) \
	for (const struct ifaddrs *entry = entries(); entry; entry = entry->ifa_next)

static const struct ifaddrs *entries(void)
{
	static struct ifaddrs *first;

	if (!first && getifaddrs(&first)) {
		complain("cannot list the network interfaces: %s", strerror(errno));
		exit(EXIT_NO_VERDICT);
	}
	return first;
}

static const struct sockaddr_ll *link_of(const struct ifaddrs *entry)
{
	bool is_link = entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET;

	return is_link ? (const void *)entry->ifa_addr : NULL;
}

/* An IPv4 address may carry a label, such as eth0:1. */
static const char *name_of(const struct ifaddrs *entry)
{
	return text("%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
}

/* /sys/class/net may be another namespace's. */
static unsigned int mtu_of(const char *name)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq request = {};

	strncpy(request.ifr_name, name, sizeof(request.ifr_name) - 1);
	ioctl(fd, SIOCGIFMTU, &request);
	close(fd);
	return request.ifr_mtu;
}

const struct netdev *netdev_named(const char *name)
{
	for_each_entry(entry) {
		const struct sockaddr_ll *link = link_of(entry);
		struct netdev *netdev;

		if (!link || strcmp(entry->ifa_name, name))
			continue;
		netdev = must(malloc(sizeof(*netdev)));
		*netdev = (struct netdev){
			.name = entry->ifa_name,
			.index = link->sll_ifindex,
			.flags = entry->ifa_flags,
			.mtu = mtu_of(name),
			.mac_address = address_from_mac(link->sll_addr),
		};
		return netdev;
	}
	return NULL;
}

static bool entry_is(const struct ifaddrs *entry, const struct in6_addr *address)
{
	struct in6_addr own = address_of(entry->ifa_addr);

	return !IN6_IS_ADDR_UNSPECIFIED(&own) && same_address(&own, address);
}

const struct netdev *netdev_with(const struct in6_addr *address)
{
	for_each_entry(entry)
		if (entry_is(entry, address))
			return netdev_named(name_of(entry));
	return NULL;
}

bool netdev_has(const struct netdev *netdev, const struct in6_addr *address)
{
	for_each_entry(entry)
		if (entry_is(entry, address) && !strcmp(name_of(entry), netdev->name))
			return true;
	return false;
}

static bool subnet_holds(const struct ifaddrs *entry, const struct in6_addr *address)
{
	struct in6_addr own = address_of(entry->ifa_addr), mask = address_of(entry->ifa_netmask);
	uint32_t host_bits = ~ntohl(mask.s6_addr32[3]);

	if (!entry->ifa_netmask || is_ipv4(&own) != is_ipv4(address))
		return false;
	for (int i = 0; i < 4; i++)
		if ((own.s6_addr32[i] ^ address->s6_addr32[i]) & mask.s6_addr32[i])
			return false;
	/* The last address of an IPv4 subnet is its broadcast address, except in a /31 or /32. */
	return !is_ipv4(address) || host_bits <= 1 || ~ntohl(address->s6_addr32[3]) & host_bits;
}

bool netdev_neighbours(const struct netdev *netdev, const struct in6_addr *address)
{
	for_each_entry(entry)
		if (subnet_holds(entry, address) && !strcmp(name_of(entry), netdev->name))
			return true;
	return is_link_local(address);
}

static bool has_routable_address(const char *name)
{
	for_each_entry(entry) {
		struct in6_addr address = address_of(entry->ifa_addr);

		if (entry->ifa_netmask && !is_link_local(&address) && !strcmp(name_of(entry), name))
			return true;
	}
	return false;
}

/* A VLAN is served by a device on its parent. Returns 0 if that is out of reach. */
static int index_for_device(int index)
{
	struct nl_sock *socket = must(nl_socket_alloc());
	struct rtnl_link *link = NULL;
	int32_t namespace;
	int below = index;

	if (!nl_connect(socket, NETLINK_ROUTE) && !rtnl_link_get_kernel(socket, index, NULL, &link) &&
	    rtnl_link_is_vlan(link))
		below = rtnl_link_get_link_netnsid(link, &namespace) ? rtnl_link_get_link(link) : 0;
	rtnl_link_put(link);
	nl_socket_free(socket);
	return below && below != index ? index_for_device(below) : below;
}

const struct netdev *likeliest_netdev(void)
{
	char chosen[IF_NAMESIZE] = "";
	const char *name = NULL;

	for_each_entry(entry) {
		const struct sockaddr_ll *link = link_of(entry);

		if (!link || link->sll_hatype != ARPHRD_ETHER || !(entry->ifa_flags & IFF_RUNNING))
			continue;
		if (name && (has_routable_address(name) || !has_routable_address(entry->ifa_name)))
			continue;
		if (if_indextoname(index_for_device(link->sll_ifindex), chosen))
			name = entry->ifa_name;
	}
	return netdev_named(chosen);
}

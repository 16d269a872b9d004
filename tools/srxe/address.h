/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* IP addresses in the form of GIDs: IPv4 is mapped into IPv6. */
#ifndef SRXE_ADDRESS_H
#define SRXE_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

#define ROCE_PORT 4791

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline bool is_ipv4(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address);
}

static inline bool is_link_local(const struct in6_addr *address)
{
	return IN6_IS_ADDR_LINKLOCAL(address);
}

static inline bool same_address(const struct in6_addr *a, const struct in6_addr *b)
{
	return IN6_ARE_ADDR_EQUAL(a, b);
}

/* All zeros for what is not an IP address. */
struct in6_addr address_of(const struct sockaddr *socket_address);
union socket_address to_socket_address(const struct in6_addr *address, int ifindex, uint16_t port);
struct in6_addr address_from_mac(const uint8_t *mac);
const char *address_text(const struct in6_addr *address);
/* As a command takes it: a link-local address needs its interface. */
const char *scoped_text(const struct in6_addr *address, const char *netdev);
/* "IPv4", "IPv6" or "link-local IPv6" */
const char *address_kind(const struct in6_addr *address);

#endif

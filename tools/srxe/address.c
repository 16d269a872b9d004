// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>

#include "address.h"
#include "output.h"

struct in6_addr address_of(const struct sockaddr *socket_address)
{
	const union socket_address *from = (const void *)socket_address;
	struct in6_addr address = {};

	if (from && from->any.sa_family == AF_INET6)
		return from->v6.sin6_addr;
	if (from && from->any.sa_family == AF_INET) {
		address.s6_addr16[5] = 0xffff;
		address.s6_addr32[3] = from->v4.sin_addr.s_addr;
	}
	return address;
}

union socket_address to_socket_address(const struct in6_addr *address, int ifindex, uint16_t port)
{
	union socket_address result = { .v6 = {} };

	if (is_ipv4(address)) {
		result.v4.sin_family = AF_INET;
		result.v4.sin_port = htons(port);
		result.v4.sin_addr.s_addr = address->s6_addr32[3];
	} else {
		result.v6.sin6_family = AF_INET6;
		result.v6.sin6_port = htons(port);
		result.v6.sin6_addr = *address;
		result.v6.sin6_scope_id = is_link_local(address) ? ifindex : 0;
	}
	return result;
}

struct in6_addr address_from_mac(const uint8_t *mac)
{
	return (struct in6_addr){
		.s6_addr = { 0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3],
			     mac[4], mac[5] },
	};
}

const char *address_text(const struct in6_addr *address)
{
	char buffer[INET6_ADDRSTRLEN];

	if (is_ipv4(address))
		return text("%s", inet_ntop(AF_INET, &address->s6_addr32[3], buffer, sizeof(buffer)));
	return text("%s", inet_ntop(AF_INET6, address, buffer, sizeof(buffer)));
}

const char *scoped_text(const struct in6_addr *address, const char *netdev)
{
	if (is_link_local(address))
		return quoted(text("%s%%%s", address_text(address), netdev));
	return address_text(address);
}

const char *address_kind(const struct in6_addr *address)
{
	return is_ipv4(address) ? "IPv4" : is_link_local(address) ? "link-local IPv6" : "IPv6";
}

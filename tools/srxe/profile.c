// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "diagnose.h"
#include "profile.h"

#define MIN_MTU		256
#define MAX_MTU		4096
#define MAX_NETDEV_MTU	65536

static void describe(struct profile *profile, const struct gid *gid, const struct gid *usual)
{
	const struct port *port = gid->port;

	snprintf(profile->names.device, sizeof(profile->names.device), "%s", port->device);
	snprintf(profile->names.netdev, sizeof(profile->names.netdev), "%s", gid->netdev->name);
	snprintf(profile->names.driver, sizeof(profile->names.driver), "%s", port->driver);
	profile->names.gid = gid->address;
	profile->names.usual_gid = usual->address;
	profile->numbers.port = port->number;
	profile->numbers.mtu = port->mtu;
	profile->numbers.netdev_mtu = gid->netdev->mtu;
	profile->numbers.index = gid->index;
	profile->numbers.v1 = gid->v1;
	profile->numbers.usual_index = usual->index;
	profile->numbers.usual_v1 = usual->v1;
	for_each_gid(each, port)
		if (each->index < COMPARED_INDICES && each->netdev)
			profile->numbers.traits[each->index] =
				GID_PRESENT | (is_ipv4(&each->address) ? GID_IPV4 : 0) |
				(is_link_local(&each->address) ? GID_LINK_LOCAL : 0) |
				(each->v1 ? GID_V1 : 0);
}

void describe_lone_host(struct session *session, const struct gid *gid)
{
	session->gid = gid;
	describe(&session->profiles[HERE], gid, gid);
	session->profiles[PEER] = session->profiles[HERE];
}

/* The listener has heard the caller by now, and picks a GID to match. */
static void choose(struct session *session, struct gid_wish wish)
{
	const struct profile *peer = &session->profiles[PEER];
	struct profile *own = &session->profiles[HERE];
	union socket_address address = {};

	getsockname(session->fd, &address.any, &(socklen_t){ sizeof(address) });
	own->names.tcp_own = address_of(&address.any);
	getpeername(session->fd, &address.any, &(socklen_t){ sizeof(address) });
	own->names.tcp_other = address_of(&address.any);

	wish.own_address = &own->names.tcp_own;
	wish.peer_address = session->listens ? &peer->names.gid : NULL;
	wish.peer_v1 = session->listens && peer->numbers.v1;
	session->gid = choose_gid(&wish);

	wish.port = session->gid->port;
	wish.index = ANY_INDEX;
	wish.peer_address = session->listens ? &peer->names.usual_gid : NULL;
	wish.peer_v1 = false;
	describe(own, session->gid, choose_gid(&wish));
}

static bool tell_profile(struct session *session)
{
	const struct profile *own = &session->profiles[HERE];

	return tell_bytes(session, &own->names, sizeof(own->names)) &&
	       tell(session, &own->numbers, sizeof(own->numbers));
}

/* A peer's names end up in commands that the user is asked to run. */
static void make_harmless(char *name, size_t size)
{
	name[size - 1] = '\0';
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && (at == name || !strchr("_-.", *at)))
			*at = '_';
}

static bool hear_profile(struct session *session)
{
	struct profile *peer = &session->profiles[PEER];

	if (!hear_bytes(session, &peer->names, sizeof(peer->names)) ||
	    !hear(session, &peer->numbers, sizeof(peer->numbers)))
		return false;
	make_harmless(peer->names.device, sizeof(peer->names.device));
	make_harmless(peer->names.netdev, sizeof(peer->names.netdev));
	make_harmless(peer->names.driver, sizeof(peer->names.driver));
	return true;
}

static bool is_plausible(const struct profile *profile)
{
	uint32_t mtu = profile->numbers.mtu;

	return mtu >= MIN_MTU && mtu <= MAX_MTU && !(mtu & (mtu - 1)) &&
	       profile->numbers.netdev_mtu <= MAX_NETDEV_MTU;
}

static void announce(const struct session *session, enum host host)
{
	const struct profile *profile = &session->profiles[host];

	passed(host == HERE ? "host" : "peer", "%s: %s (%s) on %s, GID index %u (%s, RoCEv%d)",
	       host == HERE ? "Here" : "Peer", profile->names.device, profile->names.driver,
	       profile->names.netdev, profile->numbers.index, address_text(&profile->names.gid),
	       profile->numbers.v1 ? 1 : 2);
}

bool introduce_hosts(struct session *session, struct gid_wish wish)
{
	if (session->listens && !hear_profile(session))
		return false;
	choose(session, wish);
	if (!tell_profile(session) || (!session->listens && !hear_profile(session)))
		return false;
	announce(session, HERE);
	announce(session, PEER);
	diagnose_gid(session->gid);
	return agree(session) && (is_plausible(&session->profiles[PEER]) || reject_nonsense());
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "compare.h"
#include "firewall.h"
#include "recipes.h"

#define LEAST_IPV6_MTU 1280

#define TRAITS_THAT_MUST_MATCH (GID_IPV4 | GID_V1)

static enum host listener(const struct session *session)
{
	return session->listens ? HERE : PEER;
}

/* The listener's host is the server. @usual disregards -g. */
static const char *program(const struct session *session, enum host host, bool usual)
{
	const struct profile *profile = &session->profiles[host];
	const struct in6_addr *server = &session->profiles[listener(session)].names.tcp_own;
	struct verbs_end end = {
		.device = profile->names.device,
		.port = profile->numbers.port,
		.gid_index = usual ? profile->numbers.usual_index : profile->numbers.index,
	};
	const char *command = verbs_command(&end, path_mtu(session), is_ipv4(server));

	if (host == listener(session))
		return command;
	return text("%s %s", command, scoped_text(server, profile->names.netdev));
}

void show_path_recipe(const struct session *session)
{
	json_object *commands = put_array(report_document(), "commands");
	enum host host = listener(session);

	say("Give programs a GID index, as in:\n");
	for (int i = 0; i < 2; i++, host = other_host(host))
		add_command(commands, host, program(session, host, false));
}

static bool usual_gids_match(const struct session *session)
{
	const struct profile *here = &session->profiles[HERE], *peer = &session->profiles[PEER];

	return is_ipv4(&here->names.usual_gid) == is_ipv4(&peer->names.usual_gid) &&
	       !here->numbers.usual_v1 == !peer->numbers.usual_v1;
}

static void fix_by_usual_gids(const struct session *session)
{
	enum host server = listener(session), client = other_host(server);

	fix("Give each host its own index: %u here and %u on the peer.",
	    session->profiles[HERE].numbers.usual_index, session->profiles[PEER].numbers.usual_index);
	fix_command(server, "%s", program(session, server, true));
	fix_command(client, "%s", program(session, client, true));
}

static bool compare_versions(const struct session *session)
{
	enum host old = session->profiles[HERE].numbers.v1 ? HERE : PEER;

	if (!session->profiles[HERE].numbers.v1 == !session->profiles[PEER].numbers.v1)
		return true;
	found(PROBLEM, FINDING_ROCE_V1,
	      "GID index %u of %s is RoCEv1, and the other end speaks RoCEv2. Neither sees the other's packets, so programs end in status 12.",
	      session->profiles[old].numbers.index, host_words(session, old));
	if (usual_gids_match(session))
		fix_by_usual_gids(session);
	else
		fix("Turn RoCEv2 on in the driver of %s on %s. If it has none, use srxe there too.",
		    session->profiles[old].names.device, host_words(session, old));
	return false;
}

static bool compare_families(const struct session *session)
{
	if (is_ipv4(gid_of(session, HERE)) == is_ipv4(gid_of(session, PEER)))
		return true;
	found(PROBLEM, FINDING_GID_FAMILY,
	      "GID index %u here is %s, but index %u on the peer is %s. Programs fail with \"Failed to modify QP to RTR\".",
	      session->profiles[HERE].numbers.index, address_kind(gid_of(session, HERE)),
	      session->profiles[PEER].numbers.index, address_kind(gid_of(session, PEER)));
	if (usual_gids_match(session))
		fix_by_usual_gids(session);
	else
		fix("Give both RDMA interfaces an IPv4 address, or both an IPv6 one.");
	return false;
}

static const char *trait_words(uint32_t traits)
{
	return traits & GID_V1 ? "RoCEv1" : traits & GID_IPV4 ? "IPv4" :
	       traits & GID_LINK_LOCAL ? "link-local IPv6" : "IPv6";
}

/* People give both ends the same index. */
static void compare_tables(const struct session *session)
{
	for (int index = 0; index < COMPARED_INDICES && usual_gids_match(session); index++) {
		uint32_t here = session->profiles[HERE].numbers.traits[index];
		uint32_t peer = session->profiles[PEER].numbers.traits[index];
		bool versions_differ = (here ^ peer) & GID_V1;

		if (!(here & peer & GID_PRESENT) || !((here ^ peer) & TRAITS_THAT_MUST_MATCH))
			continue;
		found(WARNING, versions_differ ? FINDING_ROCE_V1 : FINDING_GID_FAMILY,
		      "GID index %d is %s here, but %s on the peer. With -g %d on both, programs %s.",
		      index, trait_words(here), trait_words(peer), index,
		      versions_differ ? "end in status 12" :
					"fail with \"Failed to modify QP to RTR\"");
		fix_by_usual_gids(session);
		return;
	}
}

void fix_nat(const struct session *session, enum host sender)
{
	const struct in6_addr *from = gid_of(session, sender), *to = gid_of(session, other_host(sender));

	fix("Where the NAT is, exempt packets from %s to %s, and give each host a route to the other.",
	    address_text(from), address_text(to));
	if (sender == HERE)
		fix_nat_chains(from, to);
}

/* The TCP connection shows NAT on any device, if it runs between the GIDs' addresses. */
static bool is_untranslated(const struct session *session, enum host host)
{
	const struct in6_addr *own = &session->profiles[host].names.tcp_own;
	const struct in6_addr *seen = &session->profiles[other_host(host)].names.tcp_other;

	if (same_address(own, seen) || !same_address(own, gid_of(session, host)))
		return true;
	found(PROBLEM, FINDING_NAT,
	      "NAT on the path turns %s, the address of %s, into %s. RoCE's checksum (the ICRC) covers the addresses, so every packet is dropped.",
	      address_text(own), host_words(session, host), address_text(seen));
	fix_nat(session, host);
	return false;
}

/* A peer must not aim our packets at some far third host. */
static bool check_reach(struct session *session)
{
	const struct in6_addr *target = gid_of(session, PEER);
	uint32_t refusals[2];

	refusals[HERE] = !same_address(target, &session->profiles[HERE].names.tcp_other) &&
			 !netdev_neighbours(session->gid->netdev, target);
	if (!trade(session, &refusals[HERE], &refusals[PEER], sizeof(*refusals)))
		return false;
	if (!refusals[HERE] && !refusals[PEER])
		return true;
	found(UNKNOWN, FINDING_FAR_GID,
	      "The GIDs, %s and %s, are neither in one subnet nor the addresses over which the checks have met.",
	      address_text(gid_of(session, HERE)), address_text(target));
	fix("Start the listener again, and call it by the address of its RDMA interface. Leave -g out, and keep any -p.");
	fix_command(other_host(listener(session)), "srxe check %s",
		    address_text(gid_of(session, listener(session))));
	return false;
}

bool compare_hosts(struct session *session)
{
	if (!compare_versions(session) || !compare_families(session) ||
	    !is_untranslated(session, HERE) || !is_untranslated(session, PEER) ||
	    !check_reach(session))
		return false;
	compare_tables(session);
	return true;
}

/* A peer has a say in @mtu, and one that is too low would cost the interface its IPv6 addresses. */
void fix_mtu(const struct session *session, enum host host, unsigned int mtu)
{
	if (mtu < LEAST_IPV6_MTU)
		fix(host == HERE ? "An MTU below %d would turn IPv6 off here, so raise the smallest instead." :
				   "An MTU below %d would turn IPv6 off on the peer, so raise the smallest instead.",
		    LEAST_IPV6_MTU);
	else
		fix_as_root(host, "ip link set %s mtu %u",
			    quoted(session->profiles[host].names.netdev), mtu);
}

bool compare_mtus(const struct session *session)
{
	enum host high = session->profiles[HERE].numbers.mtu > path_mtu(session) ? HERE : PEER;
	const struct profile *larger = &session->profiles[high];
	const struct profile *smaller = &session->profiles[other_host(high)];

	if (larger->numbers.mtu == smaller->numbers.mtu)
		return true;
	found(PROBLEM, FINDING_MTU_DIFFERS,
	      "The MTUs differ: %u here and %u on the peer. Small messages pass, but those above %u bytes can end in status 12.",
	      session->profiles[HERE].numbers.netdev_mtu,
	      session->profiles[PEER].numbers.netdev_mtu, path_mtu(session));
	fix("Give both interfaces the same MTU.");
	fix_mtu(session, high, smaller->numbers.netdev_mtu);
	return false;
}

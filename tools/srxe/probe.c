// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends UD packets of telling sizes each way. Unlike RC they need no answer, so which of them
 * arrive shows the direction and the kind of a fault, on any device.
 */
#include <string.h>

#include "compare.h"
#include "deadline.h"
#include "firewall.h"
#include "resources.h"
#include "steps.h"

#define ROUNDS		12
#define ROUND_MS	100
#define RECEIVES	12
#define GRH_BYTES	40
/* What the kernel takes off an interface's MTU for RoCE's headers, rounded up. */
#define HEADER_ROOM	100

static const uint32_t sizes[] = { 64, 61, 62, 63, 256, 512, 1024, 2048, 4096 };

/* Sets of probes have a bit for each size. */
#define SMALL		0x1
#define PADDED		0xe
#define FIRST_LARGE	4

_Static_assert(ROUNDS * ARRAY_SIZE(sizes) <= QUEUE_DEPTH, "sends may never complete");
_Static_assert(RECEIVES * (GRH_BYTES + 4096) <= MESSAGE_BYTES, "receives share one region");

/* What one host has seen since the first probe. */
struct sightings {
	uint32_t arrived;
	uint32_t bad_icrc;
	uint32_t refused_sends;
};

static uint32_t probes_up_to(unsigned int mtu)
{
	uint32_t probes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		probes |= (sizes[i] <= mtu) << i;
	return probes;
}

/* srxe's counters, and mlx5's. A device without them only makes the causes less sure. */
static struct sightings read_drops(const struct port *port)
{
	return (struct sightings){
		.bad_icrc = read_counter(port->device, port->number, "rx_icrc_encapsulated"),
		.refused_sends = read_counter(port->device, port->number, "drop_tx"),
	};
}

static void send_probes(struct endpoint *endpoint, uint32_t probes, int64_t deadline)
{
	const struct keys *peer = &endpoint->keys[PEER];
	const struct ibv_send_wr request = {
		.opcode = IBV_WR_SEND,
		.wr.ud = { endpoint->ah, peer->ud_qpn, qkey_of(peer) },
	};
	struct ibv_wc wc;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (!(probes >> i & 1))
			continue;
		if (!post_request(endpoint, LANE_UD_OUT, &request, REGION_PATTERN, sizes[i]))
			return;
		/* Packets that leave as one batch would share the fate of its first. */
		next_completion(endpoint, LANE_UD_OUT, &wc, deadline);
	}
}

static uint32_t slot_bytes(const struct endpoint *endpoint)
{
	return GRH_BYTES + path_mtu(endpoint->session);
}

static void collect_probes(struct endpoint *endpoint, uint32_t *arrived, uint32_t all)
{
	int64_t deadline = now_ms() + ROUND_MS;
	struct ibv_wc wc;

	/* The count ends a flood. */
	for (int count = 0; count < 2 * RECEIVES && *arrived != all; count++) {
		const uint8_t *payload;

		if (!next_completion(endpoint, LANE_UD_IN, &wc, deadline) || wc.status)
			return;
		payload = endpoint->bytes[REGION_RECEIVED] + wc.wr_id + GRH_BYTES;
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
			if (wc.byte_len == GRH_BYTES + sizes[i] &&
			    is_peers_pattern(endpoint, payload, sizes[i]))
				*arrived |= 1 << i;
		if (!post_receive(endpoint, LANE_UD_IN, wc.wr_id, slot_bytes(endpoint)))
			return;
	}
}

static bool exchange_probes(struct endpoint *endpoint, struct sightings *seen, uint32_t all)
{
	struct session *session = endpoint->session;
	struct sightings before = read_drops(session->gid->port), after;
	int64_t deadline = in_seconds(session->step_seconds);

	for (int i = 0; i < RECEIVES; i++)
		if (!post_receive(endpoint, LANE_UD_IN, i * slot_bytes(endpoint), slot_bytes(endpoint)))
			break;
	if (!agree(session))
		return false;
	for (int i = 0; i < ROUNDS && (seen[HERE].arrived & seen[PEER].arrived) != all; i++) {
		send_probes(endpoint, all & ~seen[PEER].arrived, deadline);
		/* The wait starts once both have sent, however slow either host is. */
		if (!agree(session))
			return false;
		collect_probes(endpoint, &seen[HERE].arrived, all);
		after = read_drops(session->gid->port);
		seen[HERE].bad_icrc = after.bad_icrc - before.bad_icrc;
		seen[HERE].refused_sends = after.refused_sends - before.refused_sends;
		if (!trade(session, &seen[HERE], &seen[PEER], sizeof(*seen)))
			return false;
		seen[PEER].arrived &= all;
	}
	return true;
}

static bool runs_srxe(const struct session *session, enum host host)
{
	return !strcmp(session->profiles[host].names.driver, "srxe");
}

static void explain_silence(const struct session *session, const struct sightings *seen,
			    enum host sender)
{
	enum host receiver = other_host(sender), suspect = seen[sender].refused_sends ? sender : receiver;
	const char *from = host_words(session, sender), *to = host_words(session, receiver);

	if (seen[receiver].bad_icrc) {
		found(PROBLEM, FINDING_NAT,
		      "Packets from %s reach %s with a wrong checksum (ICRC). NAT on the path does that: it rewrites the addresses or ports that the ICRC covers.",
		      from, to);
		fix_nat(session, sender);
		return;
	}
	if (suspect == sender)
		found(PROBLEM, FINDING_FIREWALL, "The firewall of %s drops its own packets to UDP port %d.",
		      from, ROCE_PORT);
	else
		found(PROBLEM, FINDING_FIREWALL,
		      "No RoCE packet from %s reaches %s, although %s. A firewall drops UDP port %d%s.",
		      from, to, seen[sender].arrived ? "the other direction works" : "TCP works",
		      ROCE_PORT, runs_srxe(session, receiver) ? "" : ", or NAT rewrites the packets");
	fix("Allow UDP port %d from %s to %s, first of all on %s.%s", ROCE_PORT,
	    address_text(gid_of(session, sender)), address_text(gid_of(session, receiver)),
	    host_words(session, suspect),
	    suspect == PEER ? " Run as root, the check there prints the rule." : "");
	if (receiver == HERE && suspect == HERE)
		fix_input_chains(gid_of(session, PEER));
	else if (sender == HERE && (suspect == HERE || !runs_srxe(session, HERE)))
		fix_output_chains(gid_of(session, PEER));
}

static void explain_padding(const struct session *session, enum host sender)
{
	/* srxe's ICRC is checked against recorded frames, so the other device is the suspect. */
	enum host suspect = runs_srxe(session, sender) && !runs_srxe(session, other_host(sender)) ?
			    other_host(sender) : sender;

	found(PROBLEM, FINDING_PADDED_ICRC,
	      "Packets from %s are dropped if their length is not a multiple of 4. Most likely %s on %s gets the checksum (ICRC) of padded packets wrong, as rxe did in old kernels.",
	      host_words(session, sender), session->profiles[suspect].names.device,
	      host_words(session, suspect));
	fix("Update that device's kernel or firmware. Until then, send only multiples of 4 bytes.");
}

static void explain_small_path(const struct session *session, unsigned int largest)
{
	/* 1500 is the usual MTU that gives 1024. */
	unsigned int fitting = largest == 1024 ? 1500 : largest + HEADER_ROOM;

	found(PROBLEM, FINDING_PATH_MTU,
	      "Packets of %u bytes pass but larger ones are lost, so large messages end in status 12. A switch, router or tunnel on the path has a smaller MTU than the hosts.",
	      largest);
	fix("Raise the MTU all along the path, or lower it on both hosts.");
	for (enum host host = HERE; host <= PEER; host++)
		fix_mtu(session, host, fitting);
}

static void explain_losses(const struct session *session, const struct sightings *seen)
{
	uint32_t both_ways = seen[HERE].arrived & seen[PEER].arrived;

	if (!seen[HERE].arrived || !seen[PEER].arrived) {
		for (enum host sender = HERE; sender <= PEER; sender++)
			if (!seen[other_host(sender)].arrived)
				explain_silence(session, seen, sender);
		return;
	}
	for (enum host sender = HERE; sender <= PEER; sender++)
		if ((seen[other_host(sender)].arrived & (SMALL | PADDED)) == SMALL)
			return explain_padding(session, sender);
	for (size_t i = FIRST_LARGE; i < ARRAY_SIZE(sizes); i++)
		if (both_ways == probes_up_to(sizes[i]))
			return explain_small_path(session, sizes[i]);
	found(PROBLEM, FINDING_TRANSFER, "The path loses most packets: some were lost %d times in a row.",
	      ROUNDS);
	fix("Look for errors and drops on the interfaces and switches.");
	fix_command(HERE, "ip -s -s link show %s", quoted(session->gid->netdev->name));
}

bool probe_path(struct endpoint *endpoint)
{
	const struct session *session = endpoint->session;
	uint32_t all = probes_up_to(path_mtu(session));
	struct sightings seen[2] = {};

	if (!exchange_probes(endpoint, seen, all))
		return false;
	if ((seen[HERE].arrived & seen[PEER].arrived) != all) {
		explain_losses(session, seen);
		return false;
	}
	passed("packets", "Packets pass both ways: small, padded and up to %u bytes",
	       path_mtu(session));
	return true;
}

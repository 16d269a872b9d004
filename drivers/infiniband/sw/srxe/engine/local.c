// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The shortcut between two QPs of one namespace. The sender's run borrows the peer's side and
 * hands it whole bursts, whose payload is still the sender's memory: one copy, no skb and no
 * ICRC, but every check and ordering rule of the transport.
 */
#include "engine/engine.h"
#include "fault/hooks.h"
#include "verbs/account.h"

#define BURST_BYTES	SZ_256K
/* Copying this much costs about as much as one packet on the wire. */
#define BYTES_PER_UNIT	SZ_8K

/* The peer's side is busy, so the packet needs its own copy of the payload. */
static int leave_copy(struct srxe_run *run, struct srxe_side *side, struct srxe_side *peer,
		      const struct srxe_packet *pkt)
{
	struct srxe_held *held = srxe_held_create(pkt, srxe_inbox_is_short(peer));
	int cause = held ? srxe_span_read(&pkt->payload, held->bytes, pkt->length) : 0;

	if (cause) {
		srxe_env_release(held);
		return srxe_emit_failure(cause);
	}
	if (srxe_side_enqueue(run, peer, held))
		return 1;
	/* One stuck receiver must not hold up a sender's datagrams to all others. */
	if (pkt->service == SRXE_UD) {
		srxe_account(srxe_side_qp(peer), SRXE_COUNT_DROP_BACKLOG, 1);
		return 1;
	}
	srxe_side_retry_soon(side);
	return 0;
}

static int hand_over(struct srxe_run *run, struct srxe_side *side, struct srxe_qp *peer_qp,
		     const struct srxe_packet *pkt)
{
	struct srxe_side *peer = &peer_qp->sides[srxe_side_of(pkt)];

	/* Each try would wake the peer, whose own try would wake us, for as long as its fault takes. */
	if (peer->id == SRXE_RECV_SIDE && pkt->service != SRXE_UD && READ_ONCE(peer->faulting)) {
		srxe_side_retry_soon(side);
		return 0;
	}
	if (srxe_has_faults(peer_qp) || !srxe_run_claim(run, peer) || READ_ONCE(peer->inbox)) {
		if (pkt->count == 1)
			return leave_copy(run, side, peer, pkt);
		srxe_side_retry_soon(side);
		return 0;
	}
	if (srxe_is_stale(peer_qp, pkt))
		return pkt->count;
	/* The read's response wakes us. */
	if (srxe_transport_should_run_first(&peer_qp->tp, pkt))
		return 0;
	run->source_cause = SRXE_CAUSE_NONE;
	if (srxe_transport_receive(&peer_qp->tp, pkt)) {
		srxe_account_received(peer, pkt);
		return pkt->count;
	}
	if (pkt->service == SRXE_UD && !run->source_cause) {
		/* The peer asks for its page again when it finds the copy. */
		srxe_side_forget_fault(side);
		return leave_copy(run, side, peer, pkt);
	}
	return -run->source_cause;
}

int srxe_local_emit(struct srxe_run *run, struct srxe_side *side, const struct srxe_path *path,
		    const struct srxe_packet *burst)
{
	struct srxe_qp *qp = srxe_side_qp(side), *peer;
	struct srxe_origin origin = { &path->flow, path->place };
	u32 count = min_t(u32, burst->count, BURST_BYTES >> qp->tp.params.mtu_shift);
	u8 ip[SRXE_IPV6_BYTES];
	struct srxe_packet pkt;
	int sent;

	srxe_burst_slice(burst, 0, count, srxe_mtu(&qp->tp), &pkt);
	if (pkt.service == SRXE_UD) {
		srxe_wire_write_ip(ip, srxe_wire_size(&path->flow, &pkt), &path->flow, 0);
		pkt.ip = ip;
	}
	peer = srxe_dispatch(&origin, &pkt);
	/* A peer with another MTU, or with faults, must see the packets as the wire would show them. */
	if (peer && count > 1 &&
	    (peer->tp.params.mtu_shift != qp->tp.params.mtu_shift || srxe_has_faults(peer)))
		srxe_burst_slice(&pkt, 0, 1, srxe_mtu(&qp->tp), &pkt);

	run->source_read = false;
	sent = peer ? hand_over(run, side, peer, &pkt) : pkt.count;
	if (sent <= 0)
		return sent;
	/* A bad lkey fails the request even if the peer had no use for the bytes. */
	if (!run->source_read) {
		int cause = srxe_env_check(&qp->tp, &pkt.payload, pkt.length);

		if (cause)
			return -cause;
	}
	side->budget -= 1 + pkt.length / BYTES_PER_UNIT;
	srxe_count(qp->dev, SRXE_COUNT_LOCAL_PACKETS, sent);
	srxe_count(qp->dev, SRXE_COUNT_LOCAL_BYTES, pkt.length);
	return sent;
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How packets leave a QP and reach one: as bytes, or through the shortcut. */
#include "rig/script.h"

struct frame *frame_new(struct qp *to, const void *bytes, u32 size)
{
	struct frame *frame = malloc(offsetof(struct frame, bytes) + size);

	expect(frame, "out of memory");
	memset(frame, 0, offsetof(struct frame, bytes));
	frame->to = to;
	frame->size = size;
	if (bytes)
		memcpy(frame->bytes, bytes, size);
	return frame;
}

/* The checks that the kernel makes before the transport sees a packet. */
static bool is_for(const struct qp *qp, const struct srxe_packet *pkt, const struct srxe_flow *flow)
{
	const struct srxe_params *params = &qp->tp.params;

	if (!qp->peer || pkt->dest_qpn != params->qpn || (pkt->pkey & 0x7fff) != 0x7fff)
		return false;
	if (pkt->op != SRXE_OP_CNP && pkt->service != params->service)
		return false;
	if (pkt->op == SRXE_OP_NONE && !srxe_is_reliable(&qp->tp))
		return false;
	if (params->service == SRXE_UD)
		return pkt->op == SRXE_OP_CNP || pkt->qkey == params->qkey;
	return !memcmp(flow->src, qp->flow.dst, sizeof(flow->src));
}

static void enqueue(struct frame *frame)
{
	struct side *side = &frame->to->sides[srxe_side_of(&frame->pkt)];

	*(side->backlog ? &side->newest->next : &side->backlog) = frame;
	side->newest = frame;
	side_wake(frame->to, srxe_side_of(&frame->pkt), 0);
}

void frame_arrive(void *argument)
{
	struct frame *frame = argument;
	enum srxe_parse_result result;
	struct qp *qp = frame->to;
	struct srxe_flow flow;

	if (qp == rig.qps)
		script_record(STEP_PACKET, frame->bytes, frame->size);
	result = srxe_wire_parse(frame->bytes, frame->size, &flow, &frame->pkt);
	if ((result != SRXE_PARSE_OK && result != SRXE_PARSE_BAD_OPCODE) ||
	    !is_for(qp, &frame->pkt, &flow)) {
		free(frame);
		return;
	}
	enqueue(frame);
}

static void trace_packet(const struct qp *qp, const char *verb, const struct srxe_packet *pkt)
{
	static const char *const ops[] = {
		"undefined", "send", "write", "read", "cmp-swap", "fetch-add", "flush",
		"atomic-write", "response", "ack", "atomic-ack", "cnp",
	};

	trace("qp %u: %s %s psn %06x count %u flags %02x syndrome %02x bytes %u of %u", qp->index,
	      verb, ops[pkt->op], pkt->psn & SRXE_24_BITS, pkt->count, pkt->flags, pkt->syndrome,
	      pkt->length, pkt->dma_length);
}

bool packet_offer(struct qp *qp, const struct srxe_packet *pkt)
{
	trace_packet(qp, "takes", pkt);
	observe_offer(qp, pkt);
	return srxe_transport_receive(&qp->tp, pkt);
}

static int send_on_wire(struct qp *qp, const struct srxe_packet *burst, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct srxe_packet pkt;
		enum srxe_cause cause;
		struct frame *frame;
		u8 *payload;

		srxe_burst_slice(burst, i, 1, srxe_mtu(&qp->tp), &pkt);
		expect(pkt.length <= srxe_mtu(&qp->tp), "a packet is larger than the MTU");
		frame = frame_new(qp->peer, NULL, srxe_wire_size(&qp->flow, &pkt));
		frame->pkt = pkt;
		payload = srxe_wire_write_headers(frame->bytes, frame->size, &qp->flow, i, &pkt);
		cause = span_read(&pkt.payload, payload, pkt.length);
		if (cause) {
			free(frame);
			return i ? (int)i : -(int)cause;
		}
		srxe_wire_seal(frame->bytes, frame->size);
		trace_packet(qp, "sends", &pkt);
		observe_transmit(qp, frame);
	}
	return count;
}

static int leave_copy(struct qp *peer, const struct srxe_packet *pkt)
{
	struct frame *frame = frame_new(peer, NULL, SRXE_IPV6_BYTES + pkt->length);
	u8 *payload = frame->bytes + SRXE_IPV6_BYTES;
	enum srxe_cause cause = span_read(&pkt->payload, payload, pkt->length);

	if (cause) {
		free(frame);
		return -cause;
	}
	frame->pkt = *pkt;
	frame->pkt.ip = memcpy(frame->bytes, pkt->ip, SRXE_IPV6_BYTES);
	frame->pkt.payload = (struct srxe_span){ .bytes = payload };
	enqueue(frame);
	return 1;
}

static int hand_over(struct qp *qp, enum srxe_side_id id, const struct srxe_packet *pkt)
{
	struct qp *peer = qp->peer;

	if (peer->sides[srxe_side_of(pkt)].backlog || one_in(rig.faults.peer_busy)) {
		if (pkt->count == 1)
			return leave_copy(peer, pkt);
		side_wake(qp, id, 20 * MICROSECOND);
		return 0;
	}
	side_wake(peer, srxe_side_of(pkt), 0);
	/* The read's response wakes the sender. */
	if (srxe_transport_should_run_first(&peer->tp, pkt))
		return 0;
	rig.source_fault = SRXE_CAUSE_NONE;
	return packet_offer(peer, pkt) ? (int)pkt->count : -(int)rig.source_fault;
}

static int send_by_shortcut(struct qp *qp, enum srxe_side_id id, const struct srxe_packet *burst,
			    u32 count)
{
	u8 ip[SRXE_IPV6_BYTES] = {};
	struct srxe_packet pkt;
	enum srxe_cause cause;
	int sent;

	srxe_burst_slice(burst, 0, count, srxe_mtu(&qp->tp), &pkt);
	srxe_wire_write_ip(ip, srxe_ip_bytes(qp->flow.ipv4), &qp->flow, 0);
	pkt.ip = ip;
	/* A bad key fails the request even if the peer has no use for the bytes. */
	cause = pkt.payload.sge ? srxe_env_check(&qp->tp, &pkt.payload, pkt.length) : 0;
	sent = is_for(qp->peer, &pkt, &qp->flow) ? hand_over(qp, id, &pkt) : (int)count;
	return sent > 0 && cause ? -(int)cause : sent;
}

int srxe_env_emit(struct srxe_transport *tp, enum srxe_side_id id, const struct srxe_packet *burst,
		  u32 ah)
{
	struct qp *qp = qp_of(tp);
	u32 count;

	expect(burst->count, "an empty burst");
	if (tp->params.service == SRXE_UD && ah != ADDRESS_HANDLE)
		return -SRXE_CAUSE_BAD_ADDRESS;
	if (one_in(rig.faults.device_busy)) {
		u64 delay = below(200 * MICROSECOND);

		rig_disturb(rig.now + delay);
		side_wake(qp, id, delay);
		return 0;
	}
	if (!srxe_env_spend(tp, id))
		return 0;
	count = min(burst->count, qp->sides[id].budget + 1);
	qp->sides[id].budget -= count - 1;
	return tp->params.lossless ? send_by_shortcut(qp, id, burst, count) :
				     send_on_wire(qp, burst, count);
}

bool srxe_env_queued(struct srxe_transport *tp)
{
	return rig.now < qp_of(tp)->queued_until || qp_of(tp)->sides[SRXE_SEND_SIDE].backlog;
}

enum srxe_cause srxe_env_path_fault(struct srxe_transport *tp)
{
	return SRXE_CAUSE_NONE;
}

struct srxe_held *srxe_env_hold(const struct srxe_packet *pkt)
{
	struct srxe_held *held;

	if (rig.running->setup.drops_early || one_in(rig.faults.no_memory))
		return NULL;
	expect(++rig.held_packets <= MAX_QPS * SRXE_SIDES * SRXE_EARLY_SPAN, "too much is held");
	held = zeroed(sizeof(*held) + pkt->length);
	span_read(&pkt->payload, held->bytes, pkt->length);
	held->pkt = *pkt;
	held->pkt.ip = NULL;
	held->pkt.payload = (struct srxe_span){ .bytes = held->bytes };
	return held;
}

void srxe_env_release(struct srxe_held *held)
{
	rig.held_packets--;
	free(held);
}

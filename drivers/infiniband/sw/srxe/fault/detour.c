// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The way of a packet whose QP has faults. It is copied, judged once, and put in a lane until it
 * is due, which is mostly at once. The lanes lie above the choice between the wire and the
 * shortcut, so both get the same faults.
 */
#include "engine/engine.h"
#include "fault/fault.h"
#include "verbs/account.h"

#define LANE_LIMIT	4096
#define DRAIN_PACKETS	128
/* A packet that is due but must wait is tried again this soon, if nothing else wakes the side. */
#define STUCK_NS	1000000

struct srxe_diverted {
	struct list_head node;
	struct srxe_held *held;
	u64 due;
	u8 duplicates;
	struct srxe_path path;	/* a datagram's, whose address handle may go meanwhile */
};

static struct srxe_detour *detour_of(struct srxe_side *side)
{
	return &srxe_side_qp(side)->detours[side->id];
}

static struct srxe_diverted *first_in(struct srxe_lane *lane)
{
	return list_first_entry_or_null(&lane->packets, struct srxe_diverted, node);
}

/* Takes over @held, which may be NULL. */
static struct srxe_diverted *wrap(struct srxe_held *held)
{
	struct srxe_diverted *packet = held ? kzalloc(sizeof(*packet), GFP_ATOMIC | __GFP_NOWARN) : NULL;

	if (packet)
		packet->held = held;
	else if (held)
		srxe_env_release(held);
	return packet;
}

static void discard(struct srxe_diverted *packet)
{
	srxe_env_release(packet->held);
	kfree(packet);
}

static void leave_lane(struct srxe_lane *lane, struct srxe_diverted *packet)
{
	if (lane->yielding == packet)
		lane->yielding = NULL;
	list_del(&packet->node);
	lane->length--;
	discard(packet);
}

static void join_lane(struct srxe_lane *lane, struct srxe_diverted *packet, bool yields)
{
	struct list_head *ahead;

	list_for_each_prev(ahead, &lane->packets)
		if (list_entry(ahead, struct srxe_diverted, node)->due <= packet->due)
			break;
	list_add(&packet->node, ahead);
	lane->length++;
	if (lane->yielding) {
		lane->yielding->due = packet->due;
		list_move(&lane->yielding->node, &packet->node);
	}
	lane->yielding = yields ? packet : NULL;
}

static void divert(struct srxe_side *side, struct srxe_diverted *packet,
		   enum srxe_direction direction)
{
	struct srxe_packet *pkt = &packet->held->pkt;
	struct srxe_qp *qp = srxe_side_qp(side);
	struct srxe_verdict verdict = { .drop = true };

	if (!atomic_read(&qp->dev->held_down))
		verdict = srxe_fault_judge(side, pkt, direction, SRXE_IN_TRANSIT);
	if (verdict.drop || (verdict.corrupt && direction == SRXE_INBOUND)) {
		srxe_account(qp, verdict.drop ? SRXE_COUNT_DROP_FAULT : SRXE_COUNT_DROP_ICRC, 1);
		discard(packet);
		return;
	}
	if (verdict.corrupt)
		pkt->flags |= SRXE_DAMAGED;
	packet->duplicates = verdict.duplicates;
	packet->due = ktime_get_ns() + verdict.delay_ns + verdict.yield_ns;
	join_lane(&detour_of(side)->lanes[direction], packet, verdict.yield_ns);
}

/* These two return false if the packet must wait. */
static bool send_on(struct srxe_side *side, struct srxe_diverted *packet)
{
	const struct srxe_packet *pkt = &packet->held->pkt;
	struct srxe_qp *qp = srxe_side_qp(side);
	bool datagram = pkt->service == SRXE_UD;
	const struct srxe_path *path = datagram ? &packet->path : &qp->path;
	bool sent;

	/* The shortcut has no ICRC, so its receiver is only told of the damage. */
	if (pkt->flags & SRXE_DAMAGED && srxe_takes_shortcut(qp, path)) {
		srxe_count_stray(&(struct srxe_origin){ &path->flow, path->place },
				 SRXE_COUNT_DROP_ICRC, 1);
		return true;
	}
	sent = srxe_side_has_budget(side) && srxe_side_emit(side, path, pkt);
	if (datagram)
		srxe_train_send(&side->run->train);
	return sent;
}

static bool take_in(struct srxe_side *side, const struct srxe_packet *pkt)
{
	struct srxe_qp *qp = srxe_side_qp(side);
	u8 syndrome = 0;

	if (srxe_transport_expects(&qp->tp, pkt))
		syndrome = srxe_fault_judge(side, pkt, SRXE_INBOUND, SRXE_BEFORE_EXECUTION).syndrome;
	if (!syndrome)
		return srxe_side_receive(side->run, side, pkt);
	srxe_transport_refuse(&qp->tp, syndrome, SRXE_CAUSE_FAULT);
	srxe_account(qp, SRXE_COUNT_DROP_FAULT, 1);
	return true;
}

static void plan_release(struct srxe_side *side)
{
	struct srxe_detour *detour = detour_of(side);
	u64 next = detour->late.until;
	int direction;

	for (direction = 0; direction < SRXE_DIRECTIONS; direction++) {
		struct srxe_lane *lane = &detour->lanes[direction];
		struct srxe_diverted *first = first_in(lane);

		if (first)
			next = min_not_zero(next, lane->stuck ? ktime_get_ns() + STUCK_NS : first->due);
	}
	side->release_at = next;
}

/* Returns true if no packet that is due is left. */
static bool drain(struct srxe_side *side, enum srxe_direction direction)
{
	struct srxe_lane *lane = &detour_of(side)->lanes[direction];
	struct srxe_diverted *packet;
	u64 now = ktime_get_ns();
	int left = DRAIN_PACKETS;

	lane->stuck = true;
	while ((packet = first_in(lane)) && packet->due <= now) {
		side->again |= !left;
		if (!left-- || !(direction == SRXE_INBOUND ? take_in(side, &packet->held->pkt) :
							     send_on(side, packet)))
			return false;
		if (!packet->duplicates--)
			leave_lane(lane, packet);
	}
	lane->stuck = false;
	return true;
}

void srxe_fault_release(struct srxe_side *side)
{
	struct srxe_late_reads *late = &detour_of(side)->late;

	/* The transport runs next. */
	if (late->until <= ktime_get_ns())
		late->until = 0;
	drain(side, SRXE_INBOUND);
	drain(side, SRXE_OUTBOUND);
	plan_release(side);
}

void srxe_fault_receive(struct srxe_side *side, const struct srxe_packet *pkt)
{
	struct srxe_lane *lane = &detour_of(side)->lanes[SRXE_INBOUND];
	struct srxe_diverted *packet = NULL;

	if (lane->length < LANE_LIMIT)
		packet = wrap(srxe_held_copy(pkt, !lane->length));
	if (packet)
		divert(side, packet, SRXE_INBOUND);
	else
		srxe_account(srxe_side_qp(side), SRXE_COUNT_DROP_BACKLOG, 1);
	drain(side, SRXE_INBOUND);
	plan_release(side);
}

/* Whether @burst begins a request whose buffer is not to be read yet. */
static bool is_read_later(struct srxe_side *side, const struct srxe_packet *burst)
{
	struct srxe_transport *tp = &srxe_side_qp(side)->tp;
	struct srxe_late_reads *late = &detour_of(side)->late;
	struct srxe_requester *req = &tp->req;
	struct srxe_packet first;
	u64 wait_ns;

	if (!srxe_op_is_request(burst->op) || !burst->payload.sge || !burst->length ||
	    !(burst->flags & SRXE_FIRST) || burst->psn != req->high)
		return false;
	if (late->next_to_judge == req->cursor + 1)
		return late->until;
	late->next_to_judge = req->cursor + 1;
	srxe_burst_slice(burst, 0, 1, srxe_mtu(tp), &first);
	wait_ns = srxe_fault_judge(side, &first, SRXE_OUTBOUND, SRXE_BEFORE_READING).delay_ns;
	if (!wait_ns || req->cursor - late->first < late->count)
		return false;
	late->until = ktime_get_ns() + wait_ns;
	late->first = req->cursor;
	late->count = req->queue.index - req->cursor +
		      min(srxe_queue_posted(&req->queue), req->queue.slots);
	return true;
}

/* Returns a cause or SRXE_WAIT. */
static int emit_one(struct srxe_side *side, const struct srxe_path *path,
		    const struct srxe_packet *pkt)
{
	struct srxe_lane *lane = &detour_of(side)->lanes[SRXE_OUTBOUND];
	struct srxe_transport *tp = &srxe_side_qp(side)->tp;
	struct srxe_diverted *packet;
	int cause;

	/* A fault can fail the QP in mid-message. */
	if (srxe_op_is_request(pkt->op) && READ_ONCE(tp->state) == SRXE_STATE_ERR)
		return SRXE_WAIT;
	if (!drain(side, SRXE_OUTBOUND) || lane->length >= LANE_LIMIT || !srxe_env_spend(tp, side->id))
		return SRXE_WAIT;
	packet = wrap(srxe_held_create(pkt, !lane->length));
	if (!packet) {
		srxe_side_retry_soon(side);
		return SRXE_WAIT;
	}
	cause = srxe_span_read(&pkt->payload, packet->held->bytes, pkt->length);
	if (cause) {
		discard(packet);
		return cause;
	}
	packet->path = *path;
	divert(side, packet, SRXE_OUTBOUND);
	return 0;
}

int srxe_fault_emit(struct srxe_side *side, const struct srxe_path *path,
		    const struct srxe_packet *burst)
{
	int cause = is_read_later(side, burst) ? SRXE_WAIT : 0;
	struct srxe_packet pkt;
	int sent = 0;

	while (!cause && sent < burst->count) {
		srxe_burst_slice(burst, sent, 1, srxe_mtu(&srxe_side_qp(side)->tp), &pkt);
		cause = emit_one(side, path, &pkt);
		sent += !cause;
	}
	drain(side, SRXE_OUTBOUND);
	plan_release(side);
	return sent ?: srxe_emit_failure(cause);
}

void srxe_detours_init(struct srxe_qp *qp)
{
	int id, direction;

	INIT_LIST_HEAD(&qp->faults);
	for (id = 0; id < SRXE_SIDES; id++)
		for (direction = 0; direction < SRXE_DIRECTIONS; direction++)
			INIT_LIST_HEAD(&qp->detours[id].lanes[direction].packets);
}

/* A network would still deliver what a QP sent before its end, such as its last ACK. */
bool srxe_detours_hasten(struct srxe_qp *qp)
{
	struct srxe_diverted *packet;
	bool any = false;
	int id;

	for (id = 0; id < SRXE_SIDES; id++) {
		list_for_each_entry(packet, &qp->detours[id].lanes[SRXE_OUTBOUND].packets, node) {
			packet->due = 1;
			any = true;
		}
	}
	return any;
}

void srxe_detours_reset(struct srxe_qp *qp)
{
	struct srxe_binding *binding;
	int id, direction;

	for (id = 0; id < SRXE_SIDES; id++) {
		for (direction = 0; direction < SRXE_DIRECTIONS; direction++) {
			struct srxe_lane *lane = &qp->detours[id].lanes[direction];

			if (lane->length)
				srxe_account(qp, SRXE_COUNT_DROP_FAULT, lane->length);
			while (lane->length)
				leave_lane(lane, first_in(lane));
		}
		qp->detours[id].late = (struct srxe_late_reads){};
		qp->sides[id].release_at = 0;
	}
	/* The next connection has PSNs of its own. */
	rcu_read_lock();
	list_for_each_entry_rcu(binding, &qp->faults, node)
		for (id = 0; id < SRXE_SIDES; id++)
			for (direction = 0; direction < SRXE_DIRECTIONS; direction++)
				binding->streams[id][direction].begun = false;
	rcu_read_unlock();
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The entry points, and what both sides share: the QP's state and congestion notices. */
#include "transport/internal.h"

#define CNP_INTERVAL_NS	50000
#define CNP_PAUSE_NS	100000

#define CAUSE_TEXT(name, text) text,

const char *srxe_cause_text(enum srxe_cause cause)
{
	static const char *const texts[] = { SRXE_CAUSES(CAUSE_TEXT) };

	return texts[cause];
}

static void mirror_state(struct srxe_transport *tp, struct srxe_queue *queue)
{
	if (queue->ring)
		WRITE_ONCE(queue->ring->state, srxe_state(tp));
}

/* Either side may call this, so SQE must not overwrite the other's ERR. */
void srxe_transport_fail(struct srxe_transport *tp, enum srxe_side_id side,
			 enum srxe_state state, enum srxe_cause cause)
{
	u32 old;

	do {
		old = srxe_state(tp);
		if (old == SRXE_STATE_ERR || old == state)
			return;
	} while (cmpxchg(&tp->state, old, state) != old);
	if (state == SRXE_STATE_ERR) {
		mirror_state(tp, &tp->req.queue);
		mirror_state(tp, &tp->resp.queue);
	}
	srxe_env_count(tp, SRXE_COUNT_QP_ERRORS, 1);
	srxe_env_report(tp, side, old, cause);
	srxe_env_wake(tp, SRXE_SEND_SIDE);
	srxe_env_wake(tp, SRXE_RECV_SIDE);
}

void srxe_transport_break(struct srxe_transport *tp, enum srxe_side_id side, enum srxe_cause cause)
{
	if (srxe_state(tp) == SRXE_STATE_ERR)
		return;
	srxe_transport_fail(tp, side, SRXE_STATE_ERR, cause);
	srxe_env_event(tp, SRXE_EVENT_FATAL);
}

void srxe_transport_complete(struct srxe_transport *tp, enum srxe_side_id side,
			     struct srxe_cqe *cqe, bool solicited)
{
	u32 srqn = side == SRXE_RECV_SIDE ? tp->resp.srqn : 0;

	cqe->qpn = tp->params.qpn;
	if (!srxe_env_complete(tp, side, srqn, cqe, solicited || cqe->status))
		srxe_transport_break(tp, side, SRXE_CAUSE_CQ_OVERRUN);
}

static void rewind_queue(struct srxe_queue *queue)
{
	queue->index = 0;
	if (queue->ring) {
		WRITE_ONCE(queue->ring->producer, 0);
		WRITE_ONCE(queue->ring->attended, 0);
	}
}

static void reset(struct srxe_transport *tp)
{
	struct srxe_queue recv_queue = tp->resp.queue;
	struct srxe_sge *recv_sge = tp->resp.receive.sge;

	srxe_early_clear(tp, &tp->req.early);
	srxe_early_clear(tp, &tp->resp.early);
	tp->req = (struct srxe_requester){
		.queue = tp->req.queue,
		.requests = tp->req.requests,
		.request_size = tp->req.request_size,
		.max_inline = tp->req.max_inline,
	};
	memset(&tp->resp, 0, sizeof(tp->resp));
	tp->resp.queue = recv_queue;
	tp->resp.receive.sge = recv_sge;
	rewind_queue(&tp->req.queue);
	rewind_queue(&tp->resp.queue);
	memset(tp->cnp, 0, sizeof(tp->cnp));
	tp->quiet_until = 0;
}

void srxe_transport_set_state(struct srxe_transport *tp, enum srxe_state state)
{
	if (state == SRXE_STATE_RESET)
		reset(tp);
	if (state != tp->state)
		tp->req.draining = state == SRXE_STATE_SQD;
	WRITE_ONCE(tp->state, state);
	mirror_state(tp, &tp->req.queue);
	mirror_state(tp, &tp->resp.queue);
}

void srxe_transport_set_send_psn(struct srxe_transport *tp, u32 psn)
{
	struct srxe_requester *req = &tp->req;

	req->unanswered = psn;
	req->next = psn;
	req->executed = psn;
	req->high = psn;
	req->assigned = psn;
	srxe_recovery_init(tp);
}

void srxe_transport_settle(struct srxe_transport *tp)
{
	if (tp->resp.unacknowledged)
		tp->resp.ack_due = true;
}

/* When a CNP's pause ends, or 0 if none is in force. */
u64 srxe_transport_quiet_until(struct srxe_transport *tp)
{
	u64 until = READ_ONCE(tp->quiet_until);

	return until && srxe_env_now() < until ? until : 0;
}

bool srxe_transport_receive(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	enum srxe_side_id side = srxe_side_of(pkt);
	enum srxe_state state = srxe_state(tp);

	if (state < SRXE_STATE_RTR || state == SRXE_STATE_ERR) {
		srxe_env_count(tp, SRXE_COUNT_DROP_QP_STATE, pkt->count);
		return true;
	}
	if (pkt->op == SRXE_OP_CNP) {
		srxe_env_count(tp, SRXE_COUNT_CNP_HANDLED, 1);
		WRITE_ONCE(tp->quiet_until, srxe_env_now() + CNP_PAUSE_NS);
		tp->req.recovery.cnp = true;
		return true;
	}
	if (pkt->flags & SRXE_CONGESTED) {
		srxe_env_count(tp, SRXE_COUNT_ECN_MARKED, 1);
		/* A CNP for a marked ACK would slow the wrong direction's data. */
		if (tp->params.service != SRXE_UD && pkt->op != SRXE_OP_ACK)
			tp->cnp[side].due = true;
	}
	return side == SRXE_RECV_SIDE ? srxe_responder_receive(tp, pkt) :
					srxe_completer_receive(tp, pkt);
}

static void notify_congestion(struct srxe_transport *tp, enum srxe_side_id side)
{
	struct srxe_packet cnp = srxe_packet_to_peer(tp, SRXE_OP_CNP, 0);
	u64 now = srxe_env_now();

	tp->cnp[side].due = false;
	if (now < tp->cnp[side].next_at || srxe_env_emit(tp, side, &cnp, 0) <= 0)
		return;
	tp->cnp[side].next_at = now + CNP_INTERVAL_NS;
	srxe_env_count(tp, SRXE_COUNT_CNP_SENT, 1);
}

u64 srxe_transport_run(struct srxe_transport *tp, enum srxe_side_id side)
{
	if (tp->cnp[side].due)
		notify_congestion(tp, side);
	return side == SRXE_RECV_SIDE ? srxe_responder_run(tp) : srxe_requester_run(tp);
}

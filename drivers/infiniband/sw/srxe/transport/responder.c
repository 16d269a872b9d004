// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Puts arriving requests in order, and acknowledges or refuses them. */
#include "transport/internal.h"

#define PSN_HALF_SPACE		(1U << 23)
/* Hardware asks for an ACK only every 256 packets, and runs better with more. */
#define UNASKED_ACK_PACKETS	64

/* The domain in which the peer's rkeys must be valid. */
const void *srxe_responder_pd(struct srxe_transport *tp, u32 srqn)
{
	return tp->params.service == SRXE_XRC ? srxe_env_srq_pd(tp, srqn) : tp->params.pd;
}

static bool accepts_requests(const struct srxe_transport *tp)
{
	return !tp->resp.cause && srxe_state(tp) != SRXE_STATE_ERR;
}

static void answer_not_ready(struct srxe_transport *tp)
{
	tp->resp.nak_due = SRXE_AETH_RNR | tp->params.min_rnr_timer;
	srxe_early_clear(tp, &tp->resp.early);
}

bool srxe_transport_expects(const struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	return srxe_is_reliable(tp) && srxe_op_is_request(pkt->op) && accepts_requests(tp) &&
	       (pkt->psn & SRXE_24_BITS) == (tp->resp.expected & SRXE_24_BITS);
}

void srxe_transport_refuse(struct srxe_transport *tp, u8 syndrome, enum srxe_cause cause)
{
	struct srxe_responder *resp = &tp->resp;

	if (syndrome == SRXE_AETH_RNR) {
		answer_not_ready(tp);
	} else if (syndrome == SRXE_NAK_SEQUENCE) {
		resp->nak_due = syndrome;
	} else {
		resp->cause = cause;
		resp->chosen_nak = syndrome;
		resp->refused_psn = resp->expected;
	}
}

/* Executes the expected packet of a reliable QP. Returns false if it must wait for a page. */
static bool take_expected(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_responder *resp = &tp->resp;

	switch (srxe_execute(tp, pkt)) {
	case SRXE_EXECUTED:
		resp->nak_due = 0;
		resp->nak_sent = 0;
		resp->gap_seen = false;
		if (srxe_op_needs_response(pkt->op)) {
			/* Its response acknowledges all before it. */
			resp->unacknowledged = 0;
			resp->ack_due = false;
			resp->duplicate_ack = SRXE_ACK_TO_WITHHOLD;
			break;
		}
		resp->duplicate_ack = SRXE_ACK_AT_ONCE;
		resp->unacknowledged += pkt->count;
		if (pkt->flags & SRXE_ACK_REQ || resp->unacknowledged >= UNASKED_ACK_PACKETS)
			resp->ack_due = true;
		break;
	case SRXE_STALLED:
		return false;
	case SRXE_NOT_READY:
		srxe_env_count(tp, SRXE_COUNT_OUT_OF_BUFFER, 1);
		answer_not_ready(tp);
		break;
	case SRXE_REFUSED:
		srxe_env_count(tp, SRXE_COUNT_DROP_REFUSED, pkt->count);
		resp->refused_psn = resp->expected;
		break;
	}
	return true;
}

/* Executes the kept packets that are no longer early. Returns false if some must wait. */
static bool take_early(struct srxe_transport *tp)
{
	struct srxe_responder *resp = &tp->resp;

	while (resp->early.head && accepts_requests(tp)) {
		const struct srxe_packet *pkt = srxe_early_first(&resp->early, resp->expected);

		if (!pkt || pkt->psn != resp->expected)
			break;
		if (!srxe_env_spend(tp, SRXE_RECV_SIDE) || !take_expected(tp, pkt))
			return false;
	}
	return true;
}

/*
 * rxe completes a read without its data if an ACK names the read's last PSN in place of a lost
 * response, or an earlier PSN in mid-read. A peer that goes back repeats the read as well, and its
 * response is ACK enough. Any other peer gets the ACK when it goes back a second time.
 */
static void answer_duplicate(struct srxe_transport *tp, const struct srxe_packet *pkt, u32 psn)
{
	struct srxe_responder *resp = &tp->resp;
	bool withheld = resp->duplicate_ack == SRXE_ACK_WITHHELD;
	bool went_back_again = withheld && !srxe_before(resp->withheld_psn, psn);

	if (srxe_op_needs_response(pkt->op)) {
		if (srxe_execute_duplicate(tp, pkt, psn) && withheld)
			resp->duplicate_ack = SRXE_ACK_TO_WITHHOLD;
	} else if (resp->duplicate_ack == SRXE_ACK_AT_ONCE || went_back_again) {
		resp->ack_due = true;
	} else {
		resp->duplicate_ack = SRXE_ACK_WITHHELD;
		resp->withheld_psn = psn;
	}
}

static bool receive_reliable(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_responder *resp = &tp->resp;
	u32 ahead = (pkt->psn - resp->expected) & SRXE_24_BITS;

	if (!ahead) {
		if (!take_expected(tp, pkt))
			return false;
		take_early(tp);
	} else if (ahead > PSN_HALF_SPACE) {
		srxe_env_count(tp, SRXE_COUNT_DUPLICATE_REQUEST, pkt->count);
		srxe_early_note_duplicate(&resp->early, pkt->psn);
		answer_duplicate(tp, pkt, resp->expected + ahead - (SRXE_24_BITS + 1));
	} else if (((resp->nak_due | resp->nak_sent) & SRXE_AETH_KIND) == SRXE_AETH_RNR) {
		srxe_env_count(tp, SRXE_COUNT_DROP_EARLY, pkt->count);
	} else {
		srxe_env_count(tp, SRXE_COUNT_OUT_OF_SEQUENCE, pkt->count);
		resp->gap_seen = true;
		srxe_early_keep(tp, &resp->early, pkt, resp->expected + ahead, resp->expected);
	}
	return true;
}

/* Without ACKs, a message that is damaged or refused is simply abandoned. */
static bool receive_unreliable(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_responder *resp = &tp->resp;
	enum srxe_outcome outcome;

	if (tp->params.service == SRXE_UD) {
		outcome = srxe_execute_datagram(tp, pkt);
	} else if (pkt->flags & SRXE_FIRST) {
		resp->op = SRXE_OP_NONE;
		resp->expected = pkt->psn;
		outcome = srxe_execute(tp, pkt);
	} else if (resp->op && !((pkt->psn - resp->expected) & SRXE_24_BITS)) {
		outcome = srxe_execute(tp, pkt);
	} else {
		srxe_env_count(tp, SRXE_COUNT_DROP_EARLY, pkt->count);
		resp->op = SRXE_OP_NONE;
		return true;
	}

	if (outcome == SRXE_NOT_READY) {
		srxe_env_count(tp, SRXE_COUNT_OUT_OF_BUFFER, 1);
		resp->op = SRXE_OP_NONE;
	} else if (outcome == SRXE_REFUSED) {
		srxe_env_count(tp, SRXE_COUNT_DROP_REFUSED, pkt->count);
		if (!resp->status)
			resp->cause = SRXE_CAUSE_NONE;
		resp->op = SRXE_OP_NONE;
	}
	return outcome != SRXE_STALLED;
}

bool srxe_responder_receive(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	if (tp->resp.cause) {
		srxe_env_count(tp, SRXE_COUNT_DROP_QP_STATE, pkt->count);
		return true;
	}
	if (!tp->resp.established) {
		tp->resp.established = true;
		if (srxe_state(tp) == SRXE_STATE_RTR && tp->params.service != SRXE_UD)
			srxe_env_event(tp, SRXE_EVENT_COMM_EST);
	}
	return srxe_is_reliable(tp) ? receive_reliable(tp, pkt) : receive_unreliable(tp, pkt);
}

static bool send_ack(struct srxe_transport *tp, u8 syndrome, u32 psn)
{
	struct srxe_packet ack = srxe_packet_to_peer(tp, SRXE_OP_ACK, psn);

	ack.syndrome = syndrome;
	ack.msn = tp->resp.msn;
	if (srxe_env_emit(tp, SRXE_RECV_SIDE, &ack, 0) <= 0)
		return false;
	tp->resp.ack_due = false;
	tp->resp.unacknowledged = 0;
	return true;
}

/* One ACK or NAK covers a whole batch, so reordering within it goes unnoticed. */
static u64 acknowledge(struct srxe_transport *tp, bool caught_up)
{
	struct srxe_responder *resp = &tp->resp;
	u64 deadline = 0;

	if (caught_up && !resp->nak_due && !resp->nak_sent && (resp->gap_seen || resp->early.head)) {
		deadline = srxe_early_patience(&resp->early, resp->expected, srxe_env_now());
		if (!deadline)
			resp->nak_due = SRXE_NAK_SEQUENCE;
	}
	if (resp->nak_due) {
		if (send_ack(tp, resp->nak_due, resp->expected)) {
			resp->nak_sent = resp->nak_due;
			resp->nak_due = 0;
		}
	} else if (resp->ack_due) {
		send_ack(tp, SRXE_AETH_NO_CREDITS, resp->expected - 1);
	}
	return deadline;
}

static u8 nak_for(const struct srxe_responder *resp)
{
	if (resp->chosen_nak)
		return resp->chosen_nak;
	if (resp->status == SRXE_WC_LOC_PROT_ERR || resp->status == SRXE_WC_LOC_QP_OP_ERR)
		return SRXE_NAK_OPERATION;
	if (!resp->status && resp->cause <= SRXE_CAUSE_UNMAPPED)
		return SRXE_NAK_ACCESS;
	return SRXE_NAK_INVALID;
}

/* An error is reported once: by the receive that is at fault, or else by an event. */
static void fail_after_refusal(struct srxe_transport *tp)
{
	struct srxe_responder *resp = &tp->resp;
	u8 nak = nak_for(resp);

	if (srxe_is_reliable(tp) && !send_ack(tp, nak, resp->refused_psn))
		return;
	srxe_transport_fail(tp, SRXE_RECV_SIDE, SRXE_STATE_ERR, resp->cause);
	if (resp->status)
		srxe_receive_fail(tp, resp->status, resp->cause);
	else if (nak == SRXE_NAK_OPERATION)
		srxe_env_event(tp, SRXE_EVENT_FATAL);
	else
		srxe_env_event(tp, nak == SRXE_NAK_ACCESS ? SRXE_EVENT_ACCESS_ERR :
							    SRXE_EVENT_REQ_ERR);
}

static void flush(struct srxe_transport *tp)
{
	struct srxe_responder *resp = &tp->resp;

	/* What was executed before the send side failed is still owed its ACK. */
	if (!resp->reply_count && resp->unacknowledged)
		send_ack(tp, SRXE_AETH_NO_CREDITS, resp->expected - 1);
	/* No response will leave now, and no ACK may pass one. */
	if (resp->reply_count)
		resp->unacknowledged = 0;
	resp->reply_count = 0;
	srxe_early_clear(tp, &resp->early);
	if (resp->has_receive)
		srxe_receive_fail(tp, SRXE_WC_FLUSH_ERR, SRXE_CAUSE_NONE);
	if (tp->params.shared_receives && !resp->last_wqe_reported) {
		resp->last_wqe_reported = true;
		srxe_env_event(tp, SRXE_EVENT_LAST_WQE);
	}
	if (!resp->queue.ring)
		return;
	/* Pairs with the poster's barrier: it sees the error state, or we see its receive. */
	smp_mb();
	while (srxe_env_spend(tp, SRXE_RECV_SIDE) &&
	       srxe_queue_take_receive(&resp->queue, &resp->receive))
		srxe_receive_fail(tp, SRXE_WC_FLUSH_ERR, SRXE_CAUSE_NONE);
}

u64 srxe_responder_run(struct srxe_transport *tp)
{
	bool caught_up = take_early(tp);
	u64 deadline = 0;

	/* Nothing may overtake a pending response. */
	if (srxe_state(tp) != SRXE_STATE_ERR && srxe_reply_send(tp, &deadline)) {
		if (tp->resp.cause)
			fail_after_refusal(tp);
		else
			deadline = acknowledge(tp, caught_up);
	}
	if (srxe_state(tp) == SRXE_STATE_ERR)
		flush(tp);
	return deadline;
}

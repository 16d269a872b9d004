// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Matches the peer's answers to requests, and completes requests in order. */
#include "transport/internal.h"

static void complete_oldest(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	const struct srxe_request *rq = srxe_request_at(req, req->oldest++);
	struct srxe_cqe cqe;

	if (!rq->status && !(rq->wqe.flags & SRXE_SEND_SIGNALED) && !tp->params.signal_all)
		return;
	cqe = (struct srxe_cqe){
		.wr_id = rq->wqe.wr_id,
		.freed = req->oldest,
		.byte_len = rq->length,
		.status = rq->status,
		.cause = rq->cause,
		.opcode = srxe_request_completion_kind(rq),
	};
	srxe_transport_complete(tp, SRXE_SEND_SIDE, &cqe, false);
}

/* Fails the oldest request. The state changes first, so that whoever polls it sees that. */
void srxe_completer_fail(struct srxe_transport *tp, enum srxe_status status,
			 enum srxe_cause cause)
{
	srxe_request_fail(srxe_request_at(&tp->req, tp->req.oldest), status, cause);
	srxe_transport_fail(tp, SRXE_SEND_SIDE,
			    srxe_is_reliable(tp) ? SRXE_STATE_ERR : SRXE_STATE_SQE, cause);
	complete_oldest(tp);
}

/* Completes what the peer has executed, up to the first missing response. */
void srxe_completer_retire(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;

	while (req->oldest != req->started && srxe_is_sending(tp)) {
		struct srxe_request *rq = srxe_request_at(req, req->oldest);
		u32 end = srxe_request_end(rq);

		if (rq->status) {
			srxe_completer_fail(tp, rq->status, rq->cause);
			return;
		}
		if (!srxe_op_needs_response(rq->op))
			req->unanswered = srxe_before(req->executed, end) ? req->executed : end;
		if (req->unanswered != end)
			return;
		complete_oldest(tp);
	}
}

/*
 * Returns true once nothing is left to flush. Only fetching is rationed: a QP can return from
 * SQE between two runs, and must not find requests with stale PSNs then.
 */
bool srxe_completer_flush(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	bool done;

	srxe_early_clear(tp, &req->early);
	do {
		while (req->oldest != req->queue.index) {
			srxe_request_fail(srxe_request_at(req, req->oldest), SRXE_WC_FLUSH_ERR,
					  SRXE_CAUSE_NONE);
			complete_oldest(tp);
		}
		done = srxe_env_spend(tp, SRXE_SEND_SIDE);
	} while (done && srxe_request_fetch(tp));
	req->cursor = req->oldest;
	req->started = req->oldest;
	req->open_reads = 0;
	srxe_transport_set_send_psn(tp, req->high);
	return done;
}

static bool response_fits(const struct srxe_transport *tp, const struct srxe_request *rq,
			  const struct srxe_packet *pkt, u32 offset)
{
	const struct srxe_requester *req = &tp->req;
	bool atomic = rq->op == SRXE_OP_CMP_SWAP || rq->op == SRXE_OP_FETCH_ADD;

	if (!srxe_op_needs_response(rq->op) || atomic != (pkt->op == SRXE_OP_ATOMIC_ACK) ||
	    pkt->count > req->reads[req->first_read].end - req->unanswered)
		return false;
	if (rq->op != SRXE_OP_READ)
		return !pkt->length;
	return pkt->length == min(rq->length - offset, pkt->count << tp->params.mtu_shift);
}

/* Takes the response to the first unanswered PSN. Returns false if it must wait for a page. */
static bool place_response(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_request *rq = srxe_request_at(req, req->oldest);
	u32 offset = (req->unanswered - rq->psn) << tp->params.mtu_shift;
	struct srxe_span to = srxe_keyed_span(tp, tp->params.pd, rq->sge, SRXE_ACCESS_LOCAL_WRITE,
					      offset);
	u64 result = pkt->operand;
	int cause;

	if (!response_fits(tp, rq, pkt, offset)) {
		srxe_completer_fail(tp, SRXE_WC_BAD_RESP_ERR,
				    rq->op == SRXE_OP_READ && pkt->op == SRXE_OP_READ_RESPONSE ?
				    SRXE_CAUSE_BAD_MTU : SRXE_CAUSE_BAD_RESPONSE);
		return true;
	}
	if (pkt->op == SRXE_OP_ATOMIC_ACK)
		cause = srxe_env_copy(tp, &to, &(struct srxe_span){ .bytes = &result }, 8);
	else
		cause = srxe_env_copy(tp, &to, &pkt->payload, pkt->length);
	if (cause == SRXE_WAIT)
		return false;
	req->unanswered += pkt->count;
	if (!cause && rq->wqe.opcode == SRXE_WR_READ_INV && rq->wqe.count &&
	    req->unanswered == srxe_request_end(rq))
		cause = srxe_env_invalidate(tp, tp->params.pd, rq->sge[0].key, false);
	if (cause) {
		srxe_completer_fail(tp, SRXE_WC_LOC_PROT_ERR, cause);
		return true;
	}

	if (srxe_before(req->executed, req->unanswered))
		req->executed = req->unanswered;
	if (req->unanswered == req->reads[req->first_read].end) {
		req->first_read = (req->first_read + 1) % SRXE_MAX_RD_ATOMIC;
		req->open_reads--;
		srxe_completer_retire(tp);
	}
	return true;
}

/* Places the kept responses that are no longer early. Returns false if some must wait. */
bool srxe_completer_run(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;

	while (req->early.head && srxe_is_sending(tp)) {
		const struct srxe_packet *pkt = srxe_early_first(&req->early, req->unanswered);

		if (!pkt || pkt->psn != req->unanswered)
			break;
		if (!srxe_env_spend(tp, SRXE_SEND_SIDE) || !place_response(tp, pkt))
			return false;
	}
	return true;
}

static void note_executed(struct srxe_transport *tp, u32 psn)
{
	if (srxe_before(tp->req.executed, psn)) {
		tp->req.executed = psn;
		srxe_completer_retire(tp);
	}
}

static bool is_known_nak(u8 syndrome)
{
	return (syndrome & SRXE_AETH_KIND) == SRXE_AETH_RNR ||
	       (syndrome >= SRXE_NAK_SEQUENCE && syndrome <= SRXE_NAK_INVALID_RD);
}

bool srxe_completer_receive(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_requester *req = &tp->req;
	u32 ahead = (pkt->psn - req->unanswered) & SRXE_24_BITS;
	bool positive = (pkt->syndrome & SRXE_AETH_KIND) == SRXE_AETH_ACK;
	u32 psn = req->unanswered + ahead;

	/* On the shortcut a peer can refuse a packet whose key then fails, so that it is not sent. */
	if (tp->params.lossless && pkt->op == SRXE_OP_ACK && !positive && psn == req->high) {
		note_executed(tp, psn);
		return true;
	}
	if (!srxe_is_sending(tp) || !srxe_is_reliable(tp) || ahead >= req->high - req->unanswered) {
		srxe_env_count(tp, SRXE_COUNT_DROP_STALE, pkt->count);
		srxe_recovery_note_duplicate(&req->recovery);
		if (pkt->op != SRXE_OP_ACK)
			srxe_early_note_duplicate(&req->early, pkt->psn);
		return true;
	}
	if (!positive && (pkt->op != SRXE_OP_ACK || !is_known_nak(pkt->syndrome))) {
		srxe_env_count(tp, SRXE_COUNT_DROP_MALFORMED, 1);
		return true;
	}
	req->recovery.heard = true;
	if (pkt->op == SRXE_OP_ACK) {
		/* Recovery acts on a NAK once everything before it is answered. */
		if (!positive && (req->recovery.nak <= SRXE_NAK_SEQUENCE ||
				  pkt->syndrome > SRXE_NAK_SEQUENCE) &&
		    (pkt->syndrome > SRXE_NAK_SEQUENCE || !srxe_before(psn, req->executed))) {
			req->recovery.nak = pkt->syndrome;
			req->recovery.nak_psn = psn;
		}
		note_executed(tp, psn + positive);
		return true;
	}

	if (pkt->flags & SRXE_CONGESTED)
		req->recovery.cnp = true;
	note_executed(tp, psn);
	if (!srxe_is_sending(tp)) {
		srxe_env_count(tp, SRXE_COUNT_DROP_QP_STATE, pkt->count);
		return true;
	}
	if (psn != req->unanswered) {
		srxe_early_keep(tp, &req->early, pkt, psn, req->unanswered);
		return true;
	}
	if (!place_response(tp, pkt))
		return false;
	srxe_completer_run(tp);
	return true;
}

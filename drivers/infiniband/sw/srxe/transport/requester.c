// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns requests into packets, as far as the window allows. */
#include "transport/internal.h"

#define QKEY_USE_OWN		(1U << 31)
#define MAX_ACK_INTERVAL	64U

static struct srxe_packet describe(const struct srxe_transport *tp, u32 index, u32 psn)
{
	const struct srxe_request *rq = srxe_request_at(&tp->req, index);
	const struct srxe_send_wqe *wqe = &rq->wqe;
	struct srxe_packet pkt = srxe_packet_to_peer(tp, rq->op, psn);
	u32 offset = (psn - rq->psn) << tp->params.mtu_shift;

	pkt.srqn = wqe->srqn;
	pkt.rkey = wqe->rkey;
	pkt.addr = wqe->addr + offset;
	pkt.dma_length = rq->length - offset;
	pkt.imm = wqe->imm;
	if (wqe->flags & SRXE_SEND_INLINE) {
		pkt.payload.bytes = (u8 *)srxe_queue_slot(&tp->req.queue, index) + sizeof(*wqe);
		pkt.payload.offset = offset;
	} else {
		pkt.payload = srxe_keyed_span(tp, tp->params.pd, rq->sge, 0, offset);
	}
	if (tp->params.service == SRXE_UD) {
		pkt.dest_qpn = wqe->ud.qpn & SRXE_24_BITS;
		pkt.qkey = wqe->ud.qkey & QKEY_USE_OWN ? tp->params.qkey : wqe->ud.qkey;
		pkt.src_qpn = tp->params.qpn;
	}
	return pkt;
}

static u32 emit(struct srxe_transport *tp, struct srxe_request *rq, const struct srxe_packet *pkt)
{
	int sent = srxe_env_emit(tp, SRXE_SEND_SIDE, pkt, rq->wqe.ud.ah);

	if (sent < 0) {
		srxe_request_fail(rq, sent == -SRXE_CAUSE_BAD_ADDRESS ? SRXE_WC_LOC_QP_OP_ERR :
									SRXE_WC_LOC_PROT_ERR, -sent);
		return 0;
	}
	if (srxe_before(pkt->psn, tp->req.high))
		srxe_env_count(tp, SRXE_COUNT_RESENT, min_t(u32, sent, tp->req.high - pkt->psn));
	return sent;
}

static bool fetch_if_allowed(struct srxe_transport *tp)
{
	return srxe_state(tp) == SRXE_STATE_RTS && srxe_request_fetch(tp);
}

/* Whether the request after @index will go straight out, and can ask for the ACK instead. */
static bool more_follows(struct srxe_transport *tp, u32 index)
{
	const struct srxe_request *next = srxe_request_at(&tp->req, index + 1);

	if (index + 1 == tp->req.queue.index && !fetch_if_allowed(tp))
		return false;
	return (next->op == SRXE_OP_SEND || next->op == SRXE_OP_WRITE) &&
	       !(next->wqe.flags & SRXE_SEND_FENCE) && !next->status;
}

/* Sends up to @room packets of a send or write. Returns how many. */
static u32 send_data(struct srxe_transport *tp, u32 index, u32 psn, u32 room)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_request *rq = srxe_request_at(req, index);
	struct srxe_packet pkt = describe(tp, index, psn);
	u32 interval = min(req->window.size / 4 + 1, MAX_ACK_INTERVAL);
	u32 left = srxe_request_end(rq) - psn;
	u32 sent;

	pkt.count = min(left, room);
	if (srxe_is_reliable(tp))
		pkt.count = min(pkt.count, interval);
	pkt.flags = psn == rq->psn ? SRXE_FIRST : 0;
	pkt.length = pkt.count << tp->params.mtu_shift;
	if (pkt.count == left) {
		pkt.flags |= SRXE_LAST | srxe_request_packet_flags(rq);
		pkt.length = pkt.dma_length;
	}
	if (srxe_is_reliable(tp) && (pkt.count == room || req->unasked + pkt.count >= interval ||
				     !more_follows(tp, index)))
		pkt.flags |= SRXE_ACK_REQ;

	sent = emit(tp, rq, &pkt);
	req->unasked = sent == pkt.count && pkt.flags & SRXE_ACK_REQ ? 0 : req->unasked + sent;
	return sent;
}

/*
 * A resent read must stay inside the request that first asked for its PSNs, and must repeat
 * that request exactly unless the peer is known to have executed it.
 */
static u32 reread_size(const struct srxe_requester *req, u32 psn, u32 room)
{
	u32 i;

	for (i = 0; i < req->open_reads; i++) {
		const struct srxe_psn_range *read =
			&req->reads[(req->first_read + i) % SRXE_MAX_RD_ATOMIC];

		if (!srxe_before(psn, read->end))
			continue;
		if (srxe_before(read->start, req->executed))
			return min(read->end - psn, room);
		return read->end - psn;
	}
	return 0;
}

/* A long read is asked for in pieces, so that the window governs its responses too. */
static u32 new_read_size(struct srxe_transport *tp, u32 left, u32 room)
{
	struct srxe_requester *req = &tp->req;

	if (req->open_reads >= max_t(u32, tp->params.max_rd_atomic, 1))
		return 0;
	if (left <= room)
		return left;
	req->window.filled = true;
	return room >= req->window.size / 2 || req->unasked || !req->open_reads ? room : 0;
}

/* Sends a request that has its own response. Returns how many PSNs it covers. */
static u32 send_question(struct srxe_transport *tp, u32 index, u32 psn, u32 room)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_request *rq = srxe_request_at(req, index);
	u32 left = srxe_request_end(rq) - psn;
	bool again = srxe_before(psn, req->high);
	u32 psns = again ? reread_size(req, psn, room) : new_read_size(tp, left, room);
	struct srxe_packet pkt;

	if (!psns)
		return 0;
	pkt = describe(tp, index, psn);
	pkt.flags |= SRXE_ACK_REQ;
	if (psns < left)
		pkt.dma_length = psns << tp->params.mtu_shift;
	if (rq->op == SRXE_OP_ATOMIC_WRITE)
		pkt.length = rq->length;
	else
		pkt.payload = (struct srxe_span){};
	if (rq->op == SRXE_OP_CMP_SWAP) {
		pkt.compare = rq->wqe.atomic.compare_add;
		pkt.operand = rq->wqe.atomic.swap;
	} else if (rq->op == SRXE_OP_FETCH_ADD) {
		pkt.operand = rq->wqe.atomic.compare_add;
	} else if (rq->op == SRXE_OP_FLUSH) {
		pkt.placement = rq->wqe.flush.placement;
		pkt.selectivity = rq->wqe.flush.selectivity;
		pkt.dma_length = min_t(u64, rq->wqe.flush.length, SRXE_MAX_MESSAGE);
	}

	if (!emit(tp, rq, &pkt))
		return 0;
	if (!again)
		req->reads[(req->first_read + req->open_reads++) % SRXE_MAX_RD_ATOMIC] =
			(struct srxe_psn_range){ psn, psn + psns };
	req->unasked = 0;
	return psns;
}

static u32 transmit(struct srxe_transport *tp, u32 index, u32 psn, u32 room)
{
	if (srxe_op_needs_response(srxe_request_at(&tp->req, index)->op))
		return send_question(tp, index, psn, room);
	return send_data(tp, index, psn, room);
}

/* Resends the range that recovery has picked. Returns whether it is all out. */
static bool send_repair(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_psn_range *repair = &req->recovery.repair;
	u32 index = req->oldest, sent;

	if (srxe_before(repair->start, req->unanswered))
		repair->start = req->unanswered;
	if (srxe_before(repair->end, req->unanswered) && !req->recovery.mode)
		repair->end = req->unanswered;
	while (srxe_before(repair->start, repair->end)) {
		const struct srxe_request *rq = srxe_request_at(req, index);

		if (rq->status)
			return false;
		if (!srxe_before(repair->start, srxe_request_end(rq))) {
			index++;
			continue;
		}
		sent = transmit(tp, index, repair->start, repair->end - repair->start);
		if (!sent)
			return false;
		repair->start += sent;
	}
	return true;
}

/* Sends from the cursor on. Returns true if it stopped only for want of requests. */
static bool send_onward(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	u32 room, sent;

	if (srxe_before(req->cursor, req->oldest))
		req->cursor = req->oldest;
	if (srxe_before(req->next, req->unanswered))
		req->next = req->unanswered;
	while (req->cursor != req->queue.index || fetch_if_allowed(tp)) {
		struct srxe_request *rq = srxe_request_at(req, req->cursor);

		if (req->cursor == req->started) {
			if (!srxe_request_start(tp, rq))
				return false;
			req->started++;
		}
		while (!rq->status && srxe_before(req->next, srxe_request_end(rq))) {
			room = srxe_is_reliable(tp) ? srxe_recovery_room(tp) : rq->psns;
			sent = room ? transmit(tp, req->cursor, req->next, room) : 0;
			if (!sent)
				return false;
			req->next += sent;
			if (srxe_before(req->high, req->next))
				req->high = req->next;
		}
		if (rq->status)
			return false;
		req->cursor++;
	}
	return srxe_state(tp) == SRXE_STATE_RTS;
}

/* A request that has failed cannot ask for the ACK that was left to it. */
static void ask_before_failure(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	u32 index = req->cursor;

	if (!req->unasked || index == req->started)
		return;
	while (srxe_before(req->oldest, index) && srxe_request_at(req, index)->status) {
		const struct srxe_request *rq = srxe_request_at(req, --index);

		if (!rq->status && (rq->op == SRXE_OP_SEND || rq->op == SRXE_OP_WRITE))
			send_data(tp, index, srxe_request_end(rq) - 1, 1);
	}
}

static bool run_reliable(struct srxe_transport *tp, u64 *deadline)
{
	struct srxe_requester *req = &tp->req;
	u64 now = srxe_env_now();
	bool idle = false;
	u32 oldest;

	srxe_recovery_assess(tp, now, srxe_completer_run(tp));
	/* Completing a request that sent nothing can release the one behind it. */
	do {
		oldest = req->oldest;
		if (srxe_is_sending(tp) && !req->recovery.rnr_until) {
			idle = send_repair(tp) && send_onward(tp);
			ask_before_failure(tp);
		}
		srxe_completer_retire(tp);
	} while (!idle && oldest != req->oldest);
	*deadline = srxe_recovery_deadline(tp, now);
	return idle;
}

static bool run_unreliable(struct srxe_transport *tp, u64 *deadline)
{
	struct srxe_requester *req = &tp->req;
	bool idle;
	u32 oldest;

	*deadline = srxe_transport_quiet_until(tp);
	if (*deadline)
		return false;
	do {
		oldest = req->oldest;
		idle = send_onward(tp);
		req->executed = req->high;
		srxe_completer_retire(tp);
	} while (!idle && oldest != req->oldest && srxe_is_sending(tp));
	return idle;
}

/* Tells posters whether they need the doorbell. */
static void set_attended(struct srxe_transport *tp, bool attended)
{
	struct srxe_requester *req = &tp->req;

	if (req->attended == attended)
		return;
	req->attended = attended;
	WRITE_ONCE(req->queue.ring->attended, attended);
	if (attended)
		return;
	/* Pairs with the poster's barrier: it sees the flag clear, or we see its request. */
	smp_mb();
	if (srxe_queue_posted(&req->queue))
		srxe_env_wake(tp, SRXE_SEND_SIDE);
}

u64 srxe_requester_run(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	bool idle = true;
	u64 deadline = 0;

	if (req->queue.ring && srxe_is_sending(tp))
		idle = srxe_is_reliable(tp) ? run_reliable(tp, &deadline) :
					      run_unreliable(tp, &deadline);
	if (req->draining && req->oldest == req->queue.index && srxe_is_sending(tp)) {
		req->draining = false;
		if (req->notify_drained)
			srxe_env_event(tp, SRXE_EVENT_SQ_DRAINED);
	}
	if (!req->queue.ring)
		return 0;
	if (srxe_state(tp) >= SRXE_STATE_SQE) {
		idle = srxe_completer_flush(tp);
		deadline = 0;
	}
	set_attended(tp, !idle);
	return deadline;
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes send requests from the shared ring, validates the copies and decides when each starts. */
#include "transport/internal.h"

#define MAX_KEY_SEARCH 256

enum request_traits {
	ON_UD		= 1 << 0,
	ON_UC		= 1 << 1,
	ON_RC		= 1 << 2,
	PRIVILEGED	= 1 << 3,
	GATHERS		= 1 << 4,
	SCATTERS	= 1 << 5,
	EIGHT_BYTES	= 1 << 6,
	CONNECTED	= ON_UC | ON_RC,
	ANYWHERE	= ON_UD | CONNECTED,
};

struct request_kind {
	u8 op;
	u8 packet_flags;
	u8 completion;
	u8 traits;
};

#define KIND(wr, op, flags, wc, traits) \
	[SRXE_WR_##wr] = { SRXE_OP_##op, flags, SRXE_WC_##wc, traits }

/* The row past the last stands for every undefined opcode. */
static const struct request_kind kinds[SRXE_WR_COUNT + 1] = {
	KIND(SEND, SEND, 0, SEND, ANYWHERE | GATHERS),
	KIND(SEND_IMM, SEND, SRXE_IMM, SEND, ANYWHERE | GATHERS),
	KIND(SEND_INV, SEND, SRXE_INV, SEND, ON_RC | GATHERS),
	KIND(WRITE, WRITE, 0, WRITE, CONNECTED | GATHERS),
	KIND(WRITE_IMM, WRITE, SRXE_IMM, WRITE, CONNECTED | GATHERS),
	KIND(READ, READ, 0, READ, ON_RC | SCATTERS),
	KIND(READ_INV, READ, 0, READ, ON_RC | SCATTERS | PRIVILEGED),
	KIND(CMP_SWAP, CMP_SWAP, 0, CMP_SWAP, ON_RC | SCATTERS | EIGHT_BYTES),
	KIND(FETCH_ADD, FETCH_ADD, 0, FETCH_ADD, ON_RC | SCATTERS | EIGHT_BYTES),
	KIND(ATOMIC_WRITE, ATOMIC_WRITE, 0, ATOMIC_WRITE, ON_RC | GATHERS | EIGHT_BYTES),
	KIND(FLUSH, FLUSH, 0, FLUSH, ON_RC),
	KIND(LOCAL_INV, NONE, 0, LOCAL_INV, CONNECTED),
	KIND(BIND_MW, NONE, 0, BIND_MW, CONNECTED),
	KIND(REG_MR, NONE, 0, REG_MR, CONNECTED | PRIVILEGED),
};

static const struct request_kind *kind_of(const struct srxe_request *rq)
{
	return &kinds[min_t(u32, rq->wqe.opcode, SRXE_WR_COUNT)];
}

u8 srxe_request_packet_flags(const struct srxe_request *rq)
{
	u8 flags = kind_of(rq)->packet_flags;

	if (rq->wqe.flags & SRXE_SEND_SOLICITED && (rq->op == SRXE_OP_SEND || flags))
		flags |= SRXE_SOLICITED;
	return flags;
}

u8 srxe_request_completion_kind(const struct srxe_request *rq)
{
	return kind_of(rq)->completion;
}

static bool is_allowed(const struct srxe_transport *tp, u8 traits)
{
	u8 service = srxe_is_reliable(tp) ? ON_RC : tp->params.service == SRXE_UC ? ON_UC : ON_UD;

	return traits & service && (tp->params.privileged || !(traits & PRIVILEGED));
}

/* Inline bytes stay in the ring: they are only ever copied, never interpreted. */
static enum srxe_cause validate(struct srxe_transport *tp, struct srxe_request *rq,
				const void *shared_data)
{
	u32 limit = tp->params.service == SRXE_UD ? srxe_mtu(tp) : SRXE_MAX_MESSAGE;
	u8 traits = kind_of(rq)->traits;
	u64 length = rq->wqe.count;

	if (!is_allowed(tp, traits))
		return SRXE_CAUSE_BAD_OPCODE;
	if (!(traits & GATHERS))
		rq->wqe.flags &= ~SRXE_SEND_INLINE;
	if (!(traits & (GATHERS | SCATTERS))) {
		rq->wqe.count = 0;
		return rq->wqe.opcode == SRXE_WR_FLUSH && rq->wqe.flush.length > limit &&
		       !rq->wqe.flush.selectivity ? SRXE_CAUSE_BAD_LENGTH : SRXE_CAUSE_NONE;
	}
	if (length > (rq->wqe.flags & SRXE_SEND_INLINE ? tp->req.max_inline : tp->req.queue.max_sge))
		return SRXE_CAUSE_BAD_REQUEST;
	if (!(rq->wqe.flags & SRXE_SEND_INLINE))
		length = srxe_sges_copy(rq->sge, shared_data, rq->wqe.count);
	if (length > limit || (traits & EIGHT_BYTES && length != 8))
		return SRXE_CAUSE_BAD_LENGTH;
	rq->length = length;
	return SRXE_CAUSE_NONE;
}

/* Copies the next posted request and gives it PSNs. Returns false if there is none. */
bool srxe_request_fetch(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	u32 posted = srxe_queue_posted(&req->queue);
	const struct srxe_send_wqe *shared;
	struct srxe_request *rq;
	enum srxe_cause cause;

	if (!posted)
		return false;
	if (posted > req->queue.slots - (req->queue.index - req->oldest)) {
		if (srxe_state(tp) != SRXE_STATE_ERR)
			srxe_env_event(tp, SRXE_EVENT_FATAL);
		srxe_transport_fail(tp, SRXE_SEND_SIDE, SRXE_STATE_ERR, SRXE_CAUSE_BAD_RING);
		return false;
	}
	shared = srxe_queue_slot(&req->queue, req->queue.index);
	rq = srxe_request_at(req, req->queue.index++);
	*rq = (struct srxe_request){ .wqe = *shared, .psn = req->assigned };
	/* From here on the compiler must use the copy, not the ring. */
	barrier();

	cause = validate(tp, rq, shared + 1);
	if (cause) {
		srxe_request_fail(rq, cause == SRXE_CAUSE_BAD_LENGTH ? SRXE_WC_LOC_LEN_ERR :
								       SRXE_WC_LOC_QP_OP_ERR, cause);
		return true;
	}
	rq->op = kind_of(rq)->op;
	if (rq->op != SRXE_OP_NONE)
		rq->psns = srxe_packets(tp, rq->length);
	req->assigned += rq->psns;
	return true;
}

/* An unfinished request needs its keys again if it has to be resent. */
static bool is_key_in_use(const struct srxe_requester *req, u32 key)
{
	u32 index, i;

	/* Waiting is always right, and bounds the search. */
	if (req->started - req->oldest > MAX_KEY_SEARCH)
		return true;
	for (index = req->oldest; index != req->started; index++) {
		const struct srxe_request *rq = srxe_request_at(req, index);

		if (rq->wqe.flags & SRXE_SEND_INLINE)
			continue;
		for (i = 0; i < rq->wqe.count; i++)
			if (rq->sge[i].key == key)
				return true;
	}
	return false;
}

static bool run_locally(struct srxe_transport *tp, struct srxe_request *rq)
{
	bool invalidate = rq->wqe.opcode == SRXE_WR_LOCAL_INV;
	enum srxe_cause cause;

	if (invalidate && is_key_in_use(&tp->req, rq->wqe.key))
		return false;
	if (!srxe_env_spend(tp, SRXE_SEND_SIDE))
		return false;
	cause = invalidate ? srxe_env_invalidate(tp, tp->params.pd, rq->wqe.key, false) :
			     srxe_env_bind(tp, &rq->wqe);
	if (cause)
		srxe_request_fail(rq, SRXE_WC_MW_BIND_ERR, cause);
	return true;
}

/* Called in order, until it returns true once for each request. */
bool srxe_request_start(struct srxe_transport *tp, struct srxe_request *rq)
{
	bool scatters = kind_of(rq)->traits & SCATTERS;
	struct srxe_span span;
	int cause;

	if (rq->status)
		return true;
	if (rq->wqe.flags & SRXE_SEND_FENCE && tp->req.open_reads)
		return false;
	if (rq->op == SRXE_OP_NONE)
		return run_locally(tp, rq);
	/* A bad key must send nothing. For one packet of one SGE, emitting it checks that. */
	if (rq->wqe.flags & SRXE_SEND_INLINE || (!scatters && rq->psns == 1 && rq->wqe.count <= 1))
		return true;
	span = srxe_keyed_span(tp, tp->params.pd, rq->sge, scatters ? SRXE_ACCESS_LOCAL_WRITE : 0, 0);
	cause = srxe_env_check(tp, &span, rq->length);
	if (cause)
		srxe_request_fail(rq, SRXE_WC_LOC_PROT_ERR, cause);
	return true;
}

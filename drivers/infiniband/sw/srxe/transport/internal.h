/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the transport's files call in each other. */
#ifndef SRXE_TRANSPORT_INTERNAL_H
#define SRXE_TRANSPORT_INTERNAL_H

#include "transport/env.h"

static inline enum srxe_state srxe_state(const struct srxe_transport *tp)
{
	return READ_ONCE(tp->state);
}

static inline bool srxe_is_sending(const struct srxe_transport *tp)
{
	enum srxe_state state = srxe_state(tp);

	return state == SRXE_STATE_RTS || state == SRXE_STATE_SQD;
}

/* A message of no bytes is still one packet. */
static inline u32 srxe_packets(const struct srxe_transport *tp, u32 length)
{
	return length ? ((length - 1) >> tp->params.mtu_shift) + 1 : 1;
}

static inline struct srxe_request *srxe_request_at(const struct srxe_requester *req, u32 index)
{
	return (void *)((u8 *)req->requests +
			(size_t)(index & (req->queue.slots - 1)) * req->request_size);
}

static inline u32 srxe_request_end(const struct srxe_request *rq)
{
	return rq->psn + rq->psns;
}

static inline void srxe_request_fail(struct srxe_request *rq, enum srxe_status status, int cause)
{
	rq->status = status;
	rq->cause = cause;
}

static inline struct srxe_span srxe_keyed_span(const struct srxe_transport *tp, const void *pd,
					       const struct srxe_sge *sge, u32 access, u32 offset)
{
	return (struct srxe_span){
		.sge = sge, .pd = pd, .qpn = tp->params.qpn, .access = access, .offset = offset,
	};
}

/* A packet to the connected peer, to be filled in. */
static inline struct srxe_packet srxe_packet_to_peer(const struct srxe_transport *tp,
						     enum srxe_op op, u32 psn)
{
	return (struct srxe_packet){
		.service = tp->params.service,
		.op = op,
		.flags = SRXE_ONLY,
		.pkey = SRXE_DEFAULT_PKEY,
		.dest_qpn = tp->params.dest_qpn,
		.psn = psn,
		.count = 1,
	};
}

/* transport.c */
void srxe_transport_fail(struct srxe_transport *tp, enum srxe_side_id side,
			 enum srxe_state state, enum srxe_cause cause);
void srxe_transport_complete(struct srxe_transport *tp, enum srxe_side_id side,
			     struct srxe_cqe *cqe, bool solicited);
u64 srxe_transport_quiet_until(struct srxe_transport *tp);

/* request.c */
bool srxe_request_fetch(struct srxe_transport *tp);
bool srxe_request_start(struct srxe_transport *tp, struct srxe_request *rq);
u8 srxe_request_packet_flags(const struct srxe_request *rq);
u8 srxe_request_completion_kind(const struct srxe_request *rq);

/* requester.c */
u64 srxe_requester_run(struct srxe_transport *tp);

/* completer.c */
bool srxe_completer_receive(struct srxe_transport *tp, const struct srxe_packet *pkt);
bool srxe_completer_run(struct srxe_transport *tp);
void srxe_completer_retire(struct srxe_transport *tp);
void srxe_completer_fail(struct srxe_transport *tp, enum srxe_status status,
			 enum srxe_cause cause);
bool srxe_completer_flush(struct srxe_transport *tp);

/* recovery.c */
void srxe_recovery_init(struct srxe_transport *tp);
void srxe_recovery_assess(struct srxe_transport *tp, u64 now, bool caught_up);
void srxe_recovery_note_duplicate(struct srxe_recovery *rec);
u32 srxe_recovery_room(struct srxe_transport *tp);
u64 srxe_recovery_deadline(struct srxe_transport *tp, u64 now);

/* responder.c */
bool srxe_responder_receive(struct srxe_transport *tp, const struct srxe_packet *pkt);
u64 srxe_responder_run(struct srxe_transport *tp);
const void *srxe_responder_pd(struct srxe_transport *tp, u32 srqn);

/* execute.c */
enum srxe_outcome {
	SRXE_EXECUTED,
	SRXE_STALLED,		/* waiting for a page; nothing has changed */
	SRXE_NOT_READY,		/* there is no receive */
	SRXE_REFUSED,		/* resp.cause says why, and resp.status if the receive is at fault */
};

enum srxe_outcome srxe_execute(struct srxe_transport *tp, const struct srxe_packet *pkt);
enum srxe_outcome srxe_execute_datagram(struct srxe_transport *tp, const struct srxe_packet *pkt);
bool srxe_execute_duplicate(struct srxe_transport *tp, const struct srxe_packet *pkt, u32 psn);
void srxe_receive_fail(struct srxe_transport *tp, enum srxe_status status, enum srxe_cause cause);

/* reply.c */
bool srxe_reply_has_room(const struct srxe_transport *tp);
void srxe_reply_add(struct srxe_transport *tp, const struct srxe_reply *reply);
bool srxe_reply_send(struct srxe_transport *tp, u64 *deadline);

#endif

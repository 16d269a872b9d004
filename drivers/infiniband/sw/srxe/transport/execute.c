// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks one request that is in sequence, and applies it to memory and the receive queue. */
#include "transport/internal.h"

#define FLUSH_WHOLE_REGION	1
#define FLUSH_PLACEMENTS	3

static enum srxe_outcome refuse(struct srxe_transport *tp, int cause)
{
	if (cause == SRXE_WAIT)
		return SRXE_STALLED;
	tp->resp.cause = cause;
	return SRXE_REFUSED;
}

static enum srxe_outcome blame_receive(struct srxe_transport *tp, enum srxe_status status,
				       int cause)
{
	if (cause != SRXE_WAIT)
		tp->resp.status = status;
	return refuse(tp, cause);
}

/* A receive stays with the responder until a message completes it. */
static bool get_receive(struct srxe_transport *tp)
{
	struct srxe_responder *resp = &tp->resp;

	if (!resp->has_receive)
		resp->has_receive = tp->params.shared_receives ?
			srxe_env_srq_take(tp, resp->srqn, &resp->receive) :
			resp->queue.ring && srxe_queue_take_receive(&resp->queue, &resp->receive);
	return resp->has_receive;
}

static void complete_receive(struct srxe_transport *tp, struct srxe_cqe *cqe, bool solicited)
{
	cqe->wr_id = tp->resp.receive.wr_id;
	cqe->freed = tp->resp.queue.index;
	tp->resp.has_receive = false;
	srxe_transport_complete(tp, SRXE_RECV_SIDE, cqe, solicited);
}

void srxe_receive_fail(struct srxe_transport *tp, enum srxe_status status, enum srxe_cause cause)
{
	struct srxe_cqe cqe = { .status = status, .cause = cause, .opcode = SRXE_WC_RECV };

	complete_receive(tp, &cqe, false);
}

static void deliver(struct srxe_transport *tp, const struct srxe_packet *pkt, u32 byte_len)
{
	struct srxe_cqe cqe = {
		.opcode = pkt->op == SRXE_OP_SEND ? SRXE_WC_RECV : SRXE_WC_RECV_WRITE_IMM,
		.byte_len = byte_len,
		.src_qpn = tp->params.dest_qpn,
	};

	if (pkt->flags & (SRXE_IMM | SRXE_INV)) {
		cqe.flags = pkt->flags & SRXE_IMM ? SRXE_WC_WITH_IMM : SRXE_WC_WITH_INV;
		cqe.imm = pkt->imm;
	}
	if (tp->params.service == SRXE_UD) {
		cqe.flags |= SRXE_WC_GRH;
		cqe.src_qpn = pkt->src_qpn;
		cqe.vlan = pkt->vlan;
		cqe.ipv4 = srxe_ip_is_v4(pkt->ip);
	}
	complete_receive(tp, &cqe, pkt->flags & SRXE_SOLICITED);
}

static struct srxe_span receive_span(struct srxe_transport *tp, u32 offset)
{
	const void *pd = tp->params.shared_receives ? srxe_env_srq_pd(tp, tp->resp.srqn) :
						      tp->params.pd;

	return srxe_keyed_span(tp, pd, tp->resp.receive.sge, SRXE_ACCESS_LOCAL_WRITE, offset);
}

/* Gets a receive that can hold a message of at least @length bytes. */
static enum srxe_outcome prepare_receive(struct srxe_transport *tp, u64 length)
{
	const struct srxe_receive *recv = &tp->resp.receive;

	if (!get_receive(tp))
		return SRXE_NOT_READY;
	if (recv->cause)
		return blame_receive(tp, SRXE_WC_LOC_QP_OP_ERR, recv->cause);
	if (length > recv->capacity || length > SRXE_MAX_MESSAGE)
		return blame_receive(tp, SRXE_WC_LOC_LEN_ERR, SRXE_CAUSE_RECV_SHORT);
	return SRXE_EXECUTED;
}

/* A copy through one key checks it first; across several, all are checked before any is used. */
static int scatter(struct srxe_transport *tp, const struct srxe_span *from, u32 offset, u32 length)
{
	struct srxe_span to = receive_span(tp, offset);
	int cause = tp->resp.receive.count > 1 ? srxe_env_check(tp, &to, length) : 0;

	return cause ?: srxe_env_copy(tp, &to, from, length);
}

static enum srxe_outcome execute_send(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_responder *resp = &tp->resp;
	enum srxe_outcome outcome = prepare_receive(tp, (u64)resp->received + pkt->length);
	int cause;

	if (outcome != SRXE_EXECUTED)
		return outcome;
	cause = scatter(tp, &pkt->payload, resp->received, pkt->length);
	if (cause)
		return blame_receive(tp, SRXE_WC_LOC_PROT_ERR, cause);
	if (pkt->flags & SRXE_INV) {
		cause = srxe_env_invalidate(tp, srxe_responder_pd(tp, resp->srqn), pkt->inv_key, true);
		if (cause)
			return blame_receive(tp, SRXE_WC_REM_INV_REQ_ERR, cause);
	}
	resp->received += pkt->length;
	if (pkt->flags & SRXE_LAST)
		deliver(tp, pkt, resp->received);
	return SRXE_EXECUTED;
}

/* Fills in @target from the request, and returns the span that reaches it. */
static struct srxe_span remote_span(struct srxe_transport *tp, const struct srxe_packet *pkt,
				    struct srxe_sge *target, u32 length, u32 access)
{
	*target = (struct srxe_sge){ .addr = pkt->addr, .length = length, .key = pkt->rkey };
	return srxe_keyed_span(tp, srxe_responder_pd(tp, pkt->srqn), target, access, 0);
}

static enum srxe_outcome execute_write(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_responder *resp = &tp->resp;
	bool last = pkt->flags & SRXE_LAST;
	struct srxe_span to;
	int cause = 0;
	u32 left;

	if (pkt->flags & SRXE_FIRST)
		to = remote_span(tp, pkt, &resp->target, pkt->dma_length, SRXE_ACCESS_REMOTE_WRITE);
	else
		to = srxe_keyed_span(tp, srxe_responder_pd(tp, resp->srqn), &resp->target,
				     SRXE_ACCESS_REMOTE_WRITE, resp->received);
	left = resp->target.length - resp->received;
	if (left > SRXE_MAX_MESSAGE || (last ? pkt->length != left : pkt->length >= left))
		return refuse(tp, SRXE_CAUSE_BAD_LENGTH);
	if ((pkt->flags & SRXE_ONLY) == SRXE_FIRST)
		cause = srxe_env_check(tp, &to, left);
	if (cause)
		return refuse(tp, cause);
	if (pkt->flags & SRXE_IMM && !get_receive(tp))
		return SRXE_NOT_READY;
	cause = srxe_env_copy(tp, &to, &pkt->payload, pkt->length);
	if (cause)
		return refuse(tp, cause);
	resp->received += pkt->length;
	if (pkt->flags & SRXE_IMM)
		deliver(tp, pkt, resp->received);
	return SRXE_EXECUTED;
}

static int check_read(struct srxe_transport *tp, const struct srxe_packet *pkt,
		      struct srxe_reply *reply)
{
	struct srxe_span from = remote_span(tp, pkt, &reply->source, pkt->dma_length,
					    SRXE_ACCESS_REMOTE_READ);

	if (pkt->dma_length > SRXE_MAX_MESSAGE)
		return SRXE_CAUSE_BAD_LENGTH;
	return srxe_env_check(tp, &from, pkt->dma_length);
}

static int execute_atomic(struct srxe_transport *tp, const struct srxe_packet *pkt,
			  struct srxe_reply *reply)
{
	struct srxe_responder *resp = &tp->resp;
	bool write = pkt->op == SRXE_OP_ATOMIC_WRITE;
	u64 operand = pkt->operand, before;
	struct srxe_sge target;
	struct srxe_span span = remote_span(tp, pkt, &target, sizeof(operand),
					    write ? SRXE_ACCESS_REMOTE_WRITE :
						    SRXE_ACCESS_REMOTE_ATOMIC);
	int cause = 0;

	if (pkt->addr % sizeof(operand))
		return SRXE_CAUSE_MISALIGNED;
	if (write && (pkt->length != sizeof(operand) || pkt->dma_length != sizeof(operand)))
		return SRXE_CAUSE_BAD_LENGTH;
	if (write)
		cause = srxe_env_copy(tp, &(struct srxe_span){ .bytes = &operand }, &pkt->payload,
				      sizeof(operand));
	if (!cause)
		cause = srxe_env_atomic(tp, &span, pkt->op, pkt->compare, operand, &before);
	if (cause || write)
		return cause;
	reply->op = SRXE_OP_ATOMIC_ACK;
	reply->source.addr = before;
	resp->atomics[resp->next_atomic] = (struct srxe_atomic_result){ before, reply->psn, true };
	resp->next_atomic = (resp->next_atomic + 1) % SRXE_MAX_RD_ATOMIC;
	return 0;
}

/* The CPU wrote every earlier byte, so making them visible takes only a barrier. */
static int execute_flush(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	u32 length = pkt->selectivity == FLUSH_WHOLE_REGION ? 0 : pkt->dma_length;
	struct srxe_sge target;
	struct srxe_span span = remote_span(tp, pkt, &target, length,
					    pkt->placement * SRXE_ACCESS_FLUSH_GLOBAL);

	if (!pkt->placement || pkt->placement & ~FLUSH_PLACEMENTS ||
	    pkt->selectivity > FLUSH_WHOLE_REGION)
		return SRXE_CAUSE_BAD_OPCODE;
	if (span.access & ~tp->params.access)
		return SRXE_CAUSE_QP_ACCESS;
	/* Orders those writes before the response. */
	smp_mb();
	return pkt->selectivity ? srxe_env_check_key(tp, &span) : srxe_env_check(tp, &span, length);
}

static struct srxe_reply reply_to(const struct srxe_packet *pkt, u32 psn, u32 msn)
{
	return (struct srxe_reply){
		.op = SRXE_OP_READ_RESPONSE, .psn = psn, .msn = msn, .srqn = pkt->srqn,
	};
}

static enum srxe_outcome execute_question(struct srxe_transport *tp,
					  const struct srxe_packet *pkt)
{
	struct srxe_reply reply = reply_to(pkt, tp->resp.expected, tp->resp.msn + 1);
	int cause;

	if (!srxe_reply_has_room(tp))
		cause = SRXE_CAUSE_READ_DEPTH;
	else if (pkt->op == SRXE_OP_READ)
		cause = check_read(tp, pkt, &reply);
	else if (pkt->op == SRXE_OP_FLUSH)
		cause = execute_flush(tp, pkt);
	else
		cause = execute_atomic(tp, pkt, &reply);
	if (cause)
		return refuse(tp, cause);
	srxe_reply_add(tp, &reply);
	return SRXE_EXECUTED;
}

static bool qp_grants(const struct srxe_transport *tp, enum srxe_op op)
{
	static const u8 needed[SRXE_OP_ATOMIC_WRITE + 1] = {
		[SRXE_OP_WRITE] = SRXE_ACCESS_REMOTE_WRITE,
		[SRXE_OP_READ] = SRXE_ACCESS_REMOTE_READ,
		[SRXE_OP_CMP_SWAP] = SRXE_ACCESS_REMOTE_ATOMIC,
		[SRXE_OP_FETCH_ADD] = SRXE_ACCESS_REMOTE_ATOMIC,
		[SRXE_OP_ATOMIC_WRITE] = SRXE_ACCESS_REMOTE_WRITE,
	};

	return !(needed[op] & ~tp->params.access);
}

static enum srxe_cause check_shape(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	u32 full = pkt->count << tp->params.mtu_shift;

	if (pkt->op == SRXE_OP_NONE)
		return SRXE_CAUSE_BAD_OPCODE;
	if (tp->resp.op != (pkt->flags & SRXE_FIRST ? SRXE_OP_NONE : pkt->op))
		return SRXE_CAUSE_BAD_SEQUENCE;
	if (pkt->flags & SRXE_LAST ? pkt->length > full : pkt->length != full)
		return SRXE_CAUSE_BAD_MTU;
	if (!(pkt->flags & SRXE_FIRST))
		return pkt->length ? SRXE_CAUSE_NONE : SRXE_CAUSE_BAD_LENGTH;
	if (!qp_grants(tp, pkt->op))
		return SRXE_CAUSE_QP_ACCESS;
	/* A stalled message may hold a receive of the SRQ that it named the first time. */
	if (tp->params.service == SRXE_XRC &&
	    (!srxe_env_srq_pd(tp, pkt->srqn) || (tp->resp.has_receive && pkt->srqn != tp->resp.srqn)))
		return SRXE_CAUSE_BAD_SRQ;
	return SRXE_CAUSE_NONE;
}

/* For connected QPs. On success the expected PSN and the MSN move on. */
enum srxe_outcome srxe_execute(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	struct srxe_responder *resp = &tp->resp;
	enum srxe_cause cause = check_shape(tp, pkt);
	enum srxe_outcome outcome;

	if (cause)
		return refuse(tp, cause);
	if (pkt->flags & SRXE_FIRST) {
		resp->received = 0;
		resp->srqn = pkt->srqn;
	}
	if (pkt->op == SRXE_OP_SEND)
		outcome = execute_send(tp, pkt);
	else if (pkt->op == SRXE_OP_WRITE)
		outcome = execute_write(tp, pkt);
	else
		outcome = execute_question(tp, pkt);
	if (outcome != SRXE_EXECUTED)
		return outcome;

	resp->expected += pkt->op == SRXE_OP_READ ? srxe_packets(tp, pkt->dma_length) : pkt->count;
	resp->op = pkt->flags & SRXE_LAST ? SRXE_OP_NONE : pkt->op;
	resp->msn += !!(pkt->flags & SRXE_LAST);
	return SRXE_EXECUTED;
}

enum srxe_outcome srxe_execute_datagram(struct srxe_transport *tp, const struct srxe_packet *pkt)
{
	u32 length = SRXE_GRH_BYTES + pkt->length;
	enum srxe_outcome outcome = prepare_receive(tp, length);
	u8 grh[SRXE_GRH_BYTES];
	struct srxe_span whole;
	int cause;

	/* Anyone may send to QP 1, so an oversized packet must not break it. */
	if (tp->params.qpn == SRXE_GSI_QPN && tp->resp.status == SRXE_WC_LOC_LEN_ERR)
		tp->resp.status = SRXE_WC_SUCCESS;
	if (outcome != SRXE_EXECUTED)
		return outcome;
	srxe_wire_write_grh(grh, pkt->ip);
	whole = receive_span(tp, 0);
	cause = srxe_env_check(tp, &whole, length) ?:
		srxe_env_copy(tp, &whole, &(struct srxe_span){ .bytes = grh }, sizeof(grh));
	whole.offset = sizeof(grh);
	if (!cause)
		cause = srxe_env_copy(tp, &whole, &pkt->payload, pkt->length);
	if (cause)
		return blame_receive(tp, SRXE_WC_LOC_PROT_ERR, cause);
	deliver(tp, pkt, length);
	return SRXE_EXECUTED;
}

static bool recall_atomic(const struct srxe_responder *resp, struct srxe_reply *reply)
{
	u32 i;

	for (i = 0; i < SRXE_MAX_RD_ATOMIC; i++) {
		if (resp->atomics[i].valid && resp->atomics[i].psn == reply->psn) {
			reply->op = SRXE_OP_ATOMIC_ACK;
			reply->source.addr = resp->atomics[i].value;
			return true;
		}
	}
	return false;
}

/* Repeats a response without executing its request, or returns false. It never draws a NAK. */
bool srxe_execute_duplicate(struct srxe_transport *tp, const struct srxe_packet *pkt, u32 psn)
{
	struct srxe_responder *resp = &tp->resp;
	struct srxe_reply reply = reply_to(pkt, psn, resp->msn);

	reply.duplicate = true;
	if (pkt->op == SRXE_OP_READ &&
	    (!qp_grants(tp, pkt->op) || check_read(tp, pkt, &reply) ||
	     srxe_packets(tp, pkt->dma_length) > resp->expected - psn))
		return false;
	if ((pkt->op == SRXE_OP_CMP_SWAP || pkt->op == SRXE_OP_FETCH_ADD) &&
	    !recall_atomic(resp, &reply))
		return false;
	srxe_reply_add(tp, &reply);
	return true;
}

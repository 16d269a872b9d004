// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QPs and their rings, as the kernel's verbs and the provider handle them. */
#include "rig/script.h"

#define SEND_SLOT_BYTES (sizeof(struct srxe_send_wqe) + MAX_INLINE)
#define RECV_SLOT_BYTES (sizeof(struct srxe_recv_wqe) + MAX_SGE * sizeof(struct srxe_sge))

static struct srxe_queue new_queue(u32 slots, u32 slot_size)
{
	return (struct srxe_queue){
		.ring = slots ? zeroed(sizeof(struct srxe_ring) + slots * slot_size) : NULL,
		.slots = slots,
		.slot_size = slot_size,
		.max_sge = MAX_SGE,
	};
}

void srqs_create(void)
{
	for (u32 i = 0; i < HOSTS * SRQS; i++)
		rig.srqs[i / SRQS][i % SRQS] = new_queue(SRQ_SLOTS, RECV_SLOT_BYTES);
}

void srqs_destroy(void)
{
	for (u32 i = 0; i < HOSTS * SRQS; i++)
		free(rig.srqs[i / SRQS][i % SRQS].ring);
}

struct qp *qp_create(u32 index, u32 send_slots, u32 recv_slots)
{
	struct qp *qp = &rig.qps[index];
	struct srxe_requester *req = &qp->tp.req;

	*qp = (struct qp){ .index = index, .host = index % HOSTS, .peer = &rig.qps[index ^ 1] };
	req->queue = new_queue(send_slots, SEND_SLOT_BYTES);
	req->request_size = srxe_request_size(MAX_SGE);
	req->requests = send_slots ? zeroed(send_slots * req->request_size) : NULL;
	req->max_inline = MAX_INLINE;
	qp->tp.resp.queue = new_queue(recv_slots, RECV_SLOT_BYTES);
	qp->tp.resp.receive.sge = zeroed(MAX_SGE * sizeof(struct srxe_sge));
	for (int id = 0; id < SRXE_SIDES; id++)
		qp->sides[id] = (struct side){ .wake_at = NEVER, .timer_at = NEVER };
	return qp;
}

static void write_address(u8 *address, u32 host, bool ipv4)
{
	put_unaligned_be64(ipv4 ? 0 : 0x20010db800000000, address);
	put_unaligned_be64((ipv4 ? 0xffffc0000201 : 1) + host, address + 8);
}

/* Takes a QP from RESET to @state. */
void qp_connect(struct qp *qp, const struct qp_setup *setup, enum srxe_state state)
{
	if (qp == rig.qps)
		script_begin(setup, state);
	qp->setup = *setup;
	qp->tp.params = setup->params;
	qp->tp.params.pd = &rig.domains[qp->host][QP_DOMAIN];
	qp->flow = (struct srxe_flow){
		.src_port = 0xc000 + qp->index,
		.traffic_class = SRXE_ECN_CAPABLE,
		.hop_limit = 64,
		.ipv4 = setup->ipv4,
	};
	write_address(qp->flow.src, qp->host, setup->ipv4);
	write_address(qp->flow.dst, !qp->host, setup->ipv4);
	qp->tp.resp.expected = setup->expected_psn;
	if (state >= SRXE_STATE_RTS)
		srxe_transport_set_send_psn(&qp->tp, setup->send_psn);
	srxe_transport_set_state(&qp->tp, state);
}

void qp_move(struct qp *qp, enum srxe_state state)
{
	trace("qp %u: moves to state %u", qp->index, state);
	if (qp == rig.qps)
		script_record(STEP_STATE, &(u8){ state }, 1);
	if (state == SRXE_STATE_RESET || state == SRXE_STATE_ERR) {
		srxe_transport_settle(&qp->tp);
		side_run(qp, SRXE_RECV_SIDE);
	}
	qp->tp.req.notify_drained = state == SRXE_STATE_SQD;
	srxe_transport_set_state(&qp->tp, state);
	side_wake(qp, SRXE_SEND_SIDE, 0);
	side_wake(qp, SRXE_RECV_SIDE, 0);
}

void qp_destroy(struct qp *qp)
{
	if (!qp->peer)
		return;
	qp_move(qp, SRXE_STATE_RESET);
	for (struct side *side = qp->sides; side < qp->sides + SRXE_SIDES; side++) {
		while (side->backlog) {
			struct frame *frame = side->backlog;

			side->backlog = frame->next;
			free(frame);
		}
	}
	free(qp->tp.req.queue.ring);
	free(qp->tp.req.requests);
	free(qp->tp.resp.queue.ring);
	free(qp->tp.resp.receive.sge);
	qp->peer = NULL;
}

static void push(struct srxe_queue *queue, const void *wqe, u32 size)
{
	memcpy(srxe_queue_slot(queue, queue->ring->producer++), wqe, min(size, queue->slot_size));
}

void post_send(struct qp *qp, const void *wqe, u32 size)
{
	if (qp == rig.qps)
		script_record(STEP_SEND, wqe, size);
	push(&qp->tp.req.queue, wqe, size);
	if (!qp->tp.req.queue.ring->attended)
		side_wake(qp, SRXE_SEND_SIDE, 0);
}

/* @queue is @qp's own, or an SRQ that it uses. */
void post_receive(struct qp *qp, struct srxe_queue *queue, const void *wqe, u32 size)
{
	if (qp == rig.qps)
		script_record(STEP_RECEIVE, wqe, size);
	push(queue, wqe, size);
	if (queue->ring->state == SRXE_STATE_ERR)
		side_wake(qp, SRXE_RECV_SIDE, 0);
}

static u32 srq_index(const struct srxe_transport *tp, u32 srqn)
{
	return tp->params.service == SRXE_XRC ? srqn - FIRST_SRQN : 0;
}

const void *srxe_env_srq_pd(struct srxe_transport *tp, u32 srqn)
{
	u32 index = srq_index(tp, srqn);

	return index < SRQS ? &rig.domains[qp_of(tp)->host][SRQ_DOMAIN + index] : NULL;
}

bool srxe_env_srq_take(struct srxe_transport *tp, u32 srqn, struct srxe_receive *recv)
{
	u32 index = srq_index(tp, srqn);

	return index < SRQS && srxe_queue_take_receive(&rig.srqs[qp_of(tp)->host][index], recv);
}

bool srxe_env_complete(struct srxe_transport *tp, enum srxe_side_id side, u32 srqn,
		       struct srxe_cqe *cqe, bool solicited)
{
	trace("qp %u: completes %s %llu with status %u", qp_of(tp)->index,
	      side == SRXE_SEND_SIDE ? "request" : "receive", cqe->wr_id, cqe->status);
	return observe_completion(qp_of(tp), side, srqn, cqe, solicited);
}

void srxe_env_event(struct srxe_transport *tp, enum srxe_event event)
{
	trace("qp %u: event %u", qp_of(tp)->index, event);
	observe_event(qp_of(tp), event);
}

void srxe_env_report(struct srxe_transport *tp, enum srxe_side_id side, enum srxe_state from,
		     enum srxe_cause cause)
{
	const char *text = srxe_cause_text(cause);

	expect(cause, "a failure without a cause");
	trace("qp %u: fails: %s", qp_of(tp)->index, text);
	observe_failure(qp_of(tp), side, cause);
}

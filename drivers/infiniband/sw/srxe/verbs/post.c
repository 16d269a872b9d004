// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's doorbell, and for kernel clients what the provider does: filling the rings. */
#include "engine/engine.h"
#include "verbs/ah.h"
#include "verbs/qp.h"

static_assert(sizeof(struct ib_sge) == sizeof(struct srxe_sge));
static_assert(offsetof(struct ib_sge, lkey) == offsetof(struct srxe_sge, key));

#define SEND_FLAGS (SRXE_SEND_FENCE | SRXE_SEND_SIGNALED | SRXE_SEND_SOLICITED | SRXE_SEND_INLINE)

static int describe_operation(struct srxe_send_wqe *wqe, const struct ib_send_wr *wr, bool datagram)
{
	if (datagram && (wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM)) {
		if (!ud_wr(wr)->ah)
			return -EINVAL;
		wqe->ud.ah = srxe_ah_number(ud_wr(wr)->ah);
		wqe->ud.qpn = ud_wr(wr)->remote_qpn;
		wqe->ud.qkey = ud_wr(wr)->remote_qkey;
		return 0;
	}
	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		wqe->addr = rdma_wr(wr)->remote_addr;
		wqe->rkey = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		wqe->addr = atomic_wr(wr)->remote_addr;
		wqe->rkey = atomic_wr(wr)->rkey;
		wqe->atomic.compare_add = atomic_wr(wr)->compare_add;
		wqe->atomic.swap = atomic_wr(wr)->swap;
		return 0;
	case IB_WR_REG_MR:
		wqe->opcode = SRXE_WR_REG_MR;
		wqe->key = reg_wr(wr)->key;
		wqe->addr = reg_wr(wr)->mr->iova;
		wqe->bind.length = reg_wr(wr)->mr->length;
		wqe->bind.lkey = reg_wr(wr)->mr->lkey;
		wqe->bind.access = reg_wr(wr)->access;
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static int write_data(struct srxe_send_wqe *wqe, const struct ib_send_wr *wr,
		      const struct srxe_requester *req)
{
	const struct ib_sge *sge = wr->sg_list;
	int i;

	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		return 0;
	if ((u32)wr->num_sge > req->queue.max_sge)
		return -EINVAL;
	if (wr->opcode != IB_WR_SEND && wr->opcode != IB_WR_SEND_WITH_IMM &&
	    wr->opcode != IB_WR_SEND_WITH_INV && wr->opcode != IB_WR_RDMA_WRITE &&
	    wr->opcode != IB_WR_RDMA_WRITE_WITH_IMM)
		wqe->flags &= ~SRXE_SEND_INLINE;
	if (!(wqe->flags & SRXE_SEND_INLINE)) {
		wqe->count = wr->num_sge;
		memcpy((void *)(wqe + 1), sge, wqe->count * sizeof(*sge));
		return 0;
	}
	for (i = 0; i < wr->num_sge; i++) {
		if (sge[i].length > req->max_inline - wqe->count)
			return -EINVAL;
		memcpy((u8 *)(wqe + 1) + wqe->count, (void *)(uintptr_t)sge[i].addr, sge[i].length);
		wqe->count += sge[i].length;
	}
	return 0;
}

static int write_send(struct srxe_qp *qp, u32 index, const struct ib_send_wr *wr)
{
	struct srxe_queue *queue = &qp->tp.req.queue;
	struct srxe_send_wqe *wqe = srxe_queue_slot(queue, index);

	if (READ_ONCE(qp->tp.state) < SRXE_STATE_RTS)
		return -EINVAL;
	if (index - READ_ONCE(qp->posters[SRXE_SEND_SIDE].freed) >= queue->slots)
		return -ENOMEM;
	*wqe = (struct srxe_send_wqe){
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags & SEND_FLAGS,
		.imm = wr->ex.imm_data,
	};
	return describe_operation(wqe, wr, qp->tp.params.service == SRXE_UD) ?:
	       write_data(wqe, wr, &qp->tp.req);
}

/* An exchange is a full barrier, so the flags that are read next cannot be stale. */
static void publish(struct srxe_queue *queue, u32 producer)
{
	xchg(&queue->ring->producer, producer);
}

static int ring_doorbell(struct srxe_qp *qp)
{
	if (qp->tp.req.queue.ring)
		srxe_side_ring(&qp->sides[SRXE_SEND_SIDE]);
	if (READ_ONCE(qp->tp.state) == SRXE_STATE_ERR)
		srxe_side_kick(&qp->sides[SRXE_RECV_SIDE]);
	return 0;
}

static int srxe_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	struct srxe_poster *poster = &qp->posters[SRXE_SEND_SIDE];
	struct srxe_queue *queue = &qp->tp.req.queue;
	unsigned long flags;
	u32 producer;
	int err = 0;

	/* A list from a process would carry its addresses; its requests come through the ring. */
	if (!qp->tp.params.privileged) {
		*bad_wr = wr;
		return wr ? -EOPNOTSUPP : ring_doorbell(qp);
	}
	spin_lock_irqsave(&poster->lock, flags);
	for (producer = queue->ring->producer; wr; wr = wr->next, producer++) {
		err = write_send(qp, producer, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	publish(queue, producer);
	spin_unlock_irqrestore(&poster->lock, flags);
	if (!READ_ONCE(queue->ring->attended))
		srxe_side_kick(&qp->sides[SRXE_SEND_SIDE]);
	return err;
}

/* A QP's slots are freed by polling. An SRQ's are freed as they are taken. */
static int post_receives(struct srxe_queue *queue, struct srxe_poster *poster,
			 const struct ib_recv_wr *wr, const struct ib_recv_wr **bad_wr)
{
	unsigned long flags;
	u32 producer, freed;
	int err = 0;

	spin_lock_irqsave(&poster->lock, flags);
	/* Pairs with the release in srxe_srq_take(). */
	freed = poster->qp ? READ_ONCE(poster->freed) : smp_load_acquire(&queue->ring->consumer);
	for (producer = queue->ring->producer; wr; wr = wr->next, producer++) {
		struct srxe_recv_wqe *wqe = srxe_queue_slot(queue, producer);

		if ((u32)wr->num_sge > queue->max_sge || producer - freed >= queue->slots) {
			err = (u32)wr->num_sge > queue->max_sge ? -EINVAL : -ENOMEM;
			*bad_wr = wr;
			break;
		}
		*wqe = (struct srxe_recv_wqe){ .wr_id = wr->wr_id, .count = wr->num_sge };
		memcpy((void *)(wqe + 1), wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
	}
	publish(queue, producer);
	spin_unlock_irqrestore(&poster->lock, flags);
	return err;
}

static int srxe_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	int err;

	if (!qp->tp.resp.queue.ring || READ_ONCE(qp->tp.state) == SRXE_STATE_RESET) {
		*bad_wr = wr;
		return -EINVAL;
	}
	err = post_receives(&qp->tp.resp.queue, &qp->posters[SRXE_RECV_SIDE], wr, bad_wr);
	if (READ_ONCE(qp->tp.state) == SRXE_STATE_ERR)
		srxe_side_kick(&qp->sides[SRXE_RECV_SIDE]);
	return err;
}

static int srxe_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	struct srxe_srq *srq = to_srxe_srq(ibsrq);

	return post_receives(&srq->queue, &srq->poster, wr, bad_wr);
}

const struct ib_device_ops srxe_post_ops = {
	.post_send = srxe_post_send,
	.post_recv = srxe_post_recv,
	.post_srq_recv = srxe_post_srq_recv,
};

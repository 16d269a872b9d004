// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs, apart from posting sends. */
#include "srxe.h"

DECLARE_DRV_CMD(create_qp_cmd, IB_USER_VERBS_EX_CMD_CREATE_QP, srxe_create_qp_req,
		srxe_create_qp_resp);

#define SUPPORTED_INIT_ATTRS (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | \
			      IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

/* The first flags are numbered as their opcodes are. */
static uint64_t builder_flags_of(uint32_t opcodes)
{
	return (opcodes & ((2U << SRXE_WR_SEND_INV) - 1)) |
	       (opcodes & 1U << SRXE_WR_FLUSH ? IBV_QP_EX_WITH_FLUSH : 0) |
	       (opcodes & 1U << SRXE_WR_ATOMIC_WRITE ? IBV_QP_EX_WITH_ATOMIC_WRITE : 0);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	bool builders = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	uint32_t opcodes = srxe_opcodes_of(attr->qp_type);
	struct create_qp_cmd_resp resp = {};
	struct create_qp_cmd cmd = {};
	struct srxe_qp *qp;
	int err;

	if (!check_comp_mask(attr->comp_mask, SUPPORTED_INIT_ATTRS) ||
	    (builders && opcodes && !check_comp_mask(attr->send_ops_flags, builder_flags_of(opcodes))))
		return srxe_fail(NULL, EOPNOTSUPP);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	cmd.send_owner = (uintptr_t)&qp->send;
	cmd.recv_owner = (uintptr_t)&qp->recv;
	err = ibv_cmd_create_qp_ex2(context, &qp->verbs, attr, &cmd.ibv_cmd, sizeof(cmd),
				    &resp.ibv_resp, sizeof(resp));
	if (err)
		return srxe_fail(qp, err);
	/* An XRC target has no queues of its own. */
	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return &qp->verbs.qp;

	err = srxe_map(&qp->mapping, context, &resp.send);
	if (err) {
		ibv_cmd_destroy_qp(&qp->verbs.qp);
		return srxe_fail(qp, err);
	}
	srxe_queue_init(&qp->send, &qp->mapping, &resp.send, attr->cap.max_send_sge);
	srxe_queue_init(&qp->recv, &qp->mapping, &resp.recv, attr->cap.max_recv_sge);
	qp->max_inline = attr->cap.max_inline_data;
	qp->opcodes = opcodes;
	qp->signal_all = attr->sq_sig_all;
	if (builders) {
		srxe_set_builders(&qp->verbs.qp_ex);
		qp->verbs.comp_mask |= VERBS_QP_EX;
	}
	return &qp->verbs.qp;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	struct ibv_qp *qp;

	memcpy(&extended, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = create_qp_ex(pd->context, &extended);
	attr->cap = extended.cap;
	return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct srxe_qp *qp = calloc(1, sizeof(*qp));
	struct ib_uverbs_create_qp_resp resp;
	struct ibv_open_qp cmd;
	int err = qp ? ibv_cmd_open_qp(context, &qp->verbs, sizeof(qp->verbs), attr, &cmd, sizeof(cmd),
				       &resp, sizeof(resp)) : ENOMEM;

	return err ? srxe_fail(qp, err) : &qp->verbs.qp;
}

static void forget_requests(struct srxe_queue *queue, struct ibv_cq *cq)
{
	srxe_cq_purge(cq, queue);
	queue->index = 0;
	queue->freed = 0;
}

static void empty_queues(struct srxe_qp *qp)
{
	if (!qp->send.ring)
		return;
	forget_requests(&qp->send, qp->verbs.qp.send_cq);
	qp->signaled = qp->send.polled;
	if (qp->verbs.qp.qp_type != IBV_QPT_XRC_SEND)
		forget_requests(&qp->recv, qp->verbs.qp.recv_cq);
}

static int modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};
	int err = ibv_cmd_modify_qp(ibqp, attr, mask, &cmd, sizeof(cmd));

	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		empty_queues(to_srxe_qp(ibqp));
	return err;
}

static int query_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init)
{
	struct ibv_query_qp cmd;

	return ibv_cmd_query_qp(ibqp, attr, mask, init, &cmd, sizeof(cmd));
}

static int destroy_qp(struct ibv_qp *ibqp)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	int err;

	srxe_forget_doorbell(qp);
	err = ibv_cmd_destroy_qp(ibqp);
	if (err)
		return err;
	empty_queues(qp);
	srxe_unmap(&qp->mapping);
	free(qp);
	return 0;
}

static int post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	struct srxe_ring *ring = qp->recv.ring;
	int err;

	if (!ring || (load_relaxed(&ring->state) == SRXE_STATE_RESET && !load_relaxed(&ring->dead))) {
		*bad_wr = wr;
		return EINVAL;
	}
	pthread_spin_lock(&qp->recv.lock);
	err = srxe_post_receives(&qp->recv, &qp->recv.freed, wr, bad_wr);
	pthread_spin_unlock(&qp->recv.lock);
	/* No packet will come to make the kernel look at the ring. */
	if (load_fenced(&ring->state) == SRXE_STATE_ERR)
		srxe_ring_doorbell(qp);
	return err;
}

const struct verbs_context_ops srxe_qp_ops = {
	.create_qp = create_qp,
	.create_qp_ex = create_qp_ex,
	.open_qp = open_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.post_recv = post_recv,
	.attach_mcast = ibv_cmd_attach_mcast,
	.detach_mcast = ibv_cmd_detach_mcast,
};

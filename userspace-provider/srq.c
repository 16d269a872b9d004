// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues, plain and XRC. */
#include "srxe.h"

DECLARE_DRV_CMD(create_srq_cmd, IB_USER_VERBS_CMD_CREATE_XSRQ, srxe_create_srq_req,
		srxe_create_srq_resp);
DECLARE_DRV_CMD(modify_srq_cmd, IB_USER_VERBS_CMD_MODIFY_SRQ, srxe_modify_srq_req, empty);

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct srxe_srq *srq = calloc(1, sizeof(*srq));
	struct create_srq_cmd_resp resp = {};
	struct create_srq_cmd cmd = {};
	int err;

	if (!srq)
		return NULL;
	cmd.owner = (uintptr_t)&srq->queue;
	err = ibv_cmd_create_srq_ex(context, &srq->verbs, attr, &cmd.ibv_cmd, sizeof(cmd),
				    &resp.ibv_resp, sizeof(resp));
	if (err)
		return srxe_fail(srq, err);
	err = srxe_map(&srq->mapping, context, &resp.ring);
	if (err) {
		ibv_cmd_destroy_srq(&srq->verbs.srq);
		return srxe_fail(srq, err);
	}
	srxe_queue_init(&srq->queue, &srq->mapping, &resp.ring, attr->attr.max_sge);
	return &srq->verbs.srq;
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_BASIC,
		.pd = pd,
	};
	struct ibv_srq *srq = create_srq_ex(pd->context, &extended);

	attr->attr = extended.attr;
	return srq;
}

static int modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct srxe_srq *srq = to_srxe_srq(ibsrq);
	struct srxe_ring_info info = {};
	struct modify_srq_cmd cmd = { .ring_info = (uintptr_t)&info };
	int err;

	pthread_spin_lock(&srq->queue.lock);
	err = ibv_cmd_modify_srq(ibsrq, attr, mask, &cmd.ibv_cmd, sizeof(cmd));
	if (!err && mask & IBV_SRQ_MAX_WR) {
		err = srxe_queue_move(&srq->queue, &srq->mapping, ibsrq->context, &info);
		attr->max_wr = srq->queue.slots;
	}
	pthread_spin_unlock(&srq->queue.lock);
	return err;
}

static int query_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;

	return ibv_cmd_query_srq(ibsrq, attr, &cmd, sizeof(cmd));
}

static int get_srq_num(struct ibv_srq *ibsrq, uint32_t *number)
{
	struct srxe_srq *srq = to_srxe_srq(ibsrq);

	if (srq->verbs.srq_type != IBV_SRQT_XRC)
		return EOPNOTSUPP;
	*number = srq->verbs.srq_num;
	return 0;
}

static int destroy_srq(struct ibv_srq *ibsrq)
{
	struct srxe_srq *srq = to_srxe_srq(ibsrq);
	int err = ibv_cmd_destroy_srq(ibsrq);

	if (err)
		return err;
	if (srq->verbs.srq_type == IBV_SRQT_XRC)
		srxe_cq_purge(srq->verbs.cq, &srq->queue);
	srxe_unmap(&srq->mapping);
	free(srq);
	return 0;
}

static int post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct srxe_queue *queue = &to_srxe_srq(ibsrq)->queue;
	int err;

	pthread_spin_lock(&queue->lock);
	err = srxe_post_receives(queue, &queue->ring->consumer, wr, bad_wr);
	pthread_spin_unlock(&queue->lock);
	return err;
}

const struct verbs_context_ops srxe_srq_ops = {
	.create_srq = create_srq,
	.create_srq_ex = create_srq_ex,
	.modify_srq = modify_srq,
	.query_srq = query_srq,
	.get_srq_num = get_srq_num,
	.destroy_srq = destroy_srq,
	.post_srq_recv = post_srq_recv,
};

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "post.h"

static void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	uint64_t address = wr->wr.rdma.remote_addr;
	uint32_t rkey = wr->wr.rdma.rkey;

	switch (wr->opcode) {
	case IBV_WR_SEND:
		return ibv_wr_send(qp);
	case IBV_WR_SEND_WITH_IMM:
		return ibv_wr_send_imm(qp, wr->imm_data);
	case IBV_WR_SEND_WITH_INV:
		return ibv_wr_send_inv(qp, wr->invalidate_rkey);
	case IBV_WR_RDMA_WRITE:
		return ibv_wr_rdma_write(qp, rkey, address);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return ibv_wr_rdma_write_imm(qp, rkey, address, wr->imm_data);
	case IBV_WR_RDMA_READ:
		return ibv_wr_rdma_read(qp, rkey, address);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					     wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					       wr->wr.atomic.compare_add);
	case IBV_WR_LOCAL_INV:
		return ibv_wr_local_inv(qp, wr->invalidate_rkey);
	case IBV_WR_BIND_MW:
		return ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	default:
		FAIL("no ibv_wr_*() call for opcode %d", wr->opcode);
	}
}

static void build_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[wr->num_sge + 1];
	const struct ibv_sge *sge = wr->sg_list;

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		if (wr->num_sge == 1)
			return ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
		return ibv_wr_set_sge_list(qp, wr->num_sge, sge);
	}
	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){ (void *)(uintptr_t)sge[i].addr, sge[i].length };
	if (wr->num_sge == 1)
		return ibv_wr_set_inline_data(qp, pieces[0].addr, pieces[0].length);
	ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
}

static int post_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	CHECK(qp);
	ibv_wr_start(qp);
	for (; wr; wr = wr->next) {
		qp->wr_id = wr->wr_id;
		qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
		build_operation(qp, wr);
		if (qp->qp_base.qp_type == IBV_QPT_UD)
			ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					   wr->wr.ud.remote_qkey);
		if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND)
			ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
		if (wr->opcode != IBV_WR_LOCAL_INV && wr->opcode != IBV_WR_BIND_MW)
			build_data(qp, wr);
	}
	return ibv_wr_complete(qp);
}

static void address(const struct end *end, struct ibv_send_wr *wr)
{
	if (end->qp->qp_type == IBV_QPT_XRC_SEND && !wr->qp_type.xrc.remote_srqn)
		wr->qp_type.xrc.remote_srqn = end->remote_srq;
	if (end->qp->qp_type == IBV_QPT_UD && !wr->wr.ud.ah) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = end->attr.dest_qp_num;
		wr->wr.ud.remote_qkey = wr->wr.ud.remote_qkey ?: QKEY;
	}
}

int try_post(struct end *end, struct ibv_send_wr *list)
{
	struct ibv_send_wr *refused = NULL;
	int error;

	for (struct ibv_send_wr *wr = list; wr; wr = wr->next)
		address(end, wr);
	if (extended_api)
		return post_extended(ibv_qp_to_qp_ex(end->qp), list);
	error = ibv_post_send(end->qp, list, &refused);
	CHECK(!error || refused);
	return error;
}

struct ibv_send_wr *post(struct end *end, struct ibv_send_wr *list)
{
	CHECK_OK(try_post(end, list));
	return list;
}

int try_post_receive(struct end *end, uint64_t id, const struct span *parts, int count)
{
	struct ibv_sge sges[count + 1];
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count };
	struct ibv_recv_wr *refused = NULL;
	int error;

	for (int i = 0; i < count; i++)
		sges[i] = span_sge(parts[i]);
	if (end->init.srq)
		error = ibv_post_srq_recv(end->init.srq, &wr, &refused);
	else
		error = ibv_post_recv(end->qp, &wr, &refused);
	CHECK(!error || refused == &wr);
	return error;
}

uint64_t post_receive_list(struct end *end, const struct span *parts, int count)
{
	uint64_t id = next_id();

	CHECK_OK(try_post_receive(end, id, parts, count));
	return id;
}

uint64_t post_receive(struct end *end, struct span part)
{
	return post_receive_list(end, &part, !!part.buffer);
}

uint64_t next_id(void)
{
	/* All 64 bits of an id must come back. */
	static _Atomic uint64_t last = 1000000000000000000ull;

	return ++last;
}

static bool poll_extended(struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
	int error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 });

	if (error == ENOENT)
		return false;
	CHECK_OK(error);
	*wc = (struct ibv_wc){
		.wr_id = cq->wr_id,
		.status = cq->status,
		.qp_num = ibv_wc_read_qp_num(cq),
		.vendor_err = ibv_wc_read_vendor_err(cq),
	};
	if (wc->status == IBV_WC_SUCCESS) {
		wc->opcode = ibv_wc_read_opcode(cq);
		wc->byte_len = ibv_wc_read_byte_len(cq);
		wc->wc_flags = ibv_wc_read_wc_flags(cq);
		wc->src_qp = ibv_wc_read_src_qp(cq);
		wc->sl = ibv_wc_read_sl(cq);
		if (wc->wc_flags & IBV_WC_WITH_IMM)
			wc->imm_data = ibv_wc_read_imm_data(cq);
		if (wc->wc_flags & IBV_WC_WITH_INV)
			wc->invalidated_rkey = ibv_wc_read_invalidated_rkey(cq);
	}
	ibv_end_poll(cq);
	return true;
}

bool poll_one(struct ibv_cq *cq, struct ibv_wc *wc)
{
	int polled;

	if (extended_api)
		return poll_extended((struct ibv_cq_ex *)cq, wc);
	polled = ibv_poll_cq(cq, 1, wc);
	CHECK(polled >= 0);
	return polled;
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	WAIT_UNTIL(poll_one(cq, &wc));
	return wc;
}

void expect_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	linger();
	if (poll_one(cq, &wc))
		FAIL("unexpected completion: %s, opcode %d", ibv_wc_status_str(wc.status),
		     wc.opcode);
}

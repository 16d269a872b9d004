// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting sends. ibv_post_send() and the ibv_wr_*() builders fill the ring through the same
 * steps; the first that fails leaves its reason in build_error and turns the others off.
 */
#include "srxe.h"

#define OPCODE(name)	(1U << SRXE_WR_##name)
#define UD_OPCODES	(OPCODE(SEND) | OPCODE(SEND_IMM))
#define DATA_OPCODES	(UD_OPCODES | OPCODE(SEND_INV) | OPCODE(WRITE) | OPCODE(WRITE_IMM))
#define KEY_OPCODES	(OPCODE(LOCAL_INV) | OPCODE(BIND_MW))
#define UC_OPCODES	((DATA_OPCODES & ~OPCODE(SEND_INV)) | KEY_OPCODES)
#define RC_OPCODES	(DATA_OPCODES | KEY_OPCODES | OPCODE(READ) | OPCODE(CMP_SWAP) | \
			 OPCODE(FETCH_ADD) | OPCODE(FLUSH) | OPCODE(ATOMIC_WRITE))
#define SEND_FLAGS	(SRXE_SEND_FENCE | SRXE_SEND_SIGNALED | SRXE_SEND_SOLICITED)

#define from_ex(ibqp) container_of(ibqp, struct srxe_qp, verbs.qp_ex)

static_assert(sizeof(struct ibv_sge) == sizeof(struct srxe_sge), "SGEs are copied whole");
static_assert((int)SRXE_WR_ATOMIC_WRITE == IBV_WR_ATOMIC_WRITE, "opcodes are passed on as they are");

uint32_t srxe_opcodes_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		return RC_OPCODES;
	case IBV_QPT_UC:
		return UC_OPCODES;
	case IBV_QPT_UD:
		return UD_OPCODES;
	default:
		return 0;
	}
}

static void open_batch(struct srxe_qp *qp)
{
	const struct srxe_ring *ring = qp->send.ring;

	pthread_spin_lock(&qp->send.lock);
	qp->build_start = qp->send.index;
	qp->build_bytes = 0;
	qp->building = NULL;
	qp->build_error = load_relaxed(&ring->dead) ? EIO :
			  load_relaxed(&ring->state) < SRXE_STATE_RTS ? EINVAL : 0;
}

/* Publishes the requests before @end and forgets the rest. */
static int close_batch(struct srxe_qp *qp, uint32_t end)
{
	int err = qp->build_error, doorbell_err = 0;

	for (qp->send.index = qp->build_start; qp->send.index != end; qp->send.index++) {
		const struct srxe_send_wqe *wqe = srxe_slot(&qp->send, qp->send.index);

		qp->signaled += qp->signal_all || wqe->flags & SRXE_SEND_SIGNALED;
	}
	if (end != qp->build_start)
		doorbell_err = srxe_publish_and_unlock(qp, end - qp->build_start);
	else
		pthread_spin_unlock(&qp->send.lock);
	return err ?: doorbell_err;
}

static void refuse(struct srxe_qp *qp, int err)
{
	if (!qp->build_error)
		qp->build_error = err;
	qp->building = NULL;
}

static inline struct srxe_send_wqe *begin(struct srxe_qp *qp, uint32_t opcode, uint64_t wr_id,
					  unsigned int flags)
{
	if (opcode >= SRXE_WR_COUNT || !(qp->opcodes & 1U << opcode))
		refuse(qp, EINVAL);
	else if (qp->send.index - load_acquire(&qp->send.freed) >= qp->send.slots)
		refuse(qp, ENOMEM);
	if (qp->build_error)
		return NULL;
	qp->building = srxe_slot(&qp->send, qp->send.index++);
	*qp->building = (struct srxe_send_wqe){
		.wr_id = wr_id, .opcode = opcode, .flags = flags & SEND_FLAGS,
	};
	return qp->building;
}

static inline void set_sges(struct srxe_qp *qp, size_t count, const struct ibv_sge *sges)
{
	size_t i;

	if (count > qp->send.max_sge)
		refuse(qp, EINVAL);
	if (!qp->building)
		return;
	qp->building->count = count;
	for (i = 0; i < count; i++) {
		memcpy((struct srxe_sge *)(qp->building + 1) + i, &sges[i], sizeof(*sges));
		qp->build_bytes += sges[i].length;
	}
}

static inline void add_inline(struct srxe_qp *qp, const void *bytes, size_t length)
{
	struct srxe_send_wqe *wqe = qp->building;

	if (!wqe)
		return;
	if (length > qp->max_inline - wqe->count ||
	    !((DATA_OPCODES | OPCODE(ATOMIC_WRITE)) & 1U << wqe->opcode)) {
		refuse(qp, EINVAL);
		return;
	}
	memcpy((char *)(wqe + 1) + wqe->count, bytes, length);
	wqe->flags |= SRXE_SEND_INLINE;
	wqe->count += length;
	qp->build_bytes += length;
}

static void set_destination(struct srxe_qp *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	if (!ah)
		refuse(qp, EINVAL);
	if (!qp->building)
		return;
	qp->building->ud.ah = to_srxe_ah(ah)->number;
	qp->building->ud.qpn = qpn;
	qp->building->ud.qkey = qkey;
}

static void set_bind(struct srxe_qp *qp, const struct ibv_mw *mw, enum ibv_mw_type type,
		     uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	struct srxe_send_wqe *wqe;

	if (!mw || mw->type != type || (info->length && !info->mr))
		refuse(qp, EINVAL);
	wqe = qp->building;
	if (!wqe)
		return;
	wqe->rkey = mw->rkey;
	wqe->key = rkey;
	wqe->addr = info->addr;
	wqe->bind.length = info->length;
	wqe->bind.lkey = info->mr ? info->mr->lkey : 0;
	wqe->bind.access = info->mw_access_flags;
}

static void build_classic(struct srxe_qp *qp, const struct ibv_send_wr *wr)
{
	struct srxe_send_wqe *wqe = begin(qp, wr->opcode, wr->wr_id, wr->send_flags);
	int i;

	if (!wqe)
		return;
	wqe->imm = wr->imm_data;
	wqe->srqn = wr->qp_type.xrc.remote_srqn;
	switch ((uint32_t)wr->opcode) {
	case IBV_WR_BIND_MW:
		set_bind(qp, wr->bind_mw.mw, IBV_MW_TYPE_2, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		return;
	case IBV_WR_LOCAL_INV:
		return;
	case SRXE_WR_FLUSH:
		/* ibv_send_wr has no room for a flush's type and level. */
		refuse(qp, EOPNOTSUPP);
		return;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wqe->addr = wr->wr.atomic.remote_addr;
		wqe->rkey = wr->wr.atomic.rkey;
		wqe->atomic.compare_add = wr->wr.atomic.compare_add;
		wqe->atomic.swap = wr->wr.atomic.swap;
		break;
	default:
		wqe->addr = wr->wr.rdma.remote_addr;
		wqe->rkey = wr->wr.rdma.rkey;
	}
	if (qp->verbs.qp.qp_type == IBV_QPT_UD)
		set_destination(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (!(wr->send_flags & IBV_SEND_INLINE) || (uint32_t)wr->num_sge > qp->send.max_sge) {
		set_sges(qp, wr->num_sge, wr->sg_list);
		return;
	}
	for (i = 0; i < wr->num_sge; i++)
		add_inline(qp, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
}

static int post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	struct ibv_send_wr *first = wr;
	int err = EINVAL;
	uint32_t end;

	if (qp->send.ring) {
		open_batch(qp);
		for (end = qp->send.index; wr; wr = wr->next, end++) {
			build_classic(qp, wr);
			if (qp->build_error)
				break;
		}
		err = close_batch(qp, end);
	}
	if (err)
		*bad_wr = wr ?: first;
	return err;
}

static int complete_batch(struct srxe_qp *qp)
{
	return close_batch(qp, qp->build_error ? qp->build_start : qp->send.index);
}

static int bind_mw(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct srxe_qp *qp = to_srxe_qp(ibqp);
	uint32_t rkey = ibv_inc_rkey(mw->rkey);
	int err;

	if (!qp->send.ring || bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return EINVAL;
	open_batch(qp);
	begin(qp, SRXE_WR_BIND_MW, bind->wr_id, bind->send_flags);
	set_bind(qp, mw, IBV_MW_TYPE_1, rkey, &bind->bind_info);
	err = complete_batch(qp);
	if (!err)
		mw->rkey = rkey;
	return err;
}

const struct verbs_context_ops srxe_send_ops = {
	.post_send = post_send,
	.bind_mw = bind_mw,
};

static void wr_start(struct ibv_qp_ex *ibqp)
{
	open_batch(from_ex(ibqp));
}

static int wr_complete(struct ibv_qp_ex *ibqp)
{
	return complete_batch(from_ex(ibqp));
}

static void wr_abort(struct ibv_qp_ex *ibqp)
{
	close_batch(from_ex(ibqp), from_ex(ibqp)->build_start);
}

/* @word is the immediate data or the key to invalidate. */
static struct srxe_send_wqe *build(struct ibv_qp_ex *ibqp, enum srxe_wr_opcode opcode,
				   uint32_t rkey, uint64_t addr, uint32_t word)
{
	struct srxe_send_wqe *wqe = begin(from_ex(ibqp), opcode, ibqp->wr_id, ibqp->wr_flags);

	if (wqe) {
		wqe->rkey = rkey;
		wqe->addr = addr;
		wqe->key = word;
	}
	return wqe;
}

static void wr_send(struct ibv_qp_ex *ibqp)
{
	build(ibqp, SRXE_WR_SEND, 0, 0, 0);
}

static void wr_send_imm(struct ibv_qp_ex *ibqp, __be32 imm)
{
	build(ibqp, SRXE_WR_SEND_IMM, 0, 0, imm);
}

static void wr_send_inv(struct ibv_qp_ex *ibqp, uint32_t rkey)
{
	build(ibqp, SRXE_WR_SEND_INV, 0, 0, rkey);
}

static void wr_local_inv(struct ibv_qp_ex *ibqp, uint32_t rkey)
{
	build(ibqp, SRXE_WR_LOCAL_INV, 0, 0, rkey);
}

static void wr_rdma_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	build(ibqp, SRXE_WR_WRITE, rkey, addr, 0);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr, __be32 imm)
{
	build(ibqp, SRXE_WR_WRITE_IMM, rkey, addr, imm);
}

static void wr_rdma_read(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr)
{
	build(ibqp, SRXE_WR_READ, rkey, addr, 0);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr,
			      uint64_t compare, uint64_t swap)
{
	struct srxe_send_wqe *wqe = build(ibqp, SRXE_WR_CMP_SWAP, rkey, addr, 0);

	if (wqe) {
		wqe->atomic.compare_add = compare;
		wqe->atomic.swap = swap;
	}
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	struct srxe_send_wqe *wqe = build(ibqp, SRXE_WR_FETCH_ADD, rkey, addr, 0);

	if (wqe)
		wqe->atomic.compare_add = add;
}

static void wr_atomic_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr, const void *value)
{
	build(ibqp, SRXE_WR_ATOMIC_WRITE, rkey, addr, 0);
	add_inline(from_ex(ibqp), value, sizeof(uint64_t));
}

static void wr_flush(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t addr, size_t length,
		     uint8_t placement, uint8_t selectivity)
{
	struct srxe_send_wqe *wqe = build(ibqp, SRXE_WR_FLUSH, rkey, addr, 0);

	if (wqe) {
		wqe->flush.length = length;
		wqe->flush.placement = placement;
		wqe->flush.selectivity = selectivity;
	}
}

static void wr_bind_mw(struct ibv_qp_ex *ibqp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	build(ibqp, SRXE_WR_BIND_MW, 0, 0, 0);
	set_bind(from_ex(ibqp), mw, IBV_MW_TYPE_2, rkey, info);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	set_destination(from_ex(ibqp), ah, qpn, qkey);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *ibqp, uint32_t srqn)
{
	if (from_ex(ibqp)->building)
		from_ex(ibqp)->building->srqn = srqn;
}

/* Programs give an atomic write an SGE as they do any write, but it has its value already. */
static void wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count, const struct ibv_sge *sges)
{
	struct srxe_qp *qp = from_ex(ibqp);

	if (!qp->building || qp->building->opcode != SRXE_WR_ATOMIC_WRITE)
		set_sges(qp, count, sges);
}

static void wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(ibqp, 1, &(struct ibv_sge){ addr, length, lkey });
}

static void wr_set_inline_data(struct ibv_qp_ex *ibqp, void *bytes, size_t length)
{
	add_inline(from_ex(ibqp), bytes, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ibqp, size_t count,
				    const struct ibv_data_buf *buffers)
{
	size_t i;

	for (i = 0; i < count; i++)
		add_inline(from_ex(ibqp), buffers[i].addr, buffers[i].length);
}

void srxe_set_builders(struct ibv_qp_ex *ibqp)
{
	ibqp->wr_start = wr_start;
	ibqp->wr_complete = wr_complete;
	ibqp->wr_abort = wr_abort;
	ibqp->wr_send = wr_send;
	ibqp->wr_send_imm = wr_send_imm;
	ibqp->wr_send_inv = wr_send_inv;
	ibqp->wr_local_inv = wr_local_inv;
	ibqp->wr_rdma_write = wr_rdma_write;
	ibqp->wr_rdma_write_imm = wr_rdma_write_imm;
	ibqp->wr_rdma_read = wr_rdma_read;
	ibqp->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ibqp->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ibqp->wr_atomic_write = wr_atomic_write;
	srxe_set_flush_builder(ibqp, wr_flush);
	ibqp->wr_bind_mw = wr_bind_mw;
	ibqp->wr_set_ud_addr = wr_set_ud_addr;
	ibqp->wr_set_xrc_srqn = wr_set_xrc_srqn;
	ibqp->wr_set_sge = wr_set_sge;
	ibqp->wr_set_sge_list = wr_set_sge_list;
	ibqp->wr_set_inline_data = wr_set_inline_data;
	ibqp->wr_set_inline_data_list = wr_set_inline_data_list;
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. Polling and arming work on the shared ring. */
#include "srxe.h"

DECLARE_DRV_CMD(create_cq_cmd, IB_USER_VERBS_EX_CMD_CREATE_CQ, empty, srxe_cq_resp);
DECLARE_DRV_CMD(resize_cq_cmd, IB_USER_VERBS_CMD_RESIZE_CQ, empty, srxe_cq_resp);

#define SUPPORTED_WC_FLAGS (IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

#define from_ex(ibcq) container_of(ibcq, struct srxe_cq, verbs.cq_ex)

/* Takes the next entry, which stays in place until release_entries(). */
static const struct srxe_cqe *take_entry(struct srxe_queue *queue)
{
	const struct srxe_cqe *cqe = srxe_slot(queue, queue->index);
	struct srxe_queue *owner;

	if (load_acquire(&queue->ring->producer) == queue->index)
		return NULL;
	queue->index++;
	owner = (struct srxe_queue *)(uintptr_t)cqe->owner;
	store_release(&owner->polled, owner->polled + 1);
	store_release(&owner->freed, cqe->freed);
	return cqe;
}

static void release_entries(struct srxe_queue *queue)
{
	store_release(&queue->ring->consumer, queue->index);
}

/* RoCE has no service level. In its place ConnectX says how a datagram came, and UCX reads that. */
static uint8_t packet_type(const struct srxe_cqe *cqe)
{
	enum { IPV6 = 1, IPV4 = 2, UDP = 8 };

	return cqe->flags & IBV_WC_GRH ? UDP | (cqe->ipv4 ? IPV4 : IPV6) : 0;
}

static void lock_for_polling(struct srxe_cq *cq)
{
	pthread_spin_lock(&cq->queue.lock);
	store_release(&cq->polls, cq->polls + 1);
}

static int poll_once(struct ibv_cq *ibcq, int room, struct ibv_wc *wc)
{
	struct srxe_queue *queue = &to_srxe_cq(ibcq)->queue;
	const struct srxe_cqe *cqe;
	int count;

	lock_for_polling(to_srxe_cq(ibcq));
	for (count = 0; count < room && (cqe = take_entry(queue)); count++)
		wc[count] = (struct ibv_wc){
			.wr_id = cqe->wr_id,
			.status = cqe->status,
			.opcode = cqe->opcode,
			.vendor_err = cqe->cause,
			.byte_len = cqe->byte_len,
			.imm_data = cqe->imm,
			.qp_num = cqe->qpn,
			.src_qp = cqe->src_qpn,
			.wc_flags = cqe->flags,
			.sl = packet_type(cqe),
		};
	if (count)
		release_entries(queue);
	else if (load_relaxed(&queue->ring->dead))
		count = -EIO;
	pthread_spin_unlock(&queue->lock);
	return count;
}

static int poll_cq(struct ibv_cq *ibcq, int room, struct ibv_wc *wc)
{
	int count = poll_once(ibcq, room, wc);

	return !count && srxe_release_doorbells(ibcq->context) ? poll_once(ibcq, room, wc) : count;
}

static int next_poll(struct ibv_cq_ex *ibcq)
{
	struct srxe_cq *cq = from_ex(ibcq);
	const struct srxe_cqe *cqe = take_entry(&cq->queue);

	if (!cqe)
		return load_relaxed(&cq->queue.ring->dead) ? EIO : ENOENT;
	cq->current = *cqe;
	release_entries(&cq->queue);
	ibcq->wr_id = cq->current.wr_id;
	ibcq->status = cq->current.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ibcq)
{
	pthread_spin_unlock(&from_ex(ibcq)->queue.lock);
}

static int start_poll(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (attr && attr->comp_mask)
		return EINVAL;
	lock_for_polling(from_ex(ibcq));
	err = next_poll(ibcq);
	if (err) {
		end_poll(ibcq);
		srxe_release_doorbells(ibcq->context);
	}
	return err;
}

#define READER(type, name, field) \
	static type read_##name(struct ibv_cq_ex *ibcq) { return from_ex(ibcq)->current.field; }

READER(enum ibv_wc_opcode, opcode, opcode)
READER(uint32_t, vendor_err, cause)
READER(uint32_t, byte_len, byte_len)
READER(__be32, imm_data, imm)
READER(uint32_t, qp_num, qpn)
READER(uint32_t, src_qp, src_qpn)
READER(unsigned int, wc_flags, flags)
READER(uint64_t, completion_ts, timestamp)
READER(uint64_t, wallclock_ns, wallclock)

static uint8_t read_sl(struct ibv_cq_ex *ibcq)
{
	return packet_type(&from_ex(ibcq)->current);
}

/* RoCE has no LIDs. */
static uint32_t read_no_lid(struct ibv_cq_ex *ibcq)
{
	return 0;
}

static uint8_t read_no_bits(struct ibv_cq_ex *ibcq)
{
	return 0;
}

static void set_pollers(struct ibv_cq_ex *ibcq)
{
	ibcq->start_poll = start_poll;
	ibcq->next_poll = next_poll;
	ibcq->end_poll = end_poll;
	ibcq->read_opcode = read_opcode;
	ibcq->read_vendor_err = read_vendor_err;
	ibcq->read_byte_len = read_byte_len;
	ibcq->read_imm_data = read_imm_data;
	ibcq->read_qp_num = read_qp_num;
	ibcq->read_src_qp = read_src_qp;
	ibcq->read_wc_flags = read_wc_flags;
	ibcq->read_slid = read_no_lid;
	ibcq->read_sl = read_sl;
	ibcq->read_dlid_path_bits = read_no_bits;
	ibcq->read_completion_ts = read_completion_ts;
	ibcq->read_completion_wallclock_ns = read_wallclock_ns;
}

static int req_notify_cq(struct ibv_cq *ibcq, int solicited_only)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	uint32_t mode = solicited_only ? SRXE_ARM_SOLICITED : SRXE_ARM_ANY;
	struct srxe_ring *ring;
	__u64 old;
	int err;

	pthread_spin_lock(&cq->arm_lock);
	ring = cq->queue.ring;
	old = load_relaxed(&ring->arm);
	while (!__atomic_compare_exchange_n(&ring->arm, &old,
					    srxe_arm_word(old, load_relaxed(&ring->producer), mode),
					    true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	err = load_relaxed(&ring->dead) ? EIO : 0;
	pthread_spin_unlock(&cq->arm_lock);
	srxe_release_doorbells(ibcq->context);
	return err;
}

/* The kernel must have stopped completing @owner's requests. */
void srxe_cq_purge(struct ibv_cq *ibcq, const struct srxe_queue *owner)
{
	struct srxe_queue *queue;

	if (!ibcq)
		return;
	queue = &to_srxe_cq(ibcq)->queue;
	pthread_spin_lock(&queue->lock);
	queue->index = srxe_cqes_purge(srxe_slot(queue, 0), queue->slots - 1, queue->index,
				       load_acquire(&queue->ring->producer), (uintptr_t)owner);
	release_entries(queue);
	pthread_spin_unlock(&queue->lock);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct create_cq_cmd_resp resp = {};
	struct create_cq_cmd cmd = {};
	struct srxe_cq *cq;
	int err;

	if (!check_comp_mask(attr->comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS) ||
	    !check_comp_mask(attr->wc_flags, SUPPORTED_WC_FLAGS))
		return srxe_fail(NULL, EOPNOTSUPP);
	cq = calloc(1, sizeof(*cq));
	err = cq ? ibv_cmd_create_cq_ex(context, attr, NULL, &cq->verbs, &cmd.ibv_cmd, sizeof(cmd),
					&resp.ibv_resp, sizeof(resp), 0) : ENOMEM;
	if (err)
		return srxe_fail(cq, err);
	err = srxe_map(&cq->mapping, context, &resp.ring);
	if (err) {
		ibv_cmd_destroy_cq(&cq->verbs.cq);
		return srxe_fail(cq, err);
	}
	srxe_queue_init(&cq->queue, &cq->mapping, &resp.ring, 0);
	pthread_spin_init(&cq->arm_lock, PTHREAD_PROCESS_PRIVATE);
	set_pollers(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}

static struct ibv_cq *create_cq(struct ibv_context *context, int entries,
				struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = entries, .channel = channel, .comp_vector = vector };

	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

static int resize_cq(struct ibv_cq *ibcq, int entries)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	struct resize_cq_cmd_resp resp = {};
	struct resize_cq_cmd cmd = {};
	int err;

	pthread_spin_lock(&cq->queue.lock);
	pthread_spin_lock(&cq->arm_lock);
	err = ibv_cmd_resize_cq(ibcq, entries, &cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	if (!err)
		err = srxe_queue_move(&cq->queue, &cq->mapping, ibcq->context, &resp.ring);
	pthread_spin_unlock(&cq->arm_lock);
	pthread_spin_unlock(&cq->queue.lock);
	return err;
}

static int modify_cq(struct ibv_cq *ibcq, struct ibv_modify_cq_attr *attr)
{
	struct ibv_modify_cq cmd = {};

	return ibv_cmd_modify_cq(ibcq, attr, &cmd, sizeof(cmd));
}

static int destroy_cq(struct ibv_cq *ibcq)
{
	struct srxe_cq *cq = to_srxe_cq(ibcq);
	int err = ibv_cmd_destroy_cq(ibcq);

	if (err)
		return err;
	srxe_unmap(&cq->mapping);
	free(cq);
	return 0;
}

const struct verbs_context_ops srxe_cq_ops = {
	.create_cq = create_cq,
	.create_cq_ex = create_cq_ex,
	.resize_cq = resize_cq,
	.modify_cq = modify_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
};

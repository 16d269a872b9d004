// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connects two QPs, posts to them and waits for their completions. */
#include <linux/random.h>
#include <rdma/ib_cache.h>

#include "kclient.h"

#define PORT 1
#define READS_IN_FLIGHT 4
#define FIRST_PSN 0xfffffa /* wraps early in every case */

bool rig_check(struct rig *rig, bool passed, const char *condition, const char *function, int line)
{
	if (!passed && !rig->failed) {
		pr_err("kclient: %s:%d: not true: %s\n", function, line, condition);
		rig->failed = true;
	}
	return !rig->failed;
}

static void note_event(struct ib_event *event, void *context)
{
	struct rig *rig = context;

	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED)
		complete(&rig->srq_limit_reached);
	if (event->event == IB_EVENT_QP_LAST_WQE_REACHED)
		complete(&rig->last_wqe_reached);
}

static struct ib_srq *create_srq(struct rig *rig)
{
	struct ib_srq_init_attr attr = {
		.event_handler = note_event,
		.srq_context = rig,
		.attr = { .max_wr = QUEUE_DEPTH, .max_sge = 1 },
	};

	return ib_create_srq(rig->pd, &attr);
}

static struct ib_qp *create_qp(struct rig *rig, struct ib_srq *srq)
{
	struct ib_qp_init_attr attr = {
		.event_handler = note_event,
		.qp_context = rig,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.srq = srq,
		.cap = {
			/* ib_drain_qp() needs a slot in each queue. */
			.max_send_wr = QUEUE_DEPTH + 1,
			.max_recv_wr = srq ? 0 : QUEUE_DEPTH + 1,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};

	return ib_create_qp(rig->pd, &attr);
}

/* The core looks up the MAC only for user space. */
static int address_self(struct ib_device *device, int gid_index, struct rdma_ah_attr *address)
{
	const struct ib_gid_attr *attr;
	union ib_gid gid;
	int err;

	attr = rdma_get_gid_attr(device, PORT, gid_index);
	if (IS_ERR(attr))
		return PTR_ERR(attr);
	gid = attr->gid;
	address->type = RDMA_AH_ATTR_TYPE_ROCE;
	rdma_ah_set_port_num(address, PORT);
	rdma_ah_set_grh(address, &gid, 0, gid_index, 64, 0);
	err = rdma_read_gid_l2_fields(attr, NULL, address->roce.dmac);
	rdma_put_gid_attr(attr);
	return err;
}

static int connect_qp(struct rig *rig, struct ib_qp *qp, struct ib_qp *peer)
{
	struct ib_qp_attr attr = {
		.port_num = PORT,
		.ah_attr = rig->address,
		.qp_access_flags =
			IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_dest_rd_atomic = READS_IN_FLIGHT,
		.max_rd_atomic = READS_IN_FLIGHT,
		.min_rnr_timer = IB_RNR_TIMER_010_24,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	static const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			       IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		[IB_QPS_RTS] = IB_QP_SQ_PSN | IB_QP_MAX_QP_RD_ATOMIC | IB_QP_TIMEOUT |
			       IB_QP_RETRY_CNT | IB_QP_RNR_RETRY,
	};
	int err = 0;

	while (!err && attr.qp_state < IB_QPS_RTS) {
		attr.qp_state++;
		err = ib_modify_qp(qp, &attr, IB_QP_STATE | masks[attr.qp_state]);
	}
	return err;
}

bool rig_open(struct rig *rig, int gid_index)
{
	init_completion(&rig->srq_limit_reached);
	init_completion(&rig->last_wqe_reached);

	rig->source = kmalloc(BUFFER_SIZE, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	rig->sink = kzalloc(BUFFER_SIZE, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	if (!CHECK(rig, rig->source && rig->sink))
		return false;
	get_random_bytes(rig->source, BUFFER_SIZE);

	rig->pd = ib_alloc_pd(rig->device, 0);
	if (!CHECK(rig, !IS_ERR(rig->pd)))
		return false;
	rig->cq = ib_alloc_cq(rig->device, rig, MAX_REQUESTS, 0, rig->options.poll_context);
	if (!CHECK(rig, !IS_ERR(rig->cq)))
		return false;
	if (rig->options.shared_receives)
		rig->srq = create_srq(rig);
	if (!CHECK(rig, !IS_ERR(rig->srq)))
		return false;
	rig->requester = create_qp(rig, NULL);
	rig->responder = create_qp(rig, rig->srq);

	return CHECK(rig, !IS_ERR(rig->requester) && !IS_ERR(rig->responder)) &&
	       CHECK(rig, !address_self(rig->device, gid_index, &rig->address)) &&
	       CHECK(rig, !connect_qp(rig, rig->requester, rig->responder)) &&
	       CHECK(rig, !connect_qp(rig, rig->responder, rig->requester));
}

void rig_close(struct rig *rig)
{
	if (!IS_ERR_OR_NULL(rig->requester))
		CHECK(rig, !ib_destroy_qp(rig->requester));
	if (!IS_ERR_OR_NULL(rig->responder))
		CHECK(rig, !ib_destroy_qp(rig->responder));
	if (!IS_ERR_OR_NULL(rig->srq))
		ib_destroy_srq(rig->srq);
	if (!IS_ERR_OR_NULL(rig->cq))
		ib_free_cq(rig->cq);
	if (!IS_ERR_OR_NULL(rig->dma_mr))
		rig->device->ops.dereg_mr(rig->dma_mr, NULL);
	region_destroy(rig);
	if (!IS_ERR_OR_NULL(rig->pd))
		ib_dealloc_pd(rig->pd);
	kfree(rig->sink);
	kfree(rig->source);
}

/* On a software device a DMA address is the kernel's own pointer. */
struct ib_sge rig_sge(struct rig *rig, void *buffer, u32 length)
{
	return (struct ib_sge){ (uintptr_t)buffer, length, rig->pd->local_dma_lkey };
}

static void request_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct request *request = container_of(wc->wr_cqe, struct request, cqe);
	struct rig *rig = cq->cq_context;

	request->wc = *wc;
	request->finish_order = atomic_inc_return(&rig->finished);
	complete_all(&request->done);
}

static struct request *new_request(struct rig *rig)
{
	struct request *request = &rig->requests[rig->request_count];

	if (CHECK(rig, rig->request_count + 1 < MAX_REQUESTS))
		rig->request_count++;
	request->cqe.done = request_done;
	init_completion(&request->done);
	return request;
}

static void enter_verb(struct rig *rig)
{
	if (rig->options.interrupts_off)
		local_irq_disable();
}

static void leave_verb(struct rig *rig)
{
	if (rig->options.interrupts_off) {
		CHECK(rig, irqs_disabled());
		local_irq_enable();
	}
}

struct request *rig_post(struct rig *rig, struct ib_qp *qp, struct ib_send_wr *wr)
{
	struct request *request = new_request(rig);

	wr->wr_cqe = &request->cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	enter_verb(rig);
	CHECK(rig, !ib_post_send(qp, wr, NULL));
	leave_verb(rig);
	return request;
}

struct request *rig_post_receive(struct rig *rig, struct ib_sge sge)
{
	struct request *request = new_request(rig);
	struct ib_recv_wr wr = {
		.wr_cqe = &request->cqe,
		.sg_list = &sge,
		.num_sge = 1,
	};

	enter_verb(rig);
	if (rig->srq)
		CHECK(rig, !ib_post_srq_recv(rig->srq, &wr, NULL));
	else
		CHECK(rig, !ib_post_recv(rig->responder, &wr, NULL));
	leave_verb(rig);
	return request;
}

struct request *rig_post_rdma(struct rig *rig, enum ib_wr_opcode opcode, struct ib_sge sge,
			      u64 address, u32 rkey)
{
	struct ib_rdma_wr rdma = {
		.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = address,
		.rkey = rkey,
	};

	return rig_post(rig, rig->requester, &rdma.wr);
}

struct request *rig_post_send(struct rig *rig, struct ib_sge sge)
{
	return rig_post_rdma(rig, IB_WR_SEND, sge, 0, 0);
}

bool rig_ends_with(struct rig *rig, struct request *request, enum ib_wc_status status)
{
	unsigned long deadline = jiffies + PATIENCE;

	while (!wait_for_completion_timeout(&request->done, 1)) {
		if (rig->failed || time_after(jiffies, deadline)) {
			pr_err_once("kclient: a completion is missing\n");
			return false;
		}
		if (rig->options.poll_context != IB_POLL_DIRECT)
			continue;
		enter_verb(rig);
		ib_process_cq_direct(rig->cq, QUEUE_DEPTH);
		leave_verb(rig);
	}
	if (request->wc.status != status)
		pr_err_once("kclient: completed with '%s', not '%s'\n",
			    ib_wc_status_msg(request->wc.status), ib_wc_status_msg(status));
	return request->wc.status == status;
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <sys/param.h>

#include "requests.h"
#include "rig.h"

#define MOST_SGES 16
#define LONGEST_LIST 128

static const struct operation operations[] = {
	{ "write", IBV_WR_RDMA_WRITE, IBV_QP_EX_WITH_RDMA_WRITE, .data = PUSHES },
	{ "read", IBV_WR_RDMA_READ, IBV_QP_EX_WITH_RDMA_READ, .data = PULLS },
	{ "send", IBV_WR_SEND, IBV_QP_EX_WITH_SEND, .data = PUSHES, .takes_receive = true },
	{ "fetch_add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	  .data = NO_DATA },
	{ "compare_swap", IBV_WR_ATOMIC_CMP_AND_SWP, .data = NO_DATA },
	{ "atomic_write", IBV_WR_ATOMIC_WRITE, IBV_QP_EX_WITH_ATOMIC_WRITE, .data = PUSHES },
	{ "flush", IBV_WR_FLUSH, IBV_QP_EX_WITH_FLUSH, .data = NO_DATA },
	{ "bind", IBV_WR_BIND_MW, .window = IBV_MW_TYPE_1 },
	/* These two first bind the window that they invalidate. */
	{ "local_invalidate", IBV_WR_LOCAL_INV, .window = IBV_MW_TYPE_2 },
	{ "remote_invalidate", IBV_WR_SEND_WITH_INV, .data = PUSHES, .takes_receive = true,
	  .window = IBV_MW_TYPE_2 },
};

const struct operation *operation;
static struct ibv_sge sges[MOST_SGES];
static struct ibv_send_wr list[LONGEST_LIST];

void choose_operation(void)
{
	for (int i = 0; i < COUNT(operations); i++)
		if (is(settings.op, operations[i].name))
			operation = &operations[i];
	if (!operation)
		FAIL("there is no operation called %s", settings.op);
	CHECK(settings.sges <= MOST_SGES && settings.batch <= LONGEST_LIST);
	CHECK(!settings.extended || operation->extended_flag);
	require(!is_atomic(operation->opcode) || near->limits.atomic_cap, "atomics");
}

static void build_sges(void)
{
	uint8_t *local = operation->data == PUSHES ? rig.source : rig.sink;

	for (int i = 0; i < settings.sges; i++) {
		size_t from = settings.size * i / settings.sges;
		size_t to = settings.size * (i + 1) / settings.sges;

		sges[i] = (struct ibv_sge){ (uintptr_t)local + from, to - from, rig.mr->lkey };
	}
}

static void build_request(struct ibv_send_wr *wr)
{
	*wr = (struct ibv_send_wr){
		.sg_list = sges,
		.num_sge = settings.sges,
		.opcode = operation->opcode,
		.qp_type.xrc.remote_srqn = rig.peer.srq_number,
	};
	if (is_atomic(wr->opcode)) {
		wr->wr.atomic.remote_addr = rig.peer.sink;
		wr->wr.atomic.rkey = rig.peer.rkey;
		wr->wr.atomic.compare_add = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	} else if (rig.type == IBV_QPT_UD) {
		wr->wr.ud.ah = rig.ends[0].ah;
		wr->wr.ud.remote_qpn = rig.ends[0].attr.dest_qp_num;
		wr->wr.ud.remote_qkey = QKEY;
	} else {
		wr->wr.rdma.remote_addr = operation->data == PULLS ? rig.peer.source : rig.peer.sink;
		wr->wr.rdma.rkey = rig.peer.rkey;
	}
}

static void build_once(void)
{
	if (list[0].sg_list)
		return;
	build_sges();
	for (int i = 0; i < LONGEST_LIST; i++)
		build_request(&list[i]);
}

static void post_classic(struct ibv_qp *qp, struct ibv_send_wr *first)
{
	struct ibv_send_wr *refused;

	CHECK_OK(ibv_post_send(qp, first, &refused));
}

static void add_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	uint64_t remote = wr->wr.rdma.remote_addr;

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	switch (wr->opcode) {
	case IBV_WR_ATOMIC_WRITE:
		ibv_wr_atomic_write(qp, rig.peer.rkey, remote, rig.source);
		return;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, rig.peer.rkey, rig.peer.sink, 1);
		break;
	case IBV_WR_FLUSH:
		ibv_wr_flush(qp, rig.peer.rkey, remote, settings.size, IBV_FLUSH_GLOBAL,
			     IBV_FLUSH_RANGE);
		return;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, rig.peer.rkey, remote);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, rig.peer.rkey, remote);
		break;
	default:
		ibv_wr_send(qp);
	}
	if (rig.type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, QKEY);
	if (settings.inlined)
		ibv_wr_set_inline_data(qp, rig.source, settings.size);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
}

static void post_extended(struct ibv_qp *classic, struct ibv_send_wr *first)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(classic);

	ibv_wr_start(qp);
	for (struct ibv_send_wr *wr = first; wr; wr = wr->next)
		add_extended(qp, wr);
	CHECK_OK(ibv_wr_complete(qp));
}

/* In a round trip the client binds its window and sends, and the server's answer invalidates it. */
static void post_with_window(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_mw_bind_info range = {
		rig.mr, (uintptr_t)rig.sink, settings.size, IBV_ACCESS_REMOTE_WRITE
	};
	struct ibv_mw_bind type_1 = { wr->wr_id, wr->send_flags, range };
	struct ibv_send_wr type_2 = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = { rig.window, ibv_inc_rkey(rig.window->rkey), range },
		.next = wr,
	};

	if (operation->window == IBV_MW_TYPE_1) {
		CHECK_OK(ibv_bind_mw(qp, rig.window, &type_1));
	} else if (settings.serve) {
		rig.peer.window_rkey = ibv_inc_rkey(rig.peer.window_rkey);
		wr->invalidate_rkey = rig.peer.window_rkey;
		post_classic(qp, wr);
	} else {
		if (operation->takes_receive)
			wr->opcode = IBV_WR_SEND;
		else
			wr->num_sge = 0;
		wr->invalidate_rkey = type_2.bind_mw.rkey;
		post_classic(qp, &type_2);
		rig.window->rkey = type_2.bind_mw.rkey;
	}
}

void post_operations(unsigned int qp, int count, bool signal_last)
{
	unsigned int flags = (settings.inlined ? IBV_SEND_INLINE : 0) |
			     (settings.fence ? IBV_SEND_FENCE : 0) |
			     (settings.solicited ? IBV_SEND_SOLICITED : 0);
	void (*submit)(struct ibv_qp *qp, struct ibv_send_wr *first) = post_classic;

	if (settings.extended)
		submit = post_extended;
	else if (operation->window)
		submit = post_with_window;
	build_once();
	for (int i = 0; i < count; i++) {
		bool last = i == count - 1;

		list[i].wr_id = qp;
		list[i].send_flags = flags | (last && signal_last ? IBV_SEND_SIGNALED : 0);
		list[i].next = settings.list && !last ? &list[i + 1] : NULL;
		if (!list[i].next)
			submit(rig.ends[qp].qp, settings.list ? list : &list[i]);
	}
}

void post_one_receive(unsigned int qp)
{
	struct ibv_sge sge = { (uintptr_t)rig.sink, GRH_BYTES + settings.size, rig.mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = qp, .sg_list = &sge, .num_sge = 1 }, *refused;

	if (rig.srq)
		CHECK_OK(ibv_post_srq_recv(rig.srq, &wr, &refused));
	else
		CHECK_OK(ibv_post_recv(rig.ends[qp].qp, &wr, &refused));
}

static int poll_extended(struct ibv_wc *completions, int most)
{
	struct ibv_poll_cq_attr plain = { 0 };
	struct ibv_cq_ex *cq = rig.extended_cq;
	int count = 0, error = ibv_start_poll(cq, &plain);

	if (error == ENOENT)
		return 0;
	CHECK_OK(error);
	do {
		completions[count].wr_id = cq->wr_id;
		completions[count].status = cq->status;
		completions[count].opcode = ibv_wc_read_opcode(cq);
		if (settings.timestamps)
			CHECK(ibv_wc_read_completion_ts(cq));
	} while (++count < most && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return count;
}

static int poll_now(struct ibv_wc *completions, int most)
{
	int count = settings.extended ? poll_extended(completions, most) :
					ibv_poll_cq(rig.cq, most, completions);

	if (count < 0)
		FAIL("polling failed");
	for (int i = 0; i < count; i++)
		if (completions[i].status)
			FAIL("completion with \"%s\"", ibv_wc_status_str(completions[i].status));
	return count;
}

int reap(struct ibv_wc *completions, int most)
{
	static bool armed;
	int count = poll_now(completions, most);
	struct ibv_cq *cq;
	void *context;

	if (count || !settings.events)
		return count;
	if (!armed) {
		CHECK_OK(ibv_req_notify_cq(rig.cq, settings.solicited));
		armed = true;
	} else if (!ibv_get_cq_event(rig.cq->channel, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		armed = false;
	}
	return 0;
}

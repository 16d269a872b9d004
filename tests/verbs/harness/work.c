// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define SMALL_WRITE_BYTES 100

bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool has_immediate(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool takes_receive(enum ibv_wr_opcode opcode)
{
	return is_send(opcode) || has_immediate(opcode);
}

struct ibv_send_wr *work_list(enum ibv_wr_opcode opcode, const struct span *local, int count,
			      struct span remote)
{
	struct ibv_send_wr *wr = calloc(1, sizeof(*wr) + count * sizeof(struct ibv_sge));

	wr->wr_id = next_id();
	wr->opcode = opcode;
	wr->send_flags = IBV_SEND_SIGNALED;
	wr->sg_list = (struct ibv_sge *)(wr + 1);
	wr->num_sge = count;
	for (int i = 0; i < count; i++)
		wr->sg_list[i] = span_sge(local[i]);
	if (has_immediate(opcode))
		wr->imm_data = wr->wr_id;
	if (is_atomic(opcode)) {
		wr->wr.atomic.remote_addr = span_sge(remote).addr;
		wr->wr.atomic.rkey = remote.buffer->rkey;
		wr->wr.atomic.compare_add = 0x0102030405060708;
	} else if (!is_send(opcode) && remote.buffer) {
		wr->wr.rdma.remote_addr = span_sge(remote).addr;
		wr->wr.rdma.rkey = remote.buffer->rkey;
	}
	return wr;
}

struct ibv_send_wr *work(enum ibv_wr_opcode opcode, struct span local, struct span remote)
{
	return work_list(opcode, &local, !!local.buffer, remote);
}

struct ibv_send_wr *empty_send(void)
{
	return work(IBV_WR_SEND, NOTHING, NOTHING);
}

struct ibv_send_wr *small_write(struct pair pair, size_t offset)
{
	return work(IBV_WR_RDMA_WRITE, span(pair.a->buffer, offset, SMALL_WRITE_BYTES),
		    span(pair.b->buffer, offset, SMALL_WRITE_BYTES));
}

void await_small_write(struct pair pair, size_t offset)
{
	struct buffer *to = pair.b->buffer;

	model_copy(span(to, offset, SMALL_WRITE_BYTES),
		   span(pair.a->buffer, offset, SMALL_WRITE_BYTES));
	WAIT_UNTIL(!memcmp(to->bytes + offset, to->model + offset, SMALL_WRITE_BYTES));
}

struct ibv_send_wr *flagged(struct ibv_send_wr *wr, unsigned int flags)
{
	wr->send_flags |= flags;
	return wr;
}

struct ibv_send_wr *unsignalled(struct ibv_send_wr *wr)
{
	wr->send_flags &= ~IBV_SEND_SIGNALED;
	return wr;
}

uint32_t work_length(const struct ibv_send_wr *wr)
{
	uint32_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

void model_atomic(const struct ibv_send_wr *wr, struct span local, struct span remote)
{
	uint64_t before = model_word(remote);

	model_set_word(local, before);
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		model_set_word(remote, before + wr->wr.atomic.compare_add);
	else if (before == wr->wr.atomic.compare_add)
		model_set_word(remote, wr->wr.atomic.swap);
}

struct ibv_wc expect_status(struct end *end, struct ibv_cq *cq, uint64_t id,
			    enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion(cq);

	if (wc.status != status)
		FAIL("%s completion is \"%s\", not \"%s\"",
		     cq == end->init.send_cq ? "send" : "receive", ibv_wc_status_str(wc.status),
		     ibv_wc_status_str(status));
	CHECK_EQ(wc.wr_id, id);
	CHECK_EQ(wc.qp_num, end->qp->qp_num);
	return wc;
}

void expect_send_error(struct end *end, const struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	expect_status(end, end->init.send_cq, wr->wr_id, status);
}

void expect_receive_error(struct end *end, uint64_t id, enum ibv_wc_status status)
{
	expect_status(end, end->init.recv_cq, id, status);
}

void expect_sent(struct end *end, const struct ibv_send_wr *wr)
{
	static const enum ibv_wc_opcode completes_as[] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
		[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
		[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
	};
	struct ibv_wc wc = expect_status(end, end->init.send_cq, wr->wr_id, IBV_WC_SUCCESS);

	CHECK_EQ(wc.opcode, completes_as[wr->opcode]);
	if (wr->opcode == IBV_WR_RDMA_READ || is_atomic(wr->opcode))
		CHECK_EQ(wc.byte_len, work_length(wr));
}

struct ibv_wc expect_received(struct end *end, uint64_t id, const struct ibv_send_wr *wr)
{
	struct ibv_wc wc = expect_status(end, end->init.recv_cq, id, IBV_WC_SUCCESS);
	bool datagram = end->qp->qp_type == IBV_QPT_UD;

	CHECK_EQ(wc.opcode, is_send(wr->opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
	CHECK_EQ(wc.byte_len, work_length(wr) + (datagram ? GRH_BYTES : 0));
	CHECK_EQ(!!(wc.wc_flags & IBV_WC_WITH_IMM), has_immediate(wr->opcode));
	CHECK_EQ(!!(wc.wc_flags & IBV_WC_WITH_INV), wr->opcode == IBV_WR_SEND_WITH_INV);
	if (wc.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV))
		CHECK_EQ(wc.imm_data, wr->imm_data);
	CHECK(!datagram || wc.wc_flags & IBV_WC_GRH);
	return wc;
}

struct ibv_wc expect_delivered(struct end *end, uint64_t id, const struct ibv_send_wr *wr,
			       struct span into, struct span from)
{
	struct ibv_wc wc = expect_received(end, id, wr);

	if (end->qp->qp_type == IBV_QPT_UD) {
		model_accept(span(into.buffer, into.offset, GRH_BYTES));
		into.offset += GRH_BYTES;
	}
	model_copy(into, from);
	buffer_verify(into.buffer);
	return wc;
}

void execute(struct end *end, struct ibv_send_wr *wr)
{
	expect_sent(end, post(end, wr));
}

/* A UC write completes before it arrives; a send behind it shows when it has. */
static void await_unreliable_write(struct pair pair)
{
	uint64_t id = post_receive(pair.b, NOTHING);
	struct ibv_send_wr *marker = empty_send();

	execute(pair.a, marker);
	expect_received(pair.b, id, marker);
}

void transfer_work(struct pair pair, struct ibv_send_wr *wr, struct span local, struct span remote)
{
	uint64_t id = 0;

	if (takes_receive(wr->opcode))
		id = post_receive(pair.b, is_send(wr->opcode) ? remote : NOTHING);
	execute(pair.a, wr);
	if (id)
		expect_delivered(pair.b, id, wr, remote, local);
	else if (is_atomic(wr->opcode))
		model_atomic(wr, local, remote);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		model_copy(local, remote);
	else
		model_copy(remote, local);
	if (!id && pair.a->qp->qp_type == IBV_QPT_UC)
		await_unreliable_write(pair);
	buffer_verify(local.buffer);
	buffer_verify(remote.buffer);
}

void transfer(struct pair pair, enum ibv_wr_opcode opcode, struct span local, struct span remote)
{
	transfer_work(pair, work(opcode, local, remote), local, remote);
}

void transfer_each_way(struct pair pair, struct span local, struct span remote)
{
	transfer(pair, IBV_WR_RDMA_WRITE, local, remote);
	buffer_refill(local.buffer);
	transfer(pair, IBV_WR_RDMA_READ, local, remote);
	buffer_refill(local.buffer);
	transfer(pair, IBV_WR_SEND, local, remote);
}

void transfer_every_kind(struct pair pair, struct span local, struct span remote)
{
	transfer_each_way(pair, local, remote);
	local.length = 8;
	remote.length = 8;
	transfer(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, local, remote);
}

void ping(struct pair pair)
{
	static size_t pings;

	transfer(pair, IBV_WR_SEND, span(pair.a->buffer, ++pings % PAGE, 101),
		 span(pair.b->buffer, 0, 101 + GRH_BYTES));
}

void transfer_fails(struct pair pair, enum ibv_wr_opcode opcode, struct span local,
		    struct span remote, enum ibv_wc_status status)
{
	expect_send_error(pair.a, post(pair.a, work(opcode, local, remote)), status);
	expect_state(pair.a, IBV_QPS_ERR);
	if (status == IBV_WC_REM_ACCESS_ERR)
		pair_reconnect_after_nak(pair);
	else
		pair_reconnect(pair);
	buffer_verify(local.buffer);
	buffer_verify(remote.buffer);
}

void expect_denied(struct pair pair, enum ibv_wr_opcode opcode, struct span remote)
{
	transfer_fails(pair, opcode, span(pair.a->buffer, 0, remote.length), remote,
		       IBV_WC_REM_ACCESS_ERR);
}

void expect_rejected(struct pair pair, struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	int error;

	post_receive(pair.b, whole(pair.b->buffer));
	error = try_post(pair.a, wr);
	if (error)
		CHECK_EQ(error, EINVAL);
	else
		expect_send_error(pair.a, wr, status);
	expect_empty(pair.b->init.recv_cq);
	pair_verify(pair);
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Bad keys, ranges and rights: the documented status, and no byte changed. */
#include "case.h"

static const enum ibv_wr_opcode remote_opcodes[] = {
	IBV_WR_RDMA_WRITE,
	IBV_WR_RDMA_READ,
	IBV_WR_ATOMIC_FETCH_AND_ADD,
	IBV_WR_ATOMIC_CMP_AND_SWP,
};

static const enum ibv_wr_opcode local_opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						    IBV_WR_RDMA_READ };

static void expect_all_denied(struct pair pair, struct buffer *target, size_t offset)
{
	for (int i = 0; i < COUNT(remote_opcodes); i++) {
		step("opcode %d at offset %zd", remote_opcodes[i], offset);
		expect_denied(pair, remote_opcodes[i], span(target, offset, 8));
	}
}

/* Only the middle page of three is registered. */
static struct buffer *fenced_page(struct ibv_pd *pd)
{
	struct buffer *buffer = buffer_unregistered(3 * PAGE);

	buffer_register(span(buffer, PAGE, PAGE), pd, ACCESS_ALL);
	return buffer;
}

CASE(unknown_rkey)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *target = pair.b->buffer;

	expect_all_denied(pair, buffer_with_rkey(target, target->rkey ^ 1), 0);
	expect_denied(pair, IBV_WR_RDMA_WRITE, whole(buffer_with_rkey(target, ~target->rkey)));
	expect_denied(pair, IBV_WR_RDMA_READ, whole(buffer_with_rkey(target, 0)));
	ping(pair);
}

CASE(rkey_of_a_deregistered_mr)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *target = fenced_page(far->pd);

	transfer(pair, IBV_WR_RDMA_WRITE, span(pair.a->buffer, 9, 8), span(target, PAGE, 8));
	CHECK_OK(ibv_dereg_mr(target->mr));
	CHECK(ibv_reg_mr(far->pd, target->bytes, target->length, ACCESS_ALL));
	expect_all_denied(pair, target, PAGE);
}

CASE(rkey_of_another_pd)
{
	expect_all_denied(connected(IBV_QPT_RC), fenced_page(ibv_alloc_pd(far->context)), PAGE);
}

CASE(remote_range)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *target = fenced_page(far->pd);

	expect_all_denied(pair, target, PAGE - 8);
	expect_all_denied(pair, target, 2 * PAGE);
	/* The end of this range wraps around to 0. */
	expect_all_denied(pair, target, -target->iova - 8);
	for (int i = 0; i < 2; i++) {
		step("opcode %d, one byte outside", remote_opcodes[i]);
		expect_denied(pair, remote_opcodes[i], span(target, PAGE, PAGE + 1));
		expect_denied(pair, remote_opcodes[i], span(target, PAGE - 1, PAGE));
	}
	transfer_each_way(pair, span(pair.a->buffer, 0, PAGE), span(target, PAGE, PAGE));
}

static unsigned int right_for(enum ibv_wr_opcode opcode)
{
	if (is_atomic(opcode))
		return IBV_ACCESS_REMOTE_ATOMIC;
	return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

CASE(mr_without_the_right)
{
	struct pair pair = connected(IBV_QPT_RC);

	for (int i = 0; i < COUNT(remote_opcodes); i++) {
		unsigned int right = right_for(remote_opcodes[i]);
		struct buffer *without = buffer_create(far->pd, PAGE, ACCESS_ALL & ~right);
		struct buffer *with = buffer_create(far->pd, PAGE, IBV_ACCESS_LOCAL_WRITE | right);

		step("opcode %d", remote_opcodes[i]);
		expect_denied(pair, remote_opcodes[i], span(without, 0, 8));
		transfer(pair, remote_opcodes[i], span(pair.a->buffer, 0, 8), span(with, 0, 8));
	}
}

CASE(qp_without_the_right)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	for (int i = 0; i < COUNT(remote_opcodes); i++) {
		enum ibv_wc_status status;

		step("opcode %d", remote_opcodes[i]);
		pair.b->attr.qp_access_flags = ACCESS_REMOTE & ~right_for(remote_opcodes[i]);
		pair_reconnect(pair);
		post(pair.a, work(remote_opcodes[i], span(pair.a->buffer, 0, 8),
				  span(pair.b->buffer, 0, 8)));
		/* The verbs documentation allows either. */
		status = next_completion(pair.a->init.send_cq).status;
		CHECK(status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR);
		expect_state(pair.b, IBV_QPS_ERR);
		pair_verify(pair);
	}
}

CASE(access_error_fails_both_qps)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span from = span(pair.a->buffer, 0, 100), into = span(pair.b->buffer, 0, 100);
	struct ibv_send_wr *good = work(IBV_WR_RDMA_WRITE, from, into);
	struct ibv_send_wr *bad = work(IBV_WR_RDMA_WRITE, from, span(into.buffer, END_BYTES, 100));
	struct ibv_send_wr *behind = work(IBV_WR_RDMA_WRITE, from, span(into.buffer, 200, 100));
	uint64_t id = post_receive(pair.b, into);

	/* Errors complete whether or not the request was signalled. */
	good->next = unsignalled(bad);
	bad->next = unsignalled(behind);
	execute(pair.a, good);
	expect_send_error(pair.a, bad, IBV_WC_REM_ACCESS_ERR);
	expect_send_error(pair.a, behind, IBV_WC_WR_FLUSH_ERR);
	model_copy(into, from);
	pair_verify(pair);
	expect_state(pair.a, IBV_QPS_ERR);
	expect_state(pair.b, IBV_QPS_ERR);
	expect_receive_error(pair.b, id, IBV_WC_WR_FLUSH_ERR);
	expect_event(far, IBV_EVENT_QP_ACCESS_ERR, pair.b->qp);
}

static void expect_local_errors(struct pair pair, struct span local)
{
	for (int i = 0; i < COUNT(local_opcodes); i++) {
		step("opcode %d at offset %zu", local_opcodes[i], local.offset);
		transfer_fails(pair, local_opcodes[i], local, span(pair.b->buffer, 0, local.length),
			       IBV_WC_LOC_PROT_ERR);
	}
}

CASE(unknown_lkey)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *source = fenced_page(near->pd);

	source->lkey ^= 1;
	expect_local_errors(pair, span(source, PAGE, 100));
	source->lkey ^= 1;
	CHECK_OK(ibv_dereg_mr(source->mr));
	expect_local_errors(pair, span(source, PAGE, 100));
}

CASE(lkey_of_another_pd)
{
	struct buffer *source = fenced_page(ibv_alloc_pd(near->context));

	expect_local_errors(connected(IBV_QPT_RC), span(source, PAGE, 100));
}

CASE(local_range)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *source = fenced_page(near->pd);

	expect_local_errors(pair, span(source, PAGE - 1, 100));
	expect_local_errors(pair, span(source, 2 * PAGE - 99, 100));
}

CASE(read_into_a_read_only_mr)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span local = span(buffer_create(near->pd, PAGE, 0), 0, 8);
	struct span remote = span(pair.b->buffer, 0, 8);

	transfer_fails(pair, IBV_WR_RDMA_READ, local, remote, IBV_WC_LOC_PROT_ERR);
	transfer(pair, IBV_WR_SEND, local, remote);
}

static void expect_bad_receive(struct span into)
{
	struct pair pair = connected(IBV_QPT_RC);
	uint64_t id = post_receive(pair.b, into);
	struct ibv_send_wr *wr = work(IBV_WR_SEND, span(pair.a->buffer, 0, into.length), NOTHING);

	expect_send_error(pair.a, post(pair.a, wr), IBV_WC_REM_OP_ERR);
	expect_receive_error(pair.b, id, IBV_WC_LOC_PROT_ERR);
	expect_state(pair.b, IBV_QPS_ERR);
	buffer_verify(into.buffer);
}

CASE(bad_receive_buffer)
{
	struct buffer *target = fenced_page(far->pd);

	step("read-only");
	expect_bad_receive(span(buffer_create(far->pd, PAGE, 0), 0, 100));
	step("past the end");
	expect_bad_receive(span(target, 2 * PAGE - 99, 100));
	step("unknown key");
	target->lkey ^= 1;
	expect_bad_receive(span(target, PAGE, 100));
}

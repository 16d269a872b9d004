// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows and invalidation. */
#include "case.h"

#define START (PAGE + 8)
#define LENGTH (2 * PAGE)

struct window {
	struct pair pair;
	struct ibv_mw *mw;
	struct buffer *memory; /* its MR gives no remote right of its own */
	struct ibv_mw_bind_info range;
};

static struct window window_create(enum ibv_mw_type type)
{
	struct buffer *memory =
		buffer_create(far->pd, END_BYTES, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	struct window window = {
		.pair = connected(IBV_QPT_RC),
		.mw = ibv_alloc_mw(far->pd, type),
		.memory = memory,
		.range = { memory->mr, memory->iova + START, LENGTH, ACCESS_REMOTE },
	};

	CHECK(far->limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW);
	CHECK(far->limits.device_cap_flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	CHECK(window.mw);
	return window;
}

static struct ibv_send_wr *post_bind(struct window *window)
{
	struct ibv_send_wr *wr = work(IBV_WR_BIND_MW, NOTHING, NOTHING);
	struct ibv_mw_bind type_1 = { wr->wr_id, wr->send_flags, window->range };

	if (window->mw->type == IBV_MW_TYPE_1) {
		CHECK_OK(ibv_bind_mw(window->pair.b->qp, window->mw, &type_1));
		return wr;
	}
	wr->bind_mw.mw = window->mw;
	wr->bind_mw.rkey = ibv_inc_rkey(window->mw->rkey);
	wr->bind_mw.bind_info = window->range;
	post(window->pair.b, wr);
	window->mw->rkey = wr->bind_mw.rkey;
	return wr;
}

/* Returns the window's range under its new key. */
static struct span bind_window(struct window *window)
{
	expect_sent(window->pair.b, post_bind(window));
	return span(buffer_with_rkey(window->memory, window->mw->rkey),
		    window->range.addr - window->memory->iova, window->range.length);
}

static void use(struct window *window, struct span view)
{
	transfer_every_kind(window->pair, span(window->pair.a->buffer, 0, view.length), view);
}

static struct ibv_send_wr *invalidation(enum ibv_wr_opcode opcode, struct span data, uint32_t rkey)
{
	struct ibv_send_wr *wr = work(opcode, data, NOTHING);

	wr->invalidate_rkey = rkey;
	return wr;
}

CASE(window_grants_its_range_and_no_more)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		for (int overhang = -1; overhang <= 1; overhang += 2) {
			struct window window = window_create(type);
			struct span view = bind_window(&window);

			step("type %d, overhang %d", type, overhang);
			use(&window, view);
			view.offset += overhang;
			expect_denied(window.pair, IBV_WR_RDMA_WRITE, view);
		}
	}
}

CASE(window_grants_its_rights_and_no_more)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct window window = window_create(type);
		struct span view;

		window.range.mw_access_flags = IBV_ACCESS_REMOTE_READ;
		view = bind_window(&window);
		transfer(window.pair, IBV_WR_RDMA_READ, span(window.pair.a->buffer, 0, LENGTH),
			 view);
		expect_denied(window.pair, IBV_WR_RDMA_WRITE, view);
		expect_denied(window.pair, IBV_WR_RDMA_READ, span(window.memory, START, LENGTH));
	}
}

CASE(type_1_rebinds_unbinds_and_serves_any_qp)
{
	struct window window = window_create(IBV_MW_TYPE_1);
	struct span old = bind_window(&window), moved;

	window.range.addr += PAGE;
	moved = bind_window(&window);
	window.pair = connected(IBV_QPT_RC);
	use(&window, moved);
	expect_denied(window.pair, IBV_WR_RDMA_WRITE, span(old.buffer, moved.offset, 8));
	window.range.length = 0;
	expect_denied(window.pair, IBV_WR_RDMA_WRITE,
		      span(bind_window(&window).buffer, moved.offset, 8));
	expect_denied(window.pair, IBV_WR_RDMA_WRITE, moved);
}

CASE(type_2_serves_only_the_qp_that_bound_it)
{
	struct window window = window_create(IBV_MW_TYPE_2);
	struct span view = bind_window(&window);

	expect_denied(connected(IBV_QPT_RC), IBV_WR_RDMA_WRITE, view);
	use(&window, view);
}

CASE(type_2_zero_based)
{
	struct window window = window_create(IBV_MW_TYPE_2);
	struct span view;
	struct ibv_send_wr *wr;
	struct span from = span(window.pair.a->buffer, 0, LENGTH - 5);

	window.range.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	view = bind_window(&window);
	view.offset += 5;
	wr = work(IBV_WR_RDMA_WRITE, from, view);
	wr->wr.rdma.remote_addr = 5;
	transfer_work(window.pair, wr, from, view);
}

CASE(local_invalidation)
{
	struct window window = window_create(IBV_MW_TYPE_2);

	for (int i = 0; i < 2; i++) {
		struct span view = bind_window(&window);

		use(&window, view);
		execute(window.pair.b, invalidation(IBV_WR_LOCAL_INV, NOTHING, window.mw->rkey));
		expect_denied(window.pair, IBV_WR_RDMA_WRITE, view);
	}
}

CASE(remote_invalidation)
{
	static const uint32_t lengths[] = { 10, 9000 };
	struct window window = window_create(IBV_MW_TYPE_2);
	struct pair pair = window.pair;

	for (int i = 0; i < COUNT(lengths); i++) {
		struct span view = bind_window(&window);
		struct span note = span(pair.a->buffer, 1, lengths[i]);

		use(&window, view);
		transfer_work(pair, invalidation(IBV_WR_SEND_WITH_INV, note, window.mw->rkey), note,
			      whole(pair.b->buffer));
		expect_denied(pair, IBV_WR_RDMA_READ, view);
	}
}

CASE(ordinary_mr_cannot_be_invalidated)
{
	struct pair pair = connected(IBV_QPT_RC);
	uint32_t rkey = pair.b->buffer->rkey;

	post_receive(pair.b, NOTHING);
	post(pair.a, invalidation(IBV_WR_SEND_WITH_INV, NOTHING, rkey));
	CHECK(next_completion(pair.a->init.send_cq).status != IBV_WC_SUCCESS);
	CHECK(next_completion(pair.b->init.recv_cq).status != IBV_WC_SUCCESS);
	pair_reconnect(pair);
	post(pair.b, invalidation(IBV_WR_LOCAL_INV, NOTHING, rkey));
	CHECK(next_completion(pair.b->init.send_cq).status != IBV_WC_SUCCESS);
	pair_reconnect(pair);
	transfer(pair, IBV_WR_RDMA_WRITE, whole(pair.a->buffer), whole(pair.b->buffer));
}

static void expect_bind_error(struct window *window)
{
	expect_send_error(window->pair.b, post_bind(window), IBV_WC_MW_BIND_ERR);
	expect_state(window->pair.b, IBV_QPS_ERR);
}

static struct window window_onto(unsigned int mr_access)
{
	struct window window = window_create(IBV_MW_TYPE_2);

	buffer_register(whole(window.memory), far->pd, mr_access);
	window.range.mr = window.memory->mr;
	return window;
}

CASE(bad_binds_fail)
{
	struct window window = window_onto(ACCESS_ALL);

	step("MR that allows no bind");
	expect_bind_error(&window);

	step("writable window onto a read-only MR");
	window = window_onto(IBV_ACCESS_MW_BIND);
	expect_bind_error(&window);

	step("beyond the MR");
	window = window_create(IBV_MW_TYPE_2);
	window.range.length = END_BYTES - START + 1;
	expect_bind_error(&window);

	step("type 2 that is still bound");
	window = window_create(IBV_MW_TYPE_2);
	bind_window(&window);
	expect_bind_error(&window);
}

CASE(bound_window_holds_its_mr_until_it_is_freed)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct window window = window_create(type);
		struct span view = bind_window(&window);

		CHECK(ibv_dereg_mr(window.memory->mr));
		use(&window, view);
		CHECK_OK(ibv_dealloc_mw(window.mw));
		expect_denied(window.pair, IBV_WR_RDMA_WRITE, view);
		CHECK_OK(ibv_dereg_mr(window.memory->mr));
	}
}

CASE(mr_takes_a_window_after_a_refused_or_a_finished_move)
{
	struct window window = window_create(IBV_MW_TYPE_1);
	struct buffer *memory = window.memory;
	int move = IBV_REREG_MR_CHANGE_TRANSLATION;

	CHECK(ibv_rereg_mr(memory->mr, move, NULL, (void *)PAGE, PAGE, 0));
	use(&window, bind_window(&window));
	CHECK(ibv_rereg_mr(memory->mr, move, NULL, memory->bytes, memory->length, 0));
	CHECK_OK(ibv_dealloc_mw(window.mw));

	CHECK_OK(ibv_rereg_mr(memory->mr, move, NULL, memory->bytes, memory->length, 0));
	buffer_use_mr(memory, memory->mr);
	window.mw = ibv_alloc_mw(far->pd, IBV_MW_TYPE_1);
	use(&window, bind_window(&window));
}

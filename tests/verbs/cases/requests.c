// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests with a bad opcode or length, and requests that nobody answers. */
#include "case.h"

static void expect_bad_opcode(enum ibv_qp_type type, enum ibv_wr_opcode opcode)
{
	struct pair pair = connected(type);
	struct span remote = type == IBV_QPT_UD ? NOTHING : span(pair.b->buffer, 0, 8);

	step("QP type %d, opcode %d", type, opcode);
	expect_rejected(pair, work(opcode, span(pair.a->buffer, 0, 8), remote),
			IBV_WC_LOC_QP_OP_ERR);
}

CASE(opcode_that_the_service_lacks)
{
	extended_api = false;
	expect_bad_opcode(IBV_QPT_UD, IBV_WR_RDMA_WRITE);
	expect_bad_opcode(IBV_QPT_UD, IBV_WR_RDMA_READ);
	expect_bad_opcode(IBV_QPT_UC, IBV_WR_RDMA_READ);
	expect_bad_opcode(IBV_QPT_UC, IBV_WR_ATOMIC_FETCH_AND_ADD);
	expect_bad_opcode(IBV_QPT_RC, IBV_WR_TSO);
	expect_bad_opcode(IBV_QPT_RC, 0x20);
	expect_bad_opcode(IBV_QPT_RC, 0x7fff);
}

CASE(extended_qp_with_an_operation_it_cannot_do)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_UD);

	init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	CHECK_REFUSED(ibv_create_qp_ex(near->context, &init), EOPNOTSUPP);
}

static void expect_too_big(int error)
{
	/* The manual names no errno; mlx5 gives ENOMEM, most others EINVAL. */
	CHECK(error == EINVAL || error == ENOMEM);
}

CASE(too_many_sges)
{
	struct pair pair = connected(IBV_QPT_RC);
	const struct ibv_qp_cap *cap = &pair.a->init.cap;
	struct span parts[cap->max_send_sge + cap->max_recv_sge + 1];

	for (int i = 0; i < COUNT(parts); i++)
		parts[i] = span(pair.a->buffer, i, 1);
	expect_too_big(try_post(pair.a, work_list(IBV_WR_RDMA_WRITE, parts, cap->max_send_sge + 1,
						  whole(pair.b->buffer))));
	expect_too_big(try_post_receive(pair.a, 0, parts, cap->max_recv_sge + 1));
	ping(pair);
	ping(reversed(pair));
}

CASE(too_much_inline_data)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span from = span(pair.a->buffer, 0, pair.a->init.cap.max_inline_data + 1);
	struct ibv_send_wr *wr = work(IBV_WR_RDMA_WRITE, from, whole(pair.b->buffer));

	expect_too_big(try_post(pair.a, flagged(wr, IBV_SEND_INLINE)));
	ping(pair);
}

/* A good write, a malformed one and another good one. */
static struct ibv_send_wr *list_with_a_bad_middle(struct pair pair)
{
	struct ibv_send_wr *list = small_write(pair, 0);

	list->next = flagged(small_write(pair, 1000), IBV_SEND_INLINE);
	list->next->sg_list->length = pair.a->init.cap.max_inline_data + 1;
	list->next->next = small_write(pair, 9000);
	return list;
}

CASE(list_is_posted_up_to_the_bad_request)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_send_wr *refused, *list = list_with_a_bad_middle(pair);

	expect_too_big(ibv_post_send(pair.a->qp, list, &refused));
	CHECK(refused == list->next);
	expect_sent(pair.a, list);
	await_small_write(pair, 0);
	pair_verify(pair);
	ping(pair);
}

CASE(failed_or_aborted_batch_posts_nothing)
{
	struct ibv_qp_ex *qp;
	struct pair pair;

	extended_api = true;
	pair = connected(IBV_QPT_RC);
	expect_too_big(try_post(pair.a, list_with_a_bad_middle(pair)));
	ping(pair);

	qp = ibv_qp_to_qp_ex(pair.a->qp);
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, pair.b->buffer->rkey, pair.b->buffer->iova + PAGE);
	ibv_wr_set_sge(qp, pair.a->buffer->lkey, pair.a->buffer->iova, 100);
	ibv_wr_abort(qp);
	ping(pair);
}

CASE(datagram_longer_than_the_mtu)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct span from = span(pair.a->buffer, 0, mtu_bytes(near->port.active_mtu) + 1);

	expect_rejected(pair, work(IBV_WR_SEND, from, NOTHING), IBV_WC_LOC_LEN_ERR);
}

CASE(send_longer_than_the_receive)
{
	static const uint32_t lengths[] = { 1, 100, 9000 };

	for (int i = 0; i < COUNT(lengths); i++) {
		struct pair pair = connected(IBV_QPT_RC);
		struct span room = span(pair.b->buffer, 0, lengths[i] - 1);
		uint64_t id = post_receive(pair.b, room.length ? room : NOTHING);
		struct span from = span(pair.a->buffer, 0, lengths[i]);

		step("%u bytes", lengths[i]);
		expect_send_error(pair.a, post(pair.a, work(IBV_WR_SEND, from, NOTHING)),
				  IBV_WC_REM_INV_REQ_ERR);
		expect_receive_error(pair.b, id, IBV_WC_LOC_LEN_ERR);
		expect_state(pair.b, IBV_QPS_ERR);
		model_accept(room);
		pair_verify(pair);
	}
}

CASE(rnr_retries_run_out)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	for (pair.a->attr.rnr_retry = 0; pair.a->attr.rnr_retry < 7; pair.a->attr.rnr_retry += 3) {
		pair_reconnect(pair);
		expect_send_error(pair.a, post(pair.a, empty_send()), IBV_WC_RNR_RETRY_EXC_ERR);
		expect_state(pair.a, IBV_QPS_ERR);
		expect_state(pair.b, IBV_QPS_RTS);
	}
}

static void expect_retries_to_run_out(struct pair pair)
{
	struct ibv_send_wr *first = small_write(pair, 0);

	pair.a->attr.timeout = 10;
	end_advance(pair.a, IBV_QPS_RTS);
	first->next = small_write(pair, 1000);
	expect_send_error(pair.a, post(pair.a, first), IBV_WC_RETRY_EXC_ERR);
	expect_send_error(pair.a, first->next, IBV_WC_WR_FLUSH_ERR);
	expect_state(pair.a, IBV_QPS_ERR);
	pair_verify(pair);
}

CASE(peer_is_not_ready_failed_or_gone)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	step("peer in INIT");
	end_advance(pair.b, IBV_QPS_INIT);
	expect_retries_to_run_out(pair);

	step("peer in ERR");
	pair = pair_create(IBV_QPT_RC);
	end_advance(pair.b, IBV_QPS_RTS);
	end_move(pair.b, IBV_QPS_ERR);
	expect_retries_to_run_out(pair);

	step("peer destroyed");
	pair = pair_create(IBV_QPT_RC);
	end_advance(pair.b, IBV_QPS_RTS);
	CHECK_OK(ibv_destroy_qp(pair.b->qp));
	expect_retries_to_run_out(pair);
}

CASE(peer_that_gets_ready_late_is_reached_by_a_retry)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	struct ibv_send_wr *wr = small_write(pair, 0);

	end_advance(pair.a, IBV_QPS_RTS);
	post(pair.a, wr);
	end_advance(pair.b, IBV_QPS_RTR);
	expect_sent(pair.a, wr);
	await_small_write(pair, 0);
	pair_verify(pair);
}

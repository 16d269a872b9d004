// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The QP state diagram, and what each state does with work. */
#include <string.h>

#include "case.h"

static bool transition_exists(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_RESET:
		return true;
	case IBV_QPS_INIT:
		return from == IBV_QPS_RESET || from == IBV_QPS_INIT;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		return from == IBV_QPS_RTR || from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	case IBV_QPS_ERR:
		return from != IBV_QPS_RESET;
	default:
		return false;
	}
}

static void enter(struct end *end, enum ibv_qp_state state)
{
	end_move(end, IBV_QPS_RESET);
	end_advance(end, state < IBV_QPS_RTS ? state : IBV_QPS_RTS);
	if (state > IBV_QPS_RTS)
		end_move(end, state);
	if (state == IBV_QPS_SQD)
		WAIT_UNTIL(!end_query(end).sq_draining);
}

static void try_transition(struct end *end, enum ibv_qp_state from, enum ibv_qp_state to)
{
	bool step_up = to == from + 1 && to <= IBV_QPS_RTS;
	bool exists = transition_exists(from, to);

	step("QP type %d, state %d to %d", end->qp->qp_type, from, to);
	enter(end, from);
	CHECK_EQ(try_modify(end, to, step_up ? required_attributes(end->qp->qp_type, to) : 0),
		 exists ? 0 : EINVAL);
	CHECK_EQ(end_query(end).qp_state, exists ? to : from);
}

CASE(every_transition)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct pair pair = pair_create(type);

		for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++)
			for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++)
				if (from != IBV_QPS_SQE)
					try_transition(pair.a, from, to);
		pair_reconnect(pair);
		ping(pair);
	}
}

CASE(query_returns_what_was_set)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	struct ibv_qp_attr *set = &pair.a->attr, got;

	set->retry_cnt = 5;
	set->rnr_retry = 6;
	set->max_rd_atomic = 2;
	set->max_dest_rd_atomic = 4;
	set->path_mtu = IBV_MTU_512;
	set->qp_access_flags = IBV_ACCESS_REMOTE_READ;
	set->ah_attr.grh.traffic_class = 0x28;
	got = end_query(pair_connect(pair).a);
	CHECK_EQ(got.qp_state, IBV_QPS_RTS);
	CHECK_EQ(got.port_num, PORT);
	CHECK_EQ(got.retry_cnt, set->retry_cnt);
	CHECK_EQ(got.rnr_retry, set->rnr_retry);
	CHECK_EQ(got.timeout, set->timeout);
	CHECK_EQ(got.min_rnr_timer, set->min_rnr_timer);
	CHECK_EQ(got.max_rd_atomic, set->max_rd_atomic);
	CHECK_EQ(got.max_dest_rd_atomic, set->max_dest_rd_atomic);
	CHECK_EQ(got.path_mtu, set->path_mtu);
	CHECK_EQ(got.qp_access_flags, set->qp_access_flags);
	CHECK_EQ(got.dest_qp_num, set->dest_qp_num);
	CHECK_EQ(got.sq_psn, set->sq_psn);
	CHECK_EQ(got.rq_psn, set->rq_psn);
	CHECK_EQ(got.ah_attr.grh.sgid_index, near->gid_index);
	CHECK_EQ(got.ah_attr.grh.traffic_class, 0x28);
	CHECK(!memcmp(&got.ah_attr.grh.dgid, &far->gid, sizeof(far->gid)));
	CHECK(!memcmp(&got.cap, &pair.a->init.cap, sizeof(got.cap)));
}

CASE(posting_too_early_is_refused)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	CHECK_EQ(try_post_receive(pair.a, 0, NULL, 0), EINVAL);
	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		step("state %d", state);
		end_advance(pair.a, state);
		CHECK_EQ(try_post(pair.a, empty_send()), EINVAL);
	}
	ping(pair_connect(pair));
}

CASE(rtr_responds_and_reports_the_first_packet)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct pair pair = pair_create(type);
		struct ibv_send_wr *wr = empty_send();
		uint64_t posted_in_init;

		step("QP type %d", type);
		end_advance(pair.b, IBV_QPS_INIT);
		posted_in_init = post_receive(pair.b, NOTHING);
		end_advance(pair.b, IBV_QPS_RTR);
		end_advance(pair.a, IBV_QPS_RTS);
		execute(pair.a, wr);
		expect_received(pair.b, posted_in_init, wr);
		expect_event(far, IBV_EVENT_COMM_EST, pair.b->qp);
		ping(pair);
		expect_no_event(far);
	}
}

CASE(error_state_flushes_in_order)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_send_wr *sends[8];
	uint64_t receives[8];

	for (int i = 0; i < COUNT(sends); i++) {
		/* The peer has no receive, so the first half is still queued at this point. */
		if (i == COUNT(sends) / 2)
			end_move(pair.a, IBV_QPS_ERR);
		sends[i] = post(pair.a, i % 2 ? empty_send() : unsignalled(empty_send()));
		receives[i] = post_receive(pair.a, whole(pair.a->buffer));
	}
	for (int i = 0; i < COUNT(sends); i++) {
		expect_send_error(pair.a, sends[i], IBV_WC_WR_FLUSH_ERR);
		expect_receive_error(pair.a, receives[i], IBV_WC_WR_FLUSH_ERR);
	}
	pair_verify(pair);
	expect_no_event(near);
}

CASE(post_after_a_transport_error_is_flushed)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span outside = span(pair.b->buffer, END_BYTES, 8);

	expect_send_error(
		pair.a, post(pair.a, work(IBV_WR_RDMA_WRITE, span(pair.a->buffer, 0, 8), outside)),
		IBV_WC_REM_ACCESS_ERR);
	/* Nothing here has asked for the state, so the provider must learn it from the driver. */
	expect_send_error(pair.a, post(pair.a, empty_send()), IBV_WC_WR_FLUSH_ERR);
	expect_receive_error(pair.a, post_receive(pair.a, NOTHING), IBV_WC_WR_FLUSH_ERR);
	expect_receive_error(pair.b, post_receive(pair.b, NOTHING), IBV_WC_WR_FLUSH_ERR);
}

CASE(reset_discards_work_without_completions)
{
	struct pair pair = connected(IBV_QPT_RC);

	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < QUEUE_DEPTH; i++) {
			post(pair.a, empty_send());
			post_receive(pair.a, whole(pair.a->buffer));
		}
		pair_reconnect(pair);
		ping(pair);
		ping(reversed(pair));
	}
}

CASE(sqd_holds_new_requests_and_keeps_responding)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct pair pair = connected(type);
		struct span from = span(pair.a->buffer, PAGE, 100);
		struct span into = span(pair.b->buffer, 2 * PAGE, 200);
		uint64_t id = post_receive(pair.b, into);
		struct ibv_send_wr *held = work(IBV_WR_SEND, from, NOTHING);

		step("QP type %d", type);
		pair.a->attr.en_sqd_async_notify = 1;
		CHECK_OK(try_modify(pair.a, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY));
		expect_event(near, IBV_EVENT_SQ_DRAINED, pair.a->qp);
		post(pair.a, held);
		ping(reversed(pair));
		expect_empty(pair.b->init.recv_cq);
		end_move(pair.a, IBV_QPS_RTS);
		expect_sent(pair.a, held);
		expect_delivered(pair.b, id, held, into, from);
	}
}

CASE(sqd_finishes_the_started_message_first)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span from = span(pair.a->buffer, 0, 9000), into = span(pair.b->buffer, 0, 9000);
	struct ibv_send_wr *started = work(IBV_WR_SEND, from, NOTHING);
	struct ibv_send_wr *ahead = small_write(pair, 2 * from.length);

	/* The send leaves with the write ahead of it, and then waits for a receive. */
	ahead->next = started;
	execute(pair.a, ahead);
	await_small_write(pair, 2 * from.length);
	linger();
	pair.a->attr.en_sqd_async_notify = 1;
	CHECK_OK(try_modify(pair.a, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY));
	expect_no_event(near);
	CHECK(end_query(pair.a).sq_draining);
	expect_delivered(pair.b, post_receive(pair.b, into), started, into, from);
	expect_sent(pair.a, started);
	expect_event(near, IBV_EVENT_SQ_DRAINED, pair.a->qp);
	CHECK(!end_query(pair.a).sq_draining);
}

CASE(sqd_is_silent_unless_asked)
{
	struct pair pair = connected(IBV_QPT_RC);

	enter(pair.a, IBV_QPS_SQD);
	expect_no_event(near);
	pair.a->attr.retry_cnt = 3;
	CHECK_OK(try_modify(pair.a, IBV_QPS_SQD, IBV_QP_RETRY_CNT));
	end_move(pair.a, IBV_QPS_RTS);
	CHECK_EQ(end_query(pair.a).retry_cnt, 3);
	ping(pair);
}

CASE(send_error_on_uc_and_ud_leads_to_sqe)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		struct pair pair = connected(type);
		struct ibv_send_wr *bad = work(IBV_WR_SEND, span(pair.a->buffer, 0, 8), NOTHING);

		step("QP type %d", type);
		bad->sg_list->lkey ^= 1;
		bad->next = empty_send();
		expect_send_error(pair.a, post(pair.a, bad), IBV_WC_LOC_PROT_ERR);
		expect_send_error(pair.a, bad->next, IBV_WC_WR_FLUSH_ERR);
		CHECK_EQ(end_query(pair.a).qp_state, IBV_QPS_SQE);
		expect_send_error(pair.a, post(pair.a, empty_send()), IBV_WC_WR_FLUSH_ERR);
		ping(reversed(pair));
		end_move(pair.a, IBV_QPS_RTS);
		ping(pair);
	}
}

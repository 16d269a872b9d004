// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */
#include "case.h"

#define SLOT 1000

static struct pair connected_to_srq(enum ibv_qp_type type, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, type);

	init.srq = srq;
	return connected_to(init);
}

static struct span slot(struct buffer *buffer, int index)
{
	return span(buffer, index * SLOT % (END_BYTES - SLOT), SLOT);
}

/* Returns the first id; the others follow it. */
static uint64_t post_slots(struct end *end, int first, int count)
{
	uint64_t id = post_receive(end, slot(end->buffer, first));

	for (int i = 1; i < count; i++)
		post_receive(end, slot(end->buffer, first + i));
	return id;
}

static void send_into(struct pair pair, uint64_t id, struct span into)
{
	struct span from = span(pair.a->buffer, id % PAGE, SLOT - GRH_BYTES);
	struct ibv_send_wr *wr = work(IBV_WR_SEND_WITH_IMM, from, NOTHING);

	execute(pair.a, wr);
	expect_delivered(pair.b, id, wr, into, from);
}

static void consume_slots(struct pair pair, uint64_t id, int first, int count)
{
	for (int i = first; i < first + count; i++)
		send_into(pair, id + i, slot(pair.b->buffer, i));
}

static struct ibv_srq_attr query(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	CHECK_OK(ibv_query_srq(srq, &attr));
	return attr;
}

static int set_limit(struct ibv_srq *srq, uint32_t limit)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT);
}

static int resize(struct ibv_srq *srq, uint32_t entries)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = entries }, IBV_SRQ_MAX_WR);
}

CASE(qps_take_entries_in_posting_order)
{
	struct ibv_srq *srq = srq_create(far, 16, 1);
	struct pair pairs[] = { connected_to_srq(IBV_QPT_RC, srq),
				connected_to_srq(IBV_QPT_UD, srq),
				connected_to_srq(IBV_QPT_RC, srq) };
	struct end *poster = pairs[0].b;

	for (int round = 0; round < 3; round++) {
		uint64_t id = post_slots(poster, 0, 14);

		for (int i = 0; i < 14; i++)
			send_into(pairs[i % COUNT(pairs)], id + i, slot(poster->buffer, i));
	}
}

CASE(interleaved_messages_keep_their_entries)
{
	struct ibv_srq *srq = srq_create(far, 16, 2);
	struct pair pairs[] = { connected_to_srq(IBV_QPT_RC, srq),
				connected_to_srq(IBV_QPT_RC, srq) };
	struct buffer *inbox = buffer_create(far->pd, COUNT(pairs) * END_BYTES, ACCESS_ALL);
	struct span parts[COUNT(pairs)][2];
	uint64_t first_id = next_id() + 1;

	for (int i = 0; i < COUNT(pairs); i++) {
		parts[i][0] = span(inbox, (i + 1) * END_BYTES - 777, 777);
		parts[i][1] = span(inbox, i * END_BYTES, END_BYTES - 777);
		post_receive_list(pairs[i].b, parts[i], 2);
	}
	for (int i = 0; i < COUNT(pairs); i++)
		post(pairs[i].a, work(IBV_WR_SEND, whole(pairs[i].a->buffer), NOTHING));
	for (int i = 0; i < COUNT(pairs); i++) {
		struct ibv_wc wc = next_completion(pairs[i].b->init.recv_cq);
		struct span sent = whole(pairs[i].a->buffer);

		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		CHECK(wc.wr_id - first_id < COUNT(pairs));
		model_scatter(parts[wc.wr_id - first_id], &sent, 1);
	}
	buffer_verify(inbox);
}

CASE(empty_queue_makes_the_sender_wait)
{
	struct pair pair = connected_to_srq(IBV_QPT_RC, srq_create(far, 4, 1));
	struct span from = slot(pair.a->buffer, 1), into = slot(pair.b->buffer, 2);
	struct ibv_send_wr *wr = post(pair.a, work(IBV_WR_SEND, from, NOTHING));

	expect_empty(pair.a->init.send_cq);
	expect_delivered(pair.b, post_receive(pair.b, into), wr, into, from);
	expect_sent(pair.a, wr);
}

CASE(entries_are_checked_against_the_srqs_pd)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);

	init.srq = srq_create(far, 4, 1);
	init.pd = ibv_alloc_pd(far->context);
	ping(connected_to(init));
}

CASE(limit_event_fires_once_below_the_limit)
{
	struct ibv_srq *srq = srq_create(far, 16, 1);
	struct pair pair = connected_to_srq(IBV_QPT_RC, srq);
	uint64_t id = post_slots(pair.b, 0, 8);

	CHECK_EQ(set_limit(srq, query(srq).max_wr + 1), EINVAL);
	CHECK_OK(set_limit(srq, 5));
	CHECK_EQ(query(srq).srq_limit, 5);
	consume_slots(pair, id, 0, 3);
	expect_no_event(far);
	consume_slots(pair, id, 3, 1);
	expect_event(far, IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	CHECK_EQ(query(srq).srq_limit, 0);
	consume_slots(pair, id, 4, 2);
	expect_no_event(far);
	CHECK_OK(set_limit(srq, 2));
	consume_slots(pair, id, 6, 1);
	expect_event(far, IBV_EVENT_SRQ_LIMIT_REACHED, srq);
}

CASE(resize_keeps_posted_entries)
{
	struct ibv_srq *srq = srq_create(far, 15, 1);
	struct pair pair = connected_to_srq(IBV_QPT_RC, srq);
	uint64_t early, late;

	CHECK(far->limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE);
	/* Makes the entries wrap around the end of the ring. */
	consume_slots(pair, post_slots(pair.b, 0, 11), 0, 11);
	early = post_slots(pair.b, 0, 12);
	CHECK(resize(srq, 2));
	CHECK_EQ(resize(srq, far->limits.max_srq_wr + 1), EINVAL);
	CHECK_OK(resize(srq, 200));
	CHECK(query(srq).max_wr >= 200);
	late = post_slots(pair.b, 12, 40) - 12;
	consume_slots(pair, early, 0, 12);
	consume_slots(pair, late, 12, 35);
	CHECK_OK(resize(srq, 7));
	consume_slots(pair, late, 47, 5);
	ping(pair);
}

CASE(full_queue_and_misplaced_posts_are_refused)
{
	struct ibv_srq *srq = srq_create(far, 7, 1);
	struct pair pair = connected_to_srq(IBV_QPT_RC, srq);
	uint64_t id = post_slots(pair.b, 0, query(srq).max_wr);
	struct ibv_recv_wr direct = { 0 }, *refused;

	CHECK_EQ(try_post_receive(pair.b, 0, NULL, 0), ENOMEM);
	CHECK_EQ(ibv_post_recv(pair.b->qp, &direct, &refused), EINVAL);
	CHECK_EQ(ibv_destroy_srq(srq), EBUSY);
	consume_slots(pair, id, 0, 7);
	CHECK_OK(ibv_destroy_qp(pair.b->qp));
	CHECK_OK(ibv_destroy_srq(srq));
}

CASE(failed_qp_reports_its_last_entry_and_leaves_the_rest)
{
	struct ibv_srq *srq = srq_create(far, 16, 1);
	struct pair other = connected_to_srq(IBV_QPT_RC, srq);
	struct pair moved = connected_to_srq(IBV_QPT_RC, srq);
	struct pair broken = connected_to_srq(IBV_QPT_RC, srq);
	uint64_t id = post_slots(other.b, 0, 4);

	end_move(moved.b, IBV_QPS_ERR);
	expect_event(far, IBV_EVENT_QP_LAST_WQE_REACHED, moved.b->qp);
	expect_empty(moved.b->init.recv_cq);

	post(broken.a, work(IBV_WR_RDMA_READ, slot(broken.a->buffer, 0),
			    span(broken.b->buffer, END_BYTES, SLOT)));
	expect_event(far, IBV_EVENT_QP_ACCESS_ERR, broken.b->qp);
	expect_event(far, IBV_EVENT_QP_LAST_WQE_REACHED, broken.b->qp);
	consume_slots(other, id, 0, 4);
	expect_no_event(far);
}

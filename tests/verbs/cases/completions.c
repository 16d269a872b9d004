// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: events, resizing, overrun, timestamps and moderation. */
#include <sys/sysinfo.h>
#include <time.h>

#include "case.h"

static struct pair sending_into(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);

	init.send_cq = cq;
	return connected_from(init);
}

static struct ibv_cq *cq_with_channel(struct host *host)
{
	return cq_create(host, 4 * QUEUE_DEPTH, ibv_create_comp_channel(host->context));
}

static struct pair receiving_with_events(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, type);

	init.recv_cq = cq_with_channel(far);
	return connected_to(init);
}

CASE(one_event_each_time_the_cq_is_armed)
{
	struct ibv_cq *cq = cq_with_channel(near);
	struct pair pair = sending_into(cq);

	ping(pair);
	expect_no_cq_event(cq);
	for (int i = 0; i < 2; i++) {
		CHECK_OK(ibv_req_notify_cq(cq, 0));
		expect_no_cq_event(cq);
		ping(pair);
		ping(pair);
		expect_cq_event(cq);
		expect_no_cq_event(cq);
	}
}

static void deliver_solicited(struct pair pair, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct span from = span(pair.a->buffer, 1, length), into = whole(pair.b->buffer);
	struct ibv_cq *cq = pair.b->init.recv_cq;

	step("QP type %d, opcode %d", pair.a->qp->qp_type, opcode);
	CHECK_OK(ibv_req_notify_cq(cq, 1));
	transfer(pair, opcode, from, into);
	expect_no_cq_event(cq);
	transfer_work(pair, flagged(work(opcode, from, into), IBV_SEND_SOLICITED), from, into);
	expect_cq_event(cq);
}

CASE(solicited_events)
{
	struct pair pair = receiving_with_events(IBV_QPT_RC);

	deliver_solicited(pair, IBV_WR_SEND, 9000);
	deliver_solicited(pair, IBV_WR_RDMA_WRITE_WITH_IMM, 9000);
	deliver_solicited(receiving_with_events(IBV_QPT_UC), IBV_WR_SEND_WITH_IMM, 9000);
	deliver_solicited(receiving_with_events(IBV_QPT_UD), IBV_WR_SEND, 100);
}

CASE(error_counts_as_solicited)
{
	struct pair pair = receiving_with_events(IBV_QPT_RC);
	uint64_t id = post_receive(pair.b, NOTHING);

	CHECK_OK(ibv_req_notify_cq(pair.b->init.recv_cq, 1));
	end_move(pair.b, IBV_QPS_ERR);
	expect_cq_event(pair.b->init.recv_cq);
	expect_receive_error(pair.b, id, IBV_WC_WR_FLUSH_ERR);
}

CASE(arming_for_solicited_does_not_narrow_an_earlier_request)
{
	struct pair pair = receiving_with_events(IBV_QPT_RC);

	CHECK_OK(ibv_req_notify_cq(pair.b->init.recv_cq, 0));
	CHECK_OK(ibv_req_notify_cq(pair.b->init.recv_cq, 1));
	ping(pair);
	expect_cq_event(pair.b->init.recv_cq);
}

CASE(a_vector_for_each_cpu)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(near->context);

	extended_api = false;
	CHECK(near->context->num_comp_vectors >= get_nprocs());
	for (int vector = 0; vector < get_nprocs(); vector++) {
		struct ibv_cq *cq = ibv_create_cq(near->context, 8, NULL, channel, vector);

		CHECK_OK(ibv_req_notify_cq(cq, 0));
		ping(sending_into(cq));
		expect_cq_event(cq);
	}
}

static void complete_unpolled(struct pair pair, struct ibv_send_wr **writes, int count)
{
	buffer_refill(pair.a->buffer);
	for (int i = 0; i < count; i++)
		writes[i] = post(pair.a, small_write(pair, 100 * i));
	for (int i = 0; i < count; i++)
		await_small_write(pair, 100 * i);
	linger();
}

CASE(resize_keeps_entries_and_the_request_for_an_event)
{
	struct ibv_cq *cq = cq_create(near, 15, ibv_create_comp_channel(near->context));
	struct pair pair = sending_into(cq);
	struct ibv_send_wr *writes[52];

	/* Makes the entries wrap around the end of the ring. */
	for (int i = 0; i < 11; i++)
		ping(pair);
	complete_unpolled(pair, writes, 12);
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	CHECK_EQ(ibv_resize_cq(cq, near->limits.max_cqe + 1), EINVAL);
	CHECK_OK(ibv_resize_cq(cq, 1000));
	CHECK(cq->cqe >= 1000);
	complete_unpolled(pair, writes + 12, 40);
	expect_cq_event(cq);
	for (int i = 0; i < COUNT(writes); i++) {
		if (i == COUNT(writes) - 5)
			CHECK_OK(ibv_resize_cq(cq, 7));
		expect_sent(pair.a, writes[i]);
	}
	ping(pair);
}

CASE(resize_below_the_entries_loses_none)
{
	struct pair pair = connected(IBV_QPT_RC);
	uint64_t ids[20];

	for (int i = 0; i < COUNT(ids); i++) {
		ids[i] = post_receive(pair.b, NOTHING);
		execute(pair.a, empty_send());
	}
	CHECK_EQ(ibv_resize_cq(pair.b->init.recv_cq, 2), EINVAL);
	for (int i = 0; i < COUNT(ids); i++)
		expect_received(pair.b, ids[i], empty_send());
}

CASE(overrun_fails_the_cq_and_its_qp)
{
	struct ibv_cq *cq = cq_create(near, 3, NULL);
	struct pair pair = sending_into(cq), bystander = connected(IBV_QPT_RC);

	CHECK(2 * cq->cqe + 2 <= QUEUE_DEPTH);
	for (int i = 0; i < 2 * cq->cqe + 2; i++)
		post(pair.a, small_write(pair, 0));
	expect_event(near, IBV_EVENT_CQ_ERR, cq);
	expect_event(near, IBV_EVENT_QP_FATAL, pair.a->qp);
	expect_state(pair.a, IBV_QPS_ERR);
	expect_no_event(near);
	ping(bystander);
	CHECK_OK(ibv_destroy_qp(pair.a->qp));
	CHECK_OK(ibv_destroy_cq(cq));
}

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	CHECK_OK(ibv_query_rt_values_ex(near->context, &values));
	return nanoseconds(values.raw_clock) & near->features.completion_timestamp_mask;
}

static uint64_t wall_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return nanoseconds(now);
}

/* A stamp must date from the completion, not from the post before it or the poll after it. */
static void check_stamps(uint64_t flag, uint64_t (*read_clock)(void),
			 uint64_t (*read_stamp)(struct ibv_cq_ex *))
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 8,
		.channel = ibv_create_comp_channel(near->context),
		.wc_flags = flag,
	};
	struct ibv_cq_ex *cq;
	struct pair pair;

	require(near->features.completion_timestamp_mask, "completion timestamps");
	CHECK(near->features.hca_core_clock);
	cq = ibv_create_cq_ex(near->context, &init);
	CHECK(cq);
	pair = sending_into(ibv_cq_ex_to_cq(cq));
	for (int i = 0; i < 3; i++) {
		uint64_t before, after, id = post(pair.a, empty_send())->wr_id;

		CHECK_OK(ibv_req_notify_cq(ibv_cq_ex_to_cq(cq), 0));
		linger();
		before = read_clock();
		post_receive(pair.b, NOTHING);
		expect_cq_event(ibv_cq_ex_to_cq(cq));
		after = read_clock();
		linger();
		CHECK_OK(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
		CHECK_EQ(cq->wr_id, id);
		CHECK(before <= read_stamp(cq) && read_stamp(cq) <= after);
		ibv_end_poll(cq);
	}
}

CASE(timestamps)
{
	check_stamps(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP, device_clock, ibv_wc_read_completion_ts);
}

CASE(wall_clock_timestamps)
{
	check_stamps(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK, wall_clock,
		     ibv_wc_read_completion_wallclock_ns);
}

static uint64_t microseconds_to_event(struct pair pair, int completions)
{
	struct ibv_send_wr *writes[completions];
	uint64_t elapsed, start = now_ns();

	CHECK_OK(ibv_req_notify_cq(pair.a->init.send_cq, 0));
	for (int i = 0; i < completions; i++)
		writes[i] = post(pair.a, small_write(pair, 0));
	expect_cq_event(pair.a->init.send_cq);
	elapsed = now_ns() - start;
	for (int i = 0; i < completions; i++)
		expect_sent(pair.a, writes[i]);
	return elapsed / 1000;
}

CASE(moderation_waits_for_the_count_or_the_period)
{
	const uint16_t period = near->features.cq_mod_caps.max_cq_period;
	struct ibv_modify_cq_attr moderate = { IBV_CQ_ATTR_MODERATE, { 4, period } };
	struct ibv_cq *cq = cq_with_channel(near);
	struct pair pair = sending_into(cq);

	require(period, "CQ moderation");
	CHECK_OK(ibv_modify_cq(cq, &moderate));
	for (int completions = 1; completions < 4; completions++)
		CHECK(microseconds_to_event(pair, completions) >= period);
	/* One early event proves it, however many tries a busy machine needs. */
	WAIT_UNTIL(microseconds_to_event(pair, 4) < period);
	moderate.moderate = (struct ibv_moderate_cq){ 0 };
	CHECK_OK(ibv_modify_cq(cq, &moderate));
	WAIT_UNTIL(microseconds_to_event(pair, 1) < period);
}

CASE(one_poll_takes_many)
{
	struct ibv_send_wr *writes[40];
	struct ibv_cq_ex *cq;
	struct ibv_wc wc[7];
	struct pair pair;
	int seen = 0;

	extended_api = true;
	pair = connected(IBV_QPT_RC);
	cq = (struct ibv_cq_ex *)pair.a->init.send_cq;
	complete_unpolled(pair, writes, COUNT(writes));
	while (seen < COUNT(writes) / 2) {
		int polled;

		WAIT_UNTIL((polled = ibv_poll_cq(pair.a->init.send_cq, COUNT(wc), wc)));
		CHECK(polled > 0 && polled <= COUNT(wc));
		for (int i = 0; i < polled; i++)
			CHECK_EQ(wc[i].wr_id, writes[seen++]->wr_id);
	}
	while (seen < COUNT(writes)) {
		WAIT_UNTIL(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
		do {
			CHECK(seen < COUNT(writes));
			CHECK_EQ(cq->wr_id, writes[seen++]->wr_id);
		} while (!ibv_next_poll(cq));
		ibv_end_poll(cq);
	}
	expect_empty(pair.a->init.send_cq);
}

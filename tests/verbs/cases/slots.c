// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue slots are counted as hardware counts them, so that an overflow there is one here. */
#include "case.h"

/* Fills the send queue and waits until all of it has been executed. Returns the first request. */
static struct ibv_send_wr *fill(struct pair pair, bool signal_early_ones, bool signal_last)
{
	int depth = pair.a->init.cap.max_send_wr;
	struct ibv_send_wr *first = NULL, **link = &first;

	for (int i = 0; i < depth; i++, link = &(*link)->next) {
		*link = small_write(pair, 100 * i);
		if (!(i == depth - 1 ? signal_last : signal_early_ones))
			unsignalled(*link);
	}
	buffer_refill(pair.a->buffer);
	post(pair.a, first);
	for (int i = 0; i < depth; i++)
		await_small_write(pair, 100 * i);
	linger();
	return first;
}

static void expect_full(struct pair pair)
{
	CHECK_EQ(try_post(pair.a, small_write(pair, 0)), ENOMEM);
}

CASE(send_slot_is_free_once_its_completion_is_polled)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_send_wr *oldest = fill(pair, true, true);

	for (int i = 0; i < 3; i++, oldest = oldest->next) {
		expect_full(pair);
		expect_sent(pair.a, oldest);
		post(pair.a, small_write(pair, 0));
	}
	expect_full(pair);
}

CASE(later_completion_frees_unsignalled_slots)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct pair pair = connected(type);

		for (int round = 0; round < 2; round++) {
			struct ibv_send_wr *last = fill(pair, false, true);

			while (last->next)
				last = last->next;
			expect_full(pair);
			expect_sent(pair.a, last);
		}
		ping(pair);
	}
}

CASE(queue_that_never_signals_stays_full)
{
	struct pair pair = connected(IBV_QPT_RC);

	fill(pair, false, false);
	expect_empty(pair.a->init.send_cq);
	expect_full(pair);
	pair_reconnect(pair);
	ping(pair);
}

CASE(qps_that_share_a_cq_count_apart)
{
	struct pair full = connected(IBV_QPT_RC);
	struct pair other = connected_from(full.a->init);

	fill(full, false, false);
	ping(other);
	expect_full(full);
}

CASE(receive_slot_is_free_once_its_completion_is_polled)
{
	struct pair pair = connected(IBV_QPT_RC);
	uint64_t oldest = post_receive(pair.b, NOTHING);

	for (int i = 1; i < pair.b->init.cap.max_recv_wr; i++)
		post_receive(pair.b, NOTHING);
	CHECK_EQ(try_post_receive(pair.b, 0, NULL, 0), ENOMEM);
	execute(pair.a, empty_send());
	CHECK_EQ(try_post_receive(pair.b, 0, NULL, 0), ENOMEM);
	expect_received(pair.b, oldest, empty_send());
	post_receive(pair.b, NOTHING);
	CHECK_EQ(try_post_receive(pair.b, 0, NULL, 0), ENOMEM);
}

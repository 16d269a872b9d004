// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Many small posts with no poll between them, for which a provider may put off its doorbell. */
#include "case.h"

#define STREAM 40
#define STRIDE 128
#define ROUNDS 50
#define THREADS 3

static struct ibv_send_wr *post_stream(struct pair pair)
{
	buffer_refill(pair.a->buffer);
	for (int i = 0; i < STREAM - 1; i++)
		post(pair.a, unsignalled(small_write(pair, i * STRIDE)));
	return post(pair.a, small_write(pair, (STREAM - 1) * STRIDE));
}

static void await_stream(struct pair pair)
{
	for (int i = 0; i < STREAM; i++)
		await_small_write(pair, i * STRIDE);
	pair_verify(pair);
}

CASE(arrive_while_the_poster_only_watches_memory)
{
	struct pair pair = connected(IBV_QPT_RC);

	for (int round = 0; round < ROUNDS; round++) {
		struct ibv_send_wr *last = post_stream(pair);

		await_stream(pair);
		expect_sent(pair.a, last);
	}
}

CASE(leave_before_their_qp_is_destroyed)
{
	struct pair pair = connected(IBV_QPT_UC), other = connected(IBV_QPT_RC);

	post_stream(pair);
	CHECK_OK(ibv_destroy_qp(pair.a->qp));
	await_stream(pair);
	ping(other);
}

static struct pair pairs[THREADS];

static void stream_and_poll(int thread)
{
	for (int round = 0; round < ROUNDS; round++) {
		expect_sent(pairs[thread].a, post_stream(pairs[thread]));
		await_stream(pairs[thread]);
	}
}

CASE(from_threads_that_share_a_context)
{
	for (int i = 0; i < THREADS; i++)
		pairs[i] = connected(IBV_QPT_RC);
	in_parallel(stream_and_poll, THREADS);
}

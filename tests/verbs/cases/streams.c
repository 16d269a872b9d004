// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Many small posts with no poll between them, for which a provider may put off its doorbell. */
#include <pthread.h>

#include "case.h"

#define STREAM 40
#define STRIDE 128
#define ROUNDS 50
#define THREADS 3
/* More than a context can hold back at once. */
#define MANY_QPS 80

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

/* mckey does this. Hardware has the address once the post returns. */
CASE(leave_before_their_address_handle_is_destroyed)
{
	struct pair pair = connected(IBV_QPT_UD);

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < STREAM; i++)
			post_receive(pair.b, span(pair.b->buffer, 0, GRH_BYTES));
		for (int i = 0; i < STREAM - 1; i++)
			post(pair.a, unsignalled(empty_send()));
		struct ibv_send_wr *last = post(pair.a, empty_send());

		CHECK_OK(ibv_destroy_ah(pair.a->ah));
		expect_sent(pair.a, last);
		for (int i = 0; i < STREAM; i++)
			CHECK_EQ(next_completion(pair.b->init.recv_cq).status, IBV_WC_SUCCESS);
		pair.a->ah = ah_to(near, &far->gid);
	}
}

CASE(leave_before_their_region_is_deregistered)
{
	struct pair pair = connected(IBV_QPT_UC);

	for (int round = 0; round < ROUNDS; round++) {
		struct ibv_send_wr *last = post_stream(pair);

		CHECK_OK(ibv_dereg_mr(pair.a->buffer->mr));
		expect_sent(pair.a, last);
		await_stream(pair);
		buffer_register(whole(pair.a->buffer), near->pd, ACCESS_ALL);
	}
}

CASE(wake_a_poster_that_armed_its_cq_first)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	struct pair pair;

	init.send_cq = cq_create(near, QUEUE_DEPTH, ibv_create_comp_channel(near->context));
	pair = connected_from(init);
	for (int round = 0; round < ROUNDS; round++) {
		struct ibv_send_wr *last;

		CHECK_OK(ibv_req_notify_cq(init.send_cq, 0));
		last = post_stream(pair);
		expect_cq_event(init.send_cq);
		expect_sent(pair.a, last);
		await_stream(pair);
	}
}

static struct pair pairs[MANY_QPS];

/* The QP that was posted to last goes, and must not take the others' doorbells with it. */
CASE(across_many_qps)
{
	for (int i = 0; i < MANY_QPS; i++)
		pairs[i] = connected(IBV_QPT_RC);
	for (int round = 0; round < 4; round++) {
		int count = MANY_QPS - round;

		for (int i = 0; i < count; i++)
			post(pairs[i].a, unsignalled(small_write(pairs[i], round * STRIDE)));
		if (round % 2)
			CHECK_OK(ibv_destroy_qp(pairs[count - 1].a->qp));
		for (int i = 0; i < count; i++)
			await_small_write(pairs[i], round * STRIDE);
	}
	for (int i = 0; i < MANY_QPS; i++)
		pair_verify(pairs[i]);
}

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

static void *stream_while_cancelled(void *work)
{
	struct ibv_wc wc;

	pthread_cancel(pthread_self());
	for (int i = 0; i < STREAM; i++)
		try_post(pairs[0].a, work);
	ibv_poll_cq(pairs[0].a->init.send_cq, 1, &wc);
	return NULL;
}

/* As on hardware. A thread that was cancelled in one could take the provider's locks with it. */
CASE(posts_and_polls_are_no_cancellation_points)
{
	pthread_t thread;
	void *result;

	pairs[0] = connected(IBV_QPT_RC);
	CHECK_OK(pthread_create(&thread, NULL, stream_while_cancelled,
				unsignalled(small_write(pairs[0], 0))));
	CHECK_OK(pthread_join(thread, &result));
	CHECK(result != PTHREAD_CANCELED);
	CHECK_OK(ibv_destroy_qp(pairs[0].a->qp));
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Many busy QPs beside a thread that computes. One that sleeps is favoured when it wakes, but this
 * one has only its share of the CPU.
 */
#include <stdio.h>

#include "case.h"

#define CROWD 128
#define WINDOW_NS (100 * 1000 * 1000)

static struct pair crowd[CROWD];

static uint64_t work_done(void)
{
	uint64_t rounds = 0, until = now_ns() + WINDOW_NS;

	while (now_ns() < until)
		rounds++;
	return rounds;
}

static void compute_beside(void (*start)(struct pair))
{
	uint64_t undisturbed, disturbed, began;

	for (int i = 0; i < CROWD; i++) {
		crowd[i] = pair_create(IBV_QPT_RC);
		crowd[i].b->attr.min_rnr_timer = 1;
		pair_connect(crowd[i]);
	}
	undisturbed = work_done();
	for (int i = 0; i < CROWD; i++)
		start(crowd[i]);
	/* The first window still has what the scheduler owed it. */
	work_done();
	disturbed = work_done();
	for (int i = 0; i < CROWD; i++)
		expect_empty(crowd[i].a->init.send_cq);
	began = now_ns();
	for (int i = 0; i < CROWD; i++)
		CHECK_OK(ibv_destroy_qp(crowd[i].a->qp));
	printf("kept %lu%% of its speed, and a destroy took %lu us\n", 100 * disturbed / undisturbed,
	       (now_ns() - began) / CROWD / 1000);
}

static void send_nothing(struct pair pair)
{
	post(pair.a, empty_send());
}

CASE(of_rnr_loops)
{
	compute_beside(send_nothing);
}

static void send_much(struct pair pair)
{
	post(pair.a, work(IBV_WR_SEND, whole(pair.a->buffer), NOTHING));
}

CASE(of_rnr_loops_with_large_messages)
{
	compute_beside(send_much);
}

static struct buffer *source, *target;

static void stream(struct pair pair)
{
	struct ibv_send_wr *list = NULL;

	for (int i = 0; i < QUEUE_DEPTH; i++) {
		struct ibv_send_wr *wr = work(IBV_WR_RDMA_WRITE, whole(source), whole(target));

		wr->send_flags = list ? 0 : IBV_SEND_SIGNALED;
		wr->next = list;
		list = wr;
	}
	post(pair.a, list);
}

CASE(of_streams)
{
	source = buffer_create(near->pd, 4 * MIB, ACCESS_ALL);
	target = buffer_create(far->pd, 4 * MIB, ACCESS_ALL);
	compute_beside(stream);
}

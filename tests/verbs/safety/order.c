// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Hardware sends a QP's packets in order, whichever CPUs post them. This needs two CPUs. */
#include <stdatomic.h>

#include "case.h"

#define BURST (QUEUE_DEPTH / 2)

static struct pair pair;
static atomic_int turn;
static atomic_bool finished;

/* Each message is longer than the last, so that it travels alone. */
static void post_burst(int first)
{
	struct ibv_send_wr *list = NULL;

	for (int i = first + BURST - 1; i >= first; i--) {
		struct ibv_send_wr *wr = work(IBV_WR_SEND, span(pair.a->buffer, 0, i + 1), NOTHING);

		wr->next = list;
		list = wr;
	}
	post(pair.a, list);
}

static void check_round(void)
{
	uint32_t header = pair.b->qp->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;

	for (int i = 0; i < 2 * BURST; i++) {
		CHECK_EQ(next_completion(pair.b->init.recv_cq).byte_len, header + i + 1);
		CHECK_OK(next_completion(pair.a->init.send_cq).status);
	}
}

static void take_turns(int cpu)
{
	run_only_on(cpu);
	while (!finished) {
		if (turn != cpu)
			continue;
		for (int i = 0; !cpu && i < 2 * BURST; i++)
			post_receive(pair.b, whole(pair.b->buffer));
		post_burst(cpu * BURST);
		if (cpu) {
			check_round();
			finished = !time_remains();
		}
		turn = !cpu;
	}
}

CASE(of_datagrams)
{
	pair = connected(IBV_QPT_UD);
	ping(pair);
	in_parallel(take_turns, 2);
}

CASE(of_an_unreliable_connection)
{
	pair = connected(IBV_QPT_UC);
	ping(pair);
	in_parallel(take_turns, 2);
}

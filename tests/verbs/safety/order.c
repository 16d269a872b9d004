// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Hardware sends a QP's packets in order, whichever CPUs post them. This needs two CPUs. */
#include "case.h"

#define BURST (QUEUE_DEPTH / 2)

static struct pair pair;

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

static void begin_round(void)
{
	for (int i = 0; i < 2 * BURST; i++)
		post_receive(pair.b, whole(pair.b->buffer));
	post_burst(0);
}

static void end_round(void)
{
	uint32_t header = pair.b->qp->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;

	post_burst(BURST);
	for (int i = 0; i < 2 * BURST; i++) {
		CHECK_EQ(next_completion(pair.b->init.recv_cq).byte_len, header + i + 1);
		CHECK_OK(next_completion(pair.a->init.send_cq).status);
	}
}

CASE(of_datagrams)
{
	pair = connected(IBV_QPT_UD);
	ping(pair);
	alternate_cpus(begin_round, end_round);
}

CASE(of_an_unreliable_connection)
{
	pair = connected(IBV_QPT_UC);
	ping(pair);
	alternate_cpus(begin_round, end_round);
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A resize with room for all that is posted must work, whatever arrives meanwhile. */
#include <stdatomic.h>

#include "case.h"

#define BURST 48

static struct pair pair;
static atomic_bool finished;

static void send_burst(void)
{
	struct ibv_send_wr *wr = empty_send();
	uint64_t ids[BURST];

	for (int i = 0; i < BURST; i++)
		ids[i] = post_receive(pair.b, span(pair.b->buffer, 0, 8));
	for (int i = 0; i < BURST; i++) {
		execute(pair.a, wr);
		expect_received(pair.b, ids[i], wr);
	}
}

static void send_or_resize(int resizes)
{
	if (!resizes) {
		while (time_remains())
			send_burst();
		finished = true;
	}
	for (int round = 0; !finished; round++) {
		struct ibv_srq_attr attr = { .max_wr = BURST << round % 3 };

		CHECK_OK(ibv_modify_srq(pair.b->init.srq, &attr, IBV_SRQ_MAX_WR));
	}
}

CASE(of_an_srq_under_traffic)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);

	init.srq = srq_create(far, BURST, 1);
	pair = connected_to(init);
	in_parallel(send_or_resize, 2);
}

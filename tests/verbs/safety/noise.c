// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Does, many times over, each thing by which a user or a peer can get a line into the log. */
#include <stdio.h>

#include "objects.h"

#define ROUNDS 150

CASE(failures_of_every_kind)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span denied = span(buffer_with_rkey(pair.b->buffer, ~pair.b->buffer->rkey), 0, 8);
	struct ibv_ah_attr mixed = route_to(near, &(union ibv_gid){ .raw = { 0xff, 0x0e } });
	struct ibv_send_wr *wr = work(IBV_WR_RDMA_WRITE, span(pair.a->buffer, 0, 8), denied);

	become_user(PAGE);
	for (int i = 0; i < ROUNDS; i++) {
		CHECK_OK(ibv_query_port(near->context, PORT, &near->port));
		CHECK_REFUSED(ibv_create_cq(near->context, 1, NULL, NULL, 0), ENOMEM);
		CHECK_REFUSED(ibv_reg_mr(near->pd, pair.a->buffer->bytes, 1, 0), ENOMEM);
		CHECK_REFUSED(ibv_create_ah(near->pd, &mixed), EINVAL);
		CHECK_EQ(try_modify(pair.a, IBV_QPS_INIT, 0), EINVAL);
		expect_send_error(pair.a, post(pair.a, wr), IBV_WC_REM_ACCESS_ERR);
		expect_state(pair.b, IBV_QPS_ERR);
		pair_reconnect(pair);
	}
	printf("%d rounds\n", ROUNDS);
}

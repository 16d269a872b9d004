// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Near and far have different addresses. This needs two CPUs to show anything. */
#include "case.h"

static struct pair former;

static void connect_to(struct end *end, const union ibv_gid *gid, bool with_receive)
{
	end_move(end, IBV_QPS_RESET);
	end_aim(end, gid, former.a->qp->qp_num, 0);
	end_advance(end, IBV_QPS_INIT);
	if (with_receive)
		post_receive(end, whole(end->buffer));
	end_advance(end, IBV_QPS_RTR);
}

static void flood_or_reconnect(int reconnects)
{
	struct ibv_send_wr *wr = empty_send();
	struct ibv_wc wc;

	while (!reconnects && time_remains())
		execute(former.a, wr);
	while (reconnects && time_remains()) {
		connect_to(former.b, &near->gid, false);
		connect_to(former.b, &far->gid, true);
		CHECK(!poll_one(former.b->init.recv_cq, &wc));
	}
}

CASE(the_last_peer_reaches_no_new_connection)
{
	former = connected(IBV_QPT_UC);
	in_parallel(flood_or_reconnect, 2);
}

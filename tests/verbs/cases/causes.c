// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A failed completion names its cause in vendor_err. */
#include "../../../uapi/rdma/srxe-abi.h"
#include "case.h"

static void expect_cause(struct pair pair, struct ibv_send_wr *wr, enum ibv_wc_status status,
			 enum srxe_cause cause)
{
	post(pair.a, wr);
	CHECK_EQ(expect_status(pair.a, pair.a->init.send_cq, wr->wr_id, status).vendor_err, cause);
	pair_reconnect(pair);
}

CASE(tell_failures_of_one_status_apart)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *foreign = buffer_create(ibv_alloc_pd(near->context), PAGE, ACCESS_ALL);
	struct buffer *read_only = buffer_create(near->pd, PAGE, 0);
	struct span remote = span(pair.b->buffer, 0, PAGE);

	expect_cause(pair, work(IBV_WR_RDMA_WRITE, whole(foreign), remote), IBV_WC_LOC_PROT_ERR,
		     SRXE_CAUSE_KEY_DOMAIN);
	expect_cause(pair, work(IBV_WR_RDMA_READ, whole(read_only), remote), IBV_WC_LOC_PROT_ERR,
		     SRXE_CAUSE_KEY_ACCESS);
	expect_cause(pair, work(IBV_WR_RDMA_WRITE, span(read_only, 1, PAGE), remote),
		     IBV_WC_LOC_PROT_ERR, SRXE_CAUSE_KEY_RANGE);
}

CASE(tell_an_absent_peer_from_one_that_went_quiet)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	pair.a->attr.timeout = 8;
	end_advance(pair.a, IBV_QPS_RTS);
	expect_cause(pair, empty_send(), IBV_WC_RETRY_EXC_ERR, SRXE_CAUSE_NEVER_HEARD);

	pair = connected(IBV_QPT_RC);
	ping(pair);
	end_move(pair.a, IBV_QPS_SQD);
	pair.a->attr.timeout = 8;
	CHECK_OK(try_modify(pair.a, IBV_QPS_SQD, IBV_QP_TIMEOUT));
	end_move(pair.a, IBV_QPS_RTS);
	end_move(pair.b, IBV_QPS_ERR);
	expect_cause(pair, empty_send(), IBV_WC_RETRY_EXC_ERR, SRXE_CAUSE_PEER_SILENT);
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Near and far have the same address in two namespaces, and near knows all of far's numbers. */
#include "case.h"

#define MULTICAST_QP 0xffffff
#define SHORT_TIMEOUT 8

static struct end *intruder_at(struct end *victim, const union ibv_gid *gid, uint32_t qp_number)
{
	struct end *intruder = end_create(near, victim->qp->qp_type);

	intruder->attr.sq_psn = victim->attr.rq_psn;
	intruder->attr.timeout = SHORT_TIMEOUT;
	end_aim(intruder, gid, qp_number, 0);
	end_advance(intruder, IBV_QPS_RTS);
	return intruder;
}

static struct pair connected_within_far(enum ibv_qp_type type)
{
	CHECK(near->gid.global.interface_id == far->gid.global.interface_id);
	return pair_connect(pair_of(end_create(far, type), end_create(far, type)));
}

/* The receive must still be there for the rightful peer's message. */
static void expect_untouched(struct pair pair, uint64_t receive)
{
	struct ibv_send_wr *wr = empty_send();

	expect_empty(pair.b->init.recv_cq);
	pair_verify(pair);
	execute(pair.a, wr);
	expect_received(pair.b, receive, wr);
}

CASE(request_stays_in_its_namespace)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct pair pair = connected_within_far(type);
		struct end *intruder = intruder_at(pair.b, &far->gid, pair.b->qp->qp_num);
		uint64_t receive = post_receive(pair.b, whole(pair.b->buffer));
		struct ibv_send_wr *wr =
			work(type == IBV_QPT_UD ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM,
			     span(intruder->buffer, 0, 100), whole(pair.b->buffer));

		step("QP type %d", type);
		expect_status(intruder, intruder->init.send_cq, post(intruder, wr)->wr_id,
			      type == IBV_QPT_RC ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
		expect_untouched(pair, receive);
	}
}

CASE(multicast_stays_in_its_namespace)
{
	union ibv_gid group = multicast_group(far, 1);
	struct pair pair = connected_within_far(IBV_QPT_UD);
	struct end *intruder = intruder_at(pair.b, &group, MULTICAST_QP);
	uint64_t receive = post_receive(pair.b, whole(pair.b->buffer));
	uint64_t echo = post_receive(intruder, whole(intruder->buffer));
	struct ibv_send_wr *wr = work(IBV_WR_SEND, span(intruder->buffer, PAGE, 100), NOTHING);

	CHECK_OK(ibv_attach_mcast(pair.b->qp, &group, 0));
	CHECK_OK(ibv_attach_mcast(intruder->qp, &group, 0));
	execute(intruder, wr);
	expect_received(intruder, echo, wr);
	expect_untouched(pair, receive);
}

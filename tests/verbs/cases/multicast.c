// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD multicast. */
#include "case.h"

#define MULTICAST_QP 0xffffff

static struct end *ready_for(struct host *host, const union ibv_gid *group)
{
	struct end *end = end_create(host, IBV_QPT_UD);

	end_aim(end, group, MULTICAST_QP, 0);
	end_advance(end, IBV_QPS_RTS);
	return end;
}

static struct end *member_of(struct host *host, const union ibv_gid *group)
{
	struct end *end = ready_for(host, group);

	CHECK_OK(ibv_attach_mcast(end->qp, group, 0));
	return end;
}

/* The first @reached of @ends get one copy each, and the others none. */
static void check_reach(struct end *sender, struct end **ends, int count, int reached)
{
	struct span from = span(sender->buffer, PAGE + next_id() % PAGE, 901);
	struct ibv_send_wr *wr = work(IBV_WR_SEND_WITH_IMM, from, NOTHING);
	uint64_t ids[count];

	for (int i = 0; i < count; i++) {
		end_move(ends[i], IBV_QPS_RESET);
		end_advance(ends[i], IBV_QPS_RTS);
		ids[i] = post_receive(ends[i], span(ends[i]->buffer, 0, PAGE));
		post_receive(ends[i], span(ends[i]->buffer, 0, PAGE));
	}
	execute(sender, wr);
	for (int i = 0; i < reached; i++)
		CHECK_EQ(expect_delivered(ends[i], ids[i], wr, span(ends[i]->buffer, 0, PAGE), from)
				 .src_qp,
			 sender->qp->qp_num);
	for (int i = 0; i < count; i++)
		expect_empty(ends[i]->init.recv_cq);
}

CASE(every_member_gets_one_copy)
{
	union ibv_gid group = multicast_group(far, 1), other = multicast_group(far, 2);
	struct end *ends[] = { member_of(far, &group), member_of(far, &group),
			       member_of(far, &other), ready_for(far, &group) };

	CHECK_OK(ibv_attach_mcast(ends[0]->qp, &group, 0));
	check_reach(ready_for(near, &group), ends, COUNT(ends), 2);
}

CASE(sender_that_is_a_member_hears_itself)
{
	union ibv_gid group = multicast_group(far, 1);
	struct end *ends[] = { member_of(near, &group), member_of(far, &group) };

	check_reach(ends[0], ends, COUNT(ends), 2);
}

CASE(detached_qp_gets_nothing)
{
	union ibv_gid group = multicast_group(far, 1);
	struct end *ends[] = { member_of(far, &group), member_of(far, &group) };
	struct end *sender = ready_for(near, &group);

	CHECK_EQ(ibv_destroy_qp(ends[1]->qp), EBUSY);
	for (int left = 1; left >= 0; left--) {
		CHECK_OK(ibv_detach_mcast(ends[left]->qp, &group, 0));
		check_reach(sender, ends, COUNT(ends), left);
	}
	CHECK_EQ(ibv_detach_mcast(ends[0]->qp, &group, 0), EINVAL);
	CHECK_OK(ibv_attach_mcast(ends[0]->qp, &group, 0));
	check_reach(sender, ends, COUNT(ends), 1);
	CHECK_OK(ibv_destroy_qp(ends[1]->qp));
}

CASE(only_ud_qps_join_and_only_groups)
{
	union ibv_gid group = multicast_group(far, 1);

	CHECK_EQ(ibv_attach_mcast(connected(IBV_QPT_RC).b->qp, &group, 0), EINVAL);
	CHECK_EQ(ibv_attach_mcast(ready_for(far, &group)->qp, &far->gid, 0), EINVAL);
}

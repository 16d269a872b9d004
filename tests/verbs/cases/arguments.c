// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Control verbs with bad arguments give the documented errno and leave the object usable. */
#include <arpa/inet.h>
#include <sys/mman.h>

#include "case.h"

/* Tries the step up to @state with one attribute set to @value, then puts the attribute back. */
#define EXPECT_BAD_ATTRIBUTE(of, state, field, value)  \
	do {                                           \
		struct end *tried = (of);              \
		struct ibv_qp_attr good = tried->attr; \
		step("%s", #field);                    \
		tried->attr.field = (value);           \
		expect_bad_step(tried, state);         \
		tried->attr = good;                    \
	} while (0)

static void expect_bad_step(struct end *end, enum ibv_qp_state state)
{
	CHECK_EQ(try_modify(end, state, required_attributes(IBV_QPT_RC, state)), EINVAL);
	CHECK_EQ(end_query(end).qp_state, state - 1);
}

CASE(qp_attribute_out_of_range)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	struct end *end = pair.a;

	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_INIT, port_num, 2);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_INIT, pkey_index, near->port.pkey_tbl_len);
	end_advance(end, IBV_QPS_INIT);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTR, path_mtu, 0);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTR, ah_attr.is_global, 0);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTR, max_dest_rd_atomic, near->limits.max_qp_rd_atom + 1);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTR, min_rnr_timer, 32);
	end_advance(end, IBV_QPS_RTR);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTS, max_rd_atomic, near->limits.max_qp_init_rd_atom + 1);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTS, timeout, 32);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTS, retry_cnt, 8);
	EXPECT_BAD_ATTRIBUTE(end, IBV_QPS_RTS, rnr_retry, 8);
	ping(pair_connect(pair));
}

CASE(each_required_attribute_is_required)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct pair pair = pair_create(type);

		for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
			int mask = required_attributes(type, state);

			for (int bit = 1; bit <= mask; bit <<= 1) {
				step("QP type %d, state %d, without %#x", type, state, bit);
				if (mask & bit)
					CHECK_EQ(try_modify(pair.a, state, mask & ~bit), EINVAL);
			}
			end_advance(pair.a, state);
		}
		ping(pair_connect(pair));
	}
}

CASE(attribute_that_the_transition_forbids)
{
	struct pair pair = connected(IBV_QPT_RC);

	pair.a->attr.dest_qp_num++;
	pair.a->attr.sq_psn += 1000;
	CHECK_EQ(try_modify(pair.a, IBV_QPS_RTS, IBV_QP_DEST_QPN), EINVAL);
	CHECK_EQ(try_modify(pair.a, IBV_QPS_RTS, IBV_QP_SQ_PSN), EINVAL);
	CHECK_EQ(try_modify(pair.a, IBV_QPS_RTS, IBV_QP_QKEY), EINVAL);
	ping(pair);
}

CASE(gids_of_different_families)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	union ibv_gid other;

	inet_pton(AF_INET6, gid_is_ipv4(&near->gid) ? "2001:db8::1" : "::ffff:192.0.2.1", &other);
	end_advance(pair.a, IBV_QPS_INIT);
	EXPECT_BAD_ATTRIBUTE(pair.a, IBV_QPS_RTR, ah_attr.grh.dgid, other);
	ping(pair_connect(pair));
}

static void expect_bad_cap(struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);

	init.cap = cap;
	CHECK_REFUSED(ibv_create_qp_ex(near->context, &init), EINVAL);
}

CASE(queue_beyond_the_limits)
{
	uint32_t depth = near->limits.max_qp_wr, sges = near->limits.max_sge;
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	struct ibv_srq_init_attr deep = { .attr = { near->limits.max_srq_wr + 1, 1, 0 } };
	struct ibv_srq_init_attr wide = { .attr = { 1, near->limits.max_srq_sge + 1, 0 } };

	expect_bad_cap((struct ibv_qp_cap){ depth + 1, 1, 1, 1, 0 });
	expect_bad_cap((struct ibv_qp_cap){ 1, depth + 1, 1, 1, 0 });
	expect_bad_cap((struct ibv_qp_cap){ 1, 1, sges + 1, 1, 0 });
	expect_bad_cap((struct ibv_qp_cap){ 1, 1, 1, sges + 1, 0 });
	expect_bad_cap((struct ibv_qp_cap){ 1, 1, 1, 1, UINT32_MAX });
	expect_bad_cap((struct ibv_qp_cap){ UINT32_MAX, UINT32_MAX, 1, 1, 0 });
	CHECK_REFUSED(ibv_create_srq(near->pd, &deep), EINVAL);
	CHECK_REFUSED(ibv_create_srq(near->pd, &wide), EINVAL);
	CHECK_REFUSED(ibv_create_cq(near->context, near->limits.max_cqe + 1, NULL, NULL, 0),
		      EINVAL);
	CHECK_REFUSED(ibv_create_cq(near->context, 0, NULL, NULL, 0), EINVAL);
	CHECK_REFUSED(ibv_create_cq(near->context, 1, NULL, NULL, near->context->num_comp_vectors),
		      EINVAL);

	init.cap = (struct ibv_qp_cap){ depth, depth, 1, 1, 0 };
	ping(connected_from(init));
}

CASE(bad_registration)
{
	uint8_t *pages = map_anonymous(3 * PAGE);

	CHECK_REFUSED(ibv_reg_mr(near->pd, pages, PAGE, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(near->pd, pages, PAGE, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(near->pd, pages, SIZE_MAX, ACCESS_ALL), EINVAL);
	CHECK_OK(munmap(pages + PAGE, PAGE));
	CHECK_REFUSED(ibv_reg_mr(near->pd, pages, 3 * PAGE, ACCESS_ALL), EFAULT);
	CHECK_OK(mprotect(pages, PAGE, PROT_READ));
	CHECK_REFUSED(ibv_reg_mr(near->pd, pages, PAGE, ACCESS_ALL), EFAULT);
	CHECK(ibv_reg_mr(near->pd, pages, PAGE, IBV_ACCESS_REMOTE_READ));
}

CASE(objects_in_use_cannot_be_destroyed)
{
	struct pair pair = connected(IBV_QPT_RC);

	CHECK_EQ(ibv_destroy_cq(pair.a->init.send_cq), EBUSY);
	CHECK_EQ(ibv_dealloc_pd(near->pd), EBUSY);
	ping(pair);
	CHECK_OK(ibv_destroy_qp(pair.a->qp));
	CHECK_OK(ibv_destroy_cq(pair.a->init.send_cq));
	CHECK_OK(ibv_destroy_cq(pair.a->init.recv_cq));
	CHECK_OK(ibv_dereg_mr(pair.a->buffer->mr));
	CHECK_OK(ibv_dealloc_pd(near->pd));
	CHECK_OK(ibv_close_device(near->context));
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each count that the device advertises can be reached, and the next one is refused. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "../../../uapi/rdma/srxe-abi.h"
#include "objects.h"

/* @present have been made by the harness, or by kinds(). */
static void reach(const char *name, int maximum, int present)
{
	const struct kind *kind = kind_called(name);
	void *last = NULL;

	for (; present < maximum; present++) {
		last = kind->create();
		if (!last)
			FAIL("%s %d of %d: %m", name, present + 1, maximum);
	}
	CHECK_REFUSED(kind->create(), ENOMEM);
	CHECK_OK(kind->destroy(last));
	CHECK(kind->create());
}

CASE(pds)
{
	reach("PD", near->limits.max_pd, 2);
}

CASE(cqs)
{
	reach("CQ", near->limits.max_cq, 1);
}

CASE(qps)
{
	reach("RC QP", near->limits.max_qp, 0);
}

CASE(srqs)
{
	reach("SRQ", near->limits.max_srq, 1);
}

CASE(regions)
{
	reach("MR", near->limits.max_mr, 0);
}

CASE(windows)
{
	reach("MW", near->limits.max_mw, 0);
}

CASE(address_handles)
{
	reach("AH", near->limits.max_ah, 0);
}

CASE(multicast_groups)
{
	struct ibv_qp *qp = kind_called("UD QP")->create();
	union ibv_gid group;

	CHECK_EQ(near->limits.max_total_mcast_qp_attach, near->limits.max_mcast_grp);
	inet_pton(AF_INET6, "ff0e::db8:0:0", group.raw);
	for (int i = 0; i <= near->limits.max_mcast_grp; i++) {
		group.raw[14] = i >> 8;
		group.raw[15] = i;
		CHECK_EQ(ibv_attach_mcast(qp, &group, 0), i < near->limits.max_mcast_grp ? 0 : ENOMEM);
	}
}

CASE(members_of_a_group)
{
	union ibv_gid group = multicast_group(near, 1);

	for (int i = 0; i <= near->limits.max_mcast_qp_attach; i++)
		CHECK_EQ(ibv_attach_mcast(kind_called("UD QP")->create(), &group, 0),
			 i < near->limits.max_mcast_qp_attach ? 0 : ENOMEM);
}

CASE(queue_sizes)
{
	uint32_t depth = near->limits.max_qp_wr, sges = near->limits.max_sge;
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);

	init.cap = (struct ibv_qp_cap){ depth, depth, sges, sges, SRXE_MAX_INLINE };
	init.send_cq = cq_create(near, near->limits.max_cqe, NULL);
	ping(connected_from(init));
	srq_create(near, near->limits.max_srq_wr, near->limits.max_srq_sge);
	init.cap.max_inline_data++;
	CHECK_REFUSED(ibv_create_qp_ex(near->context, &init), EINVAL);
}

/* No guest can hold the page table of a pinned region of this size. */
CASE(region_size)
{
	size_t length = near->limits.max_mr_size;
	uint8_t *bytes = map_anonymous(length + 1);
	struct buffer *end = buffer_wrap(bytes + length - PAGE, PAGE);
	struct pair pair = connected(IBV_QPT_RC);

	CHECK_REFUSED(ibv_reg_mr(far->pd, bytes, length + 1, ACCESS_ALL), EINVAL);
	buffer_use_mr(end, ibv_reg_mr(far->pd, bytes, length, ACCESS_ALL | IBV_ACCESS_ON_DEMAND));
	transfer_every_kind(pair, span(pair.a->buffer, 0, PAGE), whole(end));
}

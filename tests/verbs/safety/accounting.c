// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a process makes the driver allocate counts against its lock limit and its cgroup. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "objects.h"

#define CGROUP "/sys/fs/cgroup/verbs_safety"
#define ALLOWANCE_KIB 32
#define SMALLEST_OBJECT 64

CASE(each_object_counts_against_the_lock_limit)
{
	static void *objects[ALLOWANCE_KIB * KIB / SMALLEST_OBJECT];
	const struct kind *kind = kinds();
	long before = pinned_kib();

	become_user((before + ALLOWANCE_KIB) * KIB);
	for (; kind->name; kind++) {
		int count = 0;

		if (!kind->charged)
			continue;
		step("%s", kind->name);
		while ((objects[count] = kind->create()))
			CHECK(++count < COUNT(objects));
		CHECK_EQ(errno, ENOMEM);
		CHECK(count);
		CHECK(pinned_kib() <= before + ALLOWANCE_KIB);
		while (count--)
			CHECK_OK(kind->destroy(objects[count]));
		CHECK_EQ(pinned_kib(), before);
	}
}

CASE(resize_past_the_lock_limit_leaves_the_queue_working)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);
	struct ibv_srq_attr deep = { .max_wr = far->limits.max_srq_wr };
	struct pair pair;
	long before;

	init.srq = srq_create(far, 1, 1);
	pair = connected_to(init);
	before = pinned_kib();
	become_user((before + ALLOWANCE_KIB) * KIB);
	CHECK_EQ(ibv_resize_cq(init.recv_cq, far->limits.max_cqe), ENOMEM);
	CHECK_EQ(ibv_modify_srq(init.srq, &deep, IBV_SRQ_MAX_WR), ENOMEM);
	CHECK_EQ(pinned_kib(), before);
	ping(pair);
	CHECK_OK(ibv_resize_cq(init.recv_cq, 1));
	CHECK(pinned_kib() < before);
	ping(pair);
}

CASE(privilege_lifts_the_lock_limit)
{
	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }));
	ping(connected(IBV_QPT_RC));
	CHECK(pinned_kib() > 2 * END_BYTES / KIB);
}

static void enter_new_cgroup(void)
{
	rmdir(CGROUP);
	CHECK_OK(mkdir(CGROUP, 0755));
	write_number(CGROUP "/cgroup.procs", getpid());
}

static long cgroup_bytes(void)
{
	return proc_number(CGROUP "/memory.current", "", 0);
}

/* The cgroup takes memory in batches, so its figure is this far off at most. */
#define SLACK MIB

CASE(queues_count_against_the_cgroup)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	long charged, pinned = pinned_kib();

	init.cap.max_send_wr = near->limits.max_qp_wr;
	init.cap.max_recv_wr = near->limits.max_qp_wr;
	enter_new_cgroup();
	charged = cgroup_bytes();
	cq_create(near, 100000, NULL);
	srq_create(near, near->limits.max_srq_wr, 8);
	CHECK(ibv_create_qp_ex(near->context, &init));
	pinned = (pinned_kib() - pinned) * KIB;
	CHECK(pinned > 16 * MIB);
	CHECK(cgroup_bytes() - charged > pinned - (long)SLACK);
}

CASE(small_objects_count_against_the_cgroup)
{
	static const char *const names[] = { "context", "MR", "on-demand MR", "MW", "AH" };

	enter_new_cgroup();
	for (int i = 0; i < COUNT(names); i++) {
		const struct kind *kind = kind_called(names[i]);
		long charged = cgroup_bytes();

		step("%s", kind->name);
		/* Either count takes more than a MiB. */
		for (int count = kind->charged ? 8000 : 200; count; count--)
			CHECK(kind->create());
		CHECK(cgroup_bytes() - charged > (long)SLACK / 2);
	}
}

CASE(page_lists_count_against_the_cgroup)
{
	const size_t length = 4 * MIB, lists = 2 * SLACK / (length / PAGE * sizeof(void *));
	struct buffer *buffer = buffer_unregistered(length);
	long charged;

	enter_new_cgroup();
	charged = cgroup_bytes();
	for (size_t i = 0; i < lists; i++)
		CHECK(ibv_reg_mr(near->pd, buffer->bytes, length, ACCESS_ALL));
	CHECK(cgroup_bytes() - charged > (long)SLACK);
}

/* Reading maps the zero page, so all that it costs is a page table for each piece. */
CASE(paging_by_a_worker_counts_against_the_cgroup)
{
	const size_t pieces = 4 * SLACK / PAGE, length = pieces * HUGE_PAGE;
	uint8_t *bytes = map_huge_aligned(length);
	struct buffer *sparse = buffer_wrap(bytes, length);
	long charged;

	CHECK_OK(madvise(bytes, length, MADV_NOHUGEPAGE));
	buffer_use_mr(sparse, ibv_reg_mr(far->pd, bytes, length, IBV_ACCESS_ON_DEMAND));
	enter_new_cgroup();
	charged = cgroup_bytes();
	for (size_t piece = 0; piece < pieces; piece++) {
		struct ibv_sge sge = span_sge(span(sparse, piece * HUGE_PAGE, 1));
		unsigned char resident;

		CHECK_OK(ibv_advise_mr(far->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1));
		WAIT_UNTIL(!mincore(bytes + piece * HUGE_PAGE, 1, &resident) && resident & 1);
	}
	CHECK(cgroup_bytes() - charged > (long)(pieces * PAGE - SLACK));
}

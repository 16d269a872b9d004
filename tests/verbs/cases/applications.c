// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Behaviour that well-known applications rely on, or that they have missed in other drivers. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "case.h"

CASE(spdk_sees_no_completion_of_a_destroyed_qp)
{
	struct pair kept = connected(IBV_QPT_RC);
	struct pair doomed = connected_to(kept.b->init);
	uint64_t ids[6];

	for (int i = 0; i < COUNT(ids); i++) {
		struct pair pair = i % 2 ? kept : doomed;

		ids[i] = post_receive(pair.b, NOTHING);
		execute(pair.a, empty_send());
	}
	post_receive(doomed.b, NOTHING);
	post(doomed.b, empty_send());
	end_move(doomed.b, IBV_QPS_ERR);
	CHECK_OK(ibv_destroy_qp(doomed.b->qp));
	for (int i = 1; i < COUNT(ids); i += 2)
		expect_received(kept.b, ids[i], empty_send());
	expect_empty(kept.b->init.recv_cq);
	expect_empty(kept.b->init.send_cq);
}

CASE(spdk_keeps_srq_entries_whose_completions_went_with_a_qp)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);
	struct ibv_srq_attr granted;

	init.srq = srq_create(far, 3, 1);
	CHECK_OK(ibv_query_srq(init.srq, &granted));
	for (int round = 0; round < 2; round++) {
		struct pair pair = connected_to(init);

		for (int i = 0; i < granted.max_wr; i++) {
			post_receive(pair.b, NOTHING);
			execute(pair.a, empty_send());
		}
		CHECK_OK(ibv_destroy_qp(pair.b->qp));
	}
	ping(connected_to(init));
}

CASE(ucx_writes_nothing_with_rkey_0)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_send_wr *notice = work(IBV_WR_RDMA_WRITE_WITH_IMM, NOTHING, NOTHING);
	uint64_t id = post_receive(pair.b, NOTHING);

	execute(pair.a, work(IBV_WR_RDMA_WRITE, NOTHING, NOTHING));
	execute(pair.a, flagged(work(IBV_WR_RDMA_WRITE, NOTHING, NOTHING), IBV_SEND_INLINE));
	execute(pair.a, work(IBV_WR_RDMA_READ, NOTHING, NOTHING));
	execute(pair.a, notice);
	expect_received(pair.b, id, notice);
	ping(pair);
}

CASE(ucx_and_nccl_find_a_speed_a_width_and_a_gid_type)
{
	struct ibv_gid_entry entry;

	/* Both look these codes up in tables of single bits. */
	CHECK_EQ(__builtin_popcount(near->port.active_speed), 1);
	CHECK_EQ(__builtin_popcount(near->port.active_width), 1);
	CHECK_EQ(near->port.link_layer, IBV_LINK_LAYER_ETHERNET);
	CHECK(near->port.flags & IBV_QPF_GRH_REQUIRED);
	CHECK_OK(ibv_query_gid_ex(near->context, PORT, near->gid_index, &entry, 0));
	CHECK_EQ(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
}

CASE(nccl_writes_into_a_receive_without_sges)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);
	struct pair pair;

	init.cap.max_recv_sge = 0;
	pair = connected_to(init);
	transfer(pair, IBV_WR_RDMA_WRITE_WITH_IMM, whole(pair.a->buffer), whole(pair.b->buffer));
}

static bool inline_size_is_accepted(struct ibv_qp_init_attr_ex init, uint32_t size)
{
	struct ibv_qp *qp;

	init.cap.max_inline_data = size;
	qp = ibv_create_qp_ex(near->context, &init);
	return qp && !ibv_destroy_qp(qp);
}

CASE(libfabric_probes_the_inline_limit_in_silence)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	int kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	int complaints = memory_file(0, 0);
	uint32_t size = 1;
	char record[8192];
	ssize_t length;

	CHECK_OK(lseek(kernel_log, 0, SEEK_END));
	CHECK_EQ(dup2(complaints, STDERR_FILENO), STDERR_FILENO);
	while (size < MIB && inline_size_is_accepted(init, size))
		size *= 2;
	CHECK(size > 512 && size < MIB);
	CHECK_EQ(lseek(complaints, 0, SEEK_END), 0);
	while ((length = read(kernel_log, record, sizeof(record))) > 0)
		CHECK(!memmem(record, length, "rxe", strlen("rxe")));
}

CASE(ceph_and_libfabric_get_their_large_cqs)
{
	static const int sizes[] = { 30000, 131072 };

	for (int i = 0; i < COUNT(sizes); i++) {
		struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);

		init.send_cq = cq_create(near, sizes[i], NULL);
		ping(connected_from(init));
	}
}

CASE(hardware_peers_accept_the_advertised_read_depth)
{
	const int connectx_depth = 16;
	struct pair pair = pair_create(IBV_QPT_RC);

	CHECK(near->limits.max_qp_init_rd_atom <= connectx_depth);
	CHECK(near->limits.max_qp_rd_atom <= connectx_depth);
	pair.a->attr.max_rd_atomic = near->limits.max_qp_init_rd_atom;
	pair.b->attr.max_dest_rd_atomic = far->limits.max_qp_rd_atom;
	transfer_every_kind(pair_connect(pair), whole(pair.a->buffer), whole(pair.b->buffer));
}

CASE(qp_numbers_and_keys_are_not_reused_at_once)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	uint32_t numbers[40], keys[COUNT(numbers)];
	void *page = map_anonymous(PAGE);

	for (int i = 0; i < COUNT(numbers); i++) {
		struct ibv_qp *qp = ibv_create_qp_ex(near->context, &init);
		struct ibv_mr *mr = ibv_reg_mr(near->pd, page, PAGE, ACCESS_ALL);

		CHECK(qp && mr);
		numbers[i] = qp->qp_num;
		keys[i] = mr->rkey;
		for (int earlier = 0; earlier < i; earlier++)
			CHECK(numbers[earlier] != numbers[i] && keys[earlier] != keys[i]);
		CHECK_OK(ibv_destroy_qp(qp));
		CHECK_OK(ibv_dereg_mr(mr));
	}
}

CASE(rnr_retries_wait_and_do_not_storm)
{
	const uint64_t wait_ns = 40960000;
	struct pair pair = pair_create(IBV_QPT_RC);
	uint64_t start;

	pair.a->attr.rnr_retry = 3;
	pair.b->attr.min_rnr_timer = 24;
	pair_connect(pair);
	start = now_ns();
	expect_send_error(pair.a, post(pair.a, empty_send()), IBV_WC_RNR_RETRY_EXC_ERR);
	CHECK(now_ns() - start >= pair.a->attr.rnr_retry * wait_ns);
}

static struct ibv_send_wr *post_bulk(struct pair pair, int messages)
{
	struct ibv_send_wr *wr =
		work(IBV_WR_RDMA_WRITE, whole(pair.a->buffer), whole(pair.b->buffer));

	unsignalled(wr);
	while (--messages)
		post(pair.a, wr);
	return post(pair.a, flagged(wr, IBV_SEND_SIGNALED));
}

CASE(load_alone_uses_up_no_retries)
{
	struct ibv_send_wr *last[16];
	struct pair pairs[COUNT(last)];

	for (int i = 0; i < COUNT(pairs); i++) {
		pairs[i] = pair_create(IBV_QPT_RC);
		/* What most programs ask for: 67 ms. */
		pairs[i].a->attr.timeout = 14;
		pair_connect(pairs[i]);
	}
	for (int i = 0; i < COUNT(pairs); i++)
		last[i] = post_bulk(pairs[i], 8);
	for (int i = 0; i < COUNT(pairs); i++) {
		expect_sent(pairs[i].a, last[i]);
		model_copy(whole(pairs[i].b->buffer), whole(pairs[i].a->buffer));
		pair_verify(pairs[i]);
	}
}

CASE(qps_destroyed_in_mid_transfer)
{
	struct pair survivor = connected(IBV_QPT_RC);

	for (int i = 0; i < 12; i++) {
		struct pair pair = connected(IBV_QPT_RC);

		post_bulk(pair, 3);
		post(pair.b, work(IBV_WR_RDMA_READ, whole(pair.b->buffer), whole(pair.a->buffer)));
		post(pair.a, empty_send());
		CHECK_OK(ibv_destroy_qp((i % 2 ? pair.a : pair.b)->qp));
		ping(survivor);
		CHECK_OK(ibv_destroy_qp((i % 2 ? pair.b : pair.a)->qp));
	}
}

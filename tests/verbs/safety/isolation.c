// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Near and far have a context each, as two processes do. Neither reaches what is the other's. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../../../uapi/rdma/srxe-abi.h"
#include "case.h"

#define KEYS 256

/* The failure must be the very one that a number nobody has would give. */
static void expect_unknown_key(struct pair pair, struct ibv_send_wr *wr)
{
	struct ibv_wc wc;

	post(pair.a, wr);
	wc = next_completion(pair.a->init.send_cq);
	CHECK(wc.status != IBV_WC_SUCCESS);
	CHECK_EQ(wc.vendor_err, SRXE_CAUSE_KEY_UNKNOWN);
	pair_reconnect(pair);
}

static struct ibv_send_wr *bind_work(struct ibv_mw *mw, struct buffer *buffer)
{
	struct ibv_send_wr *wr = work(IBV_WR_BIND_MW, NOTHING, NOTHING);

	wr->bind_mw.mw = mw;
	wr->bind_mw.rkey = mw->rkey;
	wr->bind_mw.bind_info =
		(struct ibv_mw_bind_info){ buffer->mr, buffer->iova, buffer->length, ACCESS_REMOTE };
	return wr;
}

CASE(keys_of_others_can_be_neither_used_nor_found)
{
	const unsigned int access = ACCESS_ALL | IBV_ACCESS_MW_BIND;
	struct buffer *theirs = buffer_create(far->pd, PAGE, access);
	struct buffer *ours = buffer_create(near->pd, PAGE, access);
	struct ibv_mw *their_window = ibv_alloc_mw(far->pd, IBV_MW_TYPE_2);
	struct ibv_send_wr *invalidation = work(IBV_WR_LOCAL_INV, NOTHING, NOTHING);
	struct ibv_sge sge = span_sge(whole(theirs));
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_mw disguised_window = *their_window;
	struct ibv_mr disguised_region = *theirs->mr;
	struct buffer disguised = *theirs;

	disguised_window.pd = near->pd;
	disguised_region.pd = near->pd;
	disguised.mr = &disguised_region;
	expect_unknown_key(pair, work(IBV_WR_RDMA_WRITE, whole(theirs), whole(pair.b->buffer)));
	expect_unknown_key(pair, work(IBV_WR_RDMA_READ, whole(theirs), whole(pair.b->buffer)));
	expect_unknown_key(pair, bind_work(&disguised_window, ours));
	expect_unknown_key(pair, bind_work(ibv_alloc_mw(near->pd, IBV_MW_TYPE_2), &disguised));
	invalidation->invalidate_rkey = theirs->rkey;
	expect_unknown_key(pair, invalidation);
	CHECK_EQ(ibv_advise_mr(near->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1), ENOENT);

	execute(pair.b, bind_work(their_window, theirs));
	invalidation->invalidate_rkey = their_window->rkey;
	post(pair.a, invalidation);
	CHECK_EQ(next_completion(pair.a->init.send_cq).vendor_err, SRXE_CAUSE_KEY_UNKNOWN);
	pair_reconnect(pair);
	buffer_verify(theirs);
	transfer_every_kind(pair, whole(ours), whole(buffer_with_rkey(theirs, their_window->rkey)));
}

/* Each bit of a key, and of its difference from the last, is set about half of the time. */
CASE(keys_follow_no_pattern)
{
	struct buffer *buffer = buffer_unregistered(PAGE);
	int ones[2][32] = { 0 };
	uint32_t last = 0;

	for (int i = 0; i < KEYS; i++) {
		buffer_register(whole(buffer), near->pd, ACCESS_ALL);
		CHECK_OK(ibv_dereg_mr(buffer->mr));
		for (int bit = 0; bit < 32; bit++) {
			ones[0][bit] += buffer->rkey >> bit & 1;
			ones[1][bit] += (buffer->rkey - last) >> bit & 1;
		}
		last = buffer->rkey;
	}
	/* Eight standard deviations. */
	for (int bit = 0; bit < 32; bit++)
		CHECK(abs(ones[0][bit] - KEYS / 2) < KEYS / 4 && abs(ones[1][bit] - KEYS / 2) < KEYS / 4);
}

CASE(address_handle_of_another_pd_is_refused)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct ibv_ah_attr route = route_to(near, &far->gid);
	struct ibv_send_wr *wr = empty_send();

	pair.a->ah = ibv_create_ah(ibv_alloc_pd(near->context), &route);
	CHECK(pair.a->ah);
	post_receive(pair.b, whole(pair.b->buffer));
	post(pair.a, wr);
	CHECK_EQ(next_completion(pair.a->init.send_cq).vendor_err, SRXE_CAUSE_BAD_ADDRESS);
	expect_empty(pair.b->init.recv_cq);
}

static void *map_first_queue(struct host *host)
{
	/* The context's own ring has the first page. */
	return mmap(NULL, PAGE, PROT_READ, MAP_SHARED, host->context->cmd_fd, PAGE);
}

CASE(rings_of_others_cannot_be_mapped)
{
	struct ibv_cq *cq = cq_create(near, 1, NULL);

	CHECK(map_first_queue(near) != MAP_FAILED);
	CHECK(map_first_queue(far) == MAP_FAILED);
	CHECK_OK(ibv_destroy_cq(cq));
	CHECK(map_first_queue(near) == MAP_FAILED);
}

/* On the sanitizer kernel, bytes that nobody has set are not zero by luck. */
CASE(completions_show_nothing_of_the_kernel)
{
	struct ibv_cq *cq = cq_create(near, 31, NULL);
	const struct srxe_ring *ring = map_first_queue(near);
	const struct srxe_cqe *cqe = (const void *)(ring + 1);
	static const uint8_t zeros[PAGE];

	CHECK(ring != MAP_FAILED);
	CHECK(!memcmp(ring, zeros, PAGE));
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct ibv_qp_init_attr_ex init = qp_defaults(near, type);
		struct pair pair;

		init.send_cq = cq;
		init.recv_cq = cq;
		pair = connected_from(init);
		ping(pair);
		ping(reversed(pair));
		post_receive(pair.a, whole(pair.a->buffer));
		end_move(pair.a, IBV_QPS_ERR);
		CHECK_EQ(next_completion(cq).status, IBV_WC_WR_FLUSH_ERR);
	}
	CHECK_EQ(ring->producer, 9);
	for (uint32_t i = 0; i < ring->producer; i++, cqe++) {
		step("entry %u", i);
		CHECK((int64_t)cqe->owner > 0 && (int64_t)cqe->wr_id > 0);
		CHECK(!cqe->timestamp && !cqe->wallclock && !cqe->imm);
		CHECK(cqe->src_qpn >> 24 == 0 && cqe->byte_len <= END_BYTES && cqe->ipv4 <= 1);
		CHECK(!memcmp(cqe->reserved, zeros, sizeof(cqe->reserved)));
	}
	CHECK(!memcmp(cqe, zeros, (const uint8_t *)ring + PAGE - (const uint8_t *)cqe));
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What may be relied on while a transfer is under way, and from several threads at once. */
#include <stdatomic.h>
#include <string.h>

#include "case.h"

#define ROUNDS 20
#define THREADS 4
#define ADDS 100

static struct pair shared;
static atomic_int rounds_done;

CASE(fence_waits_for_the_read_before_it)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span staging = span(pair.a->buffer, 0, END_BYTES / 2);
	struct span original = span(pair.b->buffer, 0, staging.length);
	struct span copy = span(pair.b->buffer, staging.length, staging.length);
	struct ibv_send_wr *read = work(IBV_WR_RDMA_READ, staging, original);

	read->next = flagged(work(IBV_WR_RDMA_WRITE, staging, copy), IBV_SEND_FENCE);
	execute(pair.a, read);
	expect_sent(pair.a, read->next);
	model_copy(staging, original);
	model_copy(copy, original);
	pair_verify(pair);
}

CASE(read_sees_the_write_before_it)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span from = span(pair.a->buffer, 0, 30000),
		    back = span(pair.a->buffer, 30000, 30000);
	struct span remote = span(pair.b->buffer, 1, 30000);

	post(pair.a, unsignalled(work(IBV_WR_RDMA_WRITE, from, remote)));
	model_copy(remote, from);
	transfer(pair, IBV_WR_RDMA_READ, back, remote);
}

static void write_or_watch(int role)
{
	struct buffer *from = shared.a->buffer, *to = shared.b->buffer;
	const atomic_uchar *last = (void *)&to->bytes[END_BYTES - 1];

	for (int round = 1; round <= ROUNDS; round++) {
		if (role) {
			memset(to->model, round, END_BYTES);
			/* Spins, to look at the other bytes as early as it can. */
			while (*last != round)
				continue;
			for (int offset = END_BYTES - 1; offset >= 0; offset -= 61)
				CHECK_EQ(to->bytes[offset], round);
			buffer_verify(to);
			rounds_done++;
		} else {
			memset(from->bytes, round, END_BYTES);
			execute(shared.a, work(IBV_WR_RDMA_WRITE, whole(from), whole(to)));
			WAIT_UNTIL(rounds_done == round);
		}
	}
}

CASE(last_byte_of_a_write_appears_last)
{
	shared = connected(IBV_QPT_RC);
	shared.b->buffer->bytes[END_BYTES - 1] = 0;
	in_parallel(write_or_watch, 2);
}

static void transfer_or_scribble(int role)
{
	struct buffer *from = shared.a->buffer, *to = shared.b->buffer;

	for (int flip = 0; role && rounds_done < ROUNDS; flip ^= 1)
		memset(from->bytes, flip ? 0x55 : 0xaa, END_BYTES);
	for (; !role && rounds_done < ROUNDS; rounds_done++) {
		memset(to->bytes, 0, END_BYTES);
		if (rounds_done % 2)
			execute(shared.a, work(IBV_WR_RDMA_WRITE, whole(from), whole(to)));
		else
			execute(shared.b, work(IBV_WR_RDMA_READ, whole(to), whole(from)));
		for (int i = 0; i < END_BYTES; i++)
			CHECK(to->bytes[i] == 0x55 || to->bytes[i] == 0xaa);
	}
}

CASE(source_rewritten_during_the_transfer)
{
	shared = pair_create(IBV_QPT_RC);
	/* A packet whose ICRC did not match its bytes would need a retry. */
	shared.a->attr.retry_cnt = 0;
	shared.b->attr.retry_cnt = 0;
	shared.a->attr.timeout = 22;
	shared.b->attr.timeout = 22;
	memset(pair_connect(shared).a->buffer->bytes, 0x55, END_BYTES);
	in_parallel(transfer_or_scribble, 2);
}

static struct pair adders[THREADS];
static atomic_bool value_seen[THREADS * ADDS];

static void add_ones(int thread)
{
	struct span result = span(adders[thread].a->buffer, 0, 8);
	struct ibv_send_wr *add =
		work(IBV_WR_ATOMIC_FETCH_AND_ADD, result, span(adders[0].b->buffer, 0, 8));

	add->wr.atomic.compare_add = 1;
	for (int i = 0; i < ADDS; i++) {
		execute(adders[thread].a, add);
		model_accept(result);
		CHECK(model_word(result) < COUNT(value_seen));
		CHECK(!atomic_exchange(&value_seen[model_word(result)], true));
	}
}

CASE(atomics_from_several_qps_never_collide)
{
	for (int i = 0; i < THREADS; i++)
		adders[i] = connected(IBV_QPT_RC);
	memset(adders[0].b->buffer->bytes, 0, 8);
	in_parallel(add_ones, THREADS);
	model_set_word(span(adders[0].b->buffer, 0, 8), THREADS * ADDS);
	buffer_verify(adders[0].b->buffer);
}

static _Atomic uint64_t id_balance;

static void post_and_poll(int thread)
{
	for (int i = 0; i < ADDS; i++) {
		struct ibv_wc wc;

		id_balance += post(shared.a, small_write(shared, 100 * (thread * ADDS + i)))->wr_id;
		wc = next_completion(shared.a->init.send_cq);
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		id_balance -= wc.wr_id;
	}
}

CASE(threads_share_a_qp_and_a_cq)
{
	const uint32_t length = 100 * THREADS * ADDS;

	shared = connected(IBV_QPT_RC);
	in_parallel(post_and_poll, THREADS);
	CHECK_EQ(id_balance, 0);
	model_copy(span(shared.b->buffer, 0, length), span(shared.a->buffer, 0, length));
	pair_verify(shared);
}

CASE(memory_is_left_alone_once_deregistered)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct buffer *target = pair.b->buffer;
	enum ibv_wc_status status = IBV_WC_SUCCESS;

	for (int i = 0; i < QUEUE_DEPTH / 2; i++)
		post(pair.a, work(IBV_WR_RDMA_WRITE, whole(pair.a->buffer), whole(target)));
	CHECK_OK(ibv_dereg_mr(target->mr));
	buffer_refill(target);
	post(pair.a, small_write(pair, 0));
	while (status == IBV_WC_SUCCESS)
		status = next_completion(pair.a->init.send_cq).status;
	CHECK_EQ(status, IBV_WC_REM_ACCESS_ERR);
	buffer_verify(target);
}

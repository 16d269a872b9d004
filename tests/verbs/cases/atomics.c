// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Compare-and-swap and fetch-and-add. */
#include "case.h"

static void atomic(struct pair pair, enum ibv_wr_opcode opcode, uint64_t operand, uint64_t swap)
{
	struct span result = span(pair.a->buffer, 24, 8), word = span(pair.b->buffer, PAGE - 8, 8);
	struct ibv_send_wr *wr = work(opcode, result, word);

	wr->wr.atomic.compare_add = operand;
	wr->wr.atomic.swap = swap;
	transfer_work(pair, wr, result, word);
}

CASE(swap_only_on_a_match_and_add_with_carry)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span word = span(pair.b->buffer, PAGE - 8, 8);

	CHECK(far->limits.atomic_cap != IBV_ATOMIC_NONE);
	atomic(pair, IBV_WR_ATOMIC_CMP_AND_SWP, model_word(word) ^ 1ull << 63, 1);
	atomic(pair, IBV_WR_ATOMIC_CMP_AND_SWP, model_word(word) ^ 1, 1);
	atomic(pair, IBV_WR_ATOMIC_CMP_AND_SWP, model_word(word), UINT32_MAX);
	atomic(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);
	CHECK_EQ(model_word(word), 1ull << 32);
	atomic(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, -(1ull << 32) - 1, 0);
	atomic(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 0);
	CHECK_EQ(model_word(word), -1);
}

CASE(result_may_land_at_any_alignment)
{
	struct pair pair = connected(IBV_QPT_RC);

	transfer(pair, IBV_WR_ATOMIC_FETCH_AND_ADD, span(pair.a->buffer, PAGE - 3, 8),
		 span(pair.b->buffer, 0, 8));
}

CASE(queued_atomics_run_in_order)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span word = span(pair.b->buffer, 0, 8);
	struct ibv_send_wr *adds[QUEUE_DEPTH];

	for (int i = 0; i < COUNT(adds); i++) {
		struct span result = span(pair.a->buffer, 8 * i, 8);

		adds[i] = post(pair.a, work(IBV_WR_ATOMIC_FETCH_AND_ADD, result, word));
		model_atomic(adds[i], result, word);
	}
	for (int i = 0; i < COUNT(adds); i++)
		expect_sent(pair.a, adds[i]);
	pair_verify(pair);
}

CASE(misaligned_word_is_an_invalid_request)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct ibv_send_wr *wr = work(IBV_WR_ATOMIC_FETCH_AND_ADD, span(pair.a->buffer, 0, 8),
				      span(pair.b->buffer, 4, 8));

	expect_send_error(pair.a, post(pair.a, wr), IBV_WC_REM_INV_REQ_ERR);
	pair_verify(pair);
	expect_state(pair.b, IBV_QPS_ERR);
	expect_event(far, IBV_EVENT_QP_REQ_ERR, pair.b->qp);
}

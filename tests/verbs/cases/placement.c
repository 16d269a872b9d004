// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Atomic write and flush, which Linux has had since 6.2. */
#include "case.h"

#define DEVICE_FLUSH_GLOBAL (1ull << 38)
#define DEVICE_ATOMIC_WRITE (1ull << 40)

static struct pair connected_with(uint64_t capability, uint64_t operation)
{
	struct ibv_qp_init_attr_ex init;
	struct pair pair;

	require(near->features.device_cap_flags_ex & far->features.device_cap_flags_ex & capability,
		"atomic write or flush");
	extended_api = true;
	init = qp_defaults(near, IBV_QPT_RC);
	init.send_ops_flags |= operation;
	pair = pair_of(end_create_from(near, init), end_create(far, IBV_QPT_RC));
	pair.b->attr.qp_access_flags |= IBV_ACCESS_FLUSH_GLOBAL;
	return pair_connect(pair);
}

static struct ibv_qp_ex *begin(struct end *end)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_id = next_id();
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void finish(struct pair pair, enum ibv_wc_opcode opcode, enum ibv_wc_status status)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair.a->qp);
	uint64_t id = qp->wr_id;
	struct ibv_wc wc;

	CHECK_OK(ibv_wr_complete(qp));
	wc = expect_status(pair.a, pair.a->init.send_cq, id, status);
	if (status == IBV_WC_SUCCESS) {
		CHECK_EQ(wc.opcode, opcode);
		return;
	}
	pair_reconnect_after_nak(pair);
}

static void atomic_write(struct pair pair, struct span word, enum ibv_wc_status status)
{
	uint64_t value = next_id();

	ibv_wr_atomic_write(begin(pair.a), word.buffer->rkey, span_sge(word).addr, &value);
	finish(pair, IBV_WC_ATOMIC_WRITE, status);
	if (status == IBV_WC_SUCCESS)
		model_set_word(word, value);
	buffer_verify(word.buffer);
}

static void flush(struct pair pair, struct span range, uint8_t level, enum ibv_wc_status status)
{
	ibv_wr_flush(begin(pair.a), range.buffer->rkey, span_sge(range).addr, range.length,
		     IBV_FLUSH_GLOBAL, level);
	finish(pair, IBV_WC_FLUSH, status);
	buffer_verify(range.buffer);
}

CASE(atomic_write_stores_one_word)
{
	struct pair pair = connected_with(DEVICE_ATOMIC_WRITE, IBV_QP_EX_WITH_ATOMIC_WRITE);

	atomic_write(pair, span(pair.b->buffer, 0, 8), IBV_WC_SUCCESS);
	atomic_write(pair, span(pair.b->buffer, END_BYTES - 8, 8), IBV_WC_SUCCESS);
	ping(pair);
}

CASE(atomic_write_is_checked)
{
	struct pair pair = connected_with(DEVICE_ATOMIC_WRITE, IBV_QP_EX_WITH_ATOMIC_WRITE);
	struct buffer *read_only = buffer_create(far->pd, PAGE, IBV_ACCESS_REMOTE_READ);

	atomic_write(pair, span(read_only, 0, 8), IBV_WC_REM_ACCESS_ERR);
	atomic_write(pair, span(pair.b->buffer, END_BYTES, 8), IBV_WC_REM_ACCESS_ERR);
	atomic_write(pair, span(pair.b->buffer, 4, 8), IBV_WC_REM_INV_REQ_ERR);
}

CASE(flush_completes_after_the_writes_before_it)
{
	struct pair pair = connected_with(DEVICE_FLUSH_GLOBAL, IBV_QP_EX_WITH_FLUSH);
	struct buffer *target =
		buffer_create(far->pd, END_BYTES, ACCESS_ALL | IBV_ACCESS_FLUSH_GLOBAL);

	for (uint8_t level = IBV_FLUSH_RANGE; level <= IBV_FLUSH_MR; level++) {
		struct span from = span(pair.a->buffer, level, 50001),
			    into = span(target, 3, 50001);

		post(pair.a, unsignalled(work(IBV_WR_RDMA_WRITE, from, into)));
		model_copy(into, from);
		flush(pair, into, level, IBV_WC_SUCCESS);
	}
	ping(pair);
}

CASE(flush_is_checked)
{
	struct pair pair = connected_with(DEVICE_FLUSH_GLOBAL, IBV_QP_EX_WITH_FLUSH);
	struct buffer *target = buffer_create(far->pd, PAGE, ACCESS_ALL | IBV_ACCESS_FLUSH_GLOBAL);

	flush(pair, whole(pair.b->buffer), IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR);
	flush(pair, span(target, 1, PAGE), IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR);
}

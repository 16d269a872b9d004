// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sizes beyond the guest's memory, reached by mapping the same pages many times. */
#include <sys/mman.h>

#include "case.h"

/* No power of two, so that an offset which loses its high bits lands on other bytes. */
#define PERIOD (7 * HUGE_PAGE)
#define MESSAGE (2 * GIB)
#define CQ_ENTRIES 4000000
#define FLUSHED_PER_QP 16000

/* One MR: the same PERIOD bytes over and over, then a tail that has pages of its own. */
struct expanse {
	struct buffer *period;
	struct buffer *tail;
};

static struct expanse expanse_create(struct host *host, size_t length, unsigned int memfd_flags)
{
	size_t repeated = length / PERIOD * PERIOD;
	uint8_t *bytes = map_huge_aligned(length);
	int fd = memory_file(PERIOD, memfd_flags);
	struct expanse expanse = { buffer_wrap(bytes, PERIOD),
				   buffer_wrap(bytes + repeated, length - repeated) };

	CHECK(host->limits.max_mr_size >= length);
	for (size_t offset = 0; offset < repeated; offset += PERIOD)
		map_file_at(bytes + offset, PERIOD, fd);
	buffer_refill(expanse.period);
	buffer_refill(expanse.tail);
	buffer_use_mr(expanse.period, ibv_reg_mr(host->pd, bytes, length, ACCESS_ALL));
	buffer_use_mr(expanse.tail, expanse.period->mr);
	return expanse;
}

static void pin_16_gib(unsigned int memfd_flags)
{
	struct expanse remote = expanse_create(far, 16 * GIB, memfd_flags);
	struct pair pair = connected(IBV_QPT_RC);
	struct span local = whole(pair.a->buffer);

	transfer_every_kind(pair, local,
			    span(remote.tail, remote.tail->length - END_BYTES, END_BYTES));
	for (size_t offset = 4 * GIB - PAGE; offset < 15 * GIB; offset += 4 * GIB) {
		step("offset %#zx", offset);
		remote.period->iova = (uintptr_t)remote.period->bytes + offset - offset % PERIOD;
		buffer_refill(local.buffer);
		transfer(pair, IBV_WR_RDMA_WRITE, local,
			 span(remote.period, offset % PERIOD, END_BYTES));
	}
	CHECK_OK(ibv_dereg_mr(remote.tail->mr));
}

CASE(mr_of_16_gib_in_huge_pages)
{
	pin_16_gib(MFD_HUGETLB);
}

CASE(mr_of_16_gib_in_small_pages)
{
	pin_16_gib(0);
}

static void move_2_gib(enum ibv_wr_opcode opcode)
{
	struct expanse local = expanse_create(near, MESSAGE, MFD_HUGETLB);
	struct expanse remote = expanse_create(far, MESSAGE, MFD_HUGETLB);
	struct expanse *to = opcode == IBV_WR_RDMA_READ ? &local : &remote;
	struct expanse *from = to == &local ? &remote : &local;
	struct span target = span(remote.period, 0, MESSAGE);
	struct ibv_send_wr *wr = work(opcode, span(local.period, 0, MESSAGE), target);
	struct pair pair = connected(IBV_QPT_RC);
	uint64_t id = post_receive(pair.b, target);

	CHECK_EQ(near->port.max_msg_sz, MESSAGE);
	patience_seconds *= 10;
	execute(pair.a, wr);
	if (takes_receive(opcode))
		expect_received(pair.b, id, wr);
	model_copy(whole(to->period), whole(from->period));
	model_copy(whole(to->tail), whole(from->tail));
	buffer_verify(to->period);
	buffer_verify(to->tail);
}

CASE(send_of_2_gib)
{
	move_2_gib(IBV_WR_SEND);
}

CASE(write_of_2_gib)
{
	move_2_gib(IBV_WR_RDMA_WRITE_WITH_IMM);
}

CASE(read_of_2_gib)
{
	move_2_gib(IBV_WR_RDMA_READ);
}

CASE(message_beyond_2_gib_is_refused)
{
	struct buffer *source = expanse_create(near, MESSAGE, MFD_HUGETLB).period;
	/* The second sum wraps around to a small number in 32 bits. */
	struct span parts[] = { span(source, 0, 1), span(source, 0, MESSAGE),
				span(source, 0, MESSAGE) };

	for (int count = 2; count <= COUNT(parts); count++) {
		struct pair pair = connected(IBV_QPT_RC);

		expect_rejected(pair, work_list(IBV_WR_SEND, parts, count, NOTHING),
				IBV_WC_LOC_LEN_ERR);
	}
}

/* Flushed receives are the quickest source of completions. */
static void flush_receives(struct ibv_qp_init_attr_ex init, uint64_t first_id)
{
	static struct ibv_recv_wr list[FLUSHED_PER_QP];
	struct ibv_recv_wr *refused;
	struct end *end;

	init.cap = (struct ibv_qp_cap){ .max_send_wr = 1, .max_recv_wr = COUNT(list) };
	end = end_create_from(near, init);
	end_advance(end, IBV_QPS_INIT);
	for (int i = 0; i < COUNT(list); i++) {
		list[i].wr_id = first_id + i;
		list[i].next = i + 1 < COUNT(list) ? &list[i + 1] : NULL;
	}
	CHECK_OK(ibv_post_recv(end->qp, list, &refused));
	end_move(end, IBV_QPS_ERR);
}

CASE(cq_holds_4_million_completions)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	static int polled_from_qp[CQ_ENTRIES / FLUSHED_PER_QP];

	CHECK(near->limits.max_cqe >= CQ_ENTRIES);
	init.recv_cq = cq_create(near, CQ_ENTRIES, NULL);
	for (uint64_t id = 0; id < CQ_ENTRIES; id += FLUSHED_PER_QP)
		flush_receives(init, id);
	for (int i = 0; i < CQ_ENTRIES; i++) {
		uint64_t id = next_completion(init.recv_cq).wr_id;

		CHECK(id < CQ_ENTRIES);
		CHECK_EQ(id % FLUSHED_PER_QP, polled_from_qp[id / FLUSHED_PER_QP]++);
	}
	expect_no_event(near);
}

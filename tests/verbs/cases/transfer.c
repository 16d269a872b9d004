// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends, writes and reads that succeed. */
#include <string.h>
#include <sys/param.h>

#include "case.h"

static void sweep_sizes(enum ibv_qp_type type, enum ibv_wr_opcode opcode)
{
	struct pair pair = connected(type);
	uint32_t mtu = mtu_bytes(pair.a->attr.path_mtu);
	const uint32_t sizes[] = {
		0, 1, 2, 3, 4, mtu - 1, mtu, mtu + 1, 2 * mtu, 2 * mtu + 3, 61003
	};
	uint32_t header = type == IBV_QPT_UD ? GRH_BYTES : 0;

	for (int i = 0; i < COUNT(sizes) && !(header && sizes[i] > mtu); i++) {
		step("opcode %d, %u bytes", opcode, sizes[i]);
		transfer(pair, opcode, span(pair.a->buffer, 7 * i, sizes[i]),
			 span(pair.b->buffer, 13 * i + 1, sizes[i] + header));
	}
}

CASE(rc_send)
{
	sweep_sizes(IBV_QPT_RC, IBV_WR_SEND);
	sweep_sizes(IBV_QPT_RC, IBV_WR_SEND_WITH_IMM);
}

CASE(rc_write)
{
	sweep_sizes(IBV_QPT_RC, IBV_WR_RDMA_WRITE);
	sweep_sizes(IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM);
}

CASE(rc_read)
{
	sweep_sizes(IBV_QPT_RC, IBV_WR_RDMA_READ);
}

CASE(uc_send)
{
	sweep_sizes(IBV_QPT_UC, IBV_WR_SEND);
	sweep_sizes(IBV_QPT_UC, IBV_WR_SEND_WITH_IMM);
}

CASE(uc_write)
{
	sweep_sizes(IBV_QPT_UC, IBV_WR_RDMA_WRITE);
	sweep_sizes(IBV_QPT_UC, IBV_WR_RDMA_WRITE_WITH_IMM);
}

CASE(ud_send)
{
	sweep_sizes(IBV_QPT_UD, IBV_WR_SEND);
	sweep_sizes(IBV_QPT_UD, IBV_WR_SEND_WITH_IMM);
}

static void transfer_some(struct pair pair, uint32_t length)
{
	transfer_each_way(pair, span(pair.a->buffer, 1, length), span(pair.b->buffer, 2, length));
}

CASE(every_path_mtu)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	for (enum ibv_mtu mtu = pair.a->attr.path_mtu; mtu >= IBV_MTU_256; mtu--) {
		step("path MTU %u", mtu_bytes(mtu));
		pair.a->attr.path_mtu = mtu;
		pair.b->attr.path_mtu = mtu;
		pair_reconnect(pair);
		transfer_some(pair, 40001);
	}
}

CASE(psn_wraps_inside_a_message)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };

	for (int i = 0; i < COUNT(opcodes); i++) {
		struct end *a = end_create(near, IBV_QPT_RC);
		struct pair pair;

		a->attr.sq_psn = 0xfffffe;
		pair = pair_connect(pair_of(a, end_create(far, IBV_QPT_RC)));
		transfer(pair, opcodes[i], whole(a->buffer), whole(pair.b->buffer));
		ping(pair);
	}
}

CASE(qp_connected_to_itself)
{
	struct end *end = end_create(near, IBV_QPT_RC);

	transfer_each_way(pair_connect(pair_of(end, end)), span(end->buffer, 0, 9001),
			  span(end->buffer, 20000, 9001));
}

/* Uneven parts in falling order of address, so that no two can be merged. */
static uint32_t cut_up(struct span *parts, int count, struct buffer *buffer, uint32_t unit)
{
	uint32_t length = 0;

	for (int i = 0; i < count; i++) {
		parts[i] = span(buffer, (count - 1 - i) * (END_BYTES / count) + i, unit + 3 * i);
		length += parts[i].length;
	}
	return length;
}

static struct end *end_with_sges(struct host *host, int count)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(host, IBV_QPT_RC);

	init.cap.max_send_sge = count;
	init.cap.max_recv_sge = count;
	return end_create_from(host, init);
}

CASE(most_sges)
{
	int count = MIN(MIN(near->limits.max_sge_rd, near->limits.max_sge), far->limits.max_sge);
	struct pair pair = pair_of(end_with_sges(near, count), end_with_sges(far, count));
	struct span local[count], remote[count];
	struct span flat = span(pair.b->buffer, 5, cut_up(local, count, pair.a->buffer, 701));
	struct ibv_send_wr *send = work_list(IBV_WR_SEND, local, count, NOTHING);
	uint64_t id;

	pair_connect(pair);
	cut_up(remote, count, pair.b->buffer, 853);
	id = post_receive_list(pair.b, remote, count);
	execute(pair.a, send);
	expect_received(pair.b, id, send);
	model_scatter(remote, local, count);
	pair_verify(pair);

	execute(pair.a, work_list(IBV_WR_RDMA_READ, local, count, flat));
	model_scatter(local, &flat, 1);
	pair_verify(pair);

	flat.offset += 11;
	execute(pair.a, work_list(IBV_WR_RDMA_WRITE, local, count, flat));
	model_scatter(&flat, local, count);
	pair_verify(pair);
}

static void send_inline(struct pair pair, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct buffer *source = buffer_unregistered(2 * PAGE);
	struct span parts[] = { span(source, 1, length / 3),
				span(source, PAGE, length - length / 3) };
	struct span target = span(pair.b->buffer, 3, length + GRH_BYTES);
	struct ibv_send_wr *wr = work_list(opcode, parts, COUNT(parts), target);
	uint64_t id = post_receive(pair.b, target);

	step("QP type %d, opcode %d, %u bytes", pair.a->qp->qp_type, opcode, length);
	post(pair.a, flagged(wr, IBV_SEND_INLINE));
	/* The memory needs no key, and is the caller's again as soon as the post returns. */
	memset(source->bytes, 0, source->length);
	expect_sent(pair.a, wr);
	expect_received(pair.b, id, wr);
	if (pair.a->qp->qp_type == IBV_QPT_UD) {
		model_accept(span(target.buffer, target.offset, GRH_BYTES));
		target.offset += GRH_BYTES;
	}
	model_scatter(&target, parts, COUNT(parts));
	pair_verify(pair);
}

CASE(inline_data_of_512_bytes)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct ibv_qp_init_attr_ex init = qp_defaults(near, type);
		struct pair pair;
		uint32_t granted;

		init.cap.max_inline_data = 512;
		pair = connected_from(init);
		granted = pair.a->init.cap.max_inline_data;
		CHECK(granted >= 512);
		send_inline(pair, IBV_WR_SEND, 3);
		send_inline(pair, IBV_WR_SEND_WITH_IMM, 511);
		send_inline(pair, IBV_WR_SEND, MIN(granted, mtu_bytes(pair.a->attr.path_mtu)));
		if (type != IBV_QPT_UD)
			send_inline(pair, IBV_WR_RDMA_WRITE_WITH_IMM, granted);
	}
}

CASE(inline_data_longer_than_a_packet)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	struct pair pair;

	init.cap.max_inline_data = 512;
	pair = pair_of(end_create_from(near, init), end_create(far, IBV_QPT_RC));
	pair.a->attr.path_mtu = IBV_MTU_256;
	pair.b->attr.path_mtu = IBV_MTU_256;
	send_inline(pair_connect(pair), IBV_WR_SEND, 509);
}

CASE(more_reads_than_the_responder_holds)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	struct ibv_send_wr *reads[20];

	pair.a->attr.max_rd_atomic = 2;
	pair.b->attr.max_dest_rd_atomic = 2;
	pair_connect(pair);
	for (int i = 0; i < COUNT(reads); i++) {
		struct span local = span(pair.a->buffer, 3000 * i, 2999);
		struct span remote = span(pair.b->buffer, 17 * i, 2999);

		reads[i] = post(pair.a, work(IBV_WR_RDMA_READ, local, remote));
		model_copy(local, remote);
	}
	for (int i = 0; i < COUNT(reads); i++)
		expect_sent(pair.a, reads[i]);
	pair_verify(pair);
}

CASE(send_waits_for_a_receive)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM };
	struct pair pair = connected(IBV_QPT_RC);

	for (int i = 0; i < COUNT(opcodes); i++) {
		struct span from = span(pair.a->buffer, i, 9000);
		struct span into = span(pair.b->buffer, 0, 9000);
		struct ibv_send_wr *wr = post(pair.a, work(opcodes[i], from, into));

		expect_empty(pair.a->init.send_cq);
		expect_delivered(pair.b, post_receive(pair.b, into), wr, into, from);
		expect_sent(pair.a, wr);
	}
}

CASE(only_signalled_requests_complete)
{
	struct pair pair = connected(IBV_QPT_RC);
	struct span from = span(pair.a->buffer, 0, 100), into = span(pair.b->buffer, 9, 100);

	post(pair.a, unsignalled(work(IBV_WR_RDMA_WRITE, from, into)));
	model_copy(into, from);
	execute(pair.a, work(IBV_WR_RDMA_WRITE, NOTHING, into));
	pair_verify(pair);
	expect_empty(pair.a->init.send_cq);
	expect_empty(pair.b->init.recv_cq);
}

CASE(sq_sig_all_signals_everything)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	struct pair pair;
	struct span from, into;

	init.sq_sig_all = 1;
	pair = connected_from(init);
	from = span(pair.a->buffer, 0, 100);
	into = span(pair.b->buffer, 0, 100);
	transfer_work(pair, unsignalled(work(IBV_WR_RDMA_WRITE, from, into)), from, into);
}

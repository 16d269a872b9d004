// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What is particular to UD, and what UC and UD do with a message that they cannot deliver. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include "case.h"

static struct ibv_wc send_datagram(struct pair pair, uint32_t qkey)
{
	struct span from = span(pair.a->buffer, 0, 100), into = span(pair.b->buffer, 0, 200);
	struct ibv_send_wr *wr = work(IBV_WR_SEND, from, NOTHING);
	uint64_t id = post_receive(pair.b, into);

	wr->wr.ud.remote_qkey = qkey;
	execute(pair.a, wr);
	return expect_delivered(pair.b, id, wr, into, from);
}

static void check_ipv4_header(const uint8_t *grh)
{
	static const uint8_t zeros[GRH_BYTES - sizeof(struct iphdr)];
	const struct iphdr *header = (const void *)(grh + sizeof(zeros));
	uint32_t sum = 0;

	CHECK(!memcmp(grh, zeros, sizeof(zeros)));
	CHECK_EQ(header->version, 4);
	CHECK_EQ(header->protocol, IPPROTO_UDP);
	CHECK(!memcmp(&header->saddr, near->gid.raw + 12, 4));
	CHECK(!memcmp(&header->daddr, far->gid.raw + 12, 4));
	for (int i = sizeof(zeros); i < GRH_BYTES; i += 2)
		sum += grh[i] << 8 | grh[i + 1];
	CHECK_EQ(sum % 0xffff, 0);
}

static void check_ipv6_header(const struct ip6_hdr *header)
{
	CHECK_EQ(header->ip6_vfc >> 4, 6);
	CHECK_EQ(header->ip6_nxt, IPPROTO_UDP);
	CHECK(!memcmp(&header->ip6_src, &near->gid, sizeof(near->gid)));
	CHECK(!memcmp(&header->ip6_dst, &far->gid, sizeof(far->gid)));
}

CASE(receive_starts_with_the_ip_header)
{
	struct pair pair = connected(IBV_QPT_UD);

	CHECK_EQ(send_datagram(pair, QKEY).src_qp, pair.a->qp->qp_num);
	if (gid_is_ipv4(&near->gid))
		check_ipv4_header(pair.b->buffer->bytes);
	else
		check_ipv6_header((void *)pair.b->buffer->bytes);
}

/* UCX drops a datagram unless this says, as on ConnectX, that it came over UDP and which IP. */
CASE(service_level_gives_the_packet_type)
{
	CHECK_EQ(send_datagram(connected(IBV_QPT_UD), QKEY).sl, gid_is_ipv4(&near->gid) ? 0xa : 0x9);
}

CASE(reply_through_an_ah_from_the_completion)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct ibv_wc wc = send_datagram(pair, QKEY);

	pair.b->ah = ibv_create_ah_from_wc(far->pd, &wc, (void *)pair.b->buffer->bytes, PORT);
	CHECK(pair.b->ah);
	ping(reversed(pair));
}

CASE(qkey_with_the_high_bit_means_the_qps_own)
{
	send_datagram(connected(IBV_QPT_UD), 0x80000000);
}

/* The receive that @lost must not take goes to the good message behind it. */
static void expect_dropped(struct pair pair, struct ibv_send_wr *lost)
{
	struct span from = span(pair.a->buffer, 500, 77), into = span(pair.b->buffer, 0, 200);
	struct ibv_send_wr *good = work(IBV_WR_SEND, from, NOTHING);
	uint64_t id = post_receive(pair.b, into);

	execute(pair.a, lost);
	execute(pair.a, good);
	expect_delivered(pair.b, id, good, into, from);
	expect_state(pair.b, IBV_QPS_RTS);
}

CASE(wrong_qkey_is_dropped)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct ibv_send_wr *wr = work(IBV_WR_SEND, span(pair.a->buffer, 0, 100), NOTHING);

	wr->wr.ud.remote_qkey = QKEY + 1;
	expect_dropped(pair, wr);
}

CASE(datagram_for_a_connected_qp_is_dropped)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct pair other = connected(IBV_QPT_RC);
	struct ibv_send_wr *wr = work(IBV_WR_SEND, span(pair.a->buffer, 0, 100), NOTHING);

	post_receive(other.b, whole(other.b->buffer));
	wr->wr.ud.ah = pair.a->ah;
	wr->wr.ud.remote_qpn = other.b->qp->qp_num;
	expect_dropped(pair, wr);
	expect_empty(other.b->init.recv_cq);
	pair_verify(other);
}

CASE(uc_write_with_a_bad_key_is_dropped)
{
	struct pair pair = connected(IBV_QPT_UC);
	struct buffer *target = buffer_with_rkey(pair.b->buffer, pair.b->buffer->rkey ^ 1);

	expect_dropped(pair, work(IBV_WR_RDMA_WRITE, span(pair.a->buffer, 0, 9000), whole(target)));
}

CASE(send_without_a_receive_completes)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		struct pair pair = connected(type);

		execute(pair.a, work(IBV_WR_SEND, span(pair.a->buffer, 0, 100), NOTHING));
		expect_empty(pair.b->init.recv_cq);
		pair_verify(pair);
		expect_state(pair.b, IBV_QPS_RTS);
	}
}

CASE(datagram_longer_than_the_receive)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct span room = span(pair.b->buffer, 0, GRH_BYTES + 99);
	uint64_t id = post_receive(pair.b, room);

	execute(pair.a, work(IBV_WR_SEND, span(pair.a->buffer, 0, 100), NOTHING));
	expect_receive_error(pair.b, id, IBV_WC_LOC_LEN_ERR);
	model_accept(room);
	pair_verify(pair);
}

CASE(source_may_be_reused_after_the_completion)
{
	struct pair pair = connected(IBV_QPT_UD);
	struct span from = span(pair.a->buffer, 0, 1000), into = span(pair.b->buffer, 0, 1040);

	for (int i = 0; i < 20; i++) {
		struct ibv_send_wr *wr = work(IBV_WR_SEND, from, NOTHING);
		uint64_t id = post_receive(pair.b, into);

		fill_random(from.buffer->bytes, from.length, i);
		model_accept(from);
		execute(pair.a, wr);
		memset(from.buffer->bytes, 0, from.length);
		expect_delivered(pair.b, id, wr, into, from);
	}
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loads that must not starve the process's other QPs, nor the bystander, which is another program. */
#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "case.h"

#define ROCE_PORT 4791
#define BTH_BYTES 12
#define ICRC_BYTES 4
#define BATCH 256
#define DEEP 8192
#define READERS 48

static void beside_another_qp(void (*load)(void))
{
	struct pair other = connected(IBV_QPT_RC);

	do {
		load();
		ping(other);
	} while (time_remains());
}

static struct pair pairs[3];

static void expect_still_waiting(void)
{
	expect_empty(pairs[0].a->init.send_cq);
}

CASE(endless_rnr_loop)
{
	struct ibv_send_wr *wr;
	struct span from;

	for (int i = 0; i < 16; i++) {
		pairs[0] = pair_create(IBV_QPT_RC);
		pairs[0].b->attr.min_rnr_timer = 1;
		from = whole(pair_connect(pairs[0]).a->buffer);
		wr = post(pairs[0].a, work(IBV_WR_SEND, from, NOTHING));
	}
	beside_another_qp(expect_still_waiting);
	expect_delivered(pairs[0].b, post_receive(pairs[0].b, whole(pairs[0].b->buffer)), wr,
			 whole(pairs[0].b->buffer), from);
}

static void overrun_a_cq(void)
{
	static struct ibv_send_wr list[DEEP];
	struct ibv_qp_init_attr_ex init = qp_defaults(near, IBV_QPT_RC);
	struct pair pair;

	init.cap.max_send_wr = DEEP;
	init.send_cq = cq_create(near, DEEP / 2 - 1, NULL);
	pair = connected_from(init);
	list[0] = *small_write(pair, 0);
	for (int i = 1; i < DEEP; i++) {
		list[i] = list[0];
		list[i].next = NULL;
		list[i - 1].next = &list[i];
	}
	post(pair.a, list);
	expect_event(near, IBV_EVENT_CQ_ERR, init.send_cq);
	expect_event(near, IBV_EVENT_QP_FATAL, pair.a->qp);
	CHECK_OK(ibv_destroy_qp(pair.a->qp));
	CHECK_OK(ibv_destroy_cq(init.send_cq));
}

CASE(full_cq)
{
	beside_another_qp(overrun_a_cq);
}

static struct pair readers[READERS];

static void read_then_write(void)
{
	struct ibv_send_wr *lists[READERS];

	for (int i = 0; i < READERS; i++) {
		struct pair pair = readers[i];

		lists[i] = work(IBV_WR_RDMA_READ, whole(pair.a->buffer), whole(pair.b->buffer));
		lists[i]->next = small_write(pair, 0);
		post(pair.a, lists[i]);
	}
	for (int i = 0; i < READERS; i++) {
		expect_sent(readers[i].a, lists[i]);
		expect_sent(readers[i].a, lists[i]->next);
	}
}

/* Each write makes its QP answer the read at once, and netem brings them all in one batch. */
CASE(reads_with_writes_behind_them)
{
	for (int i = 0; i < READERS; i++)
		readers[i] = connected(IBV_QPT_RC);
	CHECK_OK(system("tc qdisc add dev lo root netem slot 10ms"));
	beside_another_qp(read_then_write);
	CHECK_OK(system("tc qdisc delete dev lo root"));
}

struct datagram {
	struct iphdr ip;
	struct udphdr udp;
	uint8_t bth[BTH_BYTES];
	uint8_t rest[1100];
};

static struct datagram datagrams[BATCH];
static struct mmsghdr messages[BATCH];
static int raw_socket;

static uint32_t crc32(uint32_t crc, const uint8_t *bytes, size_t length)
{
	while (length--) {
		crc ^= *bytes++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return crc;
}

static void seal(struct datagram *datagram, size_t length)
{
	struct datagram masked = *datagram;
	uint64_t ones = -1;
	uint32_t icrc;

	masked.ip.tos = -1;
	masked.ip.ttl = -1;
	masked.ip.check = -1;
	masked.udp.check = -1;
	masked.bth[4] = -1;
	icrc = ~crc32(crc32(-1, (void *)&ones, sizeof(ones)), (void *)&masked, length - ICRC_BYTES);
	memcpy((uint8_t *)datagram + length - ICRC_BYTES, &icrc, sizeof(icrc));
}

/*
 * From near to one of far's QPs. Half are well-formed sends; the others have any opcode, PSN and
 * length, and some a wrong ICRC or QP.
 */
static size_t compose(struct datagram *datagram, int index, uint64_t *seed)
{
	static const uint8_t send_only[] = { 0x04, 0x24, 0x64 };
	const struct end *victim = pairs[index % COUNT(pairs)].b;
	bool valid = index & 1;
	size_t length = offsetof(struct datagram, rest) + (valid ? 256 : random_next(seed) % 1000);
	uint32_t bth[] = {
		htonl((valid ? send_only[index % COUNT(pairs)] : random_next(seed)) << 24 | 0xffff),
		htonl((victim->qp->qp_num + (index % 16 == 2 ? 0x1000 : 0)) & 0xffffff),
		htonl(1u << 31 | ((victim->attr.rq_psn + random_next(seed) % 64 - 32) & 0xffffff)),
		htonl(QKEY),
	};

	fill_random(datagram, sizeof(*datagram), random_next(seed));
	datagram->ip = (struct iphdr){
		.version = 4, .ihl = 5, .tot_len = htons(length), .id = htons(index + 1),
		.frag_off = htons(IP_DF), .ttl = 64, .protocol = IPPROTO_UDP,
	};
	memcpy(&datagram->ip.saddr, near->gid.raw + 12, 4);
	memcpy(&datagram->ip.daddr, far->gid.raw + 12, 4);
	datagram->udp = (struct udphdr){ .source = htons(0xc000), .dest = htons(ROCE_PORT),
					 .len = htons(length - sizeof(datagram->ip)) };
	memcpy((uint8_t *)datagram + offsetof(struct datagram, bth), bth, sizeof(bth));
	if (index % 16 != 4)
		seal(datagram, length);
	return length;
}

static void send_batch(void)
{
	for (int i = 0; i < COUNT(pairs); i++) {
		struct end *victim = pairs[i].b;
		struct span room = whole(victim->buffer);

		end_move(victim, IBV_QPS_RESET);
		end_advance(victim, IBV_QPS_RTS);
		while (!try_post_receive(victim, 0, &room, 1))
			continue;
	}
	for (int i = 0; i < 8; i++)
		CHECK_EQ(sendmmsg(raw_socket, messages, BATCH, 0), BATCH);
}

CASE(flood_of_valid_and_invalid_packets)
{
	static struct iovec pieces[BATCH];
	struct sockaddr_in to = { .sin_family = AF_INET };
	uint64_t seed = 1;

	CHECK(gid_is_ipv4(&far->gid));
	memcpy(&to.sin_addr, far->gid.raw + 12, 4);
	raw_socket = socket(AF_INET, SOCK_RAW, IPPROTO_RAW);
	for (int i = 0; i < COUNT(pairs); i++)
		pairs[i] = connected(IBV_QPT_RC + i);
	for (int i = 0; i < BATCH; i++) {
		pieces[i] = (struct iovec){ &datagrams[i], compose(&datagrams[i], i, &seed) };
		messages[i].msg_hdr = (struct msghdr){ .msg_name = &to, .msg_namelen = sizeof(to),
						       .msg_iov = &pieces[i], .msg_iovlen = 1 };
	}
	beside_another_qp(send_batch);
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two processes send each other a seeded mix of every operation that the service has. After each
 * round both check every completion and all their memory, so that a message which is lost,
 * repeated, reordered or misplaced is noticed.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "channel.h"
#include "plan.h"

#define USAGE "rc|rc-push|uc|ud|multicast SEED ROUNDS ACK_TIMEOUT [SERVER]"
#define MULTICAST_QP 0xffffff
/* Close enough to 2^24 that every run wraps. */
#define FIRST_PSN 0xffffc0

struct greeting {
	union ibv_gid gid;
	uint64_t iova;
	uint32_t rkey;
	uint32_t qp_number;
};

static const struct service {
	const char *name;
	enum ibv_qp_type type;
	enum repertoire repertoire;
	bool multicast;
} services[] = {
	{ "rc", IBV_QPT_RC, EVERY_OPERATION, false },
	{ "rc-push", IBV_QPT_RC, SENDS_AND_WRITES, false },
	{ "uc", IBV_QPT_UC, SENDS_AND_WRITES, false },
	{ "ud", IBV_QPT_UD, SENDS, false },
	{ "multicast", IBV_QPT_UD, SENDS, true },
};

static struct end *end;
static struct plan outgoing, incoming;
static int channel;

static const struct service *find_service(const char *name)
{
	for (int i = 0; i < COUNT(services); i++)
		if (!strcmp(services[i].name, name))
			return &services[i];
	usage_error(USAGE);
}

static void prepare_plans(const struct service *service, uint64_t my_seed, uint64_t their_seed)
{
	struct buffer *mine = buffer_create(near->pd, MEMORY_BYTES, ACCESS_ALL);
	struct buffer *theirs = buffer_wrap(NULL, MEMORY_BYTES);
	enum ibv_qp_type type = service->type;

	fill_random(mine->bytes, MEMORY_BYTES, my_seed);
	model_accept(whole(mine));
	fill_random(theirs->model, MEMORY_BYTES, their_seed);
	outgoing = (struct plan){
		.type = type,
		.repertoire = service->repertoire,
		.max_length = type == IBV_QPT_UD ? mtu_bytes(end->attr.path_mtu) : MAX_MESSAGE,
		.random = ~my_seed,
		.requester = mine,
		.responder = theirs,
	};
	incoming = outgoing;
	incoming.random = ~their_seed;
	incoming.requester = theirs;
	incoming.responder = mine;
}

static void meet(const struct service *service, bool client)
{
	struct greeting theirs, mine = {
		.gid = near->gid,
		.iova = outgoing.requester->iova,
		.rkey = outgoing.requester->rkey,
		.qp_number = end->qp->qp_num,
	};

	if (service->multicast) {
		mine.gid = multicast_group(near, 1 + client);
		mine.qp_number = MULTICAST_QP;
		CHECK_OK(ibv_attach_mcast(end->qp, &mine.gid, 0));
	}
	channel_swap(channel, &mine, &theirs, sizeof(mine));
	outgoing.responder->iova = theirs.iova;
	outgoing.responder->rkey = theirs.rkey;
	end->attr.sq_psn = FIRST_PSN;
	end_aim(end, &theirs.gid, theirs.qp_number, FIRST_PSN);
	end_advance(end, IBV_QPS_RTS);
}

static void post_receives(void)
{
	for (int i = 0; i < ROUND_MESSAGES; i++) {
		struct message *message = &incoming.messages[i];

		if (takes_receive(message->wr->opcode))
			message->receive_id =
				post_receive_list(end, message->receive, message->receive_count);
	}
}

static void post_requests(int chain_length)
{
	for (int first = 0; first < ROUND_MESSAGES; first += chain_length) {
		for (int i = first + 1; i < first + chain_length; i++)
			outgoing.messages[i - 1].wr->next = outgoing.messages[i].wr;
		post(end, outgoing.messages[first].wr);
	}
}

static void check_completions(unsigned long round)
{
	for (int i = 0; i < ROUND_MESSAGES; i++) {
		const struct message *sent = &outgoing.messages[i];
		const struct message *received = &incoming.messages[i];

		step("round %lu, message %d", round, i);
		if (sent->wr->send_flags & IBV_SEND_SIGNALED)
			expect_sent(end, sent->wr);
		if (received->receive_id)
			expect_received(end, received->receive_id, received->wr);
		if (received->header.buffer)
			model_accept(received->header);
	}
}

static void run_round(unsigned long round)
{
	bool receiver_not_ready = outgoing.type == IBV_QPT_RC && round % 4 == 3;

	plan_round(&outgoing);
	plan_round(&incoming);
	if (!receiver_not_ready)
		post_receives();
	channel_barrier(channel);
	post_requests(1 << round % 6);
	if (receiver_not_ready)
		post_receives();
	check_completions(round);
	buffer_verify(outgoing.requester);
}

int main(int argc, char **argv)
{
	int first = parse_options(argc, argv, USAGE);
	const struct service *service;
	unsigned long seed, rounds;
	char **operands = argv + first;
	bool client = argc - first == 5;

	if (argc - first != 4 && !client)
		usage_error(USAGE);
	service = find_service(operands[0]);
	seed = 2 * strtoul(operands[1], NULL, 0);
	rounds = strtoul(operands[2], NULL, 0);

	open_hosts();
	end = end_create(near, service->type);
	end->attr.timeout = atoi(operands[3]);
	prepare_plans(service, seed + client, seed + !client);
	channel = channel_open(operands[4]);
	meet(service, client);
	for (unsigned long round = 0; round < rounds; round++)
		run_round(round);

	/* A late duplicate would take this receive or change memory. */
	post_receive(end, span(outgoing.requester, INBOX_START, MAX_MESSAGE));
	channel_barrier(channel);
	expect_empty(end->init.recv_cq);
	expect_empty(end->init.send_cq);
	buffer_verify(outgoing.requester);
	printf("verified %lu messages each way\n", rounds * ROUND_MESSAGES);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holds one of every object, with traffic running, while a command takes the near device away.
 * The command must finish, the process must be told, and its verbs must then fail, not crash.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define USAGE "COMMAND [ARGUMENT...]"

struct flow {
	struct pair pair;
	struct ibv_send_wr *wr;
	unsigned long completed;
};

static struct flow flows[5];

static struct flow flow_of(struct pair pair, enum ibv_wr_opcode opcode, uint32_t length)
{
	ping(pair);
	return (struct flow){
		.pair = pair,
		.wr = work(opcode, span(pair.a->buffer, 0, length), whole(pair.b->buffer)),
	};
}

static void create_flows(void)
{
	struct ibv_qp_init_attr_ex shared = qp_defaults(near, IBV_QPT_RC);
	struct ibv_comp_channel *channel = ibv_create_comp_channel(near->context);
	struct pair inward;

	shared.srq = srq_create(near, QUEUE_DEPTH, 1);
	shared.recv_cq = cq_create(near, 4 * QUEUE_DEPTH, channel);
	CHECK_OK(ibv_req_notify_cq(shared.recv_cq, 0));
	CHECK(ibv_alloc_mw(near->pd, IBV_MW_TYPE_2));
	inward = pair_connect(pair_of(end_create(far, IBV_QPT_RC), end_create_from(near, shared)));

	flows[0] = flow_of(inward, IBV_WR_SEND, END_BYTES / 4);
	flows[1] = flow_of(connected(IBV_QPT_RC), IBV_WR_RDMA_WRITE, END_BYTES / 4);
	flows[2] = flow_of(connected(IBV_QPT_RC), IBV_WR_RDMA_READ, END_BYTES / 4);
	flows[3] = flow_of(connected(IBV_QPT_UC), IBV_WR_SEND, 3000);
	flows[4] = flow_of(connected(IBV_QPT_UD), IBV_WR_SEND, 200);
}

/* Ignores every error: the device may go at any moment. Returns the least work any flow did. */
static unsigned long push_traffic(void)
{
	unsigned long least = -1;

	for (struct flow *flow = flows; flow < flows + COUNT(flows); flow++) {
		struct span room = whole(flow->pair.b->buffer);
		struct ibv_wc wc[8];
		int polled;

		try_post_receive(flow->pair.b, 0, &room, 1);
		try_post(flow->pair.a, flow->wr);
		ibv_poll_cq(flow->pair.b->init.recv_cq, COUNT(wc), wc);
		polled = ibv_poll_cq(flow->pair.a->init.send_cq, COUNT(wc), wc);
		for (int i = 0; i < polled; i++)
			flow->completed += wc[i].status == IBV_WC_SUCCESS;
		if (flow->completed < least)
			least = flow->completed;
	}
	return least;
}

static bool finished_under_traffic(pid_t command)
{
	int status;

	push_traffic();
	if (!waitpid(command, &status, WNOHANG))
		return false;
	CHECK_OK(status);
	return true;
}

static bool told_of_removal(void)
{
	struct ibv_async_event event;

	return take_event(near, &event) && event.event_type == IBV_EVENT_DEVICE_FATAL;
}

/* A program that only posts and polls never reads the event, and must not spin for ever. */
static bool data_path_reports_removal(struct flow *flow)
{
	struct ibv_wc wc;
	int polled = ibv_poll_cq(flow->pair.a->init.send_cq, 1, &wc);

	return polled < 0 || (polled && wc.status != IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	int first = parse_options(argc, argv, USAGE);
	struct flow *writes = &flows[1];
	pid_t command;

	if (first == argc)
		usage_error(USAGE);
	open_hosts();
	create_flows();
	WAIT_UNTIL(push_traffic() >= 10);
	CHECK_OK(posix_spawnp(&command, argv[first], NULL, NULL, argv + first, environ));
	WAIT_UNTIL(finished_under_traffic(command));
	WAIT_UNTIL(told_of_removal());

	for (int i = 0; i < 2 * QUEUE_DEPTH; i++)
		push_traffic();
	CHECK(try_post(writes->pair.a, writes->wr));
	CHECK(!ibv_alloc_pd(near->context));
	printf("told by event\n");
	WAIT_UNTIL(data_path_reports_removal(writes));
	printf("told by polling\n");
	CHECK_OK(ibv_destroy_qp(writes->pair.a->qp));
	CHECK_OK(ibv_close_device(near->context));
	return 0;
}

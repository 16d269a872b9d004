// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A verbs program that knows nothing of faults. It takes the steps that its arguments name on a
 * pair of QPs, and prints what it sees. "!TEXT" runs a shell, with the QPs' numbers in $A and $B.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define USAGE		"STEP..."
#define NUMBERED	30
#define END_MARK	UINT32_MAX
#define MESSAGE_BYTES	5000

static struct pair pair;

static void export_number(const char *name, const struct end *end)
{
	char number[16];

	snprintf(number, sizeof(number), "%u", end->qp->qp_num);
	CHECK_OK(setenv(name, number, true));
}

static void use(struct pair created)
{
	pair = pair_connect(created);
	export_number("A", pair.a);
	export_number("B", pair.b);
}

static void connect_rc(void)
{
	use(pair_create(IBV_QPT_RC));
}

static void connect_rc_with_two_rnr_retries(void)
{
	struct pair created = pair_create(IBV_QPT_RC);

	created.a->attr.rnr_retry = 2;
	use(created);
}

static void connect_uc(void)
{
	use(pair_create(IBV_QPT_UC));
}

static void connect_ud(void)
{
	use(pair_create(IBV_QPT_UD));
}

static void verify(void)
{
	transfer_every_kind(pair, whole(pair.a->buffer), whole(pair.b->buffer));
	puts("verified");
}

static void start_send(uint32_t length)
{
	post_receive(pair.b, whole(pair.b->buffer));
	post(pair.a, work(IBV_WR_SEND, span(pair.a->buffer, 0, length), NOTHING));
}

static void send_one(void)
{
	struct ibv_wc wc;

	start_send(MESSAGE_BYTES);
	wc = next_completion(pair.a->init.send_cq);
	printf("status %d\n", wc.status);
	if (!wc.status)
		CHECK_EQ(next_completion(pair.b->init.recv_cq).byte_len, MESSAGE_BYTES);
}

static void post_only(void)
{
	start_send(MESSAGE_BYTES);
}

/* The second QP is the one whose doorbell a provider remembers. */
static void stream_and_destroy(void)
{
	struct pair other = connected(IBV_QPT_UC);

	for (int round = 0; round < 10; round++) {
		pair = connected(IBV_QPT_UC);
		for (int i = 0; i < NUMBERED; i++)
			post_receive(pair.b, whole(pair.b->buffer));
		for (int i = 0; i < NUMBERED; i++)
			post(pair.a, unsignalled(empty_send()));
		post(other.a, unsignalled(empty_send()));
		CHECK_OK(ibv_destroy_qp(pair.a->qp));
		expect_empty(pair.b->init.recv_cq);
	}
	printf("nothing arrived\n");
}

static void reset_and_receive(void)
{
	end_move(pair.a, IBV_QPS_RESET);
	printf("received %u bytes\n", next_completion(pair.b->init.recv_cq).byte_len);
}

static void print_event(struct host *host)
{
	struct ibv_async_event event;

	WAIT_UNTIL(take_event(host, &event));
	puts(ibv_event_type_str(event.event_type));
}

static void near_event(void)
{
	print_event(near);
}

static void far_event(void)
{
	print_event(far);
}

static void send_and_reuse(bool too_early)
{
	uint8_t *buffer = pair.a->buffer->bytes, meant[MESSAGE_BYTES];

	memset(meant, 'a', sizeof(meant));
	memcpy(buffer, meant, sizeof(meant));
	start_send(sizeof(meant));
	if (too_early)
		memset(buffer, 'b', sizeof(meant));
	CHECK_OK(next_completion(pair.a->init.send_cq).status);
	memset(buffer, 'b', sizeof(meant));
	CHECK_OK(next_completion(pair.b->init.recv_cq).status);
	puts(memcmp(pair.b->buffer->bytes, meant, sizeof(meant)) ? "garbled" : "intact");
}

static void reuse_early(void)
{
	send_and_reuse(true);
}

static void reuse_in_time(void)
{
	send_and_reuse(false);
}

static void send_number(uint32_t number)
{
	struct ibv_send_wr *wr = work(IBV_WR_SEND_WITH_IMM, span(pair.a->buffer, 0, 100), NOTHING);

	wr->imm_data = number;
	execute(pair.a, wr);
}

/* Sends the numbers from 1 on, with receives enough for each to arrive twice. */
static void count(void)
{
	for (int i = 0; i < 2 * NUMBERED + 1; i++)
		post_receive(pair.b, whole(pair.b->buffer));
	for (int number = 1; number <= NUMBERED; number++)
		send_number(number);
}

/* Prints the numbers that arrive before a mark that is sent now. */
static void recount(void)
{
	struct ibv_wc wc;

	send_number(END_MARK);
	while (wc = next_completion(pair.b->init.recv_cq), wc.imm_data != END_MARK) {
		CHECK_OK(wc.status);
		printf("%u ", wc.imm_data);
	}
	putchar('\n');
}

static void misconfigure(void)
{
	struct end *end = end_create(near, IBV_QPT_RC);
	int init = required_attributes(IBV_QPT_RC, IBV_QPS_INIT);

	export_number("A", end);
	CHECK_EQ(try_modify(end, IBV_QPS_RTS, 0), EINVAL);
	CHECK_EQ(try_modify(end, IBV_QPS_INIT, init & ~IBV_QP_ACCESS_FLAGS), EINVAL);
	CHECK_EQ(try_modify(end, IBV_QPS_INIT, init | IBV_QP_QKEY), EINVAL);
	end->attr.pkey_index = 1;
	CHECK_EQ(try_modify(end, IBV_QPS_INIT, init), EINVAL);
}

static void write_out_of_range(void)
{
	struct span beyond = span(pair.b->buffer, END_BYTES - 1, 2);

	expect_send_error(pair.a, post(pair.a, work(IBV_WR_RDMA_WRITE, span(pair.a->buffer, 0, 2), beyond)),
			  IBV_WC_REM_ACCESS_ERR);
	expect_state(pair.b, IBV_QPS_ERR);
}

static void send_to_group(void)
{
	union ibv_gid group = multicast_group(near, 1);
	struct ibv_send_wr *wr = empty_send();

	wr->wr.ud.ah = ah_to(near, &group);
	wr->wr.ud.remote_qpn = 0xffffff;
	wr->wr.ud.remote_qkey = QKEY;
	execute(pair.a, wr);
}

static void send_2000_bytes(void)
{
	start_send(2000);
	printf("status %d\n", next_completion(pair.a->init.send_cq).status);
}

static const struct {
	const char *name;
	void (*take)(void);
} steps[] = {
	{ "rc", connect_rc },
	{ "rc-two-rnr-retries", connect_rc_with_two_rnr_retries },
	{ "uc", connect_uc },
	{ "ud", connect_ud },
	{ "verify", verify },
	{ "send", send_one },
	{ "post", post_only },
	{ "reset-and-receive", reset_and_receive },
	{ "stream-and-destroy", stream_and_destroy },
	{ "near-event", near_event },
	{ "far-event", far_event },
	{ "reuse-early", reuse_early },
	{ "reuse-in-time", reuse_in_time },
	{ "count", count },
	{ "recount", recount },
	{ "misconfigure", misconfigure },
	{ "write-out-of-range", write_out_of_range },
	{ "send-to-group", send_to_group },
	{ "send-2000-bytes", send_2000_bytes },
};

static void take_step(const char *name)
{
	step("%s", name);
	if (*name == '!') {
		CHECK_OK(system(name + 1));
		return;
	}
	for (size_t i = 0; i < COUNT(steps); i++) {
		if (!strcmp(name, steps[i].name)) {
			steps[i].take();
			return;
		}
	}
	usage_error(USAGE);
}

int main(int argc, char **argv)
{
	int first = parse_options(argc, argv, USAGE);

	setlinebuf(stdout);
	open_hosts();
	for (int i = first; i < argc; i++)
		take_step(argv[i]);
	return 0;
}

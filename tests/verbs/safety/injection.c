// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Calls each verb with its first allocation or copy failing, then its second, until none is left.
 * A failure must leave nothing behind and everything working. Needs CONFIG_FAULT_INJECTION.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "objects.h"

#define FAILSLAB "/sys/kernel/debug/failslab/"

static int fail_nth, nth, refusals;
static bool reached;

static void arm(void)
{
	CHECK(dprintf(fail_nth, "%d", nth) > 0);
}

/* Returns @error. */
static int disarm(int error)
{
	char left[16] = "";

	/* The failure may be still to come, and then hits these. */
	reached = pread(fail_nth, left, sizeof(left) - 1, 0) > 0 && !atoi(left);
	while (write(fail_nth, "0", 1) != 1)
		continue;
	CHECK(reached || !error);
	refusals += !!error;
	return error;
}

/* Evaluates to the error of a call that returns one. */
#define INJECT(call) (arm(), disarm(call))

static void at_each_step(const char *verb, void (*attempt)(void))
{
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	require(fail_nth >= 0, "a kernel with fault injection");
	refusals = 0;
	for (nth = 1, reached = true; reached; nth++) {
		step("%s, failure %d", verb, nth);
		attempt();
	}
	printf("%s: %d steps, %d refusals\n", verb, nth - 2, refusals);
	CHECK(refusals);
	close(fail_nth);
}

static const struct kind *kind;
static struct pair pair;

static void create(void)
{
	long pinned = pinned_kib();
	void *object;

	arm();
	object = kind->create();
	if (!disarm(!object))
		CHECK_OK(kind->destroy(object));
	CHECK_EQ(pinned_kib(), pinned);
}

CASE(creation)
{
	/*
	 * For any driver, ib_create_qp_user() keeps its reference to the domain if it cannot
	 * allocate an XRC target's handle, and the core warns when the process ends.
	 */
	for (kind = kinds(); kind->name; kind++)
		if (kind != kind_called("XRC target"))
			at_each_step(kind->name, create);
	ping(connected(IBV_QPT_RC));
}

static enum ibv_qp_type qp_type;
static enum ibv_qp_state target;

static void try_step_to_target(struct end *end)
{
	int mask = IBV_QP_STATE | required_attributes(qp_type, target);

	end_advance(end, target - 1);
	end->attr.qp_state = target;
	if (INJECT(ibv_modify_qp(end->qp, &end->attr, mask)))
		CHECK_EQ(end_query(end).qp_state, target - 1);
}

/* A new QP each time, since some of what a modification allocates stays for the next. */
static void modify_qp(void)
{
	struct end *end = pair.a;

	CHECK_OK(ibv_destroy_qp(end->qp));
	end->qp = ibv_create_qp_ex(near->context, &end->init);
	CHECK(end->qp);
	end_move(pair.b, IBV_QPS_RESET);
	pair_of(end, pair.b);
	try_step_to_target(end);
	ping(pair_connect(pair));
}

CASE(qp_modification)
{
	for (qp_type = IBV_QPT_RC; qp_type <= IBV_QPT_UD; qp_type++) {
		pair = pair_create(qp_type);
		for (target = IBV_QPS_INIT; target <= IBV_QPS_RTS; target++)
			at_each_step("modify QP", modify_qp);
	}
}

/* An XRC QP is half of a connection, so it is only shown to reach RTS. */
static void modify_xrc_qp(void)
{
	struct end *end = pair.a;

	end->qp = kind->create();
	CHECK(end->qp);
	try_step_to_target(end);
	end_advance(end, IBV_QPS_RTS);
	CHECK_OK(kind->destroy(end->qp));
}

CASE(xrc_qp_modification)
{
	pair = pair_create(IBV_QPT_RC);
	for (qp_type = IBV_QPT_XRC_SEND; qp_type <= IBV_QPT_XRC_RECV; qp_type++) {
		kind = kind_called(qp_type == IBV_QPT_XRC_SEND ? "XRC initiator" : "XRC target");
		for (target = IBV_QPS_INIT; target <= IBV_QPS_RTS; target++)
			at_each_step(kind->name, modify_xrc_qp);
	}
}

/*
 * The kernel retries a single failure here. The first number after loading needs several nodes
 * of the table; this grants one, and the leak scan looks for it.
 */
CASE(memory_ends_within_the_table_of_qps)
{
	static const struct {
		const char *path;
		long value;
	} settings[] = {
		{ "/sys/kernel/slab/radix_tree_node/failslab", 1 },
		{ FAILSLAB "cache-filter", 1 },
		{ FAILSLAB "task-filter", 1 },
		{ FAILSLAB "times", 1000 },
		{ FAILSLAB "space", 1000 },
		{ FAILSLAB "probability", 100 },
	};
	int chosen = open("/proc/self/make-it-fail", O_WRONLY);
	void *qp;

	kind = kind_called("RC QP");
	for (int i = 0; i < COUNT(settings); i++)
		write_number(settings[i].path, settings[i].value);
	CHECK_EQ(write(chosen, "1", 1), 1);
	qp = kind->create();
	CHECK_EQ(write(chosen, "0", 1), 1);
	/* The filters go last. */
	for (int i = COUNT(settings); i--;)
		write_number(settings[i].path, 0);
	CHECK(!qp);
}

static void connect_to_new_queues(void)
{
	struct ibv_qp_init_attr_ex init = qp_defaults(far, IBV_QPT_RC);

	init.recv_cq = cq_create(far, 4, NULL);
	init.srq = srq_create(far, 4, 1);
	pair = connected_to(init);
}

/* If the kernel has moved a queue and the provider could not follow, the queue says EIO. */
static void resize_cq(void)
{
	struct ibv_send_wr *wr = empty_send();
	struct ibv_wc wc;
	uint64_t id;
	int refused;

	connect_to_new_queues();
	id = post_receive(pair.b, whole(pair.b->buffer));
	execute(pair.a, wr);
	refused = INJECT(ibv_resize_cq(pair.b->init.recv_cq, 100));
	expect_received(pair.b, id, wr);
	if (!refused || ibv_poll_cq(pair.b->init.recv_cq, 1, &wc) != -EIO)
		ping(pair);
}

static void resize_srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = 200 };
	struct ibv_send_wr *wr = empty_send();
	int refused, error;
	struct span room;
	uint64_t id;

	connect_to_new_queues();
	room = whole(pair.b->buffer);
	id = post_receive(pair.b, room);
	refused = INJECT(ibv_modify_srq(pair.b->init.srq, &attr, IBV_SRQ_MAX_WR));
	execute(pair.a, wr);
	expect_received(pair.b, id, wr);
	error = try_post_receive(pair.b, ++id, &room, 1);
	if (refused && error == EIO)
		return;
	CHECK_OK(error);
	execute(pair.a, wr);
	expect_received(pair.b, id, wr);
}

static void moderate_cq(void)
{
	struct ibv_modify_cq_attr attr = { IBV_CQ_ATTR_MODERATE, { 4, 10 } };

	INJECT(ibv_modify_cq(pair.b->init.recv_cq, &attr));
	ping(pair);
}

CASE(queue_resizing)
{
	at_each_step("resize CQ", resize_cq);
	at_each_step("resize SRQ", resize_srq);
	connect_to_new_queues();
	at_each_step("modify CQ", moderate_cq);
}

static unsigned int paging;

static void reregister(void)
{
	struct buffer *old = buffer_create(far->pd, PAGE, ACCESS_ALL | paging);
	struct buffer *new = buffer_unregistered(PAGE);
	struct ibv_mr *mr = old->mr;
	struct buffer *live = INJECT(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
						  new->bytes, PAGE, 0)) ? old : new;
	struct span local = span(pair.a->buffer, 0, PAGE);

	/* A reply that cannot be copied out fails a change that has been made. */
	if (live == new) {
		buffer_use_mr(live, mr);
		transfer_every_kind(pair, local, whole(live));
	}
	CHECK_OK(ibv_dereg_mr(mr));
}

/* The right to write makes the driver pin the pages anew. */
static void change_rights_and_pd(void)
{
	struct buffer *buffer = buffer_create(ibv_alloc_pd(far->context), PAGE, 0);
	int changes = IBV_REREG_MR_CHANGE_ACCESS | IBV_REREG_MR_CHANGE_PD;

	if (!INJECT(ibv_rereg_mr(buffer->mr, changes, far->pd, NULL, 0, ACCESS_ALL))) {
		buffer_use_mr(buffer, buffer->mr);
		transfer_every_kind(pair, span(pair.a->buffer, 0, PAGE), whole(buffer));
	}
	CHECK_OK(ibv_dereg_mr(buffer->mr));
}

static void prefetch(void)
{
	struct buffer *buffer = buffer_wrap(map_anonymous(2 * PAGE), 2 * PAGE);
	struct ibv_sge sge;

	buffer_register(whole(buffer), far->pd, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);
	sge = span_sge(whole(buffer));
	INJECT(ibv_advise_mr(far->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
			     IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1));
	transfer_every_kind(pair, span(pair.a->buffer, 0, buffer->length), whole(buffer));
	CHECK_OK(ibv_dereg_mr(buffer->mr));
}

CASE(region_changes)
{
	long pinned;

	pair = connected(IBV_QPT_RC);
	pinned = pinned_kib();
	at_each_step("reregister", reregister);
	at_each_step("change rights and PD", change_rights_and_pd);
	paging = IBV_ACCESS_ON_DEMAND;
	at_each_step("reregister on demand", reregister);
	at_each_step("prefetch", prefetch);
	CHECK_EQ(pinned_kib(), pinned);
}

static void attach(void)
{
	union ibv_gid group = multicast_group(near, 1);

	if (!INJECT(ibv_attach_mcast(pair.a->qp, &group, 0)))
		CHECK_OK(ibv_detach_mcast(pair.a->qp, &group, 0));
}

CASE(multicast_attachment)
{
	pair = connected(IBV_QPT_UD);
	at_each_step("attach", attach);
	ping(pair);
	CHECK_OK(ibv_destroy_qp(pair.a->qp));
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What was posted leaves before its QP or address handle goes, also if the lease that held its
 * doorbell back is just then ending on another CPU. This needs two CPUs.
 */
#include <unistd.h>

#include "../../../uapi/rdma/srxe-abi.h"
#include "case.h"

#define STREAM (QUEUE_DEPTH - 1)

static struct pair pair;
static void (*destroy_and_replace)(void);

static void post_stream(void)
{
	struct ibv_send_wr *wr = empty_send();

	for (int i = 0; i <= STREAM; i++)
		post_receive(pair.b, span(pair.b->buffer, 0, GRH_BYTES));
	for (int i = 0; i < STREAM; i++)
		post(pair.a, wr);
}

static void end_stream(void)
{
	static uint64_t seed = 1;
	uint64_t due = now_ns() + random_next(&seed) % (2 * SRXE_LEASE_NS);

	while (now_ns() < due)
		continue;
	post(pair.a, empty_send());
	destroy_and_replace();
	for (int i = 0; i <= STREAM; i++)
		CHECK_OK(next_completion(pair.b->init.recv_cq).status);
	/* Lets this CPU's lease and packets end. A send that waits behind them may fail. */
	usleep(2 * SRXE_LEASE_NS / 1000);
}

static void race(void (*ending)(void))
{
	pair = connected(IBV_QPT_UD);
	ping(pair);
	destroy_and_replace = ending;
	alternate_cpus(post_stream, end_stream);
}

static void replace_address_handle(void)
{
	CHECK_OK(ibv_destroy_ah(pair.a->ah));
	for (int i = 0; i <= STREAM; i++)
		CHECK_OK(next_completion(pair.a->init.send_cq).status);
	pair.a->ah = ah_to(near, &far->gid);
}

CASE(of_an_address_handle)
{
	race(replace_address_handle);
}

static void replace_qp(void)
{
	CHECK_OK(ibv_destroy_qp(pair.a->qp));
	pair.a->qp = ibv_create_qp_ex(near->context, &pair.a->init);
	CHECK(pair.a->qp);
	end_advance(pair.a, IBV_QPS_RTS);
}

CASE(of_a_qp)
{
	race(replace_qp);
}

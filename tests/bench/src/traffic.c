// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Streams are counted where they complete, but sends where they arrive: some may be dropped. */
#include <sys/mman.h>

#include "beside.h"
#include "channel.h"
#include "finish.h"
#include "meter.h"
#include "requests.h"
#include "rig.h"
#include "tests.h"

#define POLL_BATCH 16
#define SENDS_PER_SIGNAL 16

static uint64_t round_began_ns;
static long sends_in_flight;
static bool owes_request;

static void stream_turn(void)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = reap(completions, POLL_BATCH);

	for (struct ibv_wc *wc = completions; wc < completions + count; wc++) {
		if (wc->opcode & IBV_WC_RECV) {
			meter_count(wc->wr_id, 1);
			post_one_receive(wc->wr_id);
			continue;
		}
		if (!operation->takes_receive)
			meter_count(wc->wr_id, settings.batch);
		beside_add(settings.batch * settings.size);
		post_operations(wc->wr_id, settings.batch, true);
	}
}

static void request(void)
{
	if (settings.refault)
		CHECK_OK(madvise(rig.sink, settings.size, MADV_DONTNEED));
	round_began_ns = now_ns();
	post_operations(0, 1, !operation->takes_receive || !(++sends_in_flight % SENDS_PER_SIGNAL));
	owes_request = false;
}

/* A send's round ends with the server's answer, any other's with its own completion. */
static void latency_turn(void)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = reap(completions, POLL_BATCH), received = 0;

	for (struct ibv_wc *wc = completions; wc < completions + count; wc++) {
		if (wc->opcode & IBV_WC_RECV) {
			received++;
		} else if (operation->takes_receive) {
			sends_in_flight -= SENDS_PER_SIGNAL;
			continue;
		}
		if (!settings.serve)
			meter_time(round_began_ns);
		owes_request = !meter_closed;
	}
	if (owes_request && sends_in_flight < settings.depth)
		request();
	while (received--)
		post_one_receive(0);
}

static void fill_receive_queues(void)
{
	for (int qp = 0; qp < (rig.srq ? 1 : settings.qps); qp++)
		for (int i = 0; i < rig.receives; i++)
			post_one_receive(qp);
}

static void fill_send_queues(void)
{
	for (int i = 0; i < settings.depth / settings.batch; i++)
		for (int qp = 0; qp < settings.qps; qp++)
			post_operations(qp, settings.batch, true);
}

void run_traffic(int channel)
{
	bool streams = is(settings.test, "stream");
	bool initiates = !settings.serve || settings.both_ways;
	bool is_target = settings.serve || settings.both_ways;
	void (*turn)(void) = streams ? stream_turn : latency_turn;

	rig_open(channel);
	if (operation->takes_receive && (is_target || !streams))
		fill_receive_queues();
	channel_barrier(channel);
	meter_start();
	if (initiates && streams)
		fill_send_queues();
	owes_request = initiates;
	work_until_both_finish(channel, initiates || operation->takes_receive ? turn : NULL,
			       streams && operation->takes_receive ? is_target : initiates);
	if (operation->data == PUSHES ? is_target : operation->data == PULLS && initiates)
		rig_verify_sink();
}

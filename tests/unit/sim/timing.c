// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One RC connection meets one planned mishap, and the clock shows how it recovers. */
#include "sim/sim.h"

/* Sides take a moment to wake. */
#define SLACK (20 * MICROSECOND)
/* No probe leaves sooner than this on a path that has lost nothing yet. */
#define PROBE_FLOOR MILLISECOND
/* And on one that has answered so many times, and never needed one. */
#define TRUSTING_PROBE_FLOOR (4 * MILLISECOND)
#define TRUSTED_ANSWERS 256
#define STREAM_MESSAGES 40
#define STREAM_PACKETS 64

static struct trial {
	struct qp_setup setups[2];
	struct end *end;
	u32 mtu;
	u32 packets;		/* those that carry the message's data */
	u32 drop_from;
	u32 drop_count;
	u32 drop_stride;
	u64 heard_at;
	u64 changed_at;
	u32 rnr_naks;
	u32 opcode;
	u32 messages_left;
} trial;

static void note_change(void)
{
	trial.changed_at = rig.now;
}

static void note_answer(struct end *to, const struct srxe_packet *pkt)
{
	if (to == trial.end)
		trial.heard_at = rig.now;
}

static u64 round_trip(void)
{
	return 2 * world.latency + SLACK;
}

static void connect_trial(void)
{
	trial.end = ends_connect(trial.setups, 16);
	trial.mtu = BIT(trial.end->params.mtu_shift);
	world.on_change = note_change;
}

static void post(u32 opcode, u32 packets)
{
	work_post(work_prepare(trial.end, opcode, packets * trial.mtu - below(trial.mtu),
			       SRXE_SEND_SIGNALED));
}

/* Returns how long a message took, which must succeed without a timeout. */
static u64 transfer(u32 opcode, u32 packets)
{
	u64 start = rig.now;

	post(opcode, packets);
	world_run();
	model_check_quiet(trial.end);
	expect(trial.end->health == WORKING, "the message failed");
	expect_equal(trial.end->qp->counters[SRXE_COUNT_TIMEOUTS], 0);
	return trial.changed_at - start;
}

static bool drop_all_from(struct end *from, const struct srxe_packet *pkt)
{
	return trial.packets++ >= trial.drop_from;
}

static void peer_falls_silent(void)
{
	struct srxe_params *params = &trial.setups[0].params;
	u32 packets = between(1, 60);
	u64 allowed, silence;

	params->timeout = between(8, 20);
	params->retry_cnt = below(8);
	connect_trial();
	trial.drop_from = below(packets + 1);
	trial.heard_at = rig.now;
	world.drops = drop_all_from;
	world.on_offer = note_answer;
	post(one_of(SRXE_WR_WRITE, SRXE_WR_READ), packets);
	world_run();
	allowed = timeout_of(trial.end) * (params->retry_cnt + 1);
	silence = trial.changed_at - trial.heard_at;
	expect(trial.end->health == FAILED && trial.end->completed, "it never gave up");
	expect(silence >= allowed && silence <= 4 * allowed,
	       "gave up after %llu ns of silence, with %llu allowed", silence, allowed);
}

static u64 rnr_wait(void)
{
	static const u32 tens_of_microseconds[32] = {
		65536, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768,
		1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
	};

	return 10 * MICROSECOND * tens_of_microseconds[trial.end->peer->params.min_rnr_timer];
}

static void note_rnr_nak(struct end *to, const struct srxe_packet *pkt)
{
	if (!is_rnr_nak(pkt))
		return;
	trial.heard_at = rig.now;
	if (++trial.rnr_naks == 12)
		receive_post(to->peer, receives_of(to->peer, 0), false);
}

static bool check_rnr_wait(struct end *from, const struct srxe_packet *pkt)
{
	u64 waited = rig.now - trial.heard_at;

	if (from == trial.end && trial.heard_at) {
		expect(waited >= rnr_wait() && waited <= rnr_wait() + SLACK,
		       "waited %llu ns, not %llu", waited, rnr_wait());
		trial.heard_at = 0;
	}
	return false;
}

static void peer_is_not_ready(void)
{
	struct srxe_params *params = &trial.setups[0].params;

	params->retry_cnt = 0;
	params->rnr_retry = below(8);
	trial.setups[1].params.min_rnr_timer = below(32);
	connect_trial();
	world.receive_bytes = 3 * trial.mtu;
	world.drops = check_rnr_wait;
	world.on_offer = note_rnr_nak;
	post(one_in(2) ? SRXE_WR_SEND : SRXE_WR_WRITE_IMM, 1 + trial.setups[0].send_psn % 3);
	world_run();
	model_check_quiet(trial.end);
	expect_equal(trial.rnr_naks, params->rnr_retry == 7 ? 12 : params->rnr_retry + 1);
	expect_equal(trial.end->health, params->rnr_retry == 7 ? WORKING : FAILED);
}

static bool drop_chosen_data(struct end *from, const struct srxe_packet *pkt)
{
	u32 since_first;

	if (!pkt->length)
		return false;
	since_first = trial.packets++ - trial.drop_from;
	return !(since_first % trial.drop_stride) && since_first / trial.drop_stride < trial.drop_count;
}

static bool drop_one_empty_packet(struct end *from, const struct srxe_packet *pkt)
{
	return !pkt->length && !trial.packets++;
}

/* With no retries to spend, and a round trip measured. */
static void connect_and_warm_up(void)
{
	trial.setups[0].params.timeout = 18;
	trial.setups[0].params.retry_cnt = 0;
	world.latency = one_of(5, 100, 1000, 3000) * MICROSECOND;
	world.packet_gap = 100;
	connect_trial();
	transfer(SRXE_WR_WRITE, 1);
}

static void expect_within(u64 took, u32 round_trips, u64 extra)
{
	expect(took <= round_trips * round_trip() + extra, "took %llu ns, and a round trip %llu",
	       took, round_trip());
}

/* The last packets of a message are lost, or else its read request or its only ACK. */
static void tail_is_lost(void)
{
	u32 opcode = one_of(SRXE_WR_WRITE, SRXE_WR_READ), packets = between(1, 8);

	connect_and_warm_up();
	trial.drop_count = between(1, min(packets, 3));
	trial.drop_from = packets - trial.drop_count;
	trial.drop_stride = 1;
	world.drops = one_in(4) ? drop_one_empty_packet : drop_chosen_data;
	expect_within(transfer(opcode, packets), 2 + 2 * trial.drop_count, PROBE_FLOOR);
}

static u64 transfer_with_lost_tail(void)
{
	trial.packets = 0;
	trial.drop_count = 1;
	trial.drop_stride = 1;
	world.drops = drop_chosen_data;
	return transfer(SRXE_WR_WRITE, 1);
}

/* A path that has long lost nothing is probed later, but only until that has cost something. */
static void tail_is_lost_after_a_long_calm(void)
{
	u64 took;

	connect_and_warm_up();
	for (u32 i = 0; i < TRUSTED_ANSWERS; i++)
		transfer(SRXE_WR_WRITE, 1);
	took = transfer_with_lost_tail();
	expect(took >= TRUSTING_PROBE_FLOOR, "probed within %llu ns", took);
	expect_within(took, 4, TRUSTING_PROBE_FLOOR);
	expect_within(transfer_with_lost_tail(), 4, PROBE_FLOOR);
}

static void gaps_in_a_message(void)
{
	u32 opcode = one_of(SRXE_WR_WRITE, SRXE_WR_READ), packets = between(20, 30);
	bool keeps = !trial.setups[opcode == SRXE_WR_WRITE].drops_early;

	/* It is srxe's requester that is on trial here, and that keeps early responses. */
	trial.setups[0].drops_early = false;
	keeps |= opcode == SRXE_WR_READ;
	connect_and_warm_up();
	trial.drop_count = between(1, 3);
	trial.drop_stride = between(2, 5);
	trial.drop_from = below(5);
	world.drops = drop_chosen_data;
	expect_within(transfer(opcode, packets), 3 + trial.drop_count, 0);
	if (keeps)
		expect(trial.packets == packets + trial.drop_count,
		       "%u packets were resent for %u lost", trial.packets - packets, trial.drop_count);
}

static void packets_wait_on_this_host(void)
{
	trial.setups[0].params.timeout = between(10, 14);
	trial.setups[0].params.retry_cnt = below(3);
	connect_trial();
	trial.end->qp->queued_until = rig.now + (u64)between(1, 2000) * MILLISECOND;
	transfer(SRXE_WR_WRITE, between(1, 20));
}

static bool count_data(struct end *from, const struct srxe_packet *pkt)
{
	trial.packets += !!pkt->length;
	return false;
}

/* A window that starts at 32 and is not cut needs three round trips for this. */
static void marks_slow_the_sender(void)
{
	u32 opcode = one_of(SRXE_WR_WRITE, SRXE_WR_READ), packets = 200;
	u64 took;

	world.latency = 100 * MICROSECOND;
	connect_trial();
	world.faults.marking = 1;
	world.drops = count_data;
	took = transfer(opcode, packets);
	expect(took > 4 * round_trip(), "took only %llu ns", took);
	expect_equal(trial.packets, packets);
}

static void keep_queue_full(void *unused)
{
	while (trial.messages_left && end_has_room(trial.end)) {
		trial.messages_left--;
		post(trial.opcode, STREAM_PACKETS);
	}
}

static void refill_soon(void)
{
	note_change();
	rig_call_at(rig.now, keep_queue_full, NULL);
}

/* However the link misbehaves, a peer that keeps answering is never given up on. */
static void stream_on_a_bad_link(void)
{
	u32 resent;

	trial.setups[0].params.timeout = 14;
	trial.setups[0].drops_early = false;
	trial.setups[0].params.mtu_shift = 8;
	trial.setups[1].params.mtu_shift = 8;
	connect_trial();
	/* One gap shows the requester whether its peer keeps early packets. */
	trial.drop_count = 1;
	trial.drop_stride = 1;
	world.drops = drop_chosen_data;
	transfer(SRXE_WR_WRITE, 4);
	world.drops = NULL;
	world.link_faults = 0;
	trial.end->qp->counters[SRXE_COUNT_RESENT] = 0;
	world.faults.loss = one_of(0, 20, 100);
	world.faults.reordering = one_of(0, 20);
	trial.opcode = one_of(SRXE_WR_WRITE, SRXE_WR_READ);
	trial.messages_left = STREAM_MESSAGES;
	world.on_change = refill_soon;
	keep_queue_full(NULL);
	world_run();
	expect(trial.end->health == WORKING, "the stream failed");
	expect_equal(trial.end->completed, 1 + STREAM_MESSAGES);
	resent = trial.end->qp->counters[SRXE_COUNT_RESENT];
	if (!world.link_faults || !trial.setups[1].drops_early)
		expect(resent <= 4 * world.link_faults, "%u packets were resent for %u faults", resent,
		       world.link_faults);
}

void scenario_timing(void)
{
	static void (*const trials[])(void) = {
		peer_falls_silent, peer_is_not_ready, tail_is_lost, gaps_in_a_message,
		packets_wait_on_this_host, marks_slow_the_sender, stream_on_a_bad_link,
	};
	u32 choice = below(ARRAY_SIZE(trials));

	world_begin();
	trial = (struct trial){};
	setups_draw(trial.setups, SRXE_RC);
	trace("timing trial %u", choice);
	if (one_in(64))
		tail_is_lost_after_a_long_calm();
	else
		trials[choice]();
	world_end();
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random applications on up to three connections, with faults that stop at some point. */
#include "sim/sim.h"

static struct plan {
	u32 to_post[MAX_QPS];
	u32 max_length;
	u32 opcodes;		/* a bit for each that is favoured */
	u32 flaws;		/* odds, as are the next two */
	u32 upsets;
	u32 huge;
	u32 receive_depth;
	u32 pause;
	bool tick_due;
} plan;

static u32 draw_odds(void)
{
	return one_in(2) ? 0 : one_of(3, 10, 10, 30, 30, 100, 300);
}

static void draw_faults(void)
{
	world.faults.loss = draw_odds();
	world.faults.burst = 10 * draw_odds();
	world.faults.reordering = draw_odds();
	world.faults.duplication = draw_odds();
	world.faults.corruption = 3 * draw_odds();
	world.faults.long_delay = 5 * draw_odds();
}

static void draw_host_faults(void)
{
	world.faults.marking = draw_odds();
	rig.faults.page_fault = draw_odds();
	rig.faults.no_memory = draw_odds();
	rig.faults.device_busy = draw_odds();
	rig.faults.small_budget = draw_odds() ? between(2, 4) : 0;
	rig.faults.peer_busy = draw_odds();
	rig.faults.preemption = 5 * draw_odds();
}

static void stop_faults(void *unused)
{
	trace("faults stop");
	world.faults = (struct network_faults){};
	rig.faults = (struct host_faults){};
}

static void connect_pair(bool lossy)
{
	u8 service = one_of(SRXE_RC, SRXE_RC, SRXE_RC, SRXE_RC, SRXE_XRC, SRXE_UC, SRXE_UD);
	bool shortcut = one_in(5), gsi = service == SRXE_UD && one_in(3);
	struct qp_setup setups[2];
	struct end *end;

	setups_draw(setups, service);
	for (u32 i = 0; i < 2; i++) {
		struct srxe_params *params = &setups[i].params;

		params->lossless = shortcut;
		params->shared_receives = one_in(4);
		if (gsi)
			params->qpn = 1;
		if (one_in(4))
			params->retry_cnt = below(8);
		if (one_in(8))
			params->rnr_retry = below(8);
		if (one_in(16))
			params->timeout = between(1, 10);
		/* With no timer to fall back on, every missing AckReq or wake-up shows. */
		if ((shortcut || !lossy) && one_in(2))
			params->timeout = 0;
		if (plan.flaws && one_in(10))
			params->access &= random_bits();
	}
	end = ends_connect(setups, one_of(1, 4, 16, 16, 64));
	for (u32 i = 0; i < 2; i++) {
		plan.to_post[end[i].qp->index] = end[i].send_slots && !one_in(5) ?
						 one_of(2, 8, 20, 20, 60) : 0;
		if (plan.upsets && one_in(20))
			end[i].cq_room = below(20);
	}
}

static u32 draw_length(const struct end *end, u32 opcode)
{
	u32 mtu = BIT(end->params.mtu_shift), limit = plan.max_length, length;
	bool is_send = opcode == SRXE_WR_SEND || opcode == SRXE_WR_SEND_IMM ||
		       opcode == SRXE_WR_SEND_INV;

	if (is_send)
		limit = world.receive_bytes * (one_in(plan.flaws) ? 3 : 1);
	else if (one_in(plan.huge))
		return below(MAX_LENGTH / 8);
	if (end->params.service == SRXE_UD)
		limit = min(limit, mtu);
	length = one_in(3) ? below(12) : below(limit + 1);
	if (one_in(4) && length >= mtu)
		length = length / mtu * mtu - 1 + below(3);
	return min(length, limit);
}

static void post_random(struct end *end)
{
	u32 opcode, flags = random_bits() & (SRXE_SEND_SIGNALED | SRXE_SEND_SOLICITED);
	struct work *work;

	do {
		opcode = below(SRXE_WR_COUNT);
	} while (!opcode_fits(end, opcode) || !(plan.opcodes & BIT(opcode) || one_in(16)));
	flags |= one_in(8) * SRXE_SEND_FENCE;
	flags |= one_in(4) * SRXE_SEND_INLINE;
	work = work_prepare(end, opcode, draw_length(end, opcode), flags);
	if (one_in(plan.flaws))
		work_spoil(work);
	work_post(work);
}

static void stock_receives(struct end *end)
{
	if (end->health == GONE || !end->peer->send_slots)
		return;
	for (u32 srqn = 0; srqn < SRQS; srqn++) {
		struct receive_queue *queue = receives_of(end, srqn);

		/* Receives posted to a failed QP are flushed, which would bring us back here. */
		if (end->health == FAILED && (queue->posted > 50 || !one_in(4)))
			return;
		while (queue->posted - queue->ring->index < plan.receive_depth)
			receive_post(end, queue, one_in(4 * plan.flaws));
	}
}

/* It comes back with PSNs from which its peer's are far ahead. */
static void restart(struct end *end)
{
	struct qp_setup setup = end->qp->setup;

	end_move(end, SRXE_STATE_RESET);
	if (!is_reliable(end))
		return;
	monitor_stop(end);
	setup.expected_psn -= 1 << 22;
	setup.send_psn += 1 << 22;
	end->events_seen = 0;
	qp_connect(end->qp, &setup, SRXE_STATE_RTR);
}

static void upset(struct end *end)
{
	u32 choice = below(16);

	if (end->health == GONE)
		return;
	if (choice == 0) {
		end_move(end, SRXE_STATE_ERR);
	} else if (choice == 1) {
		restart(end);
	} else if (choice == 2) {
		qp_destroy(end->qp);
		end->health = GONE;
	} else if (choice <= 5) {
		deregister_in_flight(end);
	} else if (choice == 6 && world.receive_count) {
		struct receive *receive = &receives[below(world.receive_count)];

		receive->buffer.regions[0]->deregistered = true;
		receive->queue->flawed |= !receive->done;
	} else if (end->health == WORKING && end->send_slots) {
		end_move(end, end->draining || end->drained ? SRXE_STATE_RTS : SRXE_STATE_SQD);
	}
}

static void schedule_tick(void);

/* The applications act only when something has changed, so they hide no lost wake-up. */
static void tick(void *unused)
{
	plan.tick_due = false;
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++) {
		u32 *to_post = &plan.to_post[end->qp->index];
		u32 batch = one_of(0, 1, 3, MAX_WORKS);

		for (; batch && *to_post && end_has_room(end); batch--, --*to_post)
			post_random(end);
		if (*to_post && end_has_room(end))
			schedule_tick();
		if (end->health == SEND_QUEUE_FAILED || (end->health == WORKING && end->drained))
			end_move(end, SRXE_STATE_RTS);
		stock_receives(end);
	}
}

static void schedule_tick(void)
{
	if (!plan.tick_due)
		rig_call_at(rig.now + below(plan.pause), tick, NULL);
	plan.tick_due = true;
}

static void upset_someone(void *unused)
{
	upset(&world.ends[below(world.end_count)]);
}

/* With no timeout, a requester whose peer has gone waits for ever. */
static void settle(void)
{
	bool abandoned;

	do {
		world_run();
		abandoned = false;
		for (struct end *end = world.ends; end < world.ends + world.end_count; end++) {
			if (is_reliable(end) && !end->params.timeout && end->health == WORKING &&
			    end->peer->health >= FAILED && !end->peer->refused) {
				end_move(end, SRXE_STATE_ERR);
				abandoned = true;
			}
		}
	} while (abandoned);
	for (u32 i = 0; i < world.end_count; i++)
		model_check_quiet(&world.ends[i]);
}

/* Whatever went before, working QPs now deliver a message. It also retires unsignaled requests. */
static void send_last_word(struct end *end)
{
	struct work *work;

	if (!end_has_room(end))
		return;
	stock_receives(end->peer);
	work = work_prepare(end, SRXE_WR_SEND, min(world.receive_bytes, 200), SRXE_SEND_SIGNALED);
	work_post(work);
	settle();
	expect_equal(end->completed, end->posted);
	model_check_lossless(end);
	if (end->health == WORKING && end->peer->health < FAILED)
		expect(work->arrivals, "qp %u cannot send after the faults", end->qp->index);
}

static void run_round(void)
{
	bool lossy = !one_in(4);

	world_begin();
	plan = (struct plan){};
	plan.max_length = one_of(64, 600, 600, 2000, 2000, 6000, 16000);
	plan.opcodes = random_bits();
	plan.opcodes &= one_in(2) ? random_bits() : ~0U;
	plan.flaws = one_of(0, 0, 0, 10, 40);
	plan.upsets = one_of(0, 0, 1, 4);
	plan.huge = one_in(30) ? 16 : 0;
	plan.receive_depth = one_of(1, 2, 8, 14);
	plan.pause = one_of(1, 20, 20, 300, 3000) * MICROSECOND;
	world.receive_bytes = min_t(u32, plan.max_length, one_of(64, 600, 1500, 5000));
	world.on_change = schedule_tick;
	if (lossy)
		draw_faults();
	if (!one_in(3))
		draw_host_faults();
	for (u32 pairs = one_of(1, 1, 1, 2, 3); pairs; pairs--)
		connect_pair(lossy);
	for (u32 i = 0; i < plan.upsets; i++)
		rig_call_at(rig.now + below(8 * world.latency + 2 * plan.pause), upset_someone, NULL);
	rig_call_at(rig.now + one_of(1, 10, 1000, 10000) * MILLISECOND, stop_faults, NULL);
	schedule_tick();
	settle();
	plan.flaws = 0;
	for (u32 i = 0; i < world.end_count; i++)
		send_last_word(&world.ends[i]);
	world_end();
}

void scenario_mixed(void)
{
	do {
		rig.disturbed_until = 0;
		run_round();
	} while (one_in(5));
}

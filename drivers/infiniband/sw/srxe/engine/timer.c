// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A side's one timer, for the transport's deadlines and for waits that no event can end. */
#include "engine/engine.h"

#define RETRY_NS	20000U
#define MAX_RETRY_SHIFT	9
/* Timers get a quarter of a CPU, in bursts. The overhead stands for the interrupt and the answer. */
#define TIMER_SHARE		4
#define TIMER_CREDIT_NS		2000000
#define TIMER_OVERHEAD_NS	5000

void srxe_side_retry_soon(struct srxe_side *side)
{
	side->retry_at = ktime_get_ns() + (RETRY_NS << side->retries);
}

/*
 * Lazy: a timer that is due sooner is left alone, and the step that it causes arms it again. A
 * doorbell first lets the stack run, since a peer on this host will have answered by then.
 */
static void arm_timer(struct srxe_run *run, struct srxe_side *side, u64 deadline)
{
	u64 armed = READ_ONCE(side->timer_at);

	WRITE_ONCE(side->owes_timer, false);
	if (!deadline || (armed && armed <= deadline))
		return;
	if (run->puts_off_timers && run->timers_owed < ARRAY_SIZE(run->owing)) {
		WRITE_ONCE(side->owes_timer, true);
		run->owing[run->timers_owed++] = side;
		return;
	}
	WRITE_ONCE(side->timer_at, deadline);
	hrtimer_start(&side->timer, deadline, HRTIMER_MODE_ABS_PINNED_SOFT);
}

/* After each run of the transport. Waits in a row get longer, unless the side has @advanced. */
void srxe_side_set_timer(struct srxe_run *run, struct srxe_side *side, u64 deadline, bool advanced)
{
	deadline = min_not_zero(deadline, side->release_at);
	arm_timer(run, side, min_not_zero(deadline, side->retry_at));
	if (!side->retry_at || advanced)
		side->retries = 0;
	else if (side->retries < MAX_RETRY_SHIFT)
		side->retries++;
	side->retry_at = 0;
}

void srxe_arm_owed_timers(struct srxe_run *run)
{
	while (run->timers_owed && !READ_ONCE(run->owing[run->timers_owed - 1]->owes_timer))
		run->timers_owed--;
	if (!run->timers_owed)
		return;
	srxe_run_begin();
	while (run->timers_owed)
		srxe_run_claim(run, run->owing[--run->timers_owed]);
	srxe_run_end(run);
}

/* Softirqs outrank every task, so timers beyond their share of a CPU wait for the scheduler. */
static enum hrtimer_restart expire(struct hrtimer *timer)
{
	struct srxe_side *side = container_of(timer, struct srxe_side, timer);
	struct srxe_run *run = this_cpu_ptr(&srxe_runs);
	u64 began = ktime_get_ns();

	WRITE_ONCE(side->timer_at, 0);
	if (run->timers_paid_at > began + TIMER_CREDIT_NS) {
		srxe_side_defer(side);
		return HRTIMER_NORESTART;
	}
	srxe_side_kick(side);
	run->timers_paid_at = max(run->timers_paid_at, began) +
			      TIMER_SHARE * (ktime_get_ns() - began + TIMER_OVERHEAD_NS);
	return HRTIMER_NORESTART;
}

void srxe_side_init_timer(struct srxe_side *side)
{
	hrtimer_setup(&side->timer, expire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_SOFT);
}

void srxe_side_retire(struct srxe_side *side)
{
	hrtimer_cancel(&side->timer);
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A process's system call, lent to its QPs. A fault on its own memory is served here, if that
 * takes no waiting.
 */
#include "engine/engine.h"
#include "verbs/context.h"
#include "verbs/qp.h"

void srxe_side_ring(struct srxe_side *side)
{
	struct srxe_context *context = srxe_side_qp(side)->context;
	struct srxe_run *run = srxe_lend_task();
	struct work_struct *errand;
	bool gathers;

	WRITE_ONCE(run->caller_mm, current->mm);
	rcu_read_lock();
	srxe_run_begin();
	run->puts_off_timers = true;
	gathers = srxe_context_claim_held(context, run);
	srxe_run_seize(run, side);
	srxe_run_end(run);
	srxe_arm_owed_timers(run);
	rcu_read_unlock();
	WRITE_ONCE(run->caller_mm, NULL);
	errand = READ_ONCE(run->errand);
	WRITE_ONCE(run->errand, NULL);
	srxe_take_task_back(run);
	if (errand)
		errand->func(errand);
	/* Last, so that the time spent here is not taken from the lease. */
	if (gathers)
		srxe_context_grant_lease(context);
}

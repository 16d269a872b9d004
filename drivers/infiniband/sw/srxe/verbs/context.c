// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's context, and the doorbells that it holds back. The ABI header has the rules. */
#include "engine/engine.h"
#include "verbs/context.h"
#include "verbs/qp.h"

static void claim_held(struct srxe_context *context, struct srxe_run *run)
{
	struct srxe_queue *held = &context->held;
	u32 count = min_t(u32, srxe_queue_posted(held), SRXE_HELD_QPS);
	u32 numbers[SRXE_HELD_QPS], i;

	lockdep_assert_held(&context->lock);
	for (i = 0; i < count; i++)
		numbers[i] = READ_ONCE(*(u32 *)srxe_queue_slot(held, held->index++));
	/* A full barrier: a poster sees its entry taken, or the side then sees its request. */
	xchg(&held->ring->consumer, held->index);
	for (i = 0; i < count; i++) {
		struct srxe_qp *qp = srxe_qp_find(numbers[i]);

		if (qp && qp->context == context)
			srxe_run_claim(run, &qp->sides[SRXE_SEND_SIDE]);
	}
}

/* For any doorbell of the context. Returns whether any were held. */
bool srxe_context_claim_held(struct srxe_context *context, struct srxe_run *run)
{
	if (READ_ONCE(context->held.ring->producer) == READ_ONCE(context->held.index))
		return false;
	spin_lock(&context->lock);
	claim_held(context, run);
	spin_unlock(&context->lock);
	return true;
}

static void run_held(struct srxe_context *context)
{
	struct srxe_run *run = srxe_run_begin();

	spin_lock(&context->lock);
	claim_held(context, run);
	spin_unlock(&context->lock);
	srxe_run_end(run);
	/* The lease's end may be running them on another CPU, even if a new lease has begun. */
	while (atomic_read_acquire(&context->lease_ending))
		cpu_relax();
}

/* Before something of @pd goes that they may name: their doorbell was due when they were posted. */
void srxe_release_held_requests(const struct ib_pd *pd)
{
	struct srxe_context *context = srxe_context_of(pd);

	if (!context)
		return;
	if (hrtimer_active(&context->timer))
		run_held(context);
	srxe_await_returning_sides();
}

void srxe_context_grant_lease(struct srxe_context *context)
{
	u64 until = ktime_get_ns() + SRXE_LEASE_NS;

	spin_lock_bh(&context->lock);
	if (!context->lease_until) {
		WRITE_ONCE(context->held.ring->leased, 1);
		hrtimer_start(&context->timer, until, HRTIMER_MODE_ABS_PINNED_SOFT);
	}
	WRITE_ONCE(context->lease_until, until);
	spin_unlock_bh(&context->lock);
}

static enum hrtimer_restart end_lease(struct hrtimer *timer)
{
	struct srxe_context *context = container_of(timer, struct srxe_context, timer);
	struct srxe_run *run = srxe_run_begin();
	bool renewed;

	spin_lock(&context->lock);
	renewed = ktime_get_ns() < context->lease_until;
	if (renewed) {
		hrtimer_set_expires(timer, context->lease_until);
	} else {
		atomic_set(&context->lease_ending, 1);
		/* A full barrier: a poster sees the lease gone, or we see its entry. */
		xchg(&context->held.ring->leased, 0);
		claim_held(context, run);
		WRITE_ONCE(context->lease_until, 0);
	}
	spin_unlock(&context->lock);
	srxe_run_end(run);
	atomic_set_release(&context->lease_ending, 0);
	return renewed ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

static int srxe_alloc_ucontext(struct ib_ucontext *ib, struct ib_udata *udata)
{
	struct srxe_context *context = container_of(ib, struct srxe_context, ib);
	struct srxe_context_resp resp;
	int err;

	srxe_queue_shape(&context->held, SRXE_HELD_QPS, sizeof(u32), 0);
	context->buffer = srxe_buffer_create_for_context(udata, &context->held);
	if (IS_ERR(context->buffer))
		return PTR_ERR(context->buffer);
	spin_lock_init(&context->lock);
	hrtimer_setup(&context->timer, end_lease, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_SOFT);
	resp.held = srxe_buffer_describe(context->buffer, &context->held);
	err = srxe_respond(udata, &resp, sizeof(resp));
	if (err)
		srxe_buffer_destroy(context->buffer);
	return err;
}

static void srxe_dealloc_ucontext(struct ib_ucontext *ib)
{
	struct srxe_context *context = container_of(ib, struct srxe_context, ib);

	hrtimer_cancel(&context->timer);
	srxe_buffer_destroy(context->buffer);
}

/* Having this lets the device go while processes hold it. */
static void srxe_disassociate_ucontext(struct ib_ucontext *ib)
{
}

const struct ib_device_ops srxe_context_ops = {
	.alloc_ucontext = srxe_alloc_ucontext,
	.dealloc_ucontext = srxe_dealloc_ucontext,
	.disassociate_ucontext = srxe_disassociate_ucontext,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, srxe_context, ib),
};

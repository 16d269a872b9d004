// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The virtual clock, and who runs when. */
#include "rig/rig.h"

#define MAX_CALLS 65536

struct call {
	u64 when;
	u64 order;
	void (*function)(void *argument);
	void *argument;
};

struct rig rig;
static struct call heap[MAX_CALLS];
static u32 call_count;
static u64 calls_made;

void rig_start(u64 seed)
{
	random_seed(seed);
	rig = (struct rig){ .now = SECOND };
	srqs_create();
}

/* Destroys every QP, lets what is scheduled run out, and checks for leaks. */
void rig_stop(void)
{
	for (u32 i = 0; i < MAX_QPS; i++)
		qp_destroy(&rig.qps[i]);
	while (rig_step(NEVER))
		continue;
	srqs_destroy();
	regions_free();
	expect(!rig.held_packets, "%u early packets were leaked", rig.held_packets);
}

static bool is_sooner(const struct call *a, const struct call *b)
{
	return a->when != b->when ? a->when < b->when : a->order < b->order;
}

void rig_call_at(u64 when, void (*function)(void *), void *argument)
{
	struct call call = { when, calls_made++, function, argument };
	u32 at = call_count++;

	expect(at < MAX_CALLS, "the network is flooded");
	for (; at && is_sooner(&call, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = call;
}

static void make_first_call(void)
{
	struct call first = heap[0], last = heap[--call_count];
	u32 at = 0;

	for (u32 child = 1; child < call_count; at = child, child = 2 * at + 1) {
		child += child + 1 < call_count && is_sooner(&heap[child + 1], &heap[child]);
		if (!is_sooner(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	first.function(first.argument);
}

/* Does the next thing that is due by @until. Returns false if there is none. */
bool rig_step(u64 until)
{
	u64 when = call_count ? heap[0].when : NEVER;
	enum srxe_side_id due_side = 0;
	struct qp *due = NULL;

	for (struct qp *qp = rig.qps; qp < rig.qps + MAX_QPS; qp++) {
		for (int id = 0; qp->peer && id < SRXE_SIDES; id++) {
			u64 at = min(qp->sides[id].wake_at, qp->sides[id].timer_at);

			if (at < when) {
				when = at;
				due = qp;
				due_side = id;
			}
		}
	}
	if (when == NEVER || when > until)
		return false;
	rig.now = max(rig.now, when);
	if (due)
		side_run(due, due_side);
	else
		make_first_call();
	return true;
}

void rig_disturb(u64 until)
{
	rig.disturbed_until = max(rig.disturbed_until, until);
}

void side_wake(struct qp *qp, enum srxe_side_id id, u64 delay)
{
	struct side *side = &qp->sides[id];

	delay += between(100, 2000);
	if (one_in(rig.faults.preemption)) {
		delay += below(2 * MILLISECOND);
		rig_disturb(rig.now + delay);
	}
	side->wake_at = min(side->wake_at, rig.now + delay);
}

void side_run(struct qp *qp, enum srxe_side_id id)
{
	struct side *side = &qp->sides[id];

	rig.running = qp;
	rig.running_side = id;
	side->wake_at = NEVER;
	side->budget = one_in(rig.faults.small_budget) ? below(6) : MAX_BURST;
	while (side->backlog && srxe_env_spend(&qp->tp, id)) {
		struct frame *frame = side->backlog;

		if (srxe_transport_should_run_first(&qp->tp, &frame->pkt))
			srxe_transport_run(&qp->tp, id);
		if (!packet_offer(qp, &frame->pkt))
			break;
		side->backlog = frame->next;
		free(frame);
	}
	/* Only the newest deadline counts: a stale timer would hide a lost wake-up. */
	side->timer_at = srxe_transport_run(&qp->tp, id) ?: NEVER;
	expect(side->timer_at > rig.now, "a deadline in the past would spin");
}

u64 srxe_env_now(void)
{
	return rig.now;
}

void srxe_env_count(struct srxe_transport *tp, enum srxe_counter counter, u32 amount)
{
	qp_of(tp)->counters[counter] += amount;
}

bool srxe_env_spend(struct srxe_transport *tp, enum srxe_side_id id)
{
	struct side *side = &qp_of(tp)->sides[id];

	if (!side->budget) {
		srxe_env_wake(tp, id);
		return false;
	}
	side->budget--;
	return true;
}

void srxe_env_wake(struct srxe_transport *tp, enum srxe_side_id id)
{
	side_wake(qp_of(tp), id, 0);
}

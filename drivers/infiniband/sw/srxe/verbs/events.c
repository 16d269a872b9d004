// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "engine/engine.h"
#include "verbs/events.h"

static void deliver_pending(struct work_struct *work)
{
	struct srxe_events *events = container_of(work, struct srxe_events, work);
	unsigned long pending = xchg(&events->pending, 0);
	int type;

	/* A connection is established before anything else can happen to it. */
	if (__test_and_clear_bit(IB_EVENT_COMM_EST, &pending))
		events->deliver(events, IB_EVENT_COMM_EST);
	for_each_set_bit(type, &pending, BITS_PER_LONG)
		events->deliver(events, type);
}

void srxe_events_init(struct srxe_events *events, bool for_process,
		      void (*deliver)(struct srxe_events *events, enum ib_event_type type))
{
	INIT_WORK(&events->work, deliver_pending);
	events->for_process = for_process;
	events->deliver = deliver;
}

void srxe_events_raise(struct srxe_events *events, enum ib_event_type type)
{
	if (events->for_process) {
		events->deliver(events, type);
		return;
	}
	set_bit(type, &events->pending);
	queue_work(srxe_event_workqueue, &events->work);
}

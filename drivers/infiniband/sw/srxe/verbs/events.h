/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Asynchronous events. A kernel client's handler must never run inside a verb, so a worker calls
 * it. A process's only queues the event, and is called at once, which keeps its events in order.
 */
#ifndef SRXE_VERBS_EVENTS_H
#define SRXE_VERBS_EVENTS_H

#include "verbs/device.h"

struct srxe_events {
	struct work_struct work;
	unsigned long pending;
	bool for_process;
	void (*deliver)(struct srxe_events *events, enum ib_event_type type);
};

void srxe_events_init(struct srxe_events *events, bool for_process,
		      void (*deliver)(struct srxe_events *events, enum ib_event_type type));
void srxe_events_raise(struct srxe_events *events, enum ib_event_type type);

/* Nothing may raise one afterwards. */
static inline void srxe_events_stop(struct srxe_events *events)
{
	cancel_work_sync(&events->work);
}

#endif

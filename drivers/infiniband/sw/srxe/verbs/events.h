/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Asynchronous events. A client's handler must never run inside a verb, so a worker calls it. */
#ifndef SRXE_VERBS_EVENTS_H
#define SRXE_VERBS_EVENTS_H

#include "verbs/device.h"

struct srxe_events {
	struct work_struct work;
	unsigned long pending;
	void (*deliver)(struct srxe_events *events, enum ib_event_type type);
};

void srxe_events_init(struct srxe_events *events,
		      void (*deliver)(struct srxe_events *events, enum ib_event_type type));
void srxe_events_raise(struct srxe_events *events, enum ib_event_type type);

/* Nothing may raise one afterwards. */
static inline void srxe_events_stop(struct srxe_events *events)
{
	cancel_work_sync(&events->work);
}

#endif

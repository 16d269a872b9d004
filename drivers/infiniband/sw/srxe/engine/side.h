/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One side of a QP, as something to be scheduled. */
#ifndef SRXE_ENGINE_SIDE_H
#define SRXE_ENGINE_SIDE_H

#include <linux/workqueue.h>

#include "transport/transport.h"

struct srxe_run;

struct srxe_traffic {
	u64 packets;
	u64 bytes;		/* of payload */
};

struct srxe_side {
	atomic_t ownership;
	u8 id;

	/* The owner's. */
	bool again;
	bool streaming;		/* its last step left work over */
	bool owes_timer;	/* a doorbell is to step it again, and so arm the timer */
	u8 path_fault;
	u8 retries;		/* waits in a row that no event could end */
	u16 ip_id;
	int sent_on;		/* the CPU of its last unreliable packet, or -1 */
	int budget;
	struct srxe_run *run;
	struct list_head ready;
	u64 retry_at;
	u64 release_at;		/* of what a fault holds back, or 0 */
	struct srxe_traffic sent;
	struct srxe_traffic received;

	u64 timer_at;		/* 0 if the timer is not armed */

	/* Packets that found the side busy, or that wait for a page. */
	spinlock_t inbox_lock;
	u32 inbox_length;
	struct srxe_held *inbox;
	struct srxe_held *inbox_tail;

	/* At most one page fault is under way. If it fails, the next access to that page does. */
	bool faulting;
	bool fault_failed;
	u32 fault_key;
	u64 fault_page;

	struct hrtimer timer;
	struct work_struct work;
	struct work_struct cpu_work;
} ____cacheline_aligned;

/* For its owner, who will not try that access again: by the next one the page may be there. */
static inline void srxe_side_forget_fault(struct srxe_side *side)
{
	side->fault_page = U64_MAX;
}

void srxe_side_init(struct srxe_side *side, enum srxe_side_id id);
/* From any context. */
void srxe_side_kick(struct srxe_side *side);
void srxe_side_ring(struct srxe_side *side);
void srxe_await_returning_sides(void);
/* Waits for the side and holds it, also while sleeping. Unparking runs it. */
void srxe_side_park(struct srxe_side *side);
void srxe_side_unpark(struct srxe_side *side);
/* For a side that is parked for good. */
void srxe_side_retire(struct srxe_side *side);
/* Returns how many packets that were. */
u32 srxe_side_drop_inbox(struct srxe_side *side);
void srxe_side_fault_done(struct srxe_side *side, bool failed);

#endif

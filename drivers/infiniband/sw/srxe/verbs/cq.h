/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_VERBS_CQ_H
#define SRXE_VERBS_CQ_H

#include <linux/interrupt.h>

#include "verbs/events.h"
#include "verbs/ring.h"

struct srxe_cq {
	struct ib_cq ib;
	spinlock_t lock;	/* taken with BH off; the producer's state, and which ring is live */
	struct srxe_queue queue;
	struct srxe_buffer *buffer;
	u32 consumer_seen;
	bool overrun;
	bool timestamps;

	u16 moderation_count;
	u16 moderation_us;
	u32 withheld;		/* completions that would have notified */
	struct hrtimer moderation_timer;

	spinlock_t poll_lock;	/* taken with interrupts off; a kernel client's end */
	int notification_due;
	struct tasklet_struct notifier;
	struct mutex settle_lock;	/* so that the handler never runs twice at once */
	struct mutex resize_lock;	/* one resize at a time */
	struct srxe_events events;
};

static inline struct srxe_cq *to_srxe_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct srxe_cq, ib);
}

bool srxe_cq_push(struct srxe_cq *cq, const struct srxe_cqe *cqe, bool solicited);
void srxe_cq_overrun(struct srxe_cq *cq);
void srxe_cq_settle(struct srxe_cq *cq);
void srxe_cq_purge(struct srxe_cq *cq, const struct srxe_poster *owner);

#endif

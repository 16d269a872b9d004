/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_VERBS_SRQ_H
#define SRXE_VERBS_SRQ_H

#include "verbs/events.h"
#include "verbs/ring.h"

struct srxe_srq {
	struct ib_srq ib;
	spinlock_t lock;	/* taken with BH off; the consumers' state, and which ring is live */
	struct srxe_queue queue;
	struct srxe_buffer *buffer;
	u32 limit;
	u64 owner;		/* of an XRC SRQ's completions */
	struct srxe_poster poster;
	struct mutex resize_lock;	/* one resize at a time */
	struct srxe_events events;
};

static inline struct srxe_srq *to_srxe_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct srxe_srq, ib);
}

bool srxe_srq_take(struct srxe_srq *srq, struct srxe_receive *recv);

#endif

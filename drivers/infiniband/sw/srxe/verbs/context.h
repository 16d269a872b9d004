/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_VERBS_CONTEXT_H
#define SRXE_VERBS_CONTEXT_H

#include "verbs/ring.h"

struct srxe_run;

struct srxe_context {
	struct ib_ucontext ib;
	struct srxe_buffer *buffer;
	atomic_t lease_ending;	/* set while the timer runs what was held */
	spinlock_t lock;	/* taken with BH off; covers all below */
	struct srxe_queue held;	/* the numbers of QPs whose doorbell is held back */
	u64 lease_until;	/* 0 if the timer is not armed */
	struct hrtimer timer;
};

extern const struct ib_device_ops srxe_context_ops;

/* NULL for a kernel client's PD. */
static inline struct srxe_context *srxe_context_of(const struct ib_pd *pd)
{
	return pd->uobject ? container_of(pd->uobject->context, struct srxe_context, ib) : NULL;
}

bool srxe_context_claim_held(struct srxe_context *context, struct srxe_run *run);
void srxe_context_grant_lease(struct srxe_context *context);
void srxe_release_held_requests(const struct ib_pd *pd);

#endif

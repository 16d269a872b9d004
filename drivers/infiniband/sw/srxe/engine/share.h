/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Softirqs outrank every task. Work that srxe makes for itself there gets one part in so many of
 * a CPU, in bursts, and beyond that waits for the scheduler.
 */
#ifndef SRXE_ENGINE_SHARE_H
#define SRXE_ENGINE_SHARE_H

#include <linux/minmax.h>
#include <linux/types.h>

#define SRXE_BURST_NS 500000

struct srxe_share {
	u64 paid_at;	/* when the time that was taken will be within the share */
	u64 spent_until;
};

static inline bool srxe_share_is_spent(const struct srxe_share *share, u64 now)
{
	return now < share->spent_until;
}

static inline void srxe_share_spend(struct srxe_share *share, u32 parts, u64 began, u64 ended)
{
	share->paid_at = max(share->paid_at, began) + parts * (ended - began);
	share->spent_until = share->paid_at - parts * SRXE_BURST_NS;
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counts and traces what happens to a QP's packets. */
#ifndef SRXE_VERBS_ACCOUNT_H
#define SRXE_VERBS_ACCOUNT_H

#include "trace.h"

void srxe_account(struct srxe_qp *qp, enum srxe_counter counter, u32 amount);
void srxe_account_stray(struct srxe_device *dev, enum srxe_counter reason, u32 count);
void srxe_account_failure(struct srxe_qp *qp, enum srxe_side_id id, enum srxe_state from,
			  enum srxe_cause cause);
void srxe_trace_if_resent(struct srxe_side *side, const struct srxe_packet *burst, u32 count);

/* The payload of the first @count packets of a burst. */
static inline u32 srxe_burst_bytes(const struct srxe_qp *qp, const struct srxe_packet *burst,
				   u32 count)
{
	return count == burst->count ? burst->length : count << qp->tp.params.mtu_shift;
}

/* These two are for the side's owner, and so need no atomic operation. */
static inline void srxe_account_sent(struct srxe_side *side, const struct srxe_packet *burst,
				     u32 count)
{
	struct srxe_qp *qp = srxe_side_qp(side);
	u32 bytes = srxe_burst_bytes(qp, burst, count);

	side->sent.packets += count;
	side->sent.bytes += bytes;
	trace_srxe_tx(qp, burst, count, bytes);
	if (trace_srxe_resend_enabled())
		srxe_trace_if_resent(side, burst, count);
}

static inline void srxe_account_received(struct srxe_side *side, const struct srxe_packet *burst)
{
	side->received.packets += burst->count;
	side->received.bytes += burst->length;
	trace_srxe_rx(srxe_side_qp(side), burst, burst->count, burst->length);
}

#endif

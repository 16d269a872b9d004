/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Packets that arrived beyond a gap, kept in PSN order until it is filled. */
#ifndef SRXE_TRANSPORT_EARLY_H
#define SRXE_TRANSPORT_EARLY_H

#include "wire/packet.h"

/* How far past a gap packets are kept, and so also the widest send window. */
#define SRXE_EARLY_SPAN 1024

struct srxe_transport;

/* A single packet that owns its payload. */
struct srxe_held {
	struct srxe_held *next;
	struct srxe_packet pkt;
	u8 bytes[];
};

struct srxe_early {
	struct srxe_held *head;
	struct srxe_held *tail;

	/* On a path that reorders, a gap is given time to fill by itself. */
	u64 gap_at;		/* when gap_psn was first found missing, or 0 */
	u64 asked_gap_at;	/* the same for asked_psn, the last that was asked for again */
	u32 gap_psn;
	u32 asked_psn;
	u32 patience_ns;
};

/* PSNs count in 32 bits inside the driver; the wire carries the low 24. */
static inline bool srxe_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

void srxe_early_keep(struct srxe_transport *tp, struct srxe_early *early,
		     const struct srxe_packet *pkt, u32 psn, u32 gap);
const struct srxe_packet *srxe_early_first(struct srxe_early *early, u32 psn);
void srxe_early_clear(struct srxe_transport *tp, struct srxe_early *early);
u64 srxe_early_patience(struct srxe_early *early, u32 gap, u64 now);
void srxe_early_note_duplicate(struct srxe_early *early, u32 psn);

#endif

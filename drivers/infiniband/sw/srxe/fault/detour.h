/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What faults hold back on one side of a QP. It belongs to the side's owner. */
#ifndef SRXE_FAULT_DETOUR_H
#define SRXE_FAULT_DETOUR_H

#include <linux/list.h>

enum srxe_direction {
	SRXE_OUTBOUND,
	SRXE_INBOUND,
	SRXE_DIRECTIONS,
};

struct srxe_lane {
	struct list_head packets;	/* by when they are due */
	struct srxe_diverted *yielding;	/* waits for the next packet to overtake it */
	u32 length;
	bool stuck;			/* the first is due, but had to wait */
};

/* Requests whose buffers are read late. One wait serves all that were posted before it began. */
struct srxe_late_reads {
	u64 until;
	u32 first;
	u32 count;
	u32 next_to_judge;
};

struct srxe_detour {
	struct srxe_lane lanes[SRXE_DIRECTIONS];
	struct srxe_late_reads late;
};

#endif

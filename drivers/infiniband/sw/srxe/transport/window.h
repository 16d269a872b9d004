/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Congestion control: how many packets a requester may have unanswered. */
#ifndef SRXE_TRANSPORT_WINDOW_H
#define SRXE_TRANSPORT_WINDOW_H

#include "compat.h"

struct srxe_window {
	u32 size;
	u32 threshold;		/* it doubles each round trip below this */
	u32 credit;		/* acknowledged packets towards the next step up */
	u32 rtt_ns;		/* smoothed; 0 until measured */
	u32 min_rtt_ns;
	bool filled;		/* it has held the sender back, so growing would help */
	bool congested;		/* the last cut was not put down to a noisy link */
	bool fixed;
};

void srxe_window_init(struct srxe_window *window, bool lossless);
void srxe_window_sample(struct srxe_window *window, u64 rtt_ns);
void srxe_window_lengthen(struct srxe_window *window, u64 at_least_ns);
void srxe_window_grow(struct srxe_window *window, u32 acknowledged);
void srxe_window_cut(struct srxe_window *window, bool lone_loss);
void srxe_window_shed(struct srxe_window *window, u32 lost);
void srxe_window_collapse(struct srxe_window *window);

#endif

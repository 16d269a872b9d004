// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Additive increase, multiplicative decrease. A full queue drops packets in runs and delays the
 * rest; a noisy link drops them one by one and delays nothing. Only the first is a reason to
 * back off as far as TCP does.
 */
#include "transport/early.h"
#include "transport/window.h"

#define WINDOW_MIN		2U
#define WINDOW_INITIAL		32U
#define WINDOW_MAX		((u32)SRXE_EARLY_SPAN)
#define WINDOW_LOSSLESS		(1U << 20)
#define QUEUEING_NS		1000000U
#define RTT_MAX_NS		1000000000U
#define MIN_STEP_COST		12U
#define STEPS_WHEN_CLEAR	8

void srxe_window_init(struct srxe_window *window, bool lossless)
{
	*window = (struct srxe_window){
		.size = lossless ? WINDOW_LOSSLESS : WINDOW_INITIAL,
		.threshold = WINDOW_MAX,
		.min_rtt_ns = RTT_MAX_NS,
		.fixed = lossless,
	};
}

void srxe_window_sample(struct srxe_window *window, u64 rtt_ns)
{
	u32 rtt = min_t(u64, rtt_ns + 1, RTT_MAX_NS);

	window->min_rtt_ns = min(window->min_rtt_ns, rtt);
	window->rtt_ns = window->rtt_ns ? window->rtt_ns - window->rtt_ns / 8 + rtt / 8 : rtt;
}

/* An estimate that is too short causes probes, and those keep it from being measured anew. */
void srxe_window_lengthen(struct srxe_window *window, u64 at_least_ns)
{
	u64 rtt = max_t(u64, at_least_ns + 1, window->rtt_ns);

	/* An answer within a bare round trip is likely the probe's, and real losses must not pile up. */
	if (at_least_ns > 2ULL * window->min_rtt_ns || window->rtt_ns < 4ULL * window->min_rtt_ns)
		rtt = max_t(u64, rtt, window->rtt_ns + window->rtt_ns / 2);

	window->rtt_ns = min_t(u64, rtt, RTT_MAX_NS);
}

/* A QP that starts behind a standing queue never sees the true minimum, so a long one is suspect. */
static bool path_is_queueing(const struct srxe_window *window)
{
	return window->rtt_ns > min(window->min_rtt_ns, QUEUEING_NS) + QUEUEING_NS;
}

void srxe_window_grow(struct srxe_window *window, u32 acknowledged)
{
	/* Many tiny windows that each grew every round trip would overflow any queue. */
	u32 step_cost = max(window->size, MIN_STEP_COST);

	if (window->fixed || !window->filled)
		return;
	if (window->size < window->threshold) {
		window->size = min(window->size + acknowledged, window->threshold);
		return;
	}
	if (!window->congested && !path_is_queueing(window))
		acknowledged *= STEPS_WHEN_CLEAR;
	window->credit += acknowledged;
	window->size = min(window->size + window->credit / step_cost, WINDOW_MAX);
	window->credit %= step_cost;
}

void srxe_window_cut(struct srxe_window *window, bool lone_loss)
{
	if (window->fixed)
		return;
	window->congested = !lone_loss || path_is_queueing(window);
	window->size = window->size * (window->congested ? 11 : 15) / 16;
	window->size = max(window->size, WINDOW_MIN);
	window->threshold = window->size;
}

/* One cut is too little for a flight that was far too large: it also gives up what it lost. */
void srxe_window_shed(struct srxe_window *window, u32 lost)
{
	if (window->fixed || !window->congested)
		return;
	window->size -= min(lost, window->size - WINDOW_MIN);
	window->threshold = window->size;
}

/* After a timeout nothing is known of the path. */
void srxe_window_collapse(struct srxe_window *window)
{
	if (window->fixed || window->size == WINDOW_MIN)
		return;
	srxe_window_cut(window, false);
	window->size = WINDOW_MIN;
}

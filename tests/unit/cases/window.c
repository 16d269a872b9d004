// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rules of the congestion window, stated so that tuning its constants keeps them. */
#include "cases/cases.h"

static struct srxe_window busy_window(void)
{
	struct srxe_window window;

	srxe_window_init(&window, false);
	srxe_window_sample(&window, 100 * MICROSECOND);
	window.filled = true;
	return window;
}

static u32 round_trip(struct srxe_window *window)
{
	u32 before = window->size;

	srxe_window_grow(window, before);
	return window->size - before;
}

static void window_doubles_up_to_what_the_peer_keeps(const void *unused)
{
	struct srxe_window window = busy_window();
	u32 initial = window.size;

	expect_equal(round_trip(&window), initial);
	for (int i = 0; i < 100; i++)
		round_trip(&window);
	expect_equal(window.size, SRXE_EARLY_SPAN);
}

static void window_grows_only_when_it_held_the_sender_back(const void *unused)
{
	struct srxe_window window = busy_window();

	window.filled = false;
	expect_equal(round_trip(&window), 0);
}

static void window_grows_by_one_packet_a_round_trip_after_congestion(const void *unused)
{
	struct srxe_window window = busy_window();
	u32 initial = window.size;

	srxe_window_cut(&window, false);
	expect(window.size >= initial / 2 && window.size <= initial * 3 / 4, "cut to %u",
	       window.size);
	for (int i = 0; i < 10; i++)
		expect_equal(round_trip(&window), 1);
}

static void lone_loss_costs_less_unless_the_path_is_queueing(const void *unused)
{
	struct srxe_window noisy = busy_window(), congested = noisy, queueing = noisy;

	for (int i = 0; i < 20; i++)
		srxe_window_sample(&queueing, 20 * MILLISECOND);
	srxe_window_cut(&noisy, true);
	srxe_window_cut(&queueing, true);
	srxe_window_cut(&congested, false);
	expect(noisy.size > congested.size, "%u is not above %u", noisy.size, congested.size);
	expect_equal(queueing.size, congested.size);
}

static void window_never_closes(const void *unused)
{
	struct srxe_window cut = busy_window(), collapsed = cut;

	for (int i = 0; i < 100; i++)
		srxe_window_cut(&cut, false);
	srxe_window_collapse(&collapsed);
	expect(cut.size >= 1 && cut.size <= 4, "cut to %u", cut.size);
	expect_equal(collapsed.size, cut.size);
	expect_equal(round_trip(&collapsed), cut.size);
}

static void lossless_window_is_fixed(const void *unused)
{
	struct srxe_window window;
	u32 initial;

	srxe_window_init(&window, true);
	initial = window.size;
	window.filled = true;
	srxe_window_cut(&window, false);
	srxe_window_collapse(&window);
	round_trip(&window);
	expect_equal(window.size, initial);
}

static void round_trip_estimate_follows_the_samples(const void *unused)
{
	struct srxe_window window = busy_window();

	for (int i = 0; i < 100; i++)
		srxe_window_sample(&window, 505 * MICROSECOND);
	expect_equal(window.rtt_ns / (10 * MICROSECOND), 50);
	expect_equal(window.min_rtt_ns / MICROSECOND, 100);
	srxe_window_sample(&window, 3600 * SECOND);
	expect(window.rtt_ns > 505 * MICROSECOND && window.rtt_ns < SECOND, "%u ns", window.rtt_ns);
}

void window_cases(void)
{
	RUN(window_doubles_up_to_what_the_peer_keeps);
	RUN(window_grows_only_when_it_held_the_sender_back);
	RUN(window_grows_by_one_packet_a_round_trip_after_congestion);
	RUN(lone_loss_costs_less_unless_the_path_is_queueing);
	RUN(window_never_closes);
	RUN(lossless_window_is_fixed);
	RUN(round_trip_estimate_follows_the_samples);
}

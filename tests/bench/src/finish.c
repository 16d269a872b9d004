// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "channel.h"
#include "check.h"
#include "finish.h"
#include "meter.h"

#define TICK_MICROSECONDS 30000

static volatile sig_atomic_t ticked;

static void on_tick(int number)
{
	ticked = true;
}

static void set_ticks(long microseconds)
{
	const struct itimerval period = { { 0, microseconds }, { 0, microseconds } };
	const struct sigaction interrupting = { .sa_handler = on_tick };

	CHECK_OK(sigaction(SIGALRM, &interrupting, NULL));
	CHECK_OK(setitimer(ITIMER_REAL, &period, NULL));
}

static bool peer_has_finished(int channel, int flags)
{
	char token;
	ssize_t got = recv(channel, &token, sizeof(token), flags);

	if (got != sizeof(token) && (!got || errno != EAGAIN))
		FAIL("the other process has gone");
	return got == sizeof(token);
}

void work_until_both_finish(int channel, void (*turn)(void), bool measures)
{
	bool told = false, heard = false;

	set_ticks(turn ? TICK_MICROSECONDS : 0);
	while (!told || !heard) {
		if (!told && (meter_closed || !measures)) {
			CHECK_EQ(send(channel, "", 1, MSG_NOSIGNAL), 1);
			told = true;
		} else if (!heard && (ticked || !turn)) {
			ticked = false;
			heard = peer_has_finished(channel, turn ? MSG_DONTWAIT : 0);
		} else {
			turn();
		}
	}
	set_ticks(0);
	channel_barrier(channel);
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "beside.h"
#include "channel.h"
#include "rig.h"
#include "tests.h"

#define BULK_BYTES (64 * KIB)
#define AN_HOUR_MS 3600000

static _Atomic uint64_t *moved;
static pid_t child;

void beside_add(uint64_t bytes)
{
	if (moved && !child)
		*moved += bytes;
}

uint64_t beside_bytes(void)
{
	return moved ? *moved : 0;
}

static void flood_tcp(int channel)
{
	static char bytes[BULK_BYTES];
	ssize_t done;

	while ((done = settings.serve ? read(channel, bytes, sizeof(bytes)) :
					write(channel, bytes, sizeof(bytes))) > 0)
		beside_add(done);
}

static void flood_rdma(int channel)
{
	settings.test = "stream";
	settings.op = "write";
	settings.size = BULK_BYTES;
	settings.batch = 1;
	settings.events = 1;
	settings.milliseconds = AN_HOUR_MS;
	run_traffic(channel);
}

void beside_start(int channel)
{
	int second;

	if (!settings.beside)
		return;
	moved = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(moved != MAP_FAILED);
	/* The server must be done with its first listener. */
	channel_barrier(channel);
	second = channel_open(settings.serve ? NULL : settings.address);
	child = fork();
	CHECK(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (is(settings.beside, "tcp"))
			flood_tcp(second);
		else
			flood_rdma(second);
		_exit(0);
	}
	WAIT_UNTIL(settings.serve || beside_bytes());
}

void beside_stop(int channel)
{
	if (!child)
		return;
	if (waitpid(child, NULL, WNOHANG))
		FAIL("the competing traffic ended early");
	channel_barrier(channel);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

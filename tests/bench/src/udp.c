// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What plain UDP sockets achieve on the path. */
#include <arpa/inet.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "channel.h"
#include "check.h"
#include "finish.h"
#include "meter.h"
#include "settings.h"
#include "tests.h"

/* A base transport header and an ICRC. */
#define ROCE_OVERHEAD 16
#define LONGEST_TRAIN 65000
#define MOST_SEGMENTS 64
#define RECEIVE_BUFFER (8 * MIB)

static char bytes[64 * KIB];
static int udp, datagram_bytes, train_bytes;

static void set_option(int level, int name, int value)
{
	CHECK_OK(setsockopt(udp, level, name, &value, sizeof(value)));
}

/* Uses the channel's addresses and ports. */
static void open_udp(int channel)
{
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t length = sizeof(storage);

	CHECK_OK(getsockname(channel, address, &length));
	udp = socket(address->sa_family, SOCK_DGRAM, 0);
	CHECK_OK(bind(udp, address, length));
	CHECK_OK(getpeername(channel, address, &length));
	CHECK_OK(connect(udp, address, length));
	set_option(SOL_SOCKET, SO_RCVBUFFORCE, RECEIVE_BUFFER);
	datagram_bytes = settings.size + ROCE_OVERHEAD;
	CHECK(datagram_bytes <= LONGEST_TRAIN);
	channel_barrier(channel);
	meter_start();
}

static void send_train(void)
{
	CHECK(send(udp, bytes, train_bytes, 0) > 0 || errno == EINTR || errno == ENOBUFS);
}

static void count_arrivals(void)
{
	ssize_t length = recv(udp, bytes, sizeof(bytes), 0);

	if (length > 0)
		meter_count(0, length / datagram_bytes);
}

void run_udp_stream(int channel)
{
	int segments;

	open_udp(channel);
	segments = LONGEST_TRAIN / datagram_bytes;
	train_bytes = datagram_bytes * (segments < MOST_SEGMENTS ? segments : MOST_SEGMENTS);
	set_option(SOL_UDP, UDP_SEGMENT, datagram_bytes);
	set_option(SOL_UDP, UDP_GRO, 1);
	work_until_both_finish(channel, settings.serve ? count_arrivals : send_train,
			       settings.serve);
}

static void bounce(void)
{
	static uint64_t began_ns;

	if (began_ns || settings.serve) {
		if (recv(udp, bytes, sizeof(bytes), settings.events ? 0 : MSG_DONTWAIT) < 0)
			return;
		if (!settings.serve)
			meter_time(began_ns);
	}
	began_ns = now_ns();
	CHECK_EQ(send(udp, bytes, datagram_bytes, 0), datagram_bytes);
}

void run_udp_latency(int channel)
{
	open_udp(channel);
	work_until_both_finish(channel, bounce, !settings.serve);
}

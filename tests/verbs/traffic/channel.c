// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel.h"
#include "check.h"

#define TCP_PORT "18600"

static const int on = 1;

static int accept_one(const struct addrinfo *address)
{
	int listener = socket(address->ai_family, SOCK_STREAM, 0);
	int channel;

	CHECK_OK(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	CHECK_OK(bind(listener, address->ai_addr, address->ai_addrlen));
	CHECK_OK(listen(listener, 1));
	channel = accept(listener, NULL, NULL);
	close(listener);
	return channel;
}

static int try_connect(const struct addrinfo *address)
{
	int channel = socket(address->ai_family, SOCK_STREAM, 0);

	if (!connect(channel, address->ai_addr, address->ai_addrlen))
		return channel;
	close(channel);
	usleep(20 * 1000);
	return -1;
}

int channel_open(const char *server)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	struct addrinfo *address;
	int channel;

	if (getaddrinfo(server ?: "::", TCP_PORT, &hints, &address))
		FAIL("%s is not an IP address", server);
	if (server)
		WAIT_UNTIL((channel = try_connect(address)) >= 0);
	else
		channel = accept_one(address);
	CHECK_OK(setsockopt(channel, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	freeaddrinfo(address);
	return channel;
}

void channel_swap(int channel, const void *mine, void *theirs, size_t length)
{
	if (send(channel, mine, length, MSG_NOSIGNAL) != length ||
	    recv(channel, theirs, length, MSG_WAITALL) != length)
		FAIL("the other process has gone");
}

void channel_barrier(int channel)
{
	char token = 0;

	channel_swap(channel, &token, &token, sizeof(token));
}

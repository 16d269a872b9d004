// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "address.h"
#include "contact.h"
#include "deadline.h"
#include "files.h"
#include "report.h"

#define SOCKET_FLAGS	(SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG		8

/* The number changes with any message's form or meaning. */
static const char greeting[16] = "srxe check 1\n";

int send_all(int fd, const void *bytes, size_t size, int64_t deadline)
{
	for (size_t done = 0; done < size;) {
		ssize_t count;

		if (!wait_for(fd, POLLOUT, deadline))
			return ETIMEDOUT;
		count = send(fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
		if (count < 0 && errno != EAGAIN)
			return errno == EPIPE ? ECONNRESET : errno;
		done += MAX(count, 0);
	}
	return 0;
}

int receive_all(int fd, void *bytes, size_t size, int64_t deadline)
{
	for (size_t done = 0; done < size;) {
		ssize_t count;

		if (!wait_for(fd, POLLIN, deadline))
			return ETIMEDOUT;
		count = recv(fd, (char *)bytes + done, size - done, 0);
		if (!count || (count < 0 && errno != EAGAIN))
			return count ? errno : ECONNRESET;
		done += MAX(count, 0);
	}
	return 0;
}

static bool greet(int fd, int64_t deadline)
{
	char answer[sizeof(greeting)];

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return !send_all(fd, greeting, sizeof(greeting), deadline) &&
	       !receive_all(fd, answer, sizeof(answer), deadline) &&
	       !memcmp(answer, greeting, sizeof(greeting));
}

static struct addrinfo *resolve(const char *host, unsigned int port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *results;
	int err = getaddrinfo(host, text("%u", port), &hints, &results);
	struct in6_addr address;

	if (err) {
		found(UNKNOWN, FINDING_NO_CONTACT, "There is no address for '%s': %s.", host,
		      gai_strerror(err));
		fix("Give a host name or an IP address, with no user, port or prefix length.");
		return NULL;
	}
	address = address_of(results->ai_addr);
	if (is_link_local(&address) && !((struct sockaddr_in6 *)results->ai_addr)->sin6_scope_id) {
		found(UNKNOWN, FINDING_NO_CONTACT, "A link-local address needs an interface.");
		fix("Add this host's interface, as in %s%%eth0.", address_text(&address));
		freeaddrinfo(results);
		return NULL;
	}
	return results;
}

/* Returns a socket or a negative errno. */
static int connect_to(const struct addrinfo *target, int64_t deadline)
{
	int fd = socket(target->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0), err = 0;

	if (fd < 0)
		return -errno;
	if (connect(fd, target->ai_addr, target->ai_addrlen) && errno != EINPROGRESS)
		err = errno;
	else if (!wait_for(fd, POLLOUT, deadline))
		err = ETIMEDOUT;
	else
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &err, &(socklen_t){ sizeof(err) });
	if (err)
		close(fd);
	return err ? -err : fd;
}

static void explain_failed_call(const struct meeting *meeting, int err)
{
	found(UNKNOWN, FINDING_NO_CONTACT, "Cannot connect to TCP port %u of %s: %s.",
	      meeting->tcp_port, meeting->host, strerror(err));
	if (err != ECONNREFUSED) {
		fix("See that ping reaches it, and that its firewall lets that TCP port in.");
		return;
	}
	fix("Start the other half of the check first.");
	fix_command(PEER, "srxe check --listen%s",
		    meeting->tcp_port == ROCE_PORT ? "" : text(" -p %u", meeting->tcp_port));
}

int call_listener(const struct meeting *meeting)
{
	struct addrinfo *targets = resolve(meeting->host, meeting->tcp_port);
	int fd = -1;

	if (!targets)
		return -1;
	for (const struct addrinfo *target = targets; target && fd < 0; target = target->ai_next)
		fd = connect_to(target, in_seconds(meeting->step_seconds));
	freeaddrinfo(targets);
	if (fd < 0) {
		explain_failed_call(meeting, -fd);
		return -1;
	}
	/* A silent stranger may be ahead of us. */
	if (greet(fd, in_seconds(2 * meeting->step_seconds)))
		return fd;
	close(fd);
	found(UNKNOWN, FINDING_NO_CONTACT,
	      "What listens on TCP port %u of %s does not answer as this version of srxe check.",
	      meeting->tcp_port, meeting->host);
	fix("Use the same version on both hosts, or another port (-p).");
	return -1;
}

static int start_listening(const struct meeting *meeting)
{
	const char *everywhere = exists("/proc/net/if_inet6") ? "::" : "0.0.0.0";
	struct addrinfo *place = resolve(meeting->host ?: everywhere, meeting->tcp_port);
	int fd;

	if (!place)
		return -1;
	fd = socket(place->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, BACKLOG)) {
		int err = errno;

		found(UNKNOWN, FINDING_NO_CONTACT, "Cannot listen on TCP port %u: %s.",
		      meeting->tcp_port, strerror(err));
		fix(err == EADDRNOTAVAIL ? "After --listen, give an address of this host, or none." :
					   "Choose another port with -p, on both hosts.");
		close(fd);
		fd = -1;
	}
	freeaddrinfo(place);
	return fd;
}

static int accept_caller(int listener, const struct meeting *meeting)
{
	int64_t deadline = in_seconds(meeting->wait_seconds);

	while (wait_for(listener, POLLIN, deadline)) {
		int fd = accept4(listener, NULL, NULL, SOCKET_FLAGS);

		if (fd < 0)
			continue;
		if (greet(fd, MIN(deadline, in_seconds(meeting->step_seconds))))
			return fd;
		close(fd);
	}
	found(UNKNOWN, FINDING_NO_CONTACT, "No srxe check of this version has called in %u s.",
	      meeting->wait_seconds);
	fix("Listen again, and run 'srxe check' with this host's address on the other one.");
	return -1;
}

int await_caller(const struct meeting *meeting)
{
	int listener = start_listening(meeting), fd;

	if (listener < 0)
		return -1;
	say("Waiting on TCP port %u. On the other host, run 'srxe check' with this one's address.\n",
	    meeting->tcp_port);
	fd = accept_caller(listener, meeting);
	close(listener);
	return fd;
}

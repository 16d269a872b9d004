// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"

struct choice {
	const char *device;
	int gid_index;
};

struct host *near, *far;
bool extended_api;
static struct choice near_choice, far_choice;

void usage_error(const char *usage)
{
	fprintf(stderr,
		"usage: %s -d DEVICE [-g GID_INDEX] [-D FAR_DEVICE -G GID_INDEX] [-x] [-w SECONDS] [-t SECONDS] %s\n"
		"  -x  use ibv_wr_*() and ibv_start_poll()\n"
		"  -w  how long to wait for any one thing\n"
		"  -t  how long each stress case goes on\n",
		program_invocation_short_name, usage);
	exit(2);
}

int parse_options(int argc, char **argv, const char *usage)
{
	int option;

	while ((option = getopt(argc, argv, "+d:g:D:G:xw:t:")) != -1) {
		switch (option) {
		case 'd':
			near_choice.device = optarg;
			break;
		case 'g':
			near_choice.gid_index = atoi(optarg);
			break;
		case 'D':
			far_choice.device = optarg;
			break;
		case 'G':
			far_choice.gid_index = atoi(optarg);
			break;
		case 'x':
			extended_api = true;
			break;
		case 'w':
			patience_seconds = atoi(optarg);
			break;
		case 't':
			stress_seconds = atoi(optarg);
			break;
		default:
			usage_error(usage);
		}
	}
	if (!near_choice.device)
		usage_error(usage);
	if (!far_choice.device)
		far_choice = near_choice;
	return optind;
}

static struct ibv_device *find_device(const char *name)
{
	static struct ibv_device **devices;

	if (!devices)
		devices = ibv_get_device_list(NULL);
	CHECK(devices);
	for (struct ibv_device **device = devices; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			return *device;
	FAIL("libibverbs sees no device called %s", name);
}

static struct host *host_open(const struct choice *choice)
{
	struct host *host = calloc(1, sizeof(*host));

	host->context = ibv_open_device(find_device(choice->device));
	CHECK(host->context);
	host->pd = ibv_alloc_pd(host->context);
	CHECK(host->pd);
	host->gid_index = choice->gid_index;
	CHECK_OK(ibv_query_device_ex(host->context, NULL, &host->features));
	host->limits = host->features.orig_attr;
	CHECK_OK(ibv_query_port(host->context, PORT, &host->port));
	CHECK_OK(ibv_query_gid(host->context, PORT, host->gid_index, &host->gid));
	return host;
}

void open_hosts(void)
{
	near = host_open(&near_choice);
	far = host_open(&far_choice);
}

bool gid_is_ipv4(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid->raw);
}

uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128u << mtu;
}

struct ibv_ah_attr route_to(const struct host *host, const union ibv_gid *gid)
{
	return (struct ibv_ah_attr){
		.grh = { .dgid = *gid, .sgid_index = host->gid_index, .hop_limit = 64 },
		.is_global = 1,
		.port_num = PORT,
	};
}

struct ibv_ah *ah_to(const struct host *host, const union ibv_gid *gid)
{
	struct ibv_ah_attr route = route_to(host, gid);
	struct ibv_ah *ah;

	/* The core gives the neighbour only a second to answer, which a busy one can miss. */
	WAIT_UNTIL((ah = ibv_create_ah(host->pd, &route)) || errno != ETIMEDOUT);
	CHECK(ah);
	return ah;
}

union ibv_gid multicast_group(const struct host *host, uint8_t number)
{
	union ibv_gid group;

	inet_pton(AF_INET6, gid_is_ipv4(&host->gid) ? "::ffff:233.252.0.0" : "ff0e::db8:0:0",
		  group.raw);
	group.raw[15] = number;
	return group;
}

static bool readable(int fd)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return poll(&wanted, 1, 0) == 1 && wanted.revents & POLLIN;
}

bool take_event(struct host *host, struct ibv_async_event *event)
{
	if (!readable(host->context->async_fd))
		return false;
	CHECK_OK(ibv_get_async_event(host->context, event));
	ibv_ack_async_event(event);
	return true;
}

void expect_event(struct host *host, enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	WAIT_UNTIL(take_event(host, &event));
	if (event.event_type != type)
		FAIL("event \"%s\", not \"%s\"", ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
	CHECK((void *)event.element.qp == object);
}

void expect_no_event(struct host *host)
{
	struct ibv_async_event event;

	linger();
	if (take_event(host, &event))
		FAIL("unexpected event \"%s\"", ibv_event_type_str(event.event_type));
}

void expect_cq_event(struct ibv_cq *cq)
{
	struct ibv_cq *notified;
	void *context;

	WAIT_UNTIL(readable(cq->channel->fd));
	CHECK_OK(ibv_get_cq_event(cq->channel, &notified, &context));
	CHECK(notified == cq);
	ibv_ack_cq_events(cq, 1);
}

void expect_no_cq_event(struct ibv_cq *cq)
{
	linger();
	CHECK(!readable(cq->channel->fd));
}

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An opened device, and the options that every program here takes to choose one. */
#ifndef HOST_H
#define HOST_H

#include <infiniband/verbs.h>

#include "check.h"

#define PORT 1

struct host {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr_ex features;
	struct ibv_device_attr limits;
	struct ibv_port_attr port;
	union ibv_gid gid;
	int gid_index;
};

/* Requests go from near to far. Each has its own context, even where the device is the same. */
extern struct host *near, *far;
/* Post with ibv_wr_*() and poll with ibv_start_poll(). */
extern bool extended_api;

/* Exits with @usage on a bad option. Returns the index of the first operand. */
int parse_options(int argc, char **argv, const char *usage);
[[noreturn]] void usage_error(const char *usage);
void open_hosts(void);

bool gid_is_ipv4(const union ibv_gid *gid);
uint32_t mtu_bytes(enum ibv_mtu mtu);
struct ibv_ah_attr route_to(const struct host *host, const union ibv_gid *gid);
struct ibv_ah *ah_to(const struct host *host, const union ibv_gid *gid);
/* Group @number of the range kept for documentation, in the address family of @host's GID. */
union ibv_gid multicast_group(const struct host *host, uint8_t number);

/* Takes and acknowledges the next asynchronous event, if there is one. */
bool take_event(struct host *host, struct ibv_async_event *event);
/* @object is the QP, CQ or SRQ that the next event must name. */
void expect_event(struct host *host, enum ibv_event_type type, const void *object);
void expect_no_event(struct host *host);
/* Waits for the event of @cq on its channel, and acknowledges it. */
void expect_cq_event(struct ibv_cq *cq);
void expect_no_cq_event(struct ibv_cq *cq);

#endif

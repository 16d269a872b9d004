/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One check between two processes. Both run the same steps in lock step, trade what they have
 * seen, and report for themselves. Nothing that the peer says is trusted. A step returns false
 * once it has reported why the check cannot go on.
 */
#ifndef SRXE_SESSION_H
#define SRXE_SESSION_H

#include "ports.h"
#include "report.h"

/* Programs' documents name only the first few indices. */
#define COMPARED_INDICES 8

enum gid_trait {
	GID_PRESENT = 1,
	GID_IPV4 = 2,
	GID_LINK_LOCAL = 4,
	GID_V1 = 8,
};

/* What each host tells the other of itself. */
struct profile {
	struct {
		char device[IBV_SYSFS_NAME_MAX];
		char netdev[IF_NAMESIZE];
		char driver[32];
		struct in6_addr gid;
		struct in6_addr usual_gid;	/* the one it would use without -g */
		struct in6_addr tcp_own;
		struct in6_addr tcp_other;
	} names;
	struct {
		uint32_t port;
		uint32_t mtu;
		uint32_t netdev_mtu;
		uint32_t index;
		uint32_t v1;
		uint32_t usual_index;
		uint32_t usual_v1;
		uint32_t traits[COMPARED_INDICES];
	} numbers;
};

struct session {
	int fd;
	bool listens;
	bool alone;	/* the peer is our child, on the same GID */
	unsigned int step_seconds;
	const struct gid *gid;
	struct profile profiles[2];	/* by enum host */
};

static inline enum host other_host(enum host host)
{
	return host == HERE ? PEER : HERE;
}

static inline const struct in6_addr *gid_of(const struct session *session, enum host host)
{
	return &session->profiles[host].names.gid;
}

unsigned int path_mtu(const struct session *session);
/* "this host" or "the peer" */
const char *host_words(const struct session *session, enum host host);

bool tell_bytes(struct session *session, const void *bytes, size_t size);
bool hear_bytes(struct session *session, void *bytes, size_t size);
/* These take messages made of uint32_t. */
bool tell(struct session *session, const void *words, size_t size);
bool hear(struct session *session, void *words, size_t size);
bool trade(struct session *session, const void *ours, void *theirs, size_t size);
/* Trades what each host has found about itself, and is false if either has a problem. */
bool agree(struct session *session);
bool reject_nonsense(void);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of fault/ share. */
#ifndef SRXE_FAULT_FAULT_H
#define SRXE_FAULT_FAULT_H

#include <linux/netlink.h>
#include <rdma/srxe-fault.h>

#include "fault/hooks.h"

/* A netlink socket. */
struct srxe_client {
	struct net *net;
	u32 portid;
};

struct srxe_fault {
	struct srxe_fault_spec spec;
	u32 id;
	struct srxe_device *dev;
	struct pid *process;
	struct srxe_client client;	/* of a transient one */
	atomic64_t seen;
	atomic64_t hits;
	atomic_t holds_port;
	u32 bound;			/* how many QPs it has been bound to */
	struct delayed_work work;
	struct list_head in_table;
	struct list_head in_device;
};

/* The packets of one side in one direction, as far as a fault has looked at them. */
struct srxe_stream {
	u32 psn;		/* the highest */
	u32 position;		/* that PSN's distance from the first */
	u32 repeats;
	bool begun;
};

/* A fault on one QP. QP numbers and PSNs differ from run to run; ranks and positions do not. */
struct srxe_binding {
	struct list_head node;
	struct srxe_fault *fault;
	u32 rank;
	struct srxe_stream streams[SRXE_SIDES][SRXE_DIRECTIONS];
	struct rcu_head rcu;
};

/* When a fault looks at a packet. */
enum srxe_moment {
	SRXE_IN_TRANSIT,
	SRXE_BEFORE_EXECUTION,
	SRXE_BEFORE_READING,
};

struct srxe_verdict {
	u64 delay_ns;
	u64 yield_ns;
	u8 duplicates;
	u8 syndrome;
	bool drop;
	bool corrupt;
};

static inline bool srxe_qp_is_working(const struct srxe_qp *qp)
{
	u32 state = READ_ONCE(qp->tp.state);

	return state >= SRXE_STATE_RTR && state != SRXE_STATE_ERR;
}

/* spec.c. Returns what is wrong, if anything. */
const char *srxe_fault_check(const struct srxe_fault_spec *spec);

/* table.c */
int srxe_fault_add(struct srxe_device *dev, const struct srxe_fault_spec *spec,
		   struct srxe_client client, struct srxe_fault_info *info, const char **why);
/* Of those that @net sees. @dev and @id may be 0 for any. Returns how many. */
u32 srxe_faults_clear(const struct net *net, const struct srxe_device *dev, u32 id);
void srxe_faults_disown(struct srxe_client client);
bool srxe_fault_next(const struct net *net, u32 after, struct srxe_fault_info *info);

/* judge.c, for the side's owner */
struct srxe_verdict srxe_fault_judge(struct srxe_side *side, const struct srxe_packet *pkt,
				     enum srxe_direction direction, enum srxe_moment moment);
bool srxe_fault_count_hit(struct srxe_fault *fault);

/* event.c */
void srxe_fault_event_init(struct srxe_fault *fault);
/* For the owner of @side. */
void srxe_fault_strike(struct srxe_fault *fault, struct srxe_side *side);
/* Under the device's qps_lock. */
void srxe_fault_strike_qp(struct srxe_fault *fault, struct srxe_qp *qp);
void srxe_fault_strike_device(struct srxe_fault *fault);
/* Once no packet can set it off any more. */
void srxe_fault_event_end(struct srxe_fault *fault);

#endif

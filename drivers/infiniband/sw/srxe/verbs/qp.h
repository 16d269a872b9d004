/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SRXE_VERBS_QP_H
#define SRXE_VERBS_QP_H

#include "engine/side.h"
#include "fault/detour.h"
#include "net/net.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/srq.h"

#define SRXE_MTU_SHIFT_BASE	7	/* IB_MTU_256 is 1 */

/* It outlives its ib_qp, which the core frees at once, by a grace period and any page fault. */
struct srxe_qp {
	struct srxe_side sides[SRXE_SIDES];
	struct srxe_transport tp;
	struct srxe_device *dev;
	enum ib_qp_type type;
	struct srxe_path path;
	u16 resets;
	struct sock *tally;	/* of its trains in this host's queues; from RTR on */
	bool shortcut;		/* to QPs of its own namespace */

	struct srxe_cq *cqs[SRXE_SIDES];
	u64 owners[SRXE_SIDES];
	struct srxe_poster posters[SRXE_SIDES];
	struct srxe_srq *srq;
	const struct ib_xrcd *xrcd;
	struct srxe_buffer *buffer;
	struct srxe_charge charge;
	struct srxe_context *context;	/* NULL for a kernel client's and an XRC target */

	u64 resent;
	atomic64_t dropped;
	u8 last_drop;		/* a counter, or 0 */
	u8 failure;		/* a cause, until the QP works again */

	struct list_head faults;	/* its bindings; RCU, changed under the device's qps_lock */
	struct srxe_detour detours[SRXE_SIDES];
	struct pid *creator;		/* NULL for a kernel client's */

	struct ib_qp *ib;
	struct list_head node;
	struct mutex modify_lock;	/* whoever holds it may park the sides */
	struct rdma_ah_attr ah_attr;
	struct srxe_events events;
	refcount_t references;
	struct rcu_head rcu;
	struct srxe_sge receive_sges[];
};

struct srxe_qp_handle {
	struct ib_qp ib;
	struct srxe_qp *qp;
};

static inline struct srxe_qp *to_srxe_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct srxe_qp_handle, ib)->qp;
}

static inline struct srxe_qp *srxe_qp_of(struct srxe_transport *tp)
{
	return container_of(tp, struct srxe_qp, tp);
}

static inline struct srxe_qp *srxe_side_qp(struct srxe_side *side)
{
	return container_of(side - side->id, struct srxe_qp, sides[0]);
}

static inline bool srxe_takes_shortcut(const struct srxe_qp *qp, const struct srxe_path *path)
{
	if (qp->tp.params.service == SRXE_UD)
		return qp->shortcut && srxe_path_is_local(path);
	return qp->tp.params.lossless;
}

int srxe_qps_init(void);
void srxe_qps_exit(void);
struct srxe_qp *srxe_qp_find(u32 qpn);
struct srxe_qp *srxe_qp_get(struct ib_qp *ibqp);
void srxe_qp_put(struct srxe_qp *qp);
void srxe_qp_park(struct srxe_qp *qp, bool settle);
void srxe_qp_unpark(struct srxe_qp *qp);
void srxe_qps_follow_mtu(struct srxe_device *dev);
void srxe_qp_reset(struct srxe_qp *qp);
struct ib_qp_cap srxe_qp_capacity(const struct srxe_qp *qp);

/* account.c */
const char *srxe_state_name(u32 state);
const char *srxe_op_name(enum srxe_op op);

#endif

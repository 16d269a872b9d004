// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What `rdma resource show qp -dd` adds to a QP. It runs meanwhile, so the values may not agree. */
#include <net/netlink.h>

#include "fault/hooks.h"

#define BOTH_SIDES(qp, field) \
	((u64)READ_ONCE((qp)->sides[SRXE_SEND_SIDE].field) + READ_ONCE((qp)->sides[SRXE_RECV_SIDE].field))

/* Two values that were read at different times can be the wrong way round. */
static u32 distance(u32 from, u32 to)
{
	return srxe_before(to, from) ? 0 : to - from;
}

/* These return true if the message is full. */
static bool put_counts(struct sk_buff *msg, const struct srxe_qp *qp)
{
	enum srxe_counter last_drop = READ_ONCE(qp->last_drop);

	return rdma_nl_put_driver_u64(msg, "tx_packets", BOTH_SIDES(qp, sent.packets)) ||
	       rdma_nl_put_driver_u64(msg, "tx_bytes", BOTH_SIDES(qp, sent.bytes)) ||
	       rdma_nl_put_driver_u64(msg, "rx_packets", BOTH_SIDES(qp, received.packets)) ||
	       rdma_nl_put_driver_u64(msg, "rx_bytes", BOTH_SIDES(qp, received.bytes)) ||
	       rdma_nl_put_driver_u64(msg, "resent_packets", READ_ONCE(qp->resent)) ||
	       rdma_nl_put_driver_u64(msg, "dropped_packets", atomic64_read(&qp->dropped)) ||
	       (last_drop && rdma_nl_put_driver_string(msg, "last_drop", srxe_counter_name(last_drop)));
}

static bool put_reliable(struct sk_buff *msg, const struct srxe_transport *tp)
{
	const struct srxe_requester *req = &tp->req;
	u32 unanswered = READ_ONCE(req->unanswered);

	return rdma_nl_put_driver_u32(msg, "unanswered_psn", unanswered & SRXE_24_BITS) ||
	       rdma_nl_put_driver_u32(msg, "in_flight", distance(unanswered, READ_ONCE(req->high))) ||
	       rdma_nl_put_driver_u32(msg, "window", READ_ONCE(req->window.size)) ||
	       rdma_nl_put_driver_u32(msg, "rtt_us", READ_ONCE(req->window.rtt_ns) / NSEC_PER_USEC) ||
	       rdma_nl_put_driver_u32(msg, "retries", READ_ONCE(req->recovery.retries)) ||
	       rdma_nl_put_driver_u32(msg, "rnr_retries", READ_ONCE(req->recovery.rnr_naks)) ||
	       rdma_nl_put_driver_u32(msg, "open_reads", READ_ONCE(req->open_reads)) ||
	       rdma_nl_put_driver_u32(msg, "owed_responses", READ_ONCE(tp->resp.reply_count));
}

static bool put_state(struct sk_buff *msg, const struct srxe_qp *qp)
{
	const struct srxe_transport *tp = &qp->tp;
	u32 requests = distance(READ_ONCE(tp->req.oldest), READ_ONCE(tp->req.queue.index));
	bool connected = tp->params.service != SRXE_UD && READ_ONCE(tp->state) >= SRXE_STATE_RTR;
	const char *path = READ_ONCE(tp->params.lossless) ? "shortcut" : "wire";
	enum srxe_cause failure = READ_ONCE(qp->failure);

	return (connected && rdma_nl_put_driver_string(msg, "path", path)) ||
	       rdma_nl_put_driver_u32(msg, "open_requests", requests) ||
	       rdma_nl_put_driver_u32(msg, "backlog", BOTH_SIDES(qp, inbox_length)) ||
	       (connected && srxe_is_reliable(tp) && put_reliable(msg, tp)) ||
	       (srxe_has_faults(qp) && rdma_nl_put_driver_u32(msg, "has_faults", 1)) ||
	       (failure && rdma_nl_put_driver_string(msg, "failure", srxe_cause_text(failure)));
}

static int srxe_fill_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct srxe_qp *qp = srxe_qp_get(ibqp);
	struct nlattr *table;
	bool full;

	if (!qp)
		return 0;
	table = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_DRIVER);
	full = !table || put_counts(msg, qp) || put_state(msg, qp);
	srxe_qp_put(qp);
	/* The core cancels the whole entry. */
	if (full)
		return -EMSGSIZE;
	nla_nest_end(msg, table);
	return 0;
}

const struct ib_device_ops srxe_restrack_ops = {
	.fill_res_qp_entry = srxe_fill_qp_entry,
};

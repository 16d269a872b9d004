// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the QP that a packet is for, and checks that its sender may reach that QP. */
#include <rdma/ib_mad.h>

#include "engine/engine.h"
#include "verbs/account.h"

#define PKEY_PARTITION 0x7fff

/* Packets that no QP takes count against the device that has their address, or their interface. */
void srxe_count_stray(const struct srxe_origin *origin, enum srxe_counter counter, u32 count)
{
	const struct srxe_gid *gid = srxe_gid_find(origin->place, origin->flow->dst, NULL) ?:
				     srxe_gid_at(origin->place, NULL);

	if (gid)
		srxe_account_stray(gid->dev, counter, count);
}

static bool drop(struct srxe_qp *qp, const struct srxe_packet *pkt, enum srxe_counter counter)
{
	srxe_account(qp, counter, pkt->count);
	return false;
}

/* Before the checks, which own no side: the QP may be connected anew before it gets the packet. */
void srxe_stamp(const struct srxe_qp *qp, struct srxe_packet *pkt)
{
	/* Pairs with srxe_qp_reset(): with the new count comes no old path. */
	pkt->resets = smp_load_acquire(&qp->resets);
}

/* For the owner of the packet's side. A stale one is counted as dropped. */
bool srxe_is_stale(struct srxe_qp *qp, const struct srxe_packet *pkt)
{
	if (likely(pkt->resets == qp->resets))
		return false;
	drop(qp, pkt, SRXE_COUNT_DROP_QP_STATE);
	return true;
}

bool srxe_qp_admits(struct srxe_qp *qp, const struct srxe_packet *pkt)
{
	const struct srxe_params *params = &qp->tp.params;
	bool datagram = params->service == SRXE_UD;

	if (pkt->op == SRXE_OP_CNP ? datagram : pkt->service != params->service)
		return drop(qp, pkt, SRXE_COUNT_DROP_SERVICE);
	if (qp->type == IB_QPT_XRC_INI && srxe_op_is_request(pkt->op))
		return drop(qp, pkt, SRXE_COUNT_DROP_SERVICE);
	if (pkt->op == SRXE_OP_NONE && !srxe_is_reliable(&qp->tp))
		return drop(qp, pkt, SRXE_COUNT_DROP_MALFORMED);
	if ((pkt->pkey & PKEY_PARTITION) != PKEY_PARTITION)
		return drop(qp, pkt, SRXE_COUNT_DROP_PKEY);
	if (datagram && pkt->qkey != (qp->type == IB_QPT_GSI ? IB_QP1_QKEY : params->qkey))
		return drop(qp, pkt, SRXE_COUNT_DROP_QKEY);
	return true;
}

static bool is_from_peer(const struct srxe_path *path, const struct srxe_origin *origin)
{
	return srxe_same_address(origin->flow->src, path->flow.dst) &&
	       srxe_same_address(origin->flow->dst, path->flow.src) &&
	       srxe_place_reaches(origin->place, path->place, path->flow.src);
}

static struct srxe_qp *find_datagram_qp(const struct srxe_origin *origin, struct srxe_qp *qp,
					struct srxe_packet *pkt)
{
	const struct srxe_gid *gid = srxe_gid_find(origin->place, origin->flow->dst,
						   qp ? qp->dev : NULL);

	if (!gid)
		return NULL;
	pkt->vlan = gid->vlan;
	return qp ?: rcu_dereference(gid->dev->gsi);
}

/* Returns NULL for a packet that is dropped, having counted why. */
struct srxe_qp *srxe_dispatch(const struct srxe_origin *origin, struct srxe_packet *pkt)
{
	struct srxe_qp *qp = __this_cpu_read(srxe_runs.last_qp);

	if (!qp || qp->tp.params.qpn != pkt->dest_qpn) {
		qp = srxe_qp_find(pkt->dest_qpn);
		__this_cpu_write(srxe_runs.last_qp, qp);
	}
	if (qp ? qp->type == IB_QPT_UD : pkt->dest_qpn == SRXE_GSI_QPN)
		qp = find_datagram_qp(origin, qp, pkt);
	if (!qp) {
		srxe_count_stray(origin, SRXE_COUNT_DROP_NO_QP, pkt->count);
		return NULL;
	}
	srxe_stamp(qp, pkt);
	if (qp->tp.params.service != SRXE_UD && !is_from_peer(&qp->path, origin)) {
		enum srxe_counter reason = READ_ONCE(qp->tp.state) < SRXE_STATE_RTR ?
					   SRXE_COUNT_DROP_QP_STATE : SRXE_COUNT_DROP_SOURCE;

		if (srxe_gid_find(origin->place, origin->flow->dst, qp->dev))
			srxe_account(qp, reason, pkt->count);
		else
			srxe_count_stray(origin, reason, pkt->count);
		return NULL;
	}
	return srxe_qp_admits(qp, pkt) ? qp : NULL;
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's side of transport/env.h, apart from memory access. */
#include "engine/engine.h"
#include "fault/hooks.h"
#include "verbs/account.h"
#include "verbs/ah.h"
#include "verbs/key.h"

static_assert((int)SRXE_STATE_ERR == IB_QPS_ERR && (int)SRXE_WR_READ_INV == IB_WR_RDMA_READ_WITH_INV);
static_assert((int)SRXE_WC_REM_INV_RD_REQ_ERR == IB_WC_REM_INV_RD_REQ_ERR);
static_assert((int)SRXE_WC_RNR_RETRY_EXC_ERR == IB_WC_RNR_RETRY_EXC_ERR);
static_assert((int)SRXE_EVENT_SQ_DRAINED == IB_EVENT_SQ_DRAINED);
static_assert((int)SRXE_EVENT_LAST_WQE == IB_EVENT_QP_LAST_WQE_REACHED);
static_assert((int)SRXE_ACCESS_REMOTE_ATOMIC == IB_ACCESS_REMOTE_ATOMIC);
static_assert((int)SRXE_WC_LOCAL_INV == IB_WC_LOCAL_INV && (int)SRXE_SEND_INLINE == IB_SEND_INLINE);

u64 srxe_env_now(void)
{
	return ktime_get_ns();
}

void srxe_env_count(struct srxe_transport *tp, enum srxe_counter counter, u32 amount)
{
	srxe_account(srxe_qp_of(tp), counter, amount);
}

bool srxe_env_spend(struct srxe_transport *tp, enum srxe_side_id id)
{
	struct srxe_side *side = &srxe_qp_of(tp)->sides[id];

	if (!srxe_side_has_budget(side))
		return false;
	side->budget--;
	return true;
}

void srxe_env_wake(struct srxe_transport *tp, enum srxe_side_id id)
{
	srxe_run_claim(this_cpu_ptr(&srxe_runs), &srxe_qp_of(tp)->sides[id]);
}

int srxe_side_emit(struct srxe_side *side, const struct srxe_path *path,
		   const struct srxe_packet *burst)
{
	if (srxe_takes_shortcut(srxe_side_qp(side), path))
		return srxe_local_emit(side->run, side, path, burst);
	return srxe_transmit(&side->run->train, side, path, burst);
}

int srxe_env_emit(struct srxe_transport *tp, enum srxe_side_id id, const struct srxe_packet *burst,
		  u32 ah)
{
	struct srxe_qp *qp = srxe_qp_of(tp);
	struct srxe_side *side = &qp->sides[id];
	const struct srxe_path *path = &qp->path;
	int sent;

	if (!srxe_side_has_budget(side))
		return 0;
	if (tp->params.service == SRXE_UD) {
		path = srxe_ah_path(qp->dev, ah, tp->params.pd);
		if (!path)
			return -SRXE_CAUSE_BAD_ADDRESS;
	}
	sent = srxe_has_faults(qp) ? srxe_fault_emit(side, path, burst) :
				     srxe_side_emit(side, path, burst);
	if (sent > 0)
		srxe_account_sent(side, burst, sent);
	return sent;
}

bool srxe_env_queued(struct srxe_transport *tp)
{
	struct srxe_qp *qp = srxe_qp_of(tp);
	struct srxe_side *side = &qp->sides[SRXE_SEND_SIDE];

	if (READ_ONCE(side->inbox) || READ_ONCE(side->faulting))
		return true;
	/* Packets also queue while nobody answers for the peer's address, and that is silence. */
	return srxe_tally_trains(qp->tally) && srxe_path_has_neighbour(qp->dev, &qp->path);
}

enum srxe_cause srxe_env_path_fault(struct srxe_transport *tp)
{
	return srxe_qp_of(tp)->sides[SRXE_SEND_SIDE].path_fault;
}

enum srxe_cause srxe_env_invalidate(struct srxe_transport *tp, const void *pd, u32 key, bool remote)
{
	return srxe_key_invalidate(pd, tp->params.qpn, key, remote);
}

enum srxe_cause srxe_env_bind(struct srxe_transport *tp, const struct srxe_send_wqe *wqe)
{
	return wqe->opcode == SRXE_WR_REG_MR ? srxe_mr_register(tp->params.pd, wqe) :
					       srxe_mw_bind(tp->params.pd, tp->params.qpn, wqe);
}

static struct srxe_srq *find_srq(struct srxe_qp *qp, u32 srqn)
{
	struct srxe_srq *srq;

	if (!qp->xrcd)
		return qp->srq;
	srq = xa_load(&qp->dev->xrc_srqs, srqn);
	return srq && srq->ib.ext.xrc.xrcd == qp->xrcd ? srq : NULL;
}

const void *srxe_env_srq_pd(struct srxe_transport *tp, u32 srqn)
{
	struct srxe_srq *srq = find_srq(srxe_qp_of(tp), srqn);

	return srq ? srq->ib.pd : NULL;
}

bool srxe_env_srq_take(struct srxe_transport *tp, u32 srqn, struct srxe_receive *recv)
{
	struct srxe_srq *srq = find_srq(srxe_qp_of(tp), srqn);

	return srq && srxe_srq_take(srq, recv);
}

bool srxe_env_complete(struct srxe_transport *tp, enum srxe_side_id id, u32 srqn,
		       struct srxe_cqe *cqe, bool solicited)
{
	struct srxe_qp *qp = srxe_qp_of(tp);
	struct srxe_cq *cq = qp->cqs[id];

	cqe->owner = qp->owners[id];
	if (qp->xrcd) {
		struct srxe_srq *srq = find_srq(qp, srqn);

		/* The receive went away with its SRQ. */
		if (!srq)
			return true;
		cq = to_srxe_cq(srq->ib.ext.cq);
		cqe->owner = srq->owner;
	}
	if (cq->timestamps) {
		cqe->timestamp = ktime_get_ns();
		cqe->wallclock = ktime_mono_to_real(cqe->timestamp);
	}
	return srxe_cq_push(cq, cqe, solicited);
}

void srxe_env_event(struct srxe_transport *tp, enum srxe_event event)
{
	srxe_events_raise(&srxe_qp_of(tp)->events, (enum ib_event_type)event);
}

void srxe_env_report(struct srxe_transport *tp, enum srxe_side_id id, enum srxe_state from,
		     enum srxe_cause cause)
{
	srxe_account_failure(srxe_qp_of(tp), id, from, cause);
}

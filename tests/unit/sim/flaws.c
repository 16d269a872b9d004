// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Mistakes that an application can make, and the status that the verbs give each. */
#include "sim/sim.h"

static void forbid_remote_effects(struct work *work)
{
	work->remote.writable = false;
	work->end->counter_after_posts = work->traits & ATOMIC ? work->before :
					 work->end->counter_after_posts;
	work->after = work->before;
}

static void doom(struct work *work, enum srxe_status status)
{
	work->statuses = BIT(status);
	work->local.writable = false;
	forbid_remote_effects(work);
}

/* Without ACKs the requester learns nothing, and the peer carries on. */
static void doom_at_peer(struct work *work, enum srxe_status status)
{
	forbid_remote_effects(work);
	if (!is_reliable(work->end)) {
		work->traits |= VANISHES;
		return;
	}
	work->statuses = BIT(status);
	work->end->peer->may_refuse |= BIT(status);
}

static void spoil_opcode(struct work *work)
{
	do {
		work->wqe.opcode = one_in(4) ? random_bits() : below(SRXE_WR_COUNT + 1);
	} while (opcode_fits(work->end, work->wqe.opcode));
	doom(work, SRXE_WC_LOC_QP_OP_ERR);
}

static void spoil_locally(struct work *work)
{
	struct srxe_send_wqe *wqe = &work->wqe;
	struct buffer *local = &work->local;
	u32 choice = below(8);

	if (work->traits & LOCAL && choice) {
		wqe->key ^= 1;
		doom(work, SRXE_WC_MW_BIND_ERR);
	} else if (choice >= 4 && local->length) {
		buffer_spoil(local, work->traits & SCATTERS);
		doom(work, SRXE_WC_LOC_PROT_ERR);
	} else if (choice == 3 && work->traits & (GATHERS | SCATTERS)) {
		wqe->count = 1 + (wqe->flags & SRXE_SEND_INLINE ? MAX_INLINE : MAX_SGE);
		doom(work, SRXE_WC_LOC_QP_OP_ERR);
	} else if (choice == 2 && local->length) {
		local->sge->length += work->traits & ATOMIC ? 1 :
				      work->end->params.service == SRXE_UD ?
				      BIT(work->end->params.mtu_shift) : BIT(31);
		doom(work, SRXE_WC_LOC_LEN_ERR);
	} else if (choice == 1 && work->end->params.service == SRXE_UD) {
		wqe->ud.ah++;
		doom(work, SRXE_WC_LOC_QP_OP_ERR);
	} else {
		spoil_opcode(work);
	}
}

static void spoil_for_peer(struct work *work)
{
	struct srxe_send_wqe *wqe = &work->wqe;
	struct end *end = work->end;

	if (end->params.service == SRXE_UD) {
		wqe->ud.qkey = QKEY + 1;
		doom_at_peer(work, SRXE_WC_SUCCESS);
	} else if (end->params.service == SRXE_XRC && one_in(4)) {
		wqe->srqn += SRQS;
		doom_at_peer(work, SRXE_WC_REM_INV_REQ_ERR);
	} else if ((work->traits & ATOMIC || wqe->opcode == SRXE_WR_ATOMIC_WRITE) && one_in(2)) {
		wqe->addr += between(1, 7);
		doom_at_peer(work, SRXE_WC_REM_INV_REQ_ERR);
	} else if (work->traits & ATOMIC) {
		wqe->rkey ^= 1;
		doom_at_peer(work, SRXE_WC_REM_ACCESS_ERR);
	} else if (wqe->opcode == SRXE_WR_SEND_INV) {
		wqe->key ^= 1;
		end->peer->receive_statuses |= BIT(SRXE_WC_REM_INV_REQ_ERR);
		doom_at_peer(work, SRXE_WC_REM_INV_REQ_ERR);
	} else if (work->remote.length) {
		buffer_spoil(&work->remote, true);
		wqe->rkey = work->remote.sge->key;
		if (wqe->opcode == SRXE_WR_FLUSH && wqe->rkey == work->remote.regions[0]->key)
			wqe->flush.selectivity = 0;
		doom_at_peer(work, SRXE_WC_REM_ACCESS_ERR);
	}
}

void work_spoil(struct work *work)
{
	if (work->traits & LOCAL || one_in(2))
		spoil_locally(work);
	else
		spoil_for_peer(work);
}

static u32 qp_access_needed(const struct work *work)
{
	if (work->traits & ATOMIC)
		return SRXE_ACCESS_REMOTE_ATOMIC;
	if (work->wqe.opcode == SRXE_WR_FLUSH)
		return FLUSH_ACCESS(work->wqe.flush.placement);
	if (!(work->traits & TARGETS))
		return 0;
	return work->traits & GATHERS ? SRXE_ACCESS_REMOTE_WRITE : SRXE_ACCESS_REMOTE_READ;
}

/* Adds what follows from how the peer is set up. */
void work_foresee(struct work *work)
{
	struct end *end = work->end, *peer = end->peer;
	u32 room = world.receive_bytes + (end->params.service == SRXE_UD ? 0 : SRXE_GRH_BYTES);
	u32 other_errors = work->statuses & ~BIT(SRXE_WC_SUCCESS);

	if (qp_access_needed(work) & ~peer->params.access) {
		doom_at_peer(work, SRXE_WC_REM_INV_REQ_ERR);
	} else if (work->traits & NEEDS_RECEIVE && !(work->traits & TARGETS) && work->length > room) {
		/* Anyone may send to QP 1, so that must not fail. */
		if (peer->params.qpn != 1)
			peer->receive_statuses |= BIT(SRXE_WC_LOC_LEN_ERR);
		doom_at_peer(work, SRXE_WC_REM_INV_REQ_ERR);
	}
	work->statuses |= other_errors;
}

/* The request may be past needing the memory, so it can end either way. */
void deregister_in_flight(struct end *end)
{
	struct work *work;

	if (end->posted == end->completed)
		return;
	work = &end->works[between(end->completed, end->posted - 1)];
	trace("qp %u: request %llu loses a region", end->qp->index, work->wqe.wr_id);
	if (work->remote.count && one_in(2)) {
		work->remote.regions[0]->deregistered = true;
		if (!is_reliable(end)) {
			work->traits |= VANISHES;
			return;
		}
		work->statuses |= BIT(SRXE_WC_REM_ACCESS_ERR);
		end->peer->may_refuse |= BIT(SRXE_WC_REM_ACCESS_ERR);
		/* A duplicate read cannot be answered now, and draws no NAK. */
		if (work->traits & SCATTERS)
			work->statuses |= BIT(SRXE_WC_RETRY_EXC_ERR);
	} else if (work->local.count) {
		work->local.regions[below(work->local.count)]->deregistered = true;
		work->statuses |= BIT(SRXE_WC_LOC_PROT_ERR);
		if (work + 1 < end->works + end->posted && work[1].wqe.opcode == SRXE_WR_LOCAL_INV)
			work[1].statuses |= BIT(SRXE_WC_MW_BIND_ERR);
	}
}

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/env.h"

#define MAX_PATIENCE_NS 1000000

/* Keeps a copy of @pkt, whose full PSN is @psn, while @gap is awaited. */
void srxe_early_keep(struct srxe_transport *tp, struct srxe_early *early,
		     const struct srxe_packet *pkt, u32 psn, u32 gap)
{
	struct srxe_held **link = &early->head, *held = NULL;
	bool known;

	if (early->head && srxe_before(early->tail->pkt.psn, psn))
		link = &early->tail->next;
	while (*link && srxe_before((*link)->pkt.psn, psn))
		link = &(*link)->next;
	known = *link && (*link)->pkt.psn == psn;
	if (!known && psn - gap < SRXE_EARLY_SPAN && pkt->count == 1 && !pkt->payload.sge)
		held = srxe_env_hold(pkt);
	if (!held) {
		srxe_env_count(tp, SRXE_COUNT_DROP_EARLY, pkt->count);
		return;
	}
	held->pkt.psn = psn;
	held->next = *link;
	*link = held;
	if (!held->next)
		early->tail = held;
}

static void drop_head(struct srxe_early *early)
{
	struct srxe_held *held = early->head;

	early->head = held->next;
	srxe_env_release(held);
}

/* Frees what lies before @psn and returns the first packet left. */
const struct srxe_packet *srxe_early_first(struct srxe_early *early, u32 psn)
{
	while (early->head && srxe_before(early->head->pkt.psn, psn))
		drop_head(early);
	return early->head ? &early->head->pkt : NULL;
}

void srxe_early_clear(struct srxe_transport *tp, struct srxe_early *early)
{
	while (early->head) {
		srxe_env_count(tp, SRXE_COUNT_DROP_EARLY, 1);
		drop_head(early);
	}
}

/* Returns until when to wait for the packet @gap, or 0 if it is to be asked for now. */
u64 srxe_early_patience(struct srxe_early *early, u32 gap, u64 now)
{
	if (!early->gap_at || early->gap_psn != gap) {
		early->gap_at = now;
		early->gap_psn = gap;
	}
	/* A bare ACK for the packet last asked for would tell the peer that we keep none. */
	if (now < early->gap_at + early->patience_ns && gap != early->asked_psn + 1)
		return early->gap_at + early->patience_ns;
	early->asked_psn = gap;
	early->asked_gap_at = early->gap_at;
	early->patience_ns /= 2;
	return 0;
}

/* A packet that we asked for again and then got twice was not lost, only late. */
void srxe_early_note_duplicate(struct srxe_early *early, u32 psn)
{
	if (!early->asked_gap_at || (psn - early->asked_psn) & SRXE_24_BITS)
		return;
	early->patience_ns = min_t(u64, srxe_env_now() - early->asked_gap_at, MAX_PATIENCE_NS);
	early->asked_gap_at = 0;
}

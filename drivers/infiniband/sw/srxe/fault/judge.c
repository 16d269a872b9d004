// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides which packets a fault hits. A decision is a hash of the seed and of where the packet
 * stands in its QP's traffic, not the next number of a sequence: so neither other QPs nor the
 * resends that timing causes can change what happens to a packet's first transmission.
 */
#include <linux/siphash.h>

#include "fault/fault.h"
#include "trace.h"
#include "wire/opcode.h"

static enum srxe_moment moment_of(enum srxe_fault_kind kind)
{
	if (kind == SRXE_FAULT_RNR || kind == SRXE_FAULT_NAK)
		return SRXE_BEFORE_EXECUTION;
	return kind == SRXE_FAULT_LATE_READ ? SRXE_BEFORE_READING : SRXE_IN_TRANSIT;
}

static bool matches(const struct srxe_fault_spec *spec, const struct srxe_packet *pkt,
		    enum srxe_direction direction, enum srxe_moment moment)
{
	u32 bit = pkt->op == SRXE_OP_CNP ? SRXE_FAULT_CNP_BIT :
					   srxe_opcode_of(pkt) & ~SRXE_SERVICE_MASK;

	return moment_of(spec->kind) == moment && spec->opcodes & BIT(bit) &&
	       spec->flags & (direction == SRXE_INBOUND ? SRXE_FAULT_IN : SRXE_FAULT_OUT);
}

/* Returns false for a packet that the stream has already passed. */
static bool advance(struct srxe_stream *stream, const struct srxe_packet *pkt)
{
	s32 ahead = sign_extend32(pkt->psn - stream->psn, 23);

	/* Datagrams come from many senders, and a CNP has no PSN. Neither is ever resent. */
	if (!stream->begun || pkt->service == SRXE_UD || pkt->op == SRXE_OP_CNP)
		ahead = 1;
	if (ahead <= 0) {
		stream->repeats++;
		return false;
	}
	stream->position += ahead;
	if (pkt->op != SRXE_OP_CNP) {
		stream->psn = pkt->psn;
		stream->begun = true;
	}
	return true;
}

static bool selects(struct srxe_binding *binding, const struct srxe_side *side,
		    const struct srxe_packet *pkt, enum srxe_direction direction)
{
	struct srxe_stream *stream = &binding->streams[side->id][direction];
	struct srxe_fault *fault = binding->fault;
	siphash_key_t key = { { fault->spec.seed, fault->spec.kind } };
	bool fresh = advance(stream, pkt);
	u64 seen = fresh ? atomic64_inc_return(&fault->seen) : atomic64_read(&fault->seen);
	u32 draw = siphash_4u32(binding->rank, side->id * SRXE_DIRECTIONS + direction,
				stream->position, fresh ? 0 : stream->repeats, &key);

	return seen > fault->spec.skip &&
	       reciprocal_scale(draw, SRXE_FAULT_CERTAIN) < fault->spec.chance;
}

/* Returns false if the fault has had all its hits. */
bool srxe_fault_count_hit(struct srxe_fault *fault)
{
	if (!atomic64_add_unless(&fault->hits, 1, fault->spec.limit ?: U64_MAX))
		return false;
	srxe_count(fault->dev, SRXE_COUNT_FAULT_HITS, 1);
	return true;
}

static void sentence(struct srxe_fault *fault, struct srxe_side *side, struct srxe_verdict *verdict)
{
	const struct srxe_fault_spec *spec = &fault->spec;

	switch (spec->kind) {
	case SRXE_FAULT_DROP:
		verdict->drop = true;
		break;
	case SRXE_FAULT_DELAY:
	case SRXE_FAULT_LATE_READ:
		verdict->delay_ns += spec->time_ns;
		break;
	case SRXE_FAULT_DUPLICATE:
		verdict->duplicates++;
		break;
	case SRXE_FAULT_REORDER:
		verdict->yield_ns = spec->time_ns;
		break;
	case SRXE_FAULT_CORRUPT:
		verdict->corrupt = true;
		break;
	case SRXE_FAULT_RNR:
		verdict->syndrome = SRXE_AETH_RNR;
		break;
	case SRXE_FAULT_NAK:
		verdict->syndrome = spec->syndrome;
		break;
	default:
		srxe_fault_strike(fault, side);
		verdict->drop = true;
	}
}

struct srxe_verdict srxe_fault_judge(struct srxe_side *side, const struct srxe_packet *pkt,
				     enum srxe_direction direction, enum srxe_moment moment)
{
	struct srxe_qp *qp = srxe_side_qp(side);
	bool overtakes = qp->detours[side->id].lanes[direction].yielding;
	struct srxe_verdict verdict = {};
	struct srxe_binding *binding;

	if (!srxe_qp_is_working(qp) || pkt->op == SRXE_OP_NONE)
		return verdict;
	list_for_each_entry_rcu(binding, &qp->faults, node) {
		struct srxe_fault *fault = binding->fault;

		if (!matches(&fault->spec, pkt, direction, moment) ||
		    !selects(binding, side, pkt, direction) ||
		    (fault->spec.kind == SRXE_FAULT_REORDER && overtakes) ||
		    !srxe_fault_count_hit(fault))
			continue;
		trace_srxe_fault(qp, pkt, fault->id);
		sentence(fault, side, &verdict);
	}
	return verdict;
}

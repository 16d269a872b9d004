// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Judges every completion, event and memory access by the rules of the verbs. */
#include "sim/sim.h"

#define LONGEST_ROUND_TRIP (4 * MILLISECOND)
#define RECEIVE_FLAWS (BIT(SRXE_WC_LOC_PROT_ERR) | BIT(SRXE_WC_LOC_QP_OP_ERR))

static u32 index_of(const struct work *work)
{
	return work - work->end->works;
}

#define expect_of(work, condition, text) \
	expect(condition, "qp %u request %u: %s", (work)->end->qp->index, index_of(work), text)

static void notify(void)
{
	if (world.on_change)
		world.on_change();
}

static bool is_fenced(const struct work *work)
{
	return work->wqe.flags & SRXE_SEND_FENCE;
}

static void check_start(struct work *work)
{
	struct end *end = work->end;

	if (work->started)
		return;
	work->started = true;
	expect_of(work, !end->drained, "started after the send queue had drained");
	for (struct work *earlier = &end->works[end->completed]; earlier < work; earlier++)
		if (is_fenced(work) && earlier->traits & SCATTERS)
			expect_of(work, earlier->local.written == earlier->length, "passed a fence");
}

static void check_writes_before(const struct work *work)
{
	const struct end *end = work->end;

	for (const struct work *earlier = &end->works[end->completed]; earlier < work; earlier++)
		if (earlier->remote.writable)
			expect_of(work, earlier->remote.written == earlier->length,
				  "overtook a write");
}

void observe_access(struct region *region, u32 offset, u32 length, bool written)
{
	struct buffer *buffer = region->owner;
	struct work *work;
	u32 at;

	if (!buffer)
		return;
	work = buffer->work;
	at = buffer_offset(buffer, region, offset, length);
	expect(region != buffer->forbidden && (written ? buffer->writable : buffer->readable),
	       "key %#x was %s by a request with no right to, or one that is over", region->key,
	       written ? "written" : "read");
	if (!work)
		return;
	if (buffer == &work->local) {
		expect_of(work, work->end->health != GONE, "touched memory after a reset");
		check_start(work);
	} else if (buffer->in_order && !at) {
		check_start(work);
		check_writes_before(work);
	}
	if (!written)
		return;
	expect_of(work, !memcmp(region->bytes + offset, buffer->incoming + at, length),
		  "wrote the wrong bytes");
	expect_of(work, !buffer->in_order || at == buffer->written, "wrote out of order, or twice");
	buffer->written += length;
	if (buffer == &work->local)
		work->end->progress_at = rig.now;
}

void observe_offer(struct qp *qp, const struct srxe_packet *pkt)
{
	struct end *end = end_of(qp);

	monitor_offered(end, pkt);
	if (world.on_offer)
		world.on_offer(end, pkt);
	if (is_rnr_nak(pkt)) {
		end->rnr_naks++;
		notify();
	}
}

static u8 completion_opcode(const struct work *work)
{
	static const u8 opcodes[] = {
		[SRXE_WR_WRITE] = 1, [SRXE_WR_WRITE_IMM] = 1, [SRXE_WR_READ] = 2,
		[SRXE_WR_READ_INV] = 2, [SRXE_WR_CMP_SWAP] = 3, [SRXE_WR_FETCH_ADD] = 4,
		[SRXE_WR_BIND_MW] = 5, [SRXE_WR_LOCAL_INV] = 6, [SRXE_WR_FLUSH] = 8,
		[SRXE_WR_ATOMIC_WRITE] = 9, [SRXE_WR_REG_MR] = 10,
	};

	return opcodes[work->wqe.opcode];
}

static void check_success(const struct work *work)
{
	u32 opcode = work->wqe.opcode;

	expect_of(work, work->statuses & BIT(SRXE_WC_SUCCESS), "succeeded, but is flawed");
	expect_of(work, !work->end->flushing, "succeeded after an earlier one failed");
	if (work->traits & SCATTERS)
		expect_of(work, work->local.written == work->length, "succeeded without its data");
	if (work->subject)
		expect_of(work, work->subject->valid ==
			  (opcode == SRXE_WR_BIND_MW || opcode == SRXE_WR_REG_MR),
			  "left its key as it was");
	if (!is_reliable(work->end))
		return;
	if (work->remote.writable)
		expect_of(work, work->remote.written == work->length, "succeeded, but wrote too little");
	if (work->traits & NEEDS_RECEIVE)
		expect_of(work, work->arrivals, "succeeded, but was not received");
}

/* Giving up needs a peer that is gone, a timeout too short for the path, or a fault that hit the last try. */
static bool may_give_up(const struct end *end)
{
	const struct end *peer = end->peer;

	if (peer->health >= FAILED && (!peer->refused || rig.disturbed_until))
		return true;
	/* With no retries, any earlier loss may have been of the only try. */
	if (!end->params.retry_cnt && world.link_faults)
		return true;
	if (end->params.timeout && timeout_of(end) < LONGEST_ROUND_TRIP)
		return true;
	return rig.disturbed_until && rig.now <= rig.disturbed_until + 4 * timeout_of(end);
}

static void check_error(const struct work *work, enum srxe_status status)
{
	struct end *end = work->end;
	u32 allowed = work->statuses;

	if (status == SRXE_WC_FLUSH_ERR) {
		expect_of(work, end->health != WORKING && !end->error_due, "flushed for no reason");
		return;
	}
	expect_of(work, end->error_due, "failed, but its QP did not");
	end->error_due = false;
	if (is_reliable(end) && !(work->traits & LOCAL)) {
		if (may_give_up(end))
			allowed |= BIT(SRXE_WC_RETRY_EXC_ERR);
		if (work->traits & NEEDS_RECEIVE && end->params.rnr_retry < 7 &&
		    end->rnr_naks > end->params.rnr_retry)
			allowed |= BIT(SRXE_WC_RNR_RETRY_EXC_ERR);
		if (work->traits & NEEDS_RECEIVE && receives_of(end->peer, work->wqe.srqn)->flawed)
			allowed |= BIT(SRXE_WC_REM_OP_ERR);
	}
	expect(allowed & BIT(status), "qp %u request %u: status %u is not among %#x", end->qp->index,
	       index_of(work), status, allowed);
	if (status == SRXE_WC_RETRY_EXC_ERR)
		expect_of(work, rig.now - end->progress_at >=
			  timeout_of(end) * (end->params.retry_cnt + 1), "gave up too soon");
}

static bool is_signaled(const struct work *work)
{
	return work->wqe.flags & SRXE_SEND_SIGNALED || work->end->params.signal_all;
}

static void retire(struct work *work)
{
	work->local.readable = false;
	work->local.writable = false;
	work->end->completed++;
}

static void complete_send(struct end *end, const struct srxe_cqe *cqe)
{
	struct work *work = &end->works[end->completed];

	expect(cqe->wr_id >= end->completed && cqe->wr_id < end->posted,
	       "qp %u: request %llu completed twice, or was never posted", end->qp->index, cqe->wr_id);
	for (; index_of(work) < cqe->wr_id; work++) {
		expect_of(work, !is_signaled(work), "was skipped");
		check_success(work);
		retire(work);
	}
	if (cqe->status) {
		check_error(work, cqe->status);
		end->flushing = true;
		end->ever_flushed = true;
	} else {
		expect_of(work, is_signaled(work), "completed, but is not signaled");
		expect_of(work, end->health == WORKING, "succeeded on a failed QP");
		check_success(work);
		expect_equal(cqe->opcode, completion_opcode(work));
		if (work->traits & SCATTERS)
			expect_equal(cqe->byte_len, work->length);
	}
	retire(work);
	expect_equal(cqe->freed, end->completed);
	end->freed = cqe->freed;
	end->progress_at = rig.now;
}

static bool matches(const struct work *work, const struct receive *receive,
		    const struct srxe_cqe *cqe, bool solicited)
{
	u32 grh = work->end->params.service == SRXE_UD ? SRXE_GRH_BYTES : 0;
	bool invalidates = work->wqe.opcode == SRXE_WR_SEND_INV;
	u32 flags = (grh ? 1 : 0) | (work->traits & IMMEDIATE ? 2 : 0) | (invalidates ? 8 : 0);

	if (!(work->traits & NEEDS_RECEIVE) || !(work->statuses & BIT(SRXE_WC_SUCCESS)) ||
	    cqe->byte_len != grh + work->length || cqe->flags != flags ||
	    (flags > 1 && cqe->imm != work->wqe.imm) ||
	    solicited != !!(work->wqe.flags & SRXE_SEND_SOLICITED))
		return false;
	if (work->traits & TARGETS)
		return cqe->opcode == 129 && buffer_holds(&work->remote, 0, work->data, work->length);
	return cqe->opcode == 128 && !(invalidates && work->subject->valid) &&
	       buffer_holds(&receive->buffer, grh, work->data, work->length);
}

static void match_reliable(struct end *sender, const struct receive *receive,
			   const struct srxe_cqe *cqe, bool solicited)
{
	struct work *work;

	do {
		expect(sender->delivered < sender->posted, "a message arrived that was not sent");
		work = &sender->works[sender->delivered++];
	} while (!(work->traits & NEEDS_RECEIVE));
	expect_of(work, matches(work, receive, cqe, solicited), "is not what arrived");
	expect_of(work, receive->queue == receives_of(sender->peer, work->wqe.srqn), "wrong queue");
	check_writes_before(work);
	work->arrivals++;
}

/* Any message may be next. Very short ones cannot be told apart. */
static void match_unreliable(struct end *sender, const struct receive *receive,
			     const struct srxe_cqe *cqe, bool solicited)
{
	const struct srxe_flow *flow = &sender->qp->flow;
	bool found = false;

	for (struct work *work = sender->works; work < sender->works + sender->posted; work++) {
		if (!matches(work, receive, cqe, solicited))
			continue;
		expect_of(work, !work->arrivals || world.duplicated || work->length < sizeof(u64),
			  "arrived twice");
		work->arrivals++;
		found = true;
	}
	expect(found, "receive %llu holds no message that was sent", cqe->wr_id);
	if (sender->params.service != SRXE_UD)
		return;
	expect_equal(cqe->src_qpn, sender->params.qpn);
	expect_equal(cqe->ipv4, flow->ipv4);
	expect(flow->ipv4 ? buffer_holds(&receive->buffer, 32, flow->src + 12, 4) :
			    buffer_holds(&receive->buffer, 8, flow->src, 16),
	       "the GRH does not name the sender");
}

static void complete_receive(struct end *end, u32 srqn, const struct srxe_cqe *cqe, bool solicited)
{
	struct receive *receive = &receives[cqe->wr_id % MAX_RECEIVES];
	struct receive_queue *queue = receives_of(end, srqn);

	expect(cqe->wr_id < world.receive_count && !receive->done && receive->queue == queue,
	       "receive %llu completed twice, or was not posted there", cqe->wr_id);
	if (!end->params.shared_receives) {
		expect_equal(receive->position, queue->completed);
		expect_equal(cqe->freed, queue->completed + 1);
	}
	if (!cqe->status) {
		expect(end->health != FAILED, "a failed QP received a message");
		(is_reliable(end) ? match_reliable : match_unreliable)(end->peer, receive, cqe,
								       solicited);
	} else if (cqe->status == SRXE_WC_FLUSH_ERR) {
		expect(end->health == FAILED && !end->refusal_due, "a receive was flushed too soon");
	} else {
		expect(end->refusal_due, "a receive failed, but its QP did not");
		expect(BIT(cqe->status) & (end->receive_statuses | queue->flawed * RECEIVE_FLAWS),
		       "receive %llu has no reason for status %u", cqe->wr_id, cqe->status);
		end->refusal_due = false;
	}
	receive->done = true;
	receive->buffer.writable = false;
	queue->completed++;
}

bool observe_completion(struct qp *qp, enum srxe_side_id side, u32 srqn,
			const struct srxe_cqe *cqe, bool solicited)
{
	struct end *end = end_of(qp);

	expect(end->health != GONE, "a completion after a reset");
	expect(solicited || !cqe->status, "an error must wake those who wait for solicited events");
	expect_equal(cqe->qpn, end->params.qpn);
	if (side == SRXE_SEND_SIDE)
		complete_send(end, cqe);
	else
		complete_receive(end, srqn, cqe, solicited);
	notify();
	end->overrun = !end->cq_room;
	end->cq_room -= !end->overrun;
	return !end->overrun;
}

static void check_drained(struct end *end)
{
	expect(end->draining, "SQ_DRAINED, unasked");
	for (u32 i = end->completed; i < end->posted; i++)
		if (end->works[i].started)
			check_success(&end->works[i]);
	end->draining = false;
	end->drained = true;
}

void observe_event(struct qp *qp, enum srxe_event event)
{
	struct end *end = end_of(qp);
	u32 status = event == SRXE_EVENT_REQ_ERR ? SRXE_WC_REM_INV_REQ_ERR : SRXE_WC_REM_ACCESS_ERR;
	bool justified;

	if (event == SRXE_EVENT_SQ_DRAINED) {
		check_drained(end);
		notify();
		return;
	}
	if (event == SRXE_EVENT_FATAL) {
		justified = end->overrun;
	} else if (event == SRXE_EVENT_COMM_EST) {
		justified = !end->send_slots || end->health == GONE;
	} else if (event == SRXE_EVENT_LAST_WQE) {
		justified = end->params.shared_receives && end->health == FAILED;
	} else {
		justified = end->refusal_due && end->may_refuse & BIT(status);
		end->refusal_due = false;
	}
	expect(justified && !(end->events_seen & BIT(event)), "qp %u: event %u has no reason",
	       qp->index, event);
	end->events_seen |= BIT(event);
}

void observe_failure(struct qp *qp, enum srxe_side_id side, enum srxe_cause cause)
{
	struct end *end = end_of(qp);

	expect(end->health < FAILED, "qp %u failed twice", qp->index);
	end->health = FAILED;
	end->draining = false;
	end->drained = false;
	if (cause == SRXE_CAUSE_CQ_OVERRUN) {
		expect(end->overrun, "the CQ has room");
	} else if (side == SRXE_RECV_SIDE) {
		end->refusal_due = true;
		end->refused = true;
	} else {
		end->error_due = true;
		if (!is_reliable(end))
			end->health = SEND_QUEUE_FAILED;
	}
	notify();
}

/* Nothing more will happen, so nothing may be owed. */
void model_check_quiet(const struct end *end)
{
	if (end->health == GONE)
		return;
	expect(!end->error_due && !end->refusal_due, "qp %u failed without a word", end->qp->index);
	expect(!end->draining, "qp %u never drained", end->qp->index);
	expect(!end->overrun || end->health == FAILED, "qp %u ignored a full CQ", end->qp->index);
	for (u32 i = end->completed; i < end->posted; i++)
		expect_of(&end->works[i], !is_signaled(&end->works[i]), "never completed");
}

/* The counter must be where the completed atomics, and perhaps some more, left it. */
static void check_counter(const struct end *end)
{
	u64 value = *(u64 *)end->counter->bytes;
	bool possible = !value;

	for (const struct work *work = end->works; work < end->works + end->posted; work++) {
		if (!(work->traits & ATOMIC))
			continue;
		possible = value == work->after || (possible && !work->local.written);
	}
	expect(possible, "qp %u: an atomic ran twice, or not at all", end->qp->index);
}

/* Nothing was lost, so an unreliable write between working QPs is complete. */
void model_check_lossless(const struct end *end)
{
	if (world.link_faults || end->peer->health >= FAILED || end->ever_flushed)
		return;
	for (const struct work *work = end->works; work < end->works + end->completed; work++)
		if (work->wqe.opcode == SRXE_WR_WRITE && work->remote.writable &&
		    !(work->traits & VANISHES))
			expect_of(work, work->remote.written == work->length, "vanished");
}

/* The QP has been moved to the error state. */
void model_check_closed(const struct end *end)
{
	if (end->counter)
		check_counter(end);
	if (end->health == GONE)
		return;
	model_check_quiet(end);
	expect_equal(end->own_receives.completed, end->own_receives.posted);
	expect_equal(!!(end->events_seen & BIT(SRXE_EVENT_LAST_WQE)), end->params.shared_receives);
}

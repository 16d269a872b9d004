// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "verbs/qp.h"

#define CREATE_TRACE_POINTS
#include "verbs/account.h"

/* Counts for the QP and its device. Anyone may drop a packet; only the send side resends. */
void srxe_account(struct srxe_qp *qp, enum srxe_counter counter, u32 amount)
{
	srxe_count(qp->dev, counter, amount);
	if (counter == SRXE_COUNT_RESENT) {
		qp->resent += amount;
	} else if (srxe_counter_is_drop(counter)) {
		atomic64_add(amount, &qp->dropped);
		WRITE_ONCE(qp->last_drop, counter);
		trace_srxe_drop(qp->dev, qp->tp.params.qpn, counter, amount);
	}
}

/* A drop that belongs to no QP. */
void srxe_account_stray(struct srxe_device *dev, enum srxe_counter reason, u32 count)
{
	srxe_count(dev, reason, count);
	trace_srxe_drop(dev, 0, reason, count);
}

void srxe_account_failure(struct srxe_qp *qp, enum srxe_side_id id, enum srxe_state from,
			  enum srxe_cause cause)
{
	WRITE_ONCE(qp->failure, cause);
	trace_srxe_qp_state(qp, from, READ_ONCE(qp->tp.state), cause);
	srxe_log(qp->dev, "QP %u failed as %s: %s (vendor_err %d)", qp->tp.params.qpn,
		 id == SRXE_SEND_SIDE ? "requester" : "responder", srxe_cause_text(cause), cause);
}

void srxe_trace_if_resent(struct srxe_side *side, const struct srxe_packet *burst, u32 count)
{
	struct srxe_qp *qp = srxe_side_qp(side);

	if (!srxe_op_is_request(burst->op) || !srxe_before(burst->psn, qp->tp.req.high))
		return;
	count = min(count, qp->tp.req.high - burst->psn);
	trace_srxe_resend(qp, burst, count, srxe_burst_bytes(qp, burst, count));
}

#define COUNTER_NAME(id, name) name,

const char *srxe_counter_name(enum srxe_counter counter)
{
	static const char *const names[] = { SRXE_COUNTERS(COUNTER_NAME) };

	return names[counter];
}

const char *srxe_state_name(u32 state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "no state";
}

const char *srxe_op_name(enum srxe_op op)
{
	static const char *const names[] = {
		[SRXE_OP_NONE] = "undefined",
		[SRXE_OP_SEND] = "send",
		[SRXE_OP_WRITE] = "write",
		[SRXE_OP_READ] = "read",
		[SRXE_OP_CMP_SWAP] = "cmp-swap",
		[SRXE_OP_FETCH_ADD] = "fetch-add",
		[SRXE_OP_FLUSH] = "flush",
		[SRXE_OP_ATOMIC_WRITE] = "atomic-write",
		[SRXE_OP_READ_RESPONSE] = "read-response",
		[SRXE_OP_ACK] = "ack",
		[SRXE_OP_ATOMIC_ACK] = "atomic-ack",
		[SRXE_OP_CNP] = "cnp",
	};

	return names[op];
}

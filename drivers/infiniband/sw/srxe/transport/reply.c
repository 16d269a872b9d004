// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The responses that reads, atomics and flushes are still owed. */
#include "transport/internal.h"

static u32 reply_end(const struct srxe_transport *tp, const struct srxe_reply *reply)
{
	return reply->psn + srxe_packets(tp, reply->source.length);
}

static u32 count_replies(const struct srxe_responder *resp, bool duplicate)
{
	u32 count = 0, i;

	for (i = 0; i < resp->reply_count; i++)
		count += resp->replies[i].duplicate == duplicate;
	return count;
}

bool srxe_reply_has_room(const struct srxe_transport *tp)
{
	u32 limit = tp->params.max_dest_rd_atomic;

	return tp->resp.reply_count < limit || count_replies(&tp->resp, false) < limit;
}

static void remove_replies(struct srxe_responder *resp, u32 index, u32 count)
{
	resp->reply_count -= count;
	memmove(&resp->replies[index], &resp->replies[index + count],
		(resp->reply_count - index) * sizeof(resp->replies[0]));
}

/*
 * A duplicate that runs to the end of a pending response replaces it. One that asks only for a
 * gap goes ahead of it, and the rest still follows.
 */
void srxe_reply_add(struct srxe_transport *tp, const struct srxe_reply *reply)
{
	struct srxe_responder *resp = &tp->resp;
	u32 at = resp->reply_count, i;
	bool duplicate = reply->duplicate;

	if (duplicate) {
		for (i = 0; i < resp->reply_count; i++) {
			if (reply_end(tp, &resp->replies[i]) != reply_end(tp, reply))
				continue;
			if (srxe_before(resp->replies[i].psn, reply->psn))
				return;
			duplicate = resp->replies[i].duplicate;
			remove_replies(resp, i, 1);
			break;
		}
		if (duplicate && count_replies(resp, true) >= SRXE_MAX_RD_ATOMIC)
			return;
		for (at = 0; at < resp->reply_count; at++)
			if (!srxe_before(resp->replies[at].psn, reply->psn))
				break;
		memmove(&resp->replies[at + 1], &resp->replies[at],
			(resp->reply_count - at) * sizeof(*reply));
	}
	resp->replies[at] = *reply;
	resp->replies[at].duplicate = duplicate;
	resp->reply_count++;
}

/* Returns how many packets are left of @reply, or a negated cause. */
static int send_reply(struct srxe_transport *tp, struct srxe_reply *reply)
{
	struct srxe_packet pkt = srxe_packet_to_peer(tp, reply->op, reply->psn);
	int sent;

	pkt.syndrome = SRXE_AETH_NO_CREDITS;
	pkt.msn = reply->msn;
	pkt.operand = reply->source.addr;
	pkt.payload = srxe_keyed_span(tp, srxe_responder_pd(tp, reply->srqn), &reply->source,
				      SRXE_ACCESS_REMOTE_READ, 0);
	if (!reply->source.length)
		pkt.payload = (struct srxe_span){};
	for (;;) {
		pkt.psn = reply->psn;
		pkt.flags = reply->begun ? SRXE_LAST : SRXE_ONLY;
		pkt.length = reply->source.length;
		pkt.count = srxe_packets(tp, pkt.length);
		sent = srxe_env_emit(tp, SRXE_RECV_SIDE, &pkt, 0);
		if (sent <= 0)
			return sent ?: (int)pkt.count;
		if ((u32)sent == pkt.count)
			return 0;
		reply->begun = true;
		reply->psn += sent;
		reply->source.addr += (u32)sent << tp->params.mtu_shift;
		reply->source.length -= (u32)sent << tp->params.mtu_shift;
	}
}

/* Returns true once nothing is owed. */
bool srxe_reply_send(struct srxe_transport *tp, u64 *deadline)
{
	struct srxe_responder *resp = &tp->resp;
	u32 done;

	if (!resp->reply_count)
		return true;
	*deadline = srxe_transport_quiet_until(tp);
	if (*deadline)
		return false;
	for (done = 0; done < resp->reply_count; done++) {
		struct srxe_reply *reply = &resp->replies[done];
		int left = send_reply(tp, reply);

		if (left > 0)
			break;
		if (left < 0 && !reply->duplicate) {
			/* The memory went away in mid-read. */
			resp->cause = -left;
			resp->status = SRXE_WC_SUCCESS;
			resp->refused_psn = reply->psn;
			resp->reply_count = 0;
			return true;
		}
	}
	remove_replies(resp, 0, done);
	return !resp->reply_count;
}

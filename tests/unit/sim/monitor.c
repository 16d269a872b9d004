// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Watches a reliable connection's packets for what a strict peer would object to. */
#include "sim/sim.h"

struct psn_record {
	u32 msn;		/* of the responder, once it has executed this packet */
	u32 request_end;
	bool is_question;	/* it has a response of its own */
	bool answered;
	bool answer_arrived;
};

/* One end's requests, and the answers to them. PSNs count from its first. */
static struct stream {
	bool watched;
	u32 first_psn;
	u32 sent;
	u32 msn;
	u32 answered;
	u32 open_questions;
	u32 sequence_nak;
	struct psn_record records[MAX_PSNS];
} streams[MAX_QPS];

void monitor_start(const struct end *end)
{
	struct stream *stream = &streams[end->qp->index];

	memset(stream, 0, offsetof(struct stream, records));
	stream->watched = is_reliable(end) && !end->params.lossless;
	stream->first_psn = end->qp->setup.send_psn;
	stream->sequence_nak = ~0U;
}

void monitor_stop(const struct end *end)
{
	streams[end->qp->index].watched = false;
	streams[end->peer->qp->index].watched = false;
}

static u32 position(const struct stream *stream, u32 psn)
{
	return (psn - stream->first_psn) % (1 << 24);
}

static void check_request(const struct end *from, struct stream *stream,
			  const struct srxe_packet *pkt)
{
	bool is_question = pkt->op != SRXE_OP_SEND && pkt->op != SRXE_OP_WRITE;
	u32 at = position(stream, pkt->psn), mtu = BIT(from->params.mtu_shift), end = at + 1;

	if (pkt->op == SRXE_OP_READ && pkt->dma_length)
		end = at + (pkt->dma_length + mtu - 1) / mtu;
	expect(at <= stream->sent && end <= MAX_PSNS, "the requester skipped a PSN");
	if (at < stream->sent) {
		expect(stream->records[at].is_question == is_question &&
		       end <= stream->records[at].request_end, "a resent request has changed");
		return;
	}
	stream->msn += !!(pkt->flags & SRXE_LAST);
	stream->open_questions += is_question;
	expect(stream->open_questions <= max(from->params.max_rd_atomic, 1),
	       "max_rd_atomic is exceeded");
	while (stream->sent < end)
		stream->records[stream->sent++] = (struct psn_record){ stream->msn, end, is_question };
}

static void check_answer(struct stream *stream, const struct srxe_packet *pkt)
{
	bool is_ack = pkt->op == SRXE_OP_ACK;
	u32 covered = position(stream, pkt->psn + (is_ack && pkt->syndrome < 0x20));
	struct psn_record *records = stream->records;

	expect(covered + !is_ack <= stream->sent, "an answer to a PSN that was not sent");
	for (; stream->answered < covered; stream->answered++)
		expect(!records[stream->answered].is_question || records[stream->answered].answered,
		       "an answer overtook a response");
	if (!is_ack) {
		expect(records[covered].is_question, "a response to a send or write");
		records[covered].answered = true;
	} else if (pkt->syndrome <= 0x60) {
		expect_equal(pkt->msn % (1 << 24), covered ? records[covered - 1].msn : 0);
	}
	if (is_ack && pkt->syndrome == 0x60) {
		expect(stream->sequence_nak != covered, "a second sequence NAK for one gap");
		stream->sequence_nak = covered;
	}
}

void monitor_sent(const struct end *from, const struct srxe_packet *pkt)
{
	if (!streams[from->qp->index].watched || pkt->op == SRXE_OP_CNP)
		return;
	if (srxe_op_is_request(pkt->op))
		check_request(from, &streams[from->qp->index], pkt);
	else
		check_answer(&streams[from->peer->qp->index], pkt);
}

void monitor_offered(const struct end *to, const struct srxe_packet *pkt)
{
	struct stream *stream = &streams[to->qp->index];
	u32 at = position(stream, pkt->psn);

	if (!stream->watched || (pkt->op != SRXE_OP_READ_RESPONSE && pkt->op != SRXE_OP_ATOMIC_ACK))
		return;
	if (at + 1 == stream->records[at].request_end && !stream->records[at].answer_arrived)
		stream->open_questions--;
	stream->records[at].answer_arrived = true;
}

/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A QP's protocol state. It has two sides, and the caller gives each one owner at a time: send
 * (requester, completer, recovery) and receive (responder, replies). The owner feeds a side
 * packets with srxe_transport_receive(), which never emits, and then calls srxe_transport_run().
 * Everything else the transport needs is in env.h.
 */
#ifndef SRXE_TRANSPORT_H
#define SRXE_TRANSPORT_H

#include "transport/early.h"
#include "transport/queue.h"
#include "transport/window.h"

#define SRXE_MAX_RD_ATOMIC	16
#define SRXE_MAX_MESSAGE	(1U << 31)

enum srxe_side_id {
	SRXE_SEND_SIDE,
	SRXE_RECV_SIDE,
	SRXE_SIDES,
};

/* These three have the values that the verbs give them. */
enum srxe_status {
	SRXE_WC_SUCCESS,
	SRXE_WC_LOC_LEN_ERR,
	SRXE_WC_LOC_QP_OP_ERR,
	SRXE_WC_LOC_PROT_ERR = 4,
	SRXE_WC_FLUSH_ERR,
	SRXE_WC_MW_BIND_ERR,
	SRXE_WC_BAD_RESP_ERR,
	SRXE_WC_REM_INV_REQ_ERR = 9,
	SRXE_WC_REM_ACCESS_ERR,
	SRXE_WC_REM_OP_ERR,
	SRXE_WC_RETRY_EXC_ERR,
	SRXE_WC_RNR_RETRY_EXC_ERR,
	SRXE_WC_REM_INV_RD_REQ_ERR = 15,
};

enum srxe_event {
	SRXE_EVENT_FATAL = 1,
	SRXE_EVENT_REQ_ERR,
	SRXE_EVENT_ACCESS_ERR,
	SRXE_EVENT_COMM_EST,
	SRXE_EVENT_SQ_DRAINED,
	SRXE_EVENT_LAST_WQE = 16,
};

enum srxe_access {
	SRXE_ACCESS_LOCAL_WRITE		= 1 << 0,
	SRXE_ACCESS_REMOTE_WRITE	= 1 << 1,
	SRXE_ACCESS_REMOTE_READ		= 1 << 2,
	SRXE_ACCESS_REMOTE_ATOMIC	= 1 << 3,
	SRXE_ACCESS_FLUSH_GLOBAL	= 1 << 8,
	SRXE_ACCESS_FLUSH_PERSISTENT	= 1 << 9,
};

enum srxe_completion_kind {
	SRXE_WC_SEND,
	SRXE_WC_WRITE,
	SRXE_WC_READ,
	SRXE_WC_CMP_SWAP,
	SRXE_WC_FETCH_ADD,
	SRXE_WC_BIND_MW,
	SRXE_WC_LOCAL_INV,
	SRXE_WC_FLUSH = 8,
	SRXE_WC_ATOMIC_WRITE,
	SRXE_WC_REG_MR,
	SRXE_WC_RECV = 128,
	SRXE_WC_RECV_WRITE_IMM,
};

enum srxe_completion_flags {
	SRXE_WC_GRH		= 1 << 0,
	SRXE_WC_WITH_IMM	= 1 << 1,
	SRXE_WC_WITH_INV	= 1 << 3,
};

/* Changed only while both sides are held. */
struct srxe_params {
	const void *pd;
	u32 qpn;
	u32 dest_qpn;
	u32 qkey;
	u32 access;
	u8 service;
	u8 mtu_shift;
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	bool signal_all;
	bool privileged;	/* a kernel client's, which may register memory by request */
	bool shared_receives;	/* from an SRQ */
	bool lossless;		/* the peer is reached without a network */
};

/* A private copy of a send request. */
struct srxe_request {
	struct srxe_send_wqe wqe;
	u32 length;
	u32 psn;
	u32 psns;
	u8 op;			/* SRXE_OP_NONE for one that sends nothing */
	u8 status;		/* if set, it fails once all before it have completed */
	u8 cause;
	struct srxe_sge sge[];
};

struct srxe_psn_range {
	u32 start;
	u32 end;
};

enum srxe_repair_mode {
	SRXE_REPAIR_NONE,
	SRXE_REPAIR_NAKED,	/* resending what a sequence NAK named */
	SRXE_REPAIR_GUESSED,	/* after a probe or an implied NAK */
	SRXE_REPAIR_STALLED,	/* that helped, but the rest is still unanswered */
};

struct srxe_recovery {
	u64 progress_at;
	u64 timeout_at;		/* 0 while nothing is in flight */
	u64 probe_at;
	u64 probed_at;		/* the last resend on a timer, if nothing has been answered since */
	u64 patient_until;	/* a missing response may still be on its way */
	u64 rnr_until;
	u64 timed_at;		/* when the packet before timed_psn left; 0 if none is timed */
	u32 timed_psn;
	u32 assessed;		/* the requester's unanswered PSN at the last run */
	u32 goal;		/* the repair is over once this PSN is reached */
	u32 cut_until;		/* one cut of the window covers all PSNs before this */
	u32 wary_until;		/* probe early until this PSN: the path has lost packets */
	struct srxe_psn_range repair;	/* start moves on as it is sent */
	u32 repair_size;
	u32 repair_high;	/* the PSNs from here on were first sent after the repair */
	u32 nak_psn;
	u16 trust;		/* grows with each answer, until a probe is needed */
	u16 trust_before_probe;
	u8 nak;			/* a syndrome not yet acted on */
	u8 mode;
	u8 retries;
	u8 rnr_naks;
	u8 probes;
	u8 rewinds_left;	/* before we test again whether the peer keeps early packets */
	bool peer_keeps;
	bool heard;
	bool was_queued;
	bool cnp;
};

struct srxe_requester {
	struct srxe_queue queue;
	void *requests;		/* a copy for each of the queue's slots */
	u32 request_size;
	u32 max_inline;

	/* Request indices: oldest <= cursor <= started <= queue.index. */
	u32 oldest;
	u32 cursor;
	u32 started;

	/* PSNs: unanswered <= next, executed <= high <= assigned. */
	u32 unanswered;
	u32 next;
	u32 executed;		/* the peer has executed every request packet before this */
	u32 high;
	u32 assigned;
	u32 unasked;		/* packets sent since the last that draws an answer */

	/* Requests on the wire that count against max_rd_atomic. */
	struct srxe_psn_range reads[SRXE_MAX_RD_ATOMIC];
	u8 first_read;
	u8 open_reads;

	bool attended;
	bool draining;
	bool notify_drained;
	struct srxe_early early;
	struct srxe_window window;
	struct srxe_recovery recovery;
};

/* The unsent part of the answer to a read, atomic or flush. */
struct srxe_reply {
	struct srxe_sge source;	/* for an atomic, addr holds the result */
	u32 psn;
	u32 msn;
	u32 srqn;
	u8 op;
	bool begun;
	bool duplicate;
};

struct srxe_atomic_result {
	u64 value;
	u32 psn;
	bool valid;
};

/* What a duplicate of a send or write draws. */
enum srxe_duplicate_ack {
	SRXE_ACK_AT_ONCE,
	SRXE_ACK_TO_WITHHOLD,	/* the newest PSN is a response's */
	SRXE_ACK_WITHHELD,
};

struct srxe_responder {
	struct srxe_queue queue;
	u32 expected;
	u32 msn;
	u32 unacknowledged;

	/* The message in progress. */
	u8 op;
	bool has_receive;
	u32 received;
	u32 srqn;
	struct srxe_sge target;
	struct srxe_receive receive;

	u32 withheld_psn;
	u8 duplicate_ack;
	bool ack_due;
	bool gap_seen;
	u8 nak_due;
	u8 nak_sent;		/* for the expected PSN */
	bool established;
	bool last_wqe_reported;

	/* Set by a refused request: after the NAK has left, the QP fails with these. */
	u8 cause;
	u8 status;		/* of the receive, if that is at fault */
	u8 chosen_nak;		/* in place of the one that those two imply */
	u32 refused_psn;

	u8 reply_count;
	u8 next_atomic;
	struct srxe_early early;
	struct srxe_reply replies[2 * SRXE_MAX_RD_ATOMIC];	/* in PSN order */
	struct srxe_atomic_result atomics[SRXE_MAX_RD_ATOMIC];
};

/* Each side notifies the peer of the ECN marks that it sees. */
struct srxe_cnp_state {
	u64 next_at;
	bool due;
};

struct srxe_transport {
	u32 state;
	struct srxe_params params;
	u64 quiet_until;	/* a CNP pauses the traffic that no window governs */
	struct srxe_cnp_state cnp[SRXE_SIDES];
	struct srxe_requester req;
	struct srxe_responder resp;
};

static inline enum srxe_side_id srxe_side_of(const struct srxe_packet *pkt)
{
	return srxe_op_is_request(pkt->op) ? SRXE_RECV_SIDE : SRXE_SEND_SIDE;
}

static inline bool srxe_is_reliable(const struct srxe_transport *tp)
{
	return tp->params.service == SRXE_RC || tp->params.service == SRXE_XRC;
}

static inline u32 srxe_mtu(const struct srxe_transport *tp)
{
	return 1U << tp->params.mtu_shift;
}

static inline u32 srxe_request_size(u32 max_sge)
{
	return sizeof(struct srxe_request) + max_sge * sizeof(struct srxe_sge);
}

/* Whether @pkt would overtake a read. Programs are spared that if the side runs first. */
static inline bool srxe_transport_should_run_first(const struct srxe_transport *tp,
						   const struct srxe_packet *pkt)
{
	return srxe_op_is_request(pkt->op) && pkt->op != SRXE_OP_READ && tp->resp.reply_count &&
	       tp->resp.replies[tp->resp.reply_count - 1].source.length &&
	       !tp->resp.replies[tp->resp.reply_count - 1].duplicate;
}

/* For a side's owner. */

/* Returns false if the packet must be offered again, once the side has been woken. */
bool srxe_transport_receive(struct srxe_transport *tp, const struct srxe_packet *pkt);
/* Returns when the side must run again even if nothing wakes it, or 0. */
u64 srxe_transport_run(struct srxe_transport *tp, enum srxe_side_id side);
/* Fails the QP for a cause that is no request's, and so reports it by an event. */
void srxe_transport_break(struct srxe_transport *tp, enum srxe_side_id side, enum srxe_cause cause);

/* Whether @pkt is the request that a reliable responder would execute now. */
bool srxe_transport_expects(const struct srxe_transport *tp, const struct srxe_packet *pkt);
/* Answers that request with an RNR or other NAK instead. @cause is for one that fails the QP. */
void srxe_transport_refuse(struct srxe_transport *tp, u8 syndrome, enum srxe_cause cause);

/* For the owner of both sides, who runs them afterwards. */

void srxe_transport_set_state(struct srxe_transport *tp, enum srxe_state state);
void srxe_transport_set_send_psn(struct srxe_transport *tp, u32 psn);
/* Makes the next run acknowledge all that has been executed, as before a QP goes away. */
void srxe_transport_settle(struct srxe_transport *tp);

const char *srxe_cause_text(enum srxe_cause cause);

#endif

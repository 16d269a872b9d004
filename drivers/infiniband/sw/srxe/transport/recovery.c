// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides what a reliable requester resends, and when it gives up.
 *
 * A gap is repaired by resending only its first packet. A peer that kept the later ones then
 * acknowledges them all, or names the next gap. One that dropped them, as hardware does,
 * acknowledges just that packet, and we go back and send the rest. Silence is met first with
 * probes, which are plain duplicates and cost no retry, and then with the QP's timeout.
 */
#include "transport/internal.h"

#define RNR_RETRY_FOR_EVER	7
/* The standard lets a timer run one to four times its value. Probes make haste needless. */
#define TIMEOUT_FACTOR		3
/* Waiting in this host's queues stops counting as an excuse after this long. */
#define MAX_QUEUED_NS		30000000000ULL
#define FIRST_PROBE_NS		10000000U
/* Until a path has lost something, a longer wait keeps the timer out of the way. */
#define CALM_PROBE_NS		1000000U
#define WARY_PROBE_NS		50000U
/* In a virtual machine even a timer each millisecond slows round trips. A long record spares it. */
#define TRUSTING_PROBE_NS	4000000U
#define FULL_TRUST		4096
#define FIRST_TRUST		(FULL_TRUST - 256)
#define LONE_LOSS		2
#define WARY_PSNS		4096
#define MAX_PROBE_BACKOFF	20
#define REWINDS_BETWEEN_TESTS	8

static u64 timeout_ns(const struct srxe_transport *tp)
{
	return 4096ULL << tp->params.timeout;
}

/* 655.36 ms for code 0, then 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on. */
static u64 rnr_wait_ns(u8 code)
{
	if (code == 1)
		return 10000;
	if (!code)
		code = 32;
	return (code % 2 ? 15000ULL : 10000ULL) << code / 2;
}

static u32 least_probe_wait_ns(const struct srxe_requester *req)
{
	if (srxe_before(req->unanswered, req->recovery.wary_until))
		return WARY_PROBE_NS;
	return req->recovery.trust < FULL_TRUST ? CALM_PROBE_NS : TRUSTING_PROBE_NS;
}

static u64 probe_wait_ns(const struct srxe_requester *req)
{
	const struct srxe_recovery *rec = &req->recovery;
	u32 rtt = req->window.rtt_ns;

	if (!rtt || req->window.fixed)
		return (u64)FIRST_PROBE_NS << rec->probes;
	if (rec->mode == SRXE_REPAIR_STALLED)
		return max(rtt, WARY_PROBE_NS);
	return (u64)max(2 * rtt, least_probe_wait_ns(req)) << rec->probes;
}

void srxe_recovery_init(struct srxe_transport *tp)
{
	u32 psn = tp->req.unanswered;

	tp->req.recovery = (struct srxe_recovery){
		.assessed = psn,
		.cut_until = psn,
		.wary_until = psn,
		.repair = { psn, psn },
		.trust = FIRST_TRUST,
	};
	srxe_window_init(&tp->req.window, tp->params.lossless);
}

static void cut_window(struct srxe_requester *req, bool lone_loss)
{
	struct srxe_recovery *rec = &req->recovery;

	if (srxe_before(req->unanswered, rec->cut_until) && (lone_loss || req->window.congested))
		return;
	rec->cut_until = req->high;
	srxe_window_cut(&req->window, lone_loss);
}

/* @lost packets in a row are thought to be missing. */
static void note_loss(struct srxe_requester *req, u32 lost)
{
	if (srxe_before(req->unanswered, req->recovery.cut_until))
		srxe_window_shed(&req->window, lost);
	req->recovery.wary_until = req->high + WARY_PSNS;
	req->recovery.timed_at = 0;
	req->recovery.trust_before_probe = 0;
	cut_window(req, lost <= LONE_LOSS);
}

static void go_back(struct srxe_requester *req)
{
	struct srxe_recovery *rec = &req->recovery;

	req->next = req->unanswered;
	req->cursor = req->oldest;
	rec->mode = SRXE_REPAIR_NONE;
	rec->repair = (struct srxe_psn_range){ req->next, req->next };
	rec->timed_at = 0;
	rec->probe_at = 0;
}

static void repair(struct srxe_requester *req, enum srxe_repair_mode mode, u32 count)
{
	struct srxe_recovery *rec = &req->recovery;

	if (!rec->mode)
		rec->goal = req->high;
	rec->mode = mode;
	rec->repair_high = req->high;
	rec->repair_size = min(count, req->high - req->unanswered);
	rec->repair.start = req->unanswered;
	rec->repair.end = req->unanswered + rec->repair_size;
	rec->probe_at = 0;
}

/* How many responses in a row are missing from the oldest open read. */
static u32 missing_responses(struct srxe_requester *req)
{
	const struct srxe_packet *kept = srxe_early_first(&req->early, req->unanswered);
	u32 missing = req->reads[req->first_read].end - req->unanswered;

	return kept ? min(missing, kept->psn - req->unanswered) : missing;
}

static bool awaits_response(const struct srxe_requester *req)
{
	return req->open_reads &&
	       !srxe_before(req->unanswered, req->reads[req->first_read].start);
}

/* However the retries were used up, the peer gets its full time. */
static bool spend_retry(struct srxe_transport *tp, u64 now)
{
	struct srxe_recovery *rec = &tp->req.recovery;
	enum srxe_cause cause;

	if (rec->retries < tp->params.retry_cnt) {
		rec->retries++;
		return true;
	}
	if (tp->params.timeout &&
	    now - rec->progress_at < timeout_ns(tp) * (tp->params.retry_cnt + 1))
		return true;
	cause = srxe_env_path_fault(tp);
	if (!cause)
		cause = rec->heard ? SRXE_CAUSE_PEER_SILENT : SRXE_CAUSE_NEVER_HEARD;
	srxe_completer_fail(tp, SRXE_WC_RETRY_EXC_ERR, cause);
	return false;
}

static void on_sequence_nak(struct srxe_transport *tp, u64 now)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_recovery *rec = &req->recovery;
	bool gap_goes_on = rec->mode && req->unanswered == rec->repair.end;
	u32 lost = gap_goes_on ? 2 * rec->repair_size : 1;

	srxe_env_count(tp, SRXE_COUNT_SEQUENCE_NAKS, 1);
	if (!spend_retry(tp, now))
		return;
	note_loss(req, lost);
	if (req->next != req->high) {
		go_back(req);
	} else if (rec->rewinds_left) {
		rec->rewinds_left--;
		go_back(req);
	} else {
		repair(req, SRXE_REPAIR_NAKED, lost);
	}
}

static void on_rnr_nak(struct srxe_transport *tp, u8 timer_code, u64 now)
{
	struct srxe_recovery *rec = &tp->req.recovery;

	if (rec->rnr_until)
		return;
	srxe_env_count(tp, SRXE_COUNT_RNR_NAKS, 1);
	if (tp->params.rnr_retry != RNR_RETRY_FOR_EVER && rec->rnr_naks >= tp->params.rnr_retry) {
		srxe_completer_fail(tp, SRXE_WC_RNR_RETRY_EXC_ERR, SRXE_CAUSE_PEER_NO_RECV);
		return;
	}
	if (rec->rnr_naks < RNR_RETRY_FOR_EVER)
		rec->rnr_naks++;
	rec->rnr_until = now + rnr_wait_ns(timer_code);
	rec->timeout_at = 0;
	rec->retries = 0;
	rec->probes = 0;
	rec->probed_at = 0;
	go_back(&tp->req);
}

static void on_nak(struct srxe_transport *tp, u8 syndrome, u64 now)
{
	switch (syndrome) {
	case SRXE_NAK_SEQUENCE:
		if (!tp->req.recovery.rnr_until)
			on_sequence_nak(tp, now);
		break;
	case SRXE_NAK_INVALID:
		srxe_completer_fail(tp, SRXE_WC_REM_INV_REQ_ERR, SRXE_CAUSE_PEER_INVALID);
		break;
	case SRXE_NAK_INVALID_RD:
		srxe_completer_fail(tp, SRXE_WC_REM_INV_RD_REQ_ERR, SRXE_CAUSE_PEER_INVALID);
		break;
	case SRXE_NAK_ACCESS:
		srxe_completer_fail(tp, SRXE_WC_REM_ACCESS_ERR, SRXE_CAUSE_PEER_ACCESS);
		break;
	case SRXE_NAK_OPERATION:
		srxe_completer_fail(tp, SRXE_WC_REM_OP_ERR, SRXE_CAUSE_PEER_FAILED);
		break;
	default:
		on_rnr_nak(tp, syndrome & ~SRXE_AETH_KIND, now);
	}
}

/* A later answer has overtaken a response. */
static void on_implied_nak(struct srxe_transport *tp, u64 now)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_recovery *rec = &req->recovery;
	u32 missing;

	/* It is about to be asked for again, or has been and no later request has overtaken that. */
	if (!srxe_before(req->unanswered, req->next) ||
	    (rec->mode && srxe_before(req->unanswered, rec->repair.end) &&
	     !srxe_before(rec->repair_high, req->executed)))
		return;
	rec->patient_until = srxe_early_patience(&req->early, req->unanswered, now);
	if (rec->patient_until)
		return;
	srxe_env_count(tp, SRXE_COUNT_IMPLIED_NAKS, 1);
	if (!spend_retry(tp, now))
		return;
	missing = missing_responses(req);
	note_loss(req, missing);
	repair(req, SRXE_REPAIR_GUESSED, missing);
}

/* The repair was answered, and no further gap is known, yet older packets are unanswered. */
static void on_partial_answer(struct srxe_requester *req)
{
	struct srxe_recovery *rec = &req->recovery;

	if (srxe_before(req->unanswered, rec->repair.end))
		return;
	if (rec->mode == SRXE_REPAIR_NAKED && req->unanswered == rec->repair.end &&
	    !awaits_response(req)) {
		if (!rec->peer_keeps)
			rec->rewinds_left = REWINDS_BETWEEN_TESTS;
		go_back(req);
	} else {
		rec->mode = SRXE_REPAIR_STALLED;
	}
}

static void on_progress(struct srxe_requester *req, u64 now)
{
	struct srxe_recovery *rec = &req->recovery;

	/* The answer may be the probe's or an earlier packet's: the round trip is at least this. */
	if (rec->probed_at)
		srxe_window_lengthen(&req->window, now - rec->probed_at);
	else if (rec->timed_at && !srxe_before(req->unanswered, rec->timed_psn))
		srxe_window_sample(&req->window, now - rec->timed_at);
	if (rec->probed_at || !srxe_before(req->unanswered, rec->timed_psn))
		rec->timed_at = 0;
	rec->probed_at = 0;
	if (rec->trust < FULL_TRUST)
		rec->trust++;
	srxe_window_grow(&req->window, req->unanswered - rec->assessed);
	if (req->unanswered == req->high)
		req->window.filled = false;
	if (rec->mode == SRXE_REPAIR_NAKED && srxe_before(rec->repair.start, req->unanswered) &&
	    srxe_before(rec->repair.end, req->unanswered))
		rec->peer_keeps = true;
	if (rec->mode && !srxe_before(req->unanswered, rec->goal))
		rec->mode = SRXE_REPAIR_NONE;
	/* Marks left behind would come round again when the PSNs wrap. */
	if (srxe_before(rec->cut_until, req->unanswered))
		rec->cut_until = req->unanswered;
	if (srxe_before(rec->wary_until, req->unanswered))
		rec->wary_until = req->unanswered;
	rec->assessed = req->unanswered;
	rec->retries = 0;
	rec->rnr_naks = 0;
	rec->probes = 0;
	rec->rnr_until = 0;
	rec->timeout_at = 0;
	rec->progress_at = now;
	rec->was_queued = false;
}

/* Waiting on this host is not silence: once that is seen to be over, the timeout starts anew. */
static bool is_queued(struct srxe_transport *tp, u64 now)
{
	struct srxe_recovery *rec = &tp->req.recovery;
	bool was_queued = rec->was_queued;

	rec->was_queued = now - rec->progress_at < MAX_QUEUED_NS && srxe_env_queued(tp);
	if (was_queued || rec->was_queued)
		rec->timeout_at = now + TIMEOUT_FACTOR * timeout_ns(tp);
	return rec->was_queued;
}

static void probe(struct srxe_transport *tp, u64 now)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_recovery *rec = &req->recovery;
	bool first = !rec->probes;

	rec->probe_at = 0;
	if (rec->probes < MAX_PROBE_BACKOFF)
		rec->probes++;
	if (is_queued(tp, now))
		return;
	srxe_env_count(tp, SRXE_COUNT_PROBES, 1);
	rec->probed_at = now;
	if (first)
		rec->trust_before_probe = rec->trust;
	rec->trust = 0;
	if (rec->mode == SRXE_REPAIR_STALLED && rec->peer_keeps && !awaits_response(req)) {
		/* Most of the rest is with the peer, behind a gap whose NAK was lost. */
		repair(req, SRXE_REPAIR_GUESSED, 2 * rec->repair_size);
	} else if (rec->mode == SRXE_REPAIR_STALLED) {
		note_loss(req, req->high - req->unanswered);
		go_back(req);
	} else if (awaits_response(req)) {
		/* If the rest is merely late, asking for little wastes little. */
		repair(req, SRXE_REPAIR_GUESSED, min(missing_responses(req), 2U));
	} else if (first && !rec->mode && !req->open_reads &&
		   srxe_before(req->unanswered, req->next)) {
		/* The last packet repairs a lost tail, and reveals any other gap by a NAK. */
		rec->repair = (struct srxe_psn_range){ req->next - 1, req->next };
	} else {
		/* Only the first is sure to be answered if a NAK or a repair was lost. */
		repair(req, SRXE_REPAIR_GUESSED, 1);
	}
}

static void on_timeout(struct srxe_transport *tp, u64 now)
{
	struct srxe_recovery *rec = &tp->req.recovery;
	bool excused = rec->was_queued;

	rec->timeout_at = now + TIMEOUT_FACTOR * timeout_ns(tp);
	if (is_queued(tp, now) || excused)
		return;
	srxe_env_count(tp, SRXE_COUNT_TIMEOUTS, 1);
	if (!spend_retry(tp, now))
		return;
	rec->probed_at = now;
	srxe_window_collapse(&tp->req.window);
	go_back(&tp->req);
}

/* An answer has come twice, so the first was only late and the last probe was not needed. */
void srxe_recovery_note_duplicate(struct srxe_recovery *rec)
{
	rec->trust = max(rec->trust, rec->trust_before_probe);
	rec->trust_before_probe = 0;
}

/* Draws conclusions from a batch of answers and from the time. */
void srxe_recovery_assess(struct srxe_transport *tp, u64 now, bool caught_up)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_recovery *rec = &req->recovery;
	bool progressed = req->unanswered != rec->assessed;
	u8 nak = 0;

	if (!srxe_is_sending(tp))
		return;
	rec->patient_until = 0;
	if (progressed)
		on_progress(req, now);
	if (rec->cnp) {
		rec->cnp = false;
		cut_window(req, false);
	}
	if (rec->nak && !srxe_before(req->unanswered, rec->nak_psn)) {
		nak = req->unanswered == rec->nak_psn ? rec->nak : 0;
		rec->nak = 0;
	}
	if (!rec->timeout_at)
		rec->progress_at = now;

	if (nak)
		on_nak(tp, nak, now);
	else if (!caught_up)
		return;
	else if (srxe_before(req->unanswered, req->executed))
		on_implied_nak(tp, now);
	else if (progressed && rec->mode)
		on_partial_answer(req);

	if (now >= rec->rnr_until)
		rec->rnr_until = 0;
	if (!rec->timeout_at || !srxe_is_sending(tp))
		return;
	if (now >= rec->timeout_at)
		on_timeout(tp, now);
	else if (rec->probe_at && now >= rec->probe_at)
		probe(tp, now);
}

/* How many PSNs may be sent from the cursor now. */
u32 srxe_recovery_room(struct srxe_transport *tp)
{
	struct srxe_requester *req = &tp->req;
	const struct srxe_recovery *rec = &req->recovery;
	u32 in_flight = req->next - req->unanswered;
	u32 limit = req->window.size;

	/* What follows a gap or a refused message is wasted on a peer that drops it. */
	if (rec->mode == SRXE_REPAIR_NAKED && !rec->peer_keeps)
		return 0;
	/* What the peer has answered beyond a missing response has left the network. */
	if (srxe_before(req->unanswered, req->executed) && !srxe_before(req->next, req->executed))
		limit = max(limit, min_t(u32, limit + (req->executed - req->unanswered),
					 SRXE_EARLY_SPAN));
	if (rec->rnr_naks > 1)
		limit = min(limit, srxe_request_end(srxe_request_at(req, req->oldest)) -
				   req->unanswered);
	if (in_flight < limit)
		return limit - in_flight;
	req->window.filled = true;
	/* The window has shrunk, and no packet in flight asks for the ACK that would open it. */
	return req->unasked ? 1 : 0;
}

/* Called after sending: starts the clocks that are not running, and returns the nearest. */
u64 srxe_recovery_deadline(struct srxe_transport *tp, u64 now)
{
	struct srxe_requester *req = &tp->req;
	struct srxe_recovery *rec = &req->recovery;

	if (rec->rnr_until)
		return rec->rnr_until;
	if (req->unanswered == req->high)
		return 0;
	if (!rec->timed_at && req->next == req->high && !rec->probes) {
		rec->timed_at = now;
		rec->timed_psn = rec->mode ? rec->repair.end : req->high;
		if (!srxe_before(req->unanswered, rec->timed_psn))
			rec->timed_at = 0;
	}
	if (!tp->params.timeout)
		return rec->patient_until;
	if (!rec->timeout_at) {
		rec->timeout_at = now + TIMEOUT_FACTOR * timeout_ns(tp);
		rec->probe_at = 0;
	}
	if (!rec->probe_at)
		rec->probe_at = now + probe_wait_ns(req);
	if (rec->patient_until && rec->patient_until < min(rec->timeout_at, rec->probe_at))
		return rec->patient_until;
	/* A deadline that has passed was put off for work whose end wakes the side anyway. */
	return max(min(rec->timeout_at, rec->probe_at), now + min_t(u64, timeout_ns(tp), WARY_PROBE_NS));
}

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bugs that the simulation must catch: a file of transport/, text in it, and its replacement."""

BUGS = {
    "psn_does_not_wrap": (
        "responder.c", "(pkt->psn - resp->expected) & SRXE_24_BITS;", "pkt->psn - resp->expected;"
    ),
    "psns_compare_unsigned": ("early.h", "(s32)(a - b) < 0", "a < b"),
    "ack_covers_one_too_many": ("completer.c", "psn + positive", "psn + 1"),
    "ack_passes_a_lost_response": ("completer.c", "!srxe_op_needs_response(rq->op))", "true)"),
    "early_response_is_placed": ("completer.c", "if (psn != req->unanswered)", "if (false)"),
    "unsignaled_error_is_silent": ("completer.c", "!rq->status && !(rq->wqe", "!(rq->wqe"),
    "nak_has_the_wrong_status": ("recovery.c", "SRXE_WC_REM_ACCESS_ERR", "SRXE_WC_REM_OP_ERR"),
    "duplicate_atomic_gets_any_result": (
        "execute.c", "resp->atomics[i].psn == reply->psn", "true"
    ),
    "duplicate_is_not_acknowledged": (
        "responder.c", "went_back_again) {\n\t\tresp->ack_due = true;", "went_back_again) {"
    ),
    "msn_counts_packets": ("execute.c", "resp->msn += !!(pkt->flags & SRXE_LAST)", "resp->msn++"),
    "write_range_is_checked_late": ("execute.c", "cause = srxe_env_check(tp, &to, left)", ""),
    "qp_access_is_ignored": ("execute.c", "needed[op] & ~tp->params.access", "needed[op] & 0"),
    "receive_needs_no_right": ("execute.c", "SRXE_ACCESS_LOCAL_WRITE", "0"),
    "split_response_repeats_data": ("reply.c", "source.addr +=", "source.addr += 0 *"),
    "ack_overtakes_responses": ("reply.c", "return !resp->reply_count;", "return true;"),
    "uc_message_survives_a_gap": (
        "responder.c", "resp->op && !((pkt->psn - resp->expected) & SRXE_24_BITS)", "resp->op"
    ),
    "page_fault_drops_a_datagram": ("responder.c", "outcome != SRXE_STALLED", "true"),
    "sequence_nak_repeats": ("responder.c", "resp->nak_sent = resp->nak_due;", ""),
    "fence_is_ignored": ("request.c", "SRXE_SEND_FENCE && tp->req.open_reads", "0"),
    "invalidation_does_not_wait": ("request.c", "rq->sge[i].key == key", "false"),
    "one_read_too_many": ("requester.c", "req->open_reads >= max_t", "req->open_reads > max_t"),
    "doorbell_stays_off": ("requester.c", "set_attended(tp, !idle)", "set_attended(tp, !idle | 1)"),
    "drained_too_soon": ("requester.c", "draining && req->oldest", "draining && req->cursor"),
    "early_packets_leak": ("early.c", "srxe_env_release(held);", ""),
    "early_packets_are_not_kept": ("early.c", "held = srxe_env_hold(pkt);", "held = NULL;"),
    "rnr_wait_is_short": ("recovery.c", "15000ULL", "10000ULL"),
    "one_rnr_retry_too_many": ("recovery.c", "rnr_naks >= tp", "rnr_naks > tp"),
    "timeout_is_too_long": ("recovery.c", "4096ULL <<", "4 * 4096ULL <<"),
    "timeout_is_too_short": ("recovery.c", "4096ULL <<", "512ULL <<"),
    "tail_is_not_probed": ("recovery.c", "+ probe_wait_ns(", "+ 999 * probe_wait_ns("),
    "own_queue_counts_as_silence": ("recovery.c", "&& srxe_env_queued(tp)", "&& false"),
    "trust_outlasts_a_loss": ("recovery.c", "rec->trust = 0;", ""),
    "gap_behind_a_repair_waits": ("early.c", " && gap != early->asked_psn + 1", ""),
    "cnp_is_ignored": ("transport.c", "tp->req.recovery.cnp = true;", ""),
    "reset_keeps_the_responder": ("transport.c", "memset(&tp->resp, 0, sizeof(tp->resp));", ""),
}

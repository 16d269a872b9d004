# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Where the rxe of Linux 7.3 fails the conformance suite, and why we hold the suite to be right."""

import fnmatch
from typing import NamedTuple

from .cases import CASES


class Difference(NamedTuple):
    cases: str  # shell patterns
    symptom: str  # part of the failure's message
    explanation: str


DIFFERENCES = (
    Difference("xrc.*", "Operation not supported", "rxe has no XRC."),
    Difference(
        "responder.flush-* refusals.*-flush*",
        "no packet",
        "rxe's opcode table gives FLUSH no payload offset, so its ICRC covers the headers twice"
        " and it drops a FLUSH with the standard ICRC.",
    ),
    Difference(
        "requester.answered_by_an_empty_response-flush",
        "a wrong ICRC",
        "The same fault, in the FLUSH that rxe sends.",
    ),
    Difference(
        "responder.send_with_invalidate-*",
        "'invalidate': None",
        "rxe hands the kernel's flag IB_WC_WITH_INVALIDATE (4) to user space, where"
        " IBV_WC_WITH_INV is 8.",
    ),
    Difference(
        "responder.duplicate_read_reads_again-tail responder.duplicate_read_reads_again-middle",
        "opcode is",
        "rxe resumes a READ that is asked again from partway with Middle or Last. A response"
        " starts with First or Only.",
    ),
    Difference(
        "responder.psn_half_space-half",
        "no packet",
        "rxe takes a PSN exactly 2^23 ahead for a duplicate, not a sequence error. No requester"
        " within the rules can tell.",
    ),
    Difference(
        "responder.silent_after_an_rnr_nak",
        "syndrome=0x60",
        "rxe follows an RNR NAK with a sequence NAK for the next packet, which can cost the"
        " requester a retry. It should stay silent.",
    ),
    Difference(
        "refusals.invalid_request-write_ends_early",
        "syndrome is 0x1f",
        "rxe acknowledges a WRITE whose Last packet is full but leaves it short of its length.",
    ),
    Difference(
        "refusals.send_longer_than_the_receive",
        "syndrome is 0x63",
        "rxe reports a receive that is too short as an operational error, not an invalid request.",
    ),
    Difference(
        "refusals.receive_into_read_only_memory",
        "not LOC_PROT_ERR",
        "rxe completes every faulty receive with LOC_QP_OP_ERR. The NAK on the wire is right.",
    ),
    Difference(
        "requester.stray_answer_is_dropped-unsent_psn",
        "a completion came too early",
        "rxe completes requests on an ACK for a PSN that it never sent.",
    ),
    Difference(
        "requester.stray_answer_is_dropped-reserved_syndrome",
        "a completion came too early",
        "rxe fails the request on a reserved NAK code, where it should drop the packet.",
    ),
    Difference(
        "requester.ack_does_not_replace_a_lost_response",
        "succeeded without its last packet",
        "rxe completes a READ on an ACK for its last PSN, though that response never came.",
    ),
    Difference(
        "requester.drained_queue_starts_nothing_and_still_responds",
        "no packet",
        "Going from SQD back to RTS does not restart rxe's send queue.",
    ),
    Difference(
        "retries.sequence_naks_use_retries",
        "still trying",
        "Once it has resent, rxe ignores sequence NAKs until it makes progress or times out.",
    ),
    Difference(
        "retries.retry_exceeded_only_after_the_whole_silence-7",
        "no failure",
        "rxe takes retry_cnt 7 for no limit, which holds only for rnr_retry.",
    ),
    Difference(
        "unreliable.uc_abandons_a_broken_message-middle"
        " unreliable.uc_abandons_a_broken_message-last*",
        "no receive completion",
        "When a UC message loses its end, rxe also drops the sound message that follows.",
    ),
    Difference(
        "unreliable.ud_high_qkey_bit_selects_the_qps_own",
        "qkey is 0x80000001",
        "rxe sends a Q_Key with the high bit set as it is, not the QP's own.",
    ),
)


def _by_case():
    for difference in DIFFERENCES:
        for pattern in difference.cases.split():
            names = fnmatch.filter(CASES, pattern)
            assert names, f"no case matches {pattern}"
            yield from ((name, difference) for name in names)


DIFFERENCE_OF = dict(_by_case())

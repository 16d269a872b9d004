# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The device as an RC requester that has to resend. Times are checked from below only."""

import time

from ..connection import REMOTE_VA, pattern
from ..packet import NAK_SEQUENCE, RNR_NAK, Op, rnr_seconds, timeout_seconds
from ..puppet import wait_for
from ..registry import case
from ..responder import Responder, exercise
from ..verbs import Status, Work
from .requester import post_and_expect, post_sends
from .responder import WORD, word_bytes

# Packets 0-3 of exercise() are a SEND, 4-7 a WRITE, 8-11 a READ, 12 an atomic and 13 a SEND.


@case(lost=(0, 2, 3, 5, 12))
def lost_request(rig, lost):
    exercise(Responder(rig.connect(), lose=[lost]))


@case(lost=(8, 9, 11, 12))
def lost_response(rig, lost):
    exercise(Responder(rig.connect(), lose_responses=[lost]))


@case()
def sequence_nak_names_the_packet_to_resend(rig):
    peer, data = rig.connect(), pattern(600)
    post_sends(peer, 1)
    post_and_expect(peer, Work.WRITE, data, at=1)
    peer.acknowledge(2, syndrome=NAK_SEQUENCE, msn=1)
    peer.expect_request(Op.WRITE_MIDDLE, 2, payload=data[256:512])
    rig.puppet.expect_sent(wr_id=0)
    assert not rig.puppet.send_completions()


@case()
def ack_beyond_the_resend_point(rig):
    peer = rig.connect()
    post_sends(peer, 4)
    peer.acknowledge(0, syndrome=RNR_NAK | 28)
    peer.acknowledge(3, msn=4)
    for wr_id in range(4):
        rig.puppet.expect_sent(wr_id=wr_id)


@case(work=(Work.READ, Work.FETCH_ADD), by=("ack", "response"))
def implied_nak(rig, work, by):
    peer = rig.connect()
    buffer = peer.post(work, 8)
    peer.post(Work.SEND if by == "ack" else Work.READ, 8)
    peer.expect_request(Op[work.name], 0)
    peer.next_packet()
    later = peer.response(Op.ACK, 1, msn=2) if by == "ack" else peer.read_response(1, bytes(8))[0]
    peer.send(later)
    peer.expect_request(Op[work.name], 0, va=REMOTE_VA)
    assert not rig.puppet.send_completions(), "completed past a lost response"
    if work == Work.READ:
        peer.send(*peer.read_response(0, word_bytes(WORD), msn=2))
    else:
        peer.send(peer.response(Op.ATOMIC_ACK, 0, original=WORD, msn=2))
    rig.puppet.expect_sent(wr_id=0)
    buffer.check(word_bytes(WORD))


@case(timer=(1, 14, 22, 27, 0))
def rnr_wait_is_honoured(rig, timer):
    peer = rig.connect()
    post_sends(peer, 1)
    refused = peer.acknowledge(0, syndrome=RNR_NAK | timer)
    waited = peer.expect_request(Op.SEND_ONLY, 0).time - refused
    assert waited >= rnr_seconds(timer), f"resent after {waited:.6f} s"
    peer.acknowledge(0, msn=1)
    rig.puppet.expect_sent()


def refuse(peer, at, syndrome, times):
    for _ in range(times):
        peer.acknowledge(at, syndrome=syndrome, msn=at)
        peer.expect_request(Op.SEND_ONLY, at)


@case(count=(0, 2))
def rnr_retries_run_out(rig, count):
    peer = rig.connect(rnr_retry=count)
    post_sends(peer, 1)
    refuse(peer, 0, RNR_NAK | 1, count)
    peer.acknowledge(0, syndrome=RNR_NAK | 1)
    rig.puppet.expect_sent(Status.RNR_RETRY_EXC_ERR)
    peer.expect_silence()
    peer.expect_error_state()


@case()
def rnr_retry_7_has_no_limit_and_uses_no_retries(rig):
    peer = rig.connect(rnr_retry=7, retry_cnt=0)
    post_sends(peer, 1)
    refuse(peer, 0, RNR_NAK | 1, times=10)
    peer.acknowledge(0, msn=1)
    rig.puppet.expect_sent()


@case(syndrome=("rnr", "sequence"))
def progress_reloads_the_counts(rig, syndrome):
    peer = rig.connect(rnr_retry=1, retry_cnt=1)
    for at in range(3):
        post_sends(peer, 1, at)
        refuse(peer, at, RNR_NAK | 1 if syndrome == "rnr" else NAK_SEQUENCE, times=1)
        peer.acknowledge(at, msn=at + 1)
        rig.puppet.expect_sent(wr_id=at)


@case()
def sequence_naks_use_retries(rig):
    """A requester may take a repeated NAK for a copy, so the peer keeps sending them."""
    peer = rig.connect(retry_cnt=2)
    post_sends(peer, 1)
    refuse(peer, 0, NAK_SEQUENCE, times=1)
    for _ in range(8):
        peer.acknowledge(0, syndrome=NAK_SEQUENCE)
        peer.until_silence()
    assert rig.puppet.send_completions(), "still trying after 9 NAKs"
    rig.puppet.expect_sent(Status.RETRY_EXC_ERR)


@case()
def timeout_0_never_resends(rig):
    peer = rig.connect(timeout=0)
    post_sends(peer, 1)
    assert peer.receive(0.5) is None
    assert not rig.puppet.send_completions()


def time_to_give_up(peer):
    """Leaves a SEND unanswered. Returns its copies, and no less than the time that it took."""
    posted = time.time()
    peer.post(Work.SEND, b"anyone?")
    first = peer.expect_request(Op.SEND_ONLY, 0)
    wait_for("failure", peer.puppet.send_completions)
    failed = time.time()
    peer.puppet.expect_sent(Status.RETRY_EXC_ERR)
    peer.expect_error_state()
    return [first, *peer.until_silence()], failed - posted


@case(retry_cnt=(0, 2, 7))
def retry_exceeded_only_after_the_whole_silence(rig, retry_cnt):
    peer = rig.connect(timeout=15, retry_cnt=retry_cnt)
    copies, seconds = time_to_give_up(peer)
    assert seconds >= timeout_seconds(15) * (retry_cnt + 1), f"gave up after {seconds:.3f} s"
    assert len(copies) > retry_cnt, f"only {len(copies)} attempts"
    for copy in copies:
        copy.check(psn=peer.settings.device_psn, payload=b"anyone?")

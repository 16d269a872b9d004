# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Loss recovery beyond what the standard demands: srxe's own, in the standard's wire format."""

from ..connection import pattern
from ..packet import NAK_SEQUENCE, RNR_NAK, Op, rnr_seconds, timeout_seconds
from ..registry import case
from ..responder import Responder, exercise
from ..verbs import Work
from .requester import post_sends
from .responder import WORD, word_bytes
from .retries import time_to_give_up

HOURS = 31  # a timeout that never comes


@case()
def early_packets_are_kept(rig):
    peer, data = rig.connect(), pattern(8 * 256)
    target = rig.puppet.region(len(data))
    packets = peer.message("WRITE", 0, data, **target.remote())
    peer.send(*(packets[index] for index in (0, 2, 3, 7, 6, 5)))
    peer.expect_nak(1, NAK_SEQUENCE)
    target.check(data[:256])
    peer.send(packets[1])
    peer.expect_nak(4, NAK_SEQUENCE)
    target.check(data[: 4 * 256])
    peer.send(packets[4])
    peer.expect_ack(7, msn=1)
    target.check(data)


@case()
def kept_requests_run_once_and_in_order(rig):
    peer, word = rig.connect(), rig.puppet.region(8)
    add = peer.request(Op.FETCH_ADD, 1, swap_add=1, **word.remote())
    peer.send(peer.request(Op.READ, 2, length=8, **word.remote()), add, add)
    peer.expect_nak(0, NAK_SEQUENCE)
    word.check()
    peer.send_message("WRITE", 0, word_bytes(WORD), **word.remote())
    peer.expect_answer(Op.ATOMIC_ACK, 1, original=WORD)
    peer.expect_read_response(2, word_bytes(WORD + 1), msn=3)


@case()
def duplicate_before_a_read_draws_an_ack_only_the_second_time(rig):
    """rxe would take the ACK for a response that it has lost."""
    peer, region = rig.connect(), rig.puppet.region(pattern(900))
    write = peer.request(Op.WRITE_ONLY, 0, payload=pattern(900)[:4], **region.remote())
    read = peer.request(Op.READ, 1, length=900, **region.remote())
    peer.send(write)
    peer.expect_ack(0)
    for _ in range(2):
        peer.send(read)
        peer.expect_read_response(1, pattern(900))
        peer.send(write)
        peer.expect_silence()
    peer.send(write)
    peer.expect_ack(4, msn=2)


@case()
def kept_packets_are_bounded(rig):
    peer, count = rig.connect(), 20000
    stamp = rig.frames.Stamp(peer.request(Op.WRITE_ONLY, 0))
    for at in range(1, count):
        rig.link.send_frame(stamp(0, peer.settings.peer_psn + at, b""))
    peer.expect_nak(0, NAK_SEQUENCE)
    peer.send_request(Op.WRITE_ONLY, 0)
    answers = [peer.next_packet(), *peer.until_silence()]
    assert 1 < answers[-1].msn < count, f"{answers[-1].msn} packets were kept"


def write_through(responder, packets):
    data = pattern(packets * 256, responder.expected)
    responder.connection.post(Work.WRITE, data)
    responder.serve()
    assert responder.memory[: len(data)] == data


@case()
def only_the_missing_packets_are_resent(rig):
    responder = Responder(rig.connect(), lose=[3, 9], keeps_early=True)
    write_through(responder, 16)
    assert responder.numbers() == [*range(16), 3, 9], responder.numbers()


@case()
def goes_back_n_for_a_peer_that_keeps_nothing(rig):
    responder = Responder(rig.connect(), lose=[3])
    write_through(responder, 8)
    assert responder.numbers() == [*range(8), *range(3, 8)], responder.numbers()
    peer = responder.connection
    post_sends(peer, 3, at=8)
    peer.acknowledge(8, syndrome=NAK_SEQUENCE, msn=1)
    for at in 8, 9:
        peer.expect_request(Op.SEND_ONLY, at)


@case()
def only_the_missing_responses_are_read_again(rig):
    peer = rig.connect()
    responder, buffer = Responder(peer, lose_responses=[2, 3]), peer.post(Work.READ, 8 * 256)
    responder.serve()
    buffer.check(bytes(responder.memory[: 8 * 256]))
    asked = [at + step for at, read in responder.arrivals for step in range(read.length // 256)]
    assert sorted(asked) == sorted([*range(8), 2, 3]), asked


TAILS = {
    "request": {"lose": [13]},
    "request_twice": {"lose": [13, 13]},
    "all_requests_of_a_message": {"lose": [12, 13]},
}


@case(lost=TAILS)
def lost_tail_is_repaired_without_the_timeout(rig, lost):
    exercise(Responder(rig.connect(timeout=HOURS), **TAILS[lost]))


@case(lost=("request", "ack", "response"))
def tail_repair_uses_no_retry(rig, lost):
    peer = rig.connect(timeout=HOURS, retry_cnt=0)
    probes, timeouts = rig.counter("tail_probes"), rig.counter("local_ack_timeout_err")
    if lost == "request":
        write_through(Responder(peer, lose=[3, 3, 3]), 4)
    elif lost == "ack":
        post_sends(peer, 1)
        peer.expect_request(Op.SEND_ONLY, 0, ack_request=1)
        peer.acknowledge(0, msn=1)
        rig.puppet.expect_sent()
    else:
        responder, buffer = Responder(peer, lose_responses=[3, 3]), peer.post(Work.READ, 1024)
        responder.serve()
        buffer.check(bytes(responder.memory[:1024]))
    assert rig.counter("tail_probes") > probes
    assert rig.counter("local_ack_timeout_err") == timeouts


@case()
def probes_back_off(rig):
    peer = rig.connect(timeout=18, retry_cnt=0)
    copies, _ = time_to_give_up(peer)
    assert 1 < len(copies) < 20, f"{len(copies)} copies in one timeout"


@case()
def no_probe_during_an_rnr_wait(rig):
    peer = rig.connect(timeout=HOURS)
    post_sends(peer, 1)
    refused = peer.acknowledge(0, syndrome=RNR_NAK)
    peer.send_request(Op.READ, 0)
    while peer.next_packet().op != Op.RESPONSE_ONLY:
        pass  # probes from before the NAK
    waited = peer.expect_request(Op.SEND_ONLY, 0).time - refused
    assert waited >= rnr_seconds(0), f"resent after {waited:.3f} s"


@case()
def retry_exceeded_within_four_times_the_silence(rig):
    """A busy host can only make it later, so the best of several attempts counts."""
    limit = 4 * timeout_seconds(16) * 3
    attempts = (time_to_give_up(rig.connect(timeout=16, retry_cnt=2))[1] for _ in range(5))
    assert any(seconds <= limit for seconds in attempts)


@case()
def time_queued_on_this_host_is_not_silence(rig):
    peer = rig.connect(timeout=17, retry_cnt=0)
    with rig.link.device_queue_blocked():
        peer.post(Work.SEND, b"queued")
        assert peer.receive(3 * timeout_seconds(17)) is None
        assert not rig.puppet.send_completions(), "gave up on a packet that never left"
        peer.acknowledge(0, msn=1)  # from here, because the peer is too slow to beat the timeout
        rig.puppet.expect_sent()
    peer.expect_request(Op.SEND_ONLY, 0, payload=b"queued")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The device as an RC requester on a network that loses nothing."""

from ..connection import REMOTE_RKEY, REMOTE_VA, pattern
from ..network import FAMILIES
from ..packet import NAK_ACCESS, NAK_INVALID, NAK_OPERATION, PSN_SPACE, Op
from ..registry import case
from ..responder import Responder, exercise
from ..verbs import EVENT_SQ_DRAINED, SEND_OPS_FLUSH_AND_ATOMIC_WRITE, Flag, State, Status, Work
from .responder import IMM, ONLY_AND_THREE_PACKETS, WORD, word_bytes

REMOTE = {"va": REMOTE_VA, "rkey": REMOTE_RKEY}
MESSAGES = (Work.SEND, Work.SEND_IMM, Work.SEND_INV, Work.WRITE, Work.WRITE_IMM)


def post_and_expect(peer, work, data, at=0, **fields):
    """Has the device send one message, checks all its headers, and returns its packets."""
    peer.post(work, data, imm=IMM, invalidate=REMOTE_RKEY, **fields)
    packets = peer.expect_message(work.name, at, data)
    if "WRITE" in work.name:
        packets[0].check(length=len(data), **REMOTE)
    packets[-1].check(imm=IMM * ("IMM" in work.name), invalidate=REMOTE_RKEY * ("INV" in work.name))
    return packets


def post_sends(peer, count, at=0):
    for index in range(at, at + count):
        post_and_expect(peer, Work.SEND, pattern(8, index), index)


def expect_nothing_completes(peer):
    peer.expect_silence()
    assert not peer.puppet.send_completions(), "a completion came too early"


@case(path=FAMILIES, work=MESSAGES, size=ONLY_AND_THREE_PACKETS)
def message(rig, path, work, size):
    peer = rig.connect(path=path)
    packets = post_and_expect(peer, work, pattern(size))
    packets[-1].check(ack_request=1, solicited=0)
    assert not rig.puppet.send_completions(), "completed without an ACK"
    peer.acknowledge(len(packets) - 1, msn=1)
    rig.puppet.expect_sent()


@case(flags=(Flag.SIGNALED, Flag.INLINE))
def every_pad_count(rig, flags):
    peer = rig.connect()
    for size in range(6):
        (packet,) = post_and_expect(peer, Work.SEND, pattern(size), at=size, flags=flags)
        packet.check(pad=bytes(-size % 4))


@case(work=(Work.SEND, Work.WRITE_IMM))
def solicited_bit_is_on_the_last_packet(rig, work):
    packets = post_and_expect(rig.connect(), work, pattern(600), flags=Flag.SOLICITED)
    assert [packet.solicited for packet in packets] == [0, 0, 1]


@case(path=FAMILIES, size=(0, 61, 256))
def short_read(rig, path, size):
    peer, data = rig.connect(path=path), pattern(size)
    buffer = peer.post(Work.READ, 300, length=size)
    peer.expect_request(Op.READ, 0, length=size, **REMOTE)
    peer.send(*peer.read_response(0, data, msn=1))
    rig.puppet.expect_sent()
    buffer.check(data)
    post_sends(peer, 1, at=1)


@case(path=FAMILIES)
def atomics(rig, path):
    peer = rig.connect(path=path)
    steps = (
        (Work.FETCH_ADD, {"compare_add": 1 << 40}, {"swap_add": 1 << 40}),
        (Work.COMPARE_SWAP, {"compare_add": 3, "swap": WORD}, {"compare": 3, "swap_add": WORD}),
    )
    for at, (work, operands, on_the_wire) in enumerate(steps):
        buffer = peer.post(work, 8, **operands)
        peer.expect_request(Op[work.name], at, **on_the_wire, **REMOTE)
        peer.send(peer.response(Op.ATOMIC_ACK, at, original=WORD + at, msn=at + 1))
        rig.puppet.expect_sent()
        buffer.check(word_bytes(WORD + at))


@case(work=(Work.FLUSH, Work.ATOMIC_WRITE))
def answered_by_an_empty_response(rig, work):
    peer = rig.connect(create={"send_ops": SEND_OPS_FLUSH_AND_ATOMIC_WRITE})
    peer.post(work, b"8 bytes!", placement=2, selectivity=0)
    fields = {"flush": 0x02} if work == Work.FLUSH else {"payload": b"8 bytes!"}
    peer.expect_request(Op[work.name], 0, length=8, **fields, **REMOTE)
    assert not rig.puppet.send_completions()
    peer.send(*peer.read_response(0, b"", msn=1))
    rig.puppet.expect_sent()
    post_sends(peer, 1, at=1)


@case(mtu=(256, 1024, 4096))
def mixed_requests(rig, mtu):
    exercise(Responder(rig.connect(mtu=mtu)))


@case(before_wrap=(2, 4, 10))
def psn_wraps(rig, before_wrap):
    exercise(Responder(rig.connect(device_psn=PSN_SPACE - before_wrap)))


@case()
def msn_wraps(rig):
    peer = rig.connect()
    post_sends(peer, 3)
    for at, msn in enumerate((PSN_SPACE - 1, 0, 1)):
        peer.acknowledge(at, msn=msn)
        rig.puppet.expect_sent(wr_id=at)


@case()
def ack_covers_whole_messages_only(rig):
    peer = rig.connect()
    post_sends(peer, 2)
    post_and_expect(peer, Work.WRITE, pattern(600), at=2)
    peer.acknowledge(3, msn=2)
    rig.puppet.expect_sent(wr_id=0)
    rig.puppet.expect_sent(wr_id=1)
    expect_nothing_completes(peer)
    peer.acknowledge(4, msn=3)
    rig.puppet.expect_sent(wr_id=2)


@case()
def read_response_acknowledges_earlier_sends(rig):
    peer = rig.connect()
    post_sends(peer, 1)
    buffer = peer.post(Work.READ, 4)
    peer.expect_request(Op.READ, 1)
    peer.send(*peer.read_response(1, b"data", msn=2))
    rig.puppet.expect_sent(wr_id=0)
    rig.puppet.expect_sent(wr_id=1)
    buffer.check(b"data")


@case(answer=("old_ack", "old_nak", "unsent_psn", "reserved_syndrome"))
def stray_answer_is_dropped(rig, answer):
    peer = rig.connect()
    post_sends(peer, 2)
    peer.acknowledge(0, msn=1)
    rig.puppet.expect_sent(wr_id=0)
    at, syndrome = {
        "old_ack": (0, 0x1F),
        "old_nak": (0, NAK_ACCESS),
        "unsent_psn": (5, 0x1F),
        "reserved_syndrome": (1, 0x7F),
    }[answer]
    peer.acknowledge(at, syndrome=syndrome)
    expect_nothing_completes(peer)
    peer.acknowledge(1, msn=2)
    rig.puppet.expect_sent(wr_id=1)


@case()
def ack_does_not_replace_a_lost_response(rig):
    peer, data = rig.connect(), pattern(512)
    buffer = peer.post(Work.READ, len(data))
    peer.expect_request(Op.READ, 0)
    first, last = peer.read_response(0, data, msn=1)
    peer.send(first)
    peer.acknowledge(1, msn=1)
    peer.until_silence()
    early = [done["status"] for done in rig.puppet.send_completions()]
    assert Status.SUCCESS not in early, "the read succeeded without its last packet"
    peer.send(last)
    rig.puppet.expect_sent()
    buffer.check(data)


FATAL_NAKS = {
    Status.REM_INV_REQ_ERR: NAK_INVALID,
    Status.REM_ACCESS_ERR: NAK_ACCESS,
    Status.REM_OP_ERR: NAK_OPERATION,
}


@case(status=FATAL_NAKS, work=(Work.WRITE, Work.READ))
def fatal_nak(rig, status, work):
    peer = rig.connect()
    post_sends(peer, 1)
    peer.post(work, 8)
    peer.next_packet()
    post_sends(peer, 1, at=2)
    peer.acknowledge(1, syndrome=FATAL_NAKS[status], msn=1)
    for wr_id, outcome in enumerate((Status.SUCCESS, status, Status.WR_FLUSH_ERR)):
        rig.puppet.expect_sent(outcome, wr_id=wr_id)
    peer.expect_error_state()


@case()
def invalid_rd_request_nak(rig):
    peer = rig.connect()
    post_sends(peer, 1)
    peer.acknowledge(0, syndrome=0x64)
    peer.expect_error_state()
    assert rig.puppet.send_completions()[0]["status"] != Status.SUCCESS


@case()
def overlong_read_response_stays_in_the_buffer(rig):
    peer = rig.connect()
    buffer = peer.post(Work.READ, 64, length=8)
    peer.expect_request(Op.READ, 0)
    peer.send(*peer.read_response(0, pattern(64)))
    peer.until_silence()
    assert all(done["status"] != Status.SUCCESS for done in rig.puppet.send_completions())
    buffer.check(bytes(buffer.data[:8]))


@case()
def outstanding_reads_are_limited(rig):
    peer = rig.connect(rd_atomic=2)
    for work in Work.READ, Work.FETCH_ADD, Work.READ:
        peer.post(work, 8)
    peer.expect_request(Op.READ, 0)
    peer.expect_request(Op.FETCH_ADD, 1)
    peer.expect_silence()
    peer.send(*peer.read_response(0, bytes(8), msn=1))
    peer.expect_request(Op.READ, 2)


@case()
def fence_waits_for_the_read(rig):
    peer = rig.connect()
    buffer = peer.post(Work.READ, 8)
    peer.post(Work.SEND, 8, flags=Flag.FENCE, **buffer.local())
    peer.expect_request(Op.READ, 0)
    peer.expect_silence()
    peer.send(*peer.read_response(0, b"the read", msn=1))
    peer.expect_request(Op.SEND_ONLY, 1, payload=b"the read")


@case()
def drained_queue_starts_nothing_and_still_responds(rig):
    peer = rig.connect()
    post_sends(peer, 1)
    peer.modify(State.SQD, notify=1)
    peer.post(Work.SEND, b"held")
    peer.check_alive(at=0, msn=0)
    assert not rig.puppet.pending("async_events"), "drained before the ACK"
    peer.acknowledge(0, msn=1)
    rig.puppet.expect_event("async_events", EVENT_SQ_DRAINED)
    peer.expect_silence()
    peer.modify(State.RTS)
    peer.expect_request(Op.SEND_ONLY, 1, payload=b"held")

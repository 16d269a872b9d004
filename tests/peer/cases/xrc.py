# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""XRC: the same transport as RC, with an SRQ number in each request."""

from ..connection import pattern
from ..network import FAMILIES
from ..packet import RNR_NAK, Op
from ..registry import case
from ..responder import Responder, exercise
from ..verbs import QpType, State, Work
from .requester import MESSAGES, post_and_expect
from .responder import IMM, ONLY_AND_THREE_PACKETS, WORD, word_bytes

SRQN = 0xABCDEF


def target_with_srqs(rig, count, **settings):
    xrcd = rig.puppet.call("create_xrcd")["handle"]
    srqs = [rig.puppet.call("create_xrc_srq", xrcd=xrcd) for _ in range(count)]
    peer = rig.connect(State.RTR, {"xrcd": xrcd}, qp_type=QpType.XRC_RECV, **settings)
    peer.defaults["srqn"] = srqs[0]["srqn"]
    return peer, srqs


@case(path=FAMILIES)
def sends_reach_the_named_srq(rig, path):
    peer, srqs = target_with_srqs(rig, 2, path=path)
    buffers = [peer.post_receive(600, srq=srq["handle"]) for srq in srqs]
    for at, (index, kind, size) in enumerate(((1, "SEND_IMM", 61), (0, "SEND", 600))):
        last = peer.send_message(kind, at, pattern(size), imm=IMM, srqn=srqs[index]["srqn"])
        peer.expect_ack(last, msn=at + 1)
        rig.puppet.expect_received(wr_id=index, byte_len=size, imm=IMM if index else None)
        buffers[index].check(pattern(size))
    peer.send_message("SEND", 4, b"none left")
    peer.expect_nak(4, RNR_NAK | peer.settings.min_rnr_timer, msn=2)


@case()
def remote_operations(rig):
    peer, (srq,) = target_with_srqs(rig, 1)
    data, target, word = pattern(600), rig.puppet.region(600), rig.puppet.region(word_bytes(WORD))
    peer.post_receive(4, srq=srq["handle"])
    peer.expect_ack(peer.send_message("WRITE_IMM", 0, data, imm=IMM, **target.remote()), msn=1)
    rig.puppet.expect_received(byte_len=600, imm=IMM)
    for _ in "new", "duplicate":
        peer.send_request(Op.READ, 3, length=600, **target.remote())
        peer.expect_read_response(3, data)
        peer.send_request(Op.FETCH_ADD, 6, swap_add=1, **word.remote())
        peer.expect_answer(Op.ATOMIC_ACK, 6, original=WORD, msn=3)
    peer.send_request(Op.COMPARE_SWAP, 7, compare=WORD + 1, swap_add=9, **word.remote())
    peer.expect_answer(Op.ATOMIC_ACK, 7, original=WORD + 1, msn=4)
    word.check(word_bytes(9))


@case(srq=("unknown", "other_domain"))
def wrong_srq_is_refused(rig, srq):
    peer, _ = target_with_srqs(rig, 1)
    _, (foreign,) = target_with_srqs(rig, 1)
    buffer = peer.post_receive(16, srq=foreign["handle"])
    peer.send_message("SEND", 0, b"intruder", srqn=SRQN if srq == "unknown" else foreign["srqn"])
    nak = peer.next_packet().check(opcode=peer.service | Op.ACK, psn=peer.settings.peer_psn)
    assert nak.syndrome in (0x61, 0x62, 0x64), nak
    assert not rig.puppet.receive_completions()
    buffer.check()


@case(path=FAMILIES)
def requests_carry_the_srq_number(rig, path):
    peer, at = rig.connect(qp_type=QpType.XRC_SEND, path=path), 0
    for work in MESSAGES:
        for size in ONLY_AND_THREE_PACKETS:
            for packet in post_and_expect(peer, work, pattern(size), at, srqn=SRQN):
                packet.check(srqn=SRQN)
                at += 1
            peer.acknowledge(at - 1)
            rig.puppet.expect_sent()
    for index, work in enumerate((Work.READ, Work.COMPARE_SWAP, Work.FETCH_ADD), at):
        peer.post(work, 8, srqn=SRQN)
        peer.expect_request(Op[work.name], index, srqn=SRQN)


@case()
def requester_recovers(rig):
    exercise(Responder(rig.connect(qp_type=QpType.XRC_SEND), lose=[2], lose_responses=[9]))

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each habit of a ConnectX, with the model as requester and as responder, connected through CM."""

import itertools
import random

from .. import connectx
from ..connection import pattern
from ..network import FAMILIES, PATHS
from ..packet import NAK_SEQUENCE, Op
from ..registry import case
from ..responder import Responder, exercise
from ..verbs import Work
from .responder import IMM, WORD, word_bytes

SEND_DEPTH, RECEIVE_DEPTH = 128, 512
SIZES_OF_PERFTEST = [1 << exponent for exponent in range(1, 24)]
BURST_LIMIT = 2048  # twice the kernel's backlog, and a multiple of the AckReq interval


def card_requests(peer, disturb=lambda packet: [packet]):
    """The model sends one of each kind of request. `disturb` turns each packet into a list."""
    size = 2 * peer.mtu + 2
    data, target = pattern(size), peer.puppet.region(size)
    word, buffers = peer.puppet.region(word_bytes(WORD)), peer.post_receive(size, count=3)

    def send(*packets):
        peer.send(*itertools.chain.from_iterable(map(disturb, packets)))

    send(*peer.message("SEND", 0, data))
    send(*peer.message("WRITE_IMM", 3, data, imm=IMM, **target.remote()))
    peer.puppet.expect_received(wr_id=0, byte_len=size)
    peer.puppet.expect_received(wr_id=1, byte_len=size, imm=IMM)
    send(peer.request(Op.READ, 6, length=size, **target.remote()))
    peer.expect_read_response(6, data, msn=3)
    peer.until_silence()
    send(peer.request(Op.FETCH_ADD, 9, swap_add=1, **word.remote()))
    peer.expect_answer(Op.ATOMIC_ACK, 9, original=WORD, msn=4)
    peer.until_silence()
    assert not peer.puppet.receive_completions()
    buffers.check(data)
    word.check(word_bytes(WORD + 1))


def converse(peer, role):
    if role == "requester":
        card_requests(peer)
    else:
        exercise(Responder(peer))


ROLES = ("requester", "responder")


@case(role=ROLES, active=("peer", "device"), path=PATHS)
def usual_headers(rig, role, active, path):
    """Checksum 0, DF, ECT(0), counting IP IDs, MigReq and credit code 0."""
    peer = connectx.connect(rig, active, path=path)
    converse(peer, role)
    peer.disconnect()


OTHER_HEADERS = {
    "reserved_bit_0x40": {"reserved_byte8": 0x40},
    "no_migreq": {"migreq": 0},
    "udp_checksum": {"udp_checksum": None},
}


@case(role=ROLES, habit=OTHER_HEADERS)
def other_headers(rig, role, habit):
    converse(connectx.connect(rig, habits=OTHER_HEADERS[habit]), role)


@case(role=ROLES)
def arbitrary_ip_ids(rig, role):
    peer, generator = connectx.connect(rig), random.Random(1)
    peer.ip_ids = iter(lambda: generator.getrandbits(16), None)
    converse(peer, role)


@case()
def last_packets_without_ack_request(rig):
    def without_ack_request(packet):
        packet.ack_request = 0
        return [packet]

    card_requests(connectx.connect(rig), without_ack_request)


@case()
def adaptive_retransmission_repeats_requests(rig):
    card_requests(connectx.connect(rig), lambda packet: [packet, packet])


@case(role=ROLES)
def cnps_between_packets(rig, role):
    peer = connectx.connect(rig)
    send_quietly = peer.send
    peer.send = lambda *packets: [send_quietly(peer.cnp(), packet) for packet in packets][-1]
    converse(peer, role)


@case()
def coalesced_acks_without_credits(rig):
    peer = connectx.connect(rig)
    messages = [pattern(2, index) for index in range(SEND_DEPTH)]
    for data in messages:
        peer.post(Work.SEND, data)
    responder = Responder(peer, coalesces=True)
    responder.serve(SEND_DEPTH)
    assert [message.data for message in responder.messages] == messages


@case(work=(Work.WRITE, Work.READ), loss=("no_loss", "loss"))
def strict_receiver_of_a_long_message(rig, work, loss):
    """The card acknowledges only when asked, and drops all that follows a gap."""
    peer, lost = connectx.connect(rig, mtu=256), [3, 40, 41, 90, 149] * (loss == "loss")
    data = pattern(150 * 256)
    if work == Work.WRITE:
        responder = Responder(peer, lose=lost)
        peer.post(work, data)
    else:
        responder = Responder(peer, lose_responses=lost)
        responder.memory[: len(data)] = data
        buffer = peer.post(work, len(data))
    responder.serve()
    assert (responder.memory[: len(data)] if work == Work.WRITE else buffer.data) == data


@case(path=FAMILIES)
def every_loss_draws_a_nak(rig, path):
    """Without one the card waits half a second. It goes back N, and loses the next packet too."""
    peer, data = connectx.connect(rig, path=path), pattern(6 * 1024)
    buffer, packets = peer.post_receive(len(data)), peer.message("SEND", 0, data)
    for lost in 1, 2, 3:
        peer.send(packets[lost - 1], *packets[4:])
        peer.expect_nak(lost, NAK_SEQUENCE, msn=0)
    peer.send(*packets[3:])
    peer.expect_ack(5, msn=1)
    rig.puppet.expect_received(byte_len=len(data))
    buffer.check(data)


def replay_send_bandwidth(rig, depth_of):
    """`ib_send_bw -a` from the card: path MTU 1024, 128 sends outstanding and 512 receives."""
    peer, buffers = connectx.connect(rig, mtu=1024), rig.puppet.region(SIZES_OF_PERFTEST[-1])
    received = 0
    with rig.link.bursts() as send_burst:
        sender = connectx.Sender(rig, peer, send_burst)
        for size in SIZES_OF_PERFTEST:
            slots = min(depth_of(size), len(buffers.data) // size)
            posted = RECEIVE_DEPTH if size == 2 else depth_of(size)
            for _ in range(0, posted, slots):
                peer.post_receives_in(buffers, size, slots, stride=size)
            for start in range(0, posted, slots):
                data = pattern(size * slots, start)
                for offset in range(0, len(data), size):
                    sender.queue(data[offset : offset + size])
                sender.flush(BURST_LIMIT)
                for wr_id in range(received, received + slots):
                    rig.puppet.expect_received(wr_id=wr_id, byte_len=size)
                received += slots
                assert buffers.data[: len(data)] == data, f"wrong data at size {size}"
    assert sender.naks, "no burst overran the device"
    assert sender.naks <= 4 * sender.bursts, f"{sender.naks} NAKs, and the card goes back for each"
    peer.until_silence()
    peer.check_alive(at=sender.acknowledged, msn=received)
    peer.disconnect()


@case()
def send_bandwidth_run(rig):
    """Full depth up to 16 KiB, then 2 MiB or one message of each size."""
    replay_send_bandwidth(rig, lambda size: max(1, min(SEND_DEPTH, (2 << 20) // size)))


@case(soak=True)
def send_bandwidth_run_at_full_depth(rig):
    replay_send_bandwidth(rig, lambda size: SEND_DEPTH)

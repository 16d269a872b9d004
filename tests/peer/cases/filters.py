# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Packets that the device must drop without a trace, and oddities that it must accept."""

from ..connection import QKEY
from ..network import FAMILIES
from ..packet import RC, UC, Op
from ..registry import case
from ..verbs import QpType, State
from .requester import expect_nothing_completes, post_sends
from .unreliable import check_next_message_arrives


def spoiled(rig, peer, packet, fault):
    """The frame of `packet`, with a fault."""
    fields = {
        "pkey": {"pkey": 0x8001},
        "invalid_pkey": {"pkey": 0x8000},
        "qkey": {"qkey": QKEY ^ 1},
        "source": {"src": peer.path.stranger},
        "version": {"version": 1},
        "qp_0": {"dest_qp": 0},
        "other_qp": {"dest_qp": peer.qpn ^ 0x800000},
        "service": {"opcode": packet.op | (UC if peer.service == RC else RC)},
    }.get(fault, {})
    vars(packet).update(fields)
    frame = bytearray(rig.frames.encode(packet, truncate=12 * (fault == "truncated")))
    if position := {"icrc": -1, "payload": -5}.get(fault):
        frame[position] ^= 1
    return bytes(frame)


@case(path=FAMILIES, fault=("pkey", "source", "icrc", "payload"))
def request_dropped(rig, path, fault):
    peer, target = rig.connect(path=path), rig.puppet.region(8)
    packet = peer.request(Op.WRITE_ONLY, 0, payload=b"intruder", **target.remote())
    rig.link.send_frame(spoiled(rig, peer, packet, fault))
    peer.check_alive(at=0, msn=0)
    target.check()


@case(fault=("invalid_pkey", "version", "qp_0", "other_qp", "service", "truncated"))
def odd_request_dropped(rig, fault):
    request_dropped(rig, "ipv4", fault)


@case(fault=("pkey", "source", "icrc"))
def ack_dropped(rig, fault):
    peer = rig.connect()
    post_sends(peer, 1)
    rig.link.send_frame(spoiled(rig, peer, peer.response(Op.ACK, 0, msn=1), fault))
    expect_nothing_completes(peer)
    peer.acknowledge(0, msn=1)
    rig.puppet.expect_sent()


def check_unreliable_drop(rig, fault, **settings):
    peer = rig.connect(**settings)
    buffer = peer.post_receive(64)
    rig.link.send_frame(spoiled(rig, peer, peer.request(Op.SEND_ONLY, 0, payload=bytes(12)), fault))
    check_next_message_arrives(peer, 0, buffer)


@case(path=FAMILIES, fault=("qkey", "pkey", "icrc", "service"))
def ud_dropped(rig, path, fault):
    check_unreliable_drop(rig, fault, qp_type=QpType.UD, path=path)


@case(fault=("source", "pkey", "service"))
def uc_dropped(rig, fault):
    check_unreliable_drop(rig, fault, qp_type=QpType.UC)


@case(state=(State.INIT, State.ERROR))
def dropped_in_state(rig, state):
    peer, target = rig.connect(until=min(state, State.RTS)), rig.puppet.region(8)
    peer.modify(state)
    peer.send_message("WRITE", 0, b"intruder", **target.remote())
    assert not peer.until_silence()
    target.check()


ODDITIES = {
    "limited_pkey": {"pkey": 0x7FFF},
    "reserved_bits": {"reserved_byte4": 0x3F, "reserved_byte8": 0x7F},
    "becn": {"becn": 1},
    "low_source_port": {"sport": 7},
    "udp_checksum": {"udp_checksum": None},
    "variant_ip_fields": {"traffic_class": 0xFD, "hop_limit": 1, "flow_label": 0xFFFFF},
    "may_fragment": {"dont_fragment": False, "ip_id": 0xBEEF},
}


@case(path=FAMILIES, oddity=ODDITIES)
def accepted(rig, path, oddity):
    peer, target = rig.connect(path=path), rig.puppet.region(8)
    peer.send_message("WRITE", 0, b"welcome", **ODDITIES[oddity], **target.remote())
    peer.expect_ack(0, msn=1)
    target.check(b"welcome")


@case()
def ethernet_padding_is_not_data(rig):
    peer = rig.connect()
    buffer = peer.post_receive(16)
    rig.link.send_frame(rig.frames.encode(peer.request(Op.SEND_ONLY, 0)) + b"\x55\x55")
    peer.expect_ack(0, msn=1)
    rig.puppet.expect_received(byte_len=0)
    buffer.check()

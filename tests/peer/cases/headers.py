# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The IP, UDP and VLAN headers of what the device sends."""

from .. import connectx
from ..connection import pattern
from ..network import FAMILIES, HOP_LIMIT, VLAN_PRIORITY_OF_CLASS
from ..packet import ECT0, Op, source_port
from ..registry import case
from ..verbs import QpType, Work
from .unreliable import datagram_target


def one_of_each(peer):
    """A request, an ACK and a READ response of an RC QP, or a message of another."""
    qp_type = peer.settings.qp_type
    peer.post(Work.SEND, b"data", **datagram_target(peer) if qp_type == QpType.UD else {})
    packets = [peer.expect_request(Op.SEND_ONLY, 0)]
    if qp_type == QpType.RC:
        peer.acknowledge(0, msn=1)
        peer.puppet.expect_sent()
        peer.until_silence()
        packets.append(peer.expect_ack(peer.send_message("WRITE", 0, b"")))
        peer.send_request(Op.READ, 1)
        packets.append(peer.expect_answer(Op.RESPONSE_ONLY, 1))
    return packets


SERVICES = (QpType.RC, QpType.UC, QpType.UD)


@case(path=FAMILIES, qp_type=SERVICES)
def follow_the_address_vector(rig, path, qp_type):
    vector = {"traffic_class": 0x68, "flow_label": 0x5BA59}
    for packet in one_of_each(rig.connect(path=path, qp_type=qp_type, **vector)):
        packet.check(hop_limit=HOP_LIMIT, sport=0xFA4F, flow_label=0x5BA59 * (path == "ipv6"))
        assert packet.traffic_class >> 2 == 26, f"DSCP {packet.traffic_class >> 2}"


@case(qp_type=(QpType.RC, QpType.UC))
def source_port_without_a_flow_label(rig, qp_type):
    peer = rig.connect(qp_type=qp_type)
    for packet in one_of_each(peer):
        packet.check(sport=source_port(0, peer.qpn, peer.peer_qpn))


@case(active=("peer", "device"))
def source_port_through_cm(rig, active):
    peer = connectx.connect(rig, active)
    for packet in one_of_each(peer):
        packet.check(sport=source_port(peer.settings.flow_label, peer.qpn, peer.peer_qpn))


@case(traffic_class=VLAN_PRIORITY_OF_CLASS)
def vlan_priority_from_the_traffic_class(rig, traffic_class):
    peer = connectx.connect(rig, "device", path="vlan", traffic_class=traffic_class)
    for packet in one_of_each(peer):
        packet.check(priority=VLAN_PRIORITY_OF_CLASS[traffic_class])
        assert packet.traffic_class >> 2 == traffic_class >> 2


@case(path=FAMILIES)
def reliable_data_is_ecn_capable(rig, path):
    request, ack, response = one_of_each(rig.connect(path=path))
    request.check(traffic_class=ECT0, migreq=1)
    response.check(traffic_class=ECT0)
    ack.check(syndrome=0x1F)


@case(path=("ipv4", "ipv6", "vlan"), source=("write", "read"))
def trains_split_into_sound_packets(rig, path, source):
    """The ICRC covers the IPv4 ID, which the kernel sets anew when it splits a train."""
    peer, data = rig.connect(path=path, mtu=1024), pattern(12 * 1024 + 1)
    start = len(rig.link.received)
    if source == "write":
        peer.post(Work.WRITE, data)
        peer.expect_message("WRITE", 0, data)
    else:
        peer.send_request(Op.READ, 0, length=len(data), **rig.puppet.region(data).remote())
        peer.expect_read_response(0, data)
    frames, packets = zip(*rig.link.received[start:], strict=True)
    for frame in frames:
        assert rig.frames.scapy_icrc(frame) == frame[-4:], frame[:64].hex()
    if path != "ipv6":
        ids = [packet.ip_id for packet in packets if packet.op in MIDDLES]
        assert ids == [(ids[0] + step) & 0xFFFF for step in range(11)], f"IP IDs {ids}"


MIDDLES = (Op.WRITE_MIDDLE, Op.RESPONSE_MIDDLE)

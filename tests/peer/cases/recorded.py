# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Frames recorded from ConnectX cards and from rxe, as the yardstick of the peer and the device.

The device gets them with the lab's addresses, QP numbers and keys in place of the recorded ones,
and so with a new ICRC, from the function that reproduces every recorded one.
"""

import dataclasses
import pathlib

from .. import cm, connectx
from ..connection import Connection, Settings, gid
from ..packet import CNP, RESPONSES, UC, UD, UNFINISHED, Op, psn_add, source_port
from ..registry import case
from ..verbs import QpType, Work
from .requester import post_sends
from .unreliable import GRH_SIZE


def recorded_frames(rig):
    lines = pathlib.Path(rig.captures).read_text().splitlines()
    rows = [line.split("\t") for line in lines if line and not line.startswith("#")]
    assert rows, "no frames"
    return {name: bytes.fromhex(text) for name, _, text in rows}


def recorded(rig, name):
    return rig.frames.decode(recorded_frames(rig)[name])


def readdressed(peer, packet, **fields):
    ours = vars(peer.packet(packet.opcode))
    names = "src_mac", "dst_mac", "vlan", "src", "dst", "dest_qp", "qkey"
    if packet.udp_checksum:
        fields["udp_checksum"] = None
    return dataclasses.replace(packet, **{name: ours[name] for name in names} | fields)


@case()
def peer_rebuilds_every_frame(rig):
    for name, frame in recorded_frames(rig).items():
        assert rig.frames.encode(rig.frames.decode(frame)) == frame, name
        assert rig.frames.scapy_icrc(frame) == frame[-4:], name


@case()
def model_builds_the_cards_frames(rig):
    """Given only what differs between connections, the model sends the same bytes."""

    def check(name, build):
        card, model = recorded(rig, name), Connection(rig, peer_psn=0, device_psn=0)
        connectx.adopt_habits(model, card.ip_id)
        names = "src_mac", "dst_mac", "vlan", "src", "dst", "dest_qp", "sport"
        model.defaults |= {field: getattr(card, field) for field in names}
        assert rig.frames.encode(build(model, card)) == recorded_frames(rig)[name], name

    def message(kind):
        return lambda model, card: model.message(
            kind, card.psn, card.payload, va=card.va, rkey=card.rkey
        )[0]

    check("cx4-write-only", message("WRITE"))
    check("cx-vlan-send-only", message("SEND"))
    for name in "cx4-ack", "cx-vlan-ack-msn2", "cx-vlan-ack-msn4":
        check(name, lambda model, card: model.response(Op.ACK, card.psn, msn=card.msn))
    check("cx4lx-cnp", lambda model, _: model.cnp())
    recorded(rig, "cx4-write-only").check(sport=source_port(0, 17, 196))
    recorded(rig, "cx-vlan-cm-req").check(sport=source_port(CARD_SETTINGS["flow_label"], 0, 0))


CARD_SETTINGS = {
    "mtu": 1024,
    "device_psn": 0xCF7BF6,
    "rd_atomic": 16,
    "timeout": 18,
    "flow_label": 0x5BA59,
}
CARD_COMM_ID, CARD_GUID, CARD_QPN = 0x35B7FE57, 0xB8599F0300077E2A, 0x144
CARD_PORTS = 45050, 27411


@case()
def model_builds_the_cards_cm_request(rig):
    card = recorded(rig, "cx-vlan-cm-req")
    ends = card.src, card.dst, *CARD_PORTS
    body = cm.request_body(CARD_COMM_ID, CARD_GUID, CARD_QPN, *ends, Settings(**CARD_SETTINGS))
    ours = bytearray(cm.mad(cm.REQ, int.from_bytes(card.payload[8:16], "big"), body))
    ours[30:32] = card.payload[30:32]  # the card's host puts its vendor ID in reserved bytes
    assert ours == card.payload


@case()
def cards_conversation(rig):
    """The recorded REQ opens a connection, on which the card's SEND and ACKs then arrive."""
    peer = cm.ManagedConnection(rig, path="vlan", **CARD_SETTINGS)
    peer.comm_id, peer.peer_qpn, peer.port = CARD_COMM_ID, CARD_QPN, CARD_PORTS[1]
    request = recorded(rig, "cx-vlan-cm-req")
    payload = request.payload
    for theirs, ours in (request.src, peer.path.peer), (request.dst, peer.path.device):
        payload = payload.replace(gid(theirs)[12:], gid(ours)[12:])
    peer.connect(readdressed(peer, request, payload=payload, dest_qp=1, qkey=cm.GSI_QKEY))
    send = recorded(rig, "cx-vlan-send-only")
    buffer = peer.post_receive(len(send.payload))
    peer.send(readdressed(peer, send, psn=peer.settings.peer_psn))
    peer.expect_ack(0, msn=1, sport=request.sport)
    rig.puppet.expect_received(byte_len=len(send.payload))
    buffer.check(send.payload)
    for name in "cx-vlan-ack-msn2", "cx-vlan-ack-msn4":
        ack = recorded(rig, name)
        for _ in range(2):
            peer.post(Work.SEND, b"ping")
        while peer.next_packet().psn != ack.psn:
            pass
        peer.send(readdressed(peer, ack))
        rig.puppet.expect_sent(wr_id=ack.msn - 2)
        rig.puppet.expect_sent(wr_id=ack.msn - 1)


@case()
def cards_ack_and_cnp(rig):
    ack = recorded(rig, "cx4-ack")
    peer = rig.connect(device_psn=psn_add(ack.psn, -2))
    post_sends(peer, 3)
    peer.send(readdressed(peer, recorded(rig, "cx4lx-cnp")), readdressed(peer, ack))
    for wr_id in range(3):
        rig.puppet.expect_sent(wr_id=wr_id)
    peer.check_alive(at=0, msn=0)


def whole_messages(packets):
    """The SENDs and WRITEs of which every packet was recorded, CM messages aside."""
    message = []
    for packet in packets:
        if packet.opcode == CNP or packet.op in RESPONSES or packet.dest_qp == cm.GSI_QPN:
            continue
        name = Op(packet.op).name
        if message or "FIRST" in name or "ONLY" in name:
            message.append(packet)
            if packet.op not in UNFINISHED:
                yield message
                message = []


@case()
def every_message_is_delivered(rig):
    messages = list(whole_messages(map(rig.frames.decode, recorded_frames(rig).values())))
    assert messages
    for packets in messages:
        first, data = packets[0], b"".join(packet.payload for packet in packets)
        qp_type = {UC: QpType.UC, UD: QpType.UD}.get(first.opcode & 0xE0, QpType.RC)
        path = "ipv6" if ":" in first.src else "ipv4"
        peer = rig.connect(qp_type=qp_type, path=path, mtu=1024, peer_psn=first.psn)
        buffer = peer.post_receive(4096)
        peer.send(*(readdressed(peer, packet, **buffer.remote()) for packet in packets))
        if qp_type == QpType.RC:
            peer.expect_ack(len(packets) - 1, msn=1)
        header = GRH_SIZE * (qp_type == QpType.UD)
        if packets[-1].op not in (Op.WRITE_ONLY, Op.WRITE_LAST):
            rig.puppet.expect_received(byte_len=header + len(data))
        buffer.check(bytes(buffer.data[:header]) + data)

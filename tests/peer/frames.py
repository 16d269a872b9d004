# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Packets to Ethernet frames and back, with scapy, and the check that a frame is plain RoCEv2."""

import functools
import struct
import zlib

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.packet import Raw
from scapy.utils import checksum

from .packet import (
    ACK_NO_CREDITS,
    CNP,
    LAYOUTS,
    NO_HEADERS,
    RNR_NAK,
    ROCE_PORT,
    UNFINISHED,
    WITH_PAYLOAD,
    Op,
    Packet,
)

VLAN_TAG = b"\x81\x00"
ICRC_SIZE = 4
_VALID_SYNDROMES = {*range(RNR_NAK + ACK_NO_CREDITS + 1), *range(0x60, 0x65)}

# Extension headers depend on the service, which scapy does not know: we cut them out ourselves.
BTH.payload_guess = []


def _ip_offset(frame):
    return 18 if frame[12:14] == VLAN_TAG else 14


@functools.cache
def _variant_bits(ip_version):
    """The header bits that the ICRC takes as ones, and the size of those headers."""
    ip = "00ff0000 00000000 ff00ffff" + "00" * 8
    ipv6 = "0fffffff 000000ff" + "00" * 32
    mask = bytes.fromhex((ip if ip_version == 4 else ipv6) + "00000000 0000ffff 00000000 ff")
    return int.from_bytes(mask, "big"), len(mask)


def icrc(frame):
    """The ICRC that `frame` should end with. Far quicker than scapy's, which audits it."""
    start = _ip_offset(frame)
    mask, size = _variant_bits(frame[start] >> 4)
    headers = (int.from_bytes(frame[start : start + size], "big") | mask).to_bytes(size, "big")
    crc = zlib.crc32(frame[start + size : -ICRC_SIZE], zlib.crc32(b"\xff" * 8 + headers))
    return crc.to_bytes(ICRC_SIZE, "little")


def scapy_icrc(frame):
    return Ether(frame)[BTH].compute_icrc(None)


def _sealed(frame):
    return frame[:-ICRC_SIZE] + icrc(frame)


def _network_layers(packet):
    link = Ether(src=packet.src_mac, dst=packet.dst_mac)
    if packet.vlan is not None:
        link.add_payload(Dot1Q(vlan=packet.vlan, prio=packet.priority))
    if ":" in packet.src:
        ip = IPv6(tc=packet.traffic_class, fl=packet.flow_label, hlim=packet.hop_limit)
    else:
        flags = "DF" if packet.dont_fragment else 0
        ip = IP(tos=packet.traffic_class, id=packet.ip_id, flags=flags, ttl=packet.hop_limit)
    ip.src, ip.dst = packet.src, packet.dst
    link.add_payload(ip)
    link.add_payload(UDP(sport=packet.sport, dport=ROCE_PORT, chksum=packet.udp_checksum))
    return link


def encode(packet, truncate=0):
    """The frame for `packet`, less the last `truncate` bytes before the ICRC."""
    layout, names = LAYOUTS.get(packet.opcode, NO_HEADERS)
    pad = bytes(-len(packet.payload) % 4) if packet.pad is None else packet.pad
    body = layout.pack(*(getattr(packet, name) for name in names)) + packet.payload + pad
    bth = BTH(
        opcode=packet.opcode,
        solicited=packet.solicited,
        migreq=packet.migreq,
        padcount=len(pad),
        version=packet.version,
        pkey=packet.pkey,
        becn=packet.becn,
        resv6=packet.reserved_byte4,
        dqpn=packet.dest_qp,
        ackreq=packet.ack_request,
        resv7=packet.reserved_byte8,
        psn=packet.psn,
        icrc=None if packet.udp_checksum is None else 0,  # a UDP checksum covers the ICRC
    )
    bth.add_payload(Raw(body[: len(body) - truncate]))
    layers = _network_layers(packet)
    layers.add_payload(bth)
    return _sealed(bytes(layers))


class Stamp:
    """Copies an untagged IPv4 frame of scapy's with new contents, for bursts."""

    def __init__(self, packet):
        frame = encode(packet)
        self._start, self._middle = frame[:18], frame[26:51]
        self._flags_to_protocol = frame[20:24]
        self._extensions = frame[54 : 54 + LAYOUTS[packet.opcode][0].size]
        self._end = bytes(-len(packet.payload) % 4 + ICRC_SIZE)
        self._sum_without_id = checksum(frame[14:18] + frame[20:24] + frame[26:34]) ^ 0xFFFF

    def __call__(self, ip_id, psn, payload):
        header_sum = (self._sum_without_id + ip_id - 1) % 0xFFFF + 1
        varying = struct.pack("!H4sH", ip_id, self._flags_to_protocol, header_sum ^ 0xFFFF)
        headers = self._start, varying, self._middle, psn.to_bytes(3, "big"), self._extensions
        return _sealed(b"".join((*headers, payload, self._end)))


def _network_fields(frame, ether):
    tagged = isinstance(ether.payload, Dot1Q)
    ip = ether.payload.payload if tagged else ether.payload
    fields = {"src_mac": ether.src, "dst_mac": ether.dst, "src": ip.src, "dst": ip.dst}
    if tagged:
        fields |= {"vlan": ether.payload.vlan, "priority": ether.payload.prio}
    start = _ip_offset(frame)
    if isinstance(ip, IP):
        assert ip.ihl == 5, "IPv4 options"
        assert ip.frag == 0 and not ip.flags.MF, "a fragment"
        assert checksum(frame[start : start + 20]) == 0, "a wrong IPv4 header checksum"
        udp_size = ip.len - 20
        fields |= {"traffic_class": ip.tos, "hop_limit": ip.ttl, "ip_id": ip.id}
        fields["dont_fragment"] = bool(ip.flags.DF)
    else:
        udp_size = ip.plen
        fields |= {"traffic_class": ip.tc, "hop_limit": ip.hlim, "flow_label": ip.fl}
    udp = ip.payload
    assert isinstance(udp, UDP) and udp.dport == ROCE_PORT, "not UDP to the RoCEv2 port"
    assert udp.len == udp_size == len(udp.original), "IP, UDP and frame lengths disagree"
    return fields | {"sport": udp.sport, "udp_checksum": udp.chksum}


def decode(frame):
    """The packet in `frame`. Raises AssertionError if it is not well-formed RoCEv2."""
    ether = Ether(frame)
    assert BTH in ether, "no BTH"
    fields = _network_fields(frame, ether)
    assert frame[-ICRC_SIZE:] == icrc(frame), "a wrong ICRC"
    bth = ether[BTH]
    assert bth.opcode in LAYOUTS, f"the unknown opcode {bth.opcode:#x}"
    layout, names = LAYOUTS[bth.opcode]
    body = bytes(bth.payload)
    end = len(body) - bth.padcount
    assert len(body) % 4 == 0 and end >= layout.size, "a wrong length"
    fields |= zip(names, layout.unpack_from(body), strict=True)
    return Packet(
        opcode=bth.opcode,
        solicited=bth.solicited,
        migreq=bth.migreq,
        version=bth.version,
        pkey=bth.pkey,
        becn=bth.becn,
        reserved_byte4=bth.resv6,
        dest_qp=bth.dqpn,
        ack_request=bth.ackreq,
        reserved_byte8=bth.resv7,
        psn=bth.psn,
        msn=fields.pop("msn_high", 0) << 16 | fields.pop("msn_low", 0),
        payload=body[layout.size : end],
        pad=body[end:],
        **fields,
    )


def check_plain(packet):
    """Rejects what a sender must not do, even where a receiver has to put up with it."""
    packet.check(version=0, pkey=0xFFFF, reserved_byte4=0, reserved_byte8=0, udp_checksum=0)
    packet.check(dont_fragment=True, pad=bytes(len(packet.pad)))
    assert packet.dest_qp, "destination QP 0"
    assert packet.syndrome in _VALID_SYNDROMES, "a reserved syndrome"
    assert max(packet.src_qp, packet.srqn) < 1 << 24 and packet.flush < 0x40, "reserved bits"
    if packet.opcode == CNP:
        packet.check(becn=1, psn=0, solicited=0, ack_request=0, payload=bytes(16))
        return
    assert packet.sport >= 0xC000, "a source port below 0xC000"
    assert packet.op in WITH_PAYLOAD or not packet.payload, "a payload where none belongs"
    if packet.op in UNFINISHED:
        assert len(packet.payload) in (256, 512, 1024, 2048, 4096), "not a full path MTU"
    if packet.solicited:
        completes_receive = "SEND" in Op(packet.op).name or "IMM" in Op(packet.op).name
        assert completes_receive and packet.op not in UNFINISHED, "a misplaced solicited bit"

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A QP of the device under test, and the peer's end of the conversation with it."""

import dataclasses
import ipaddress
import itertools
import random

from .network import DEVICE_MAC, PATHS, PEER_MAC
from .packet import (
    ACK_NO_CREDITS,
    CNP,
    RC,
    UC,
    UD,
    UNFINISHED,
    XRC,
    Op,
    Packet,
    psn_add,
    psn_distance,
    segments,
)
from .puppet import Patience, wait_for
from .verbs import Access, Flag, QpType, State, Work

QKEY = 0x1234ABCD
REMOTE_VA, REMOTE_RKEY = 0x7F12_3456_7000, 0xC0FFEE42  # memory that the peer pretends to have
_SERVICES = {QpType.RC: RC, QpType.UC: UC, QpType.UD: UD}
_peer_qpns = itertools.count(0xA00001)


def pattern(size, seed=0):
    return random.Random(size << 16 | seed).randbytes(size)


@dataclasses.dataclass
class Settings:
    """QP attributes. Timeout 0 keeps the device from resending on its own."""

    qp_type: QpType = QpType.RC
    path: str = "ipv4"
    mtu: int = 256
    peer_psn: int = 0x123456
    device_psn: int = 0x654321
    access: Access = Access.REMOTE
    rd_atomic: int = 4
    min_rnr_timer: int = 12
    timeout: int = 0
    retry_cnt: int = 7
    rnr_retry: int = 7
    traffic_class: int = 0
    flow_label: int = 0
    hop_limit: int = 64
    sl: int = 0


class Connection:
    """Cases count PSNs from the first of each direction, so that any of them may wrap.

    A request of the peer and its answer count from `peer_psn`; a request of the device
    and its answer count from `device_psn`.
    """

    def __init__(self, rig, **settings):
        self.link, self.puppet = rig.link, rig.puppet
        self.settings = Settings(**settings)
        self.mtu = self.settings.mtu
        self.path = PATHS[self.settings.path]
        self.service = _SERVICES.get(self.settings.qp_type, XRC)
        self.gid_index = rig.gid_indexes[self.settings.path]
        self.peer_qpn = next(_peer_qpns)
        self.handle = self.qpn = None
        self.defaults = {}  # fields for every packet of the peer
        self.ip_ids = itertools.repeat(0)
        self._answered = -1
        self._send_ids, self._receive_ids = itertools.count(), 0

    # The device's side

    def create_qp(self, **arguments):
        created = self.puppet.call("create_qp", type=self.settings.qp_type, **arguments)
        self.handle, self.qpn = created["handle"], created["qpn"]

    def modify(self, state, **attributes):
        self.puppet.call("modify_qp", qp=self.handle, state=state, **attributes)

    def _chosen(self, *names):
        return {name: getattr(self.settings, name) for name in names}

    def address_vector(self):
        high, low = divmod(int.from_bytes(gid(self.path.peer), "big"), 1 << 64)
        chosen = self._chosen("traffic_class", "flow_label", "hop_limit", "sl")
        return {"dgid_high": high, "dgid_low": low, "gid_index": self.gid_index, **chosen}

    def bring_up(self, until=State.RTS):
        settings = self.settings
        init, rtr, rts = {"qkey": QKEY}, {}, {"sq_psn": settings.device_psn}
        if self.service != UD:
            init = {"access": settings.access}
            rtr = self.address_vector() | {"dest_qpn": self.peer_qpn, "rq_psn": settings.peer_psn}
            rtr["path_mtu"] = self.mtu.bit_length() - 8
        if settings.qp_type in (QpType.RC, QpType.XRC_RECV):
            rtr |= {"dest_rd_atomic": settings.rd_atomic, "min_rnr_timer": settings.min_rnr_timer}
        if settings.qp_type in (QpType.RC, QpType.XRC_SEND):
            rts |= self._chosen("timeout", "retry_cnt", "rnr_retry", "rd_atomic")
        for state, attributes in enumerate([{"port": 1, **init}, rtr, rts][:until], State.INIT):
            self.modify(state, **attributes)

    def state(self):
        return self.puppet.call("query_qp", qp=self.handle)["state"]

    def expect_error_state(self):
        wait_for("error state", lambda: self.state() == State.ERROR)

    def post_receive(self, size, count=1, **target):
        """Posts `count` receives of `size` bytes, side by side in the returned region."""
        region = self.puppet.region(size * count)
        self.post_receives_in(region, size, count, size, **target)
        return region

    def post_receives_in(self, region, size, count, stride, **target):
        buffers = {"length": size, "count": count, "stride": stride, **region.local()}
        self.puppet.call("post_recv", qp=self.handle, wr_id=self._receive_ids, **buffers, **target)
        self._receive_ids += count

    def post(self, work, contents=0, flags=0, **fields):
        """Posts a signalled work request on a new region with `contents`, and returns that."""
        region = self.puppet.region(contents)
        length = contents if isinstance(contents, int) else len(contents)
        request = {"length": length, "va": REMOTE_VA, "rkey": REMOTE_RKEY, **region.local()}
        request |= {"opcode": work, "flags": flags | Flag.SIGNALED, "wr_id": next(self._send_ids)}
        self.puppet.call("post_send", qp=self.handle, **request | fields)
        return region

    def bind_window(self, region):
        """Opens a type 2 window for writes on all of `region`, and returns its key."""
        window = self.puppet.call("create_window")
        target = {"mw": window["handle"], "mr": region.handle, "length": len(region.data)}
        self.post(Work.BIND, rkey=window["rkey"], access=Access.WRITE, **target, **region.local())
        self.puppet.expect_sent()
        return window["rkey"]

    # What the peer sends

    def packet(self, opcode, **fields):
        envelope = {
            "src_mac": PEER_MAC,
            "dst_mac": DEVICE_MAC,
            "vlan": self.path.vlan,
            "src": self.path.peer,
            "dst": self.path.device,
            "dest_qp": self.qpn,
            "qkey": QKEY,
            "src_qp": self.peer_qpn,
            "ip_id": next(self.ip_ids) & 0xFFFF,
        }
        return Packet(opcode, **envelope | self.defaults | fields)

    def request(self, op, at, **fields):
        usual = {"ack_request": int(op not in UNFINISHED), "length": len(fields.get("payload", ""))}
        psn = psn_add(self.settings.peer_psn, at)
        return self.packet(self.service | op, psn=psn, **usual | fields)

    def message(self, kind, at, data, solicited=0, **fields):
        """The packets of one SEND or WRITE."""
        fields = {"length": len(data)} | fields
        packets = [
            self.request(op, index, payload=payload, **fields)
            for index, (op, payload) in enumerate(segments(kind, data, self.mtu), at)
        ]
        packets[-1].solicited = solicited
        return packets

    def response(self, op, at, **fields):
        psn = psn_add(self.settings.device_psn, at)
        usual = {"syndrome": self.defaults.get("syndrome", ACK_NO_CREDITS)}
        return self.packet(self.service | op, psn=psn, **usual | fields)

    def read_response(self, at, data, **fields):
        return [
            self.response(op, index, payload=payload, **fields)
            for index, (op, payload) in enumerate(segments("RESPONSE", data, self.mtu), at)
        ]

    def cnp(self):
        fields = {"becn": 1, "migreq": 0, "reserved_byte8": 0, "sport": 0, "traffic_class": 0xC2}
        return self.packet(CNP, payload=bytes(16), **fields)

    def send(self, *packets):
        """Sends the packets, and returns a time no later than the arrival of the last."""
        return [self.link.send(packet) for packet in packets][-1]

    def send_request(self, op, at, **fields):
        return self.send(self.request(op, at, **fields))

    def send_message(self, kind, at, data, **fields):
        """Sends one SEND or WRITE, and returns the number of its last packet."""
        packets = self.message(kind, at, data, **fields)
        self.send(*packets)
        return at + len(packets) - 1

    def acknowledge(self, at, **fields):
        return self.send(self.response(Op.ACK, at, **fields))

    # What the peer receives

    def receive(self, seconds):
        packet = self.link.receive(self.peer_qpn, seconds)
        if packet:
            packet.check(src=self.path.device, dst=self.path.peer, vlan=self.path.vlan)
            packet.check(src_mac=DEVICE_MAC, dst_mac=PEER_MAC)
            assert len(packet.payload) <= self.mtu, f"more than the path MTU in {packet}"
        return packet

    def next_packet(self):
        packet = self.receive(Patience.seconds)
        assert packet, "no packet"
        return packet

    def until_silence(self):
        """All that arrives until the device falls silent.

        Several short waits, because a stalled host lets a long one pass without running the guest.
        """
        packets, silences = [], 0
        while silences < 6:
            packet = self.receive(0.01)
            packets += [packet] if packet else []
            silences = 0 if packet else silences + 1
        return packets

    def request_number(self, packet):
        return psn_distance(packet.psn, self.settings.device_psn)

    def answer_number(self, packet):
        return psn_distance(packet.psn, self.settings.peer_psn)

    def _is_spare_ack(self, packet, before):
        """A responder may acknowledge what it has executed at any time, asked or not."""
        return packet.is_ack and self.answer_number(packet) < max(before, self._answered + 1)

    def expect_silence(self):
        packets = [p for p in self.until_silence() if not self._is_spare_ack(p, before=0)]
        assert not packets, f"unexpected {packets[0]}"

    def expect_answer(self, op, at, **fields):
        """The next answer to the peer's requests, spare ACKs aside, must be this one."""
        wants_nak = "syndrome" in fields
        wanted = {"opcode": self.service | op, "psn": psn_add(self.settings.peer_psn, at)}
        while True:
            packet = self.next_packet()
            is_it = not packet.differences(**wanted) and not (wants_nak and packet.is_ack)
            if is_it or not self._is_spare_ack(packet, before=at):
                break
        packet.check(**wanted, **fields)
        assert wants_nak or packet.syndrome <= ACK_NO_CREDITS, f"refused with {packet}"
        self._answered = max(self._answered, at - wants_nak)
        return packet

    def expect_ack(self, at, **fields):
        return self.expect_answer(Op.ACK, at, **fields)

    def expect_nak(self, at, syndrome, **fields):
        return self.expect_answer(Op.ACK, at, syndrome=syndrome, **fields)

    def expect_read_response(self, at, data, msn=None):
        """The MSN is checked on the last packet only: the first may or may not count the READ."""
        for index, (op, payload) in enumerate(segments("RESPONSE", data, self.mtu), at):
            packet = self.expect_answer(op, index, payload=payload)
        if msn is not None:
            packet.check(msn=msn)

    def expect_request(self, op, at, **fields):
        psn = psn_add(self.settings.device_psn, at)
        return self.next_packet().check(opcode=self.service | op, psn=psn, **fields)

    def expect_message(self, kind, at, data):
        return [
            self.expect_request(op, index, payload=payload)
            for index, (op, payload) in enumerate(segments(kind, data, self.mtu), at)
        ]

    def check_alive(self, at, msn):
        """Shows that the responder still expects packet `at`, having executed `msn` messages."""
        self.send_request(Op.READ, at)
        self.expect_read_response(at, b"", msn + 1)


def gid(address):
    return ipaddress.IPv6Address(address if ":" in address else f"::ffff:{address}").packed

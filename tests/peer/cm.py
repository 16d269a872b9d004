# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The peer's connection manager: REQ, REP, RTU, DREQ and DREP on QP 1."""

import ipaddress
import itertools
import struct

from .connection import Connection, gid
from .packet import UD, Op, source_port
from .puppet import Patience
from .verbs import CmEvent

GSI_QPN, GSI_QKEY = 1, 0x80010000
REQ, REJ, REP, RTU, DREQ, DREP = 0x10, 0x12, 0x13, 0x14, 0x15, 0x16
MAD_SIZE = 256
_CM_SEND = bytes([1, 7, 2, 3])  # base version, class, class version, method
_MAD_HEADER = struct.Struct("!4s4xQH6x")
_TCP_PORT_SPACE = 0x0106 << 16
_PEER_GUID = 0x0200_00FF_FE00_0102
_ports = itertools.count(20000)


def mad(attribute, transaction, body):
    return (_MAD_HEADER.pack(_CM_SEND, transaction, attribute) + body).ljust(MAD_SIZE, b"\0")


def request_body(comm_id, guid, qpn, src, dst, sport, port, settings):
    """A REQ as rdma_cm words it. The starting PSN of a CM message is the one its sender expects."""
    cm_timeout, cm_retries, no_lid = 22, 15, 0xFFFF
    mtu_code = settings.mtu.bit_length() - 8
    addresses = [ipaddress.ip_address(address) for address in (src, dst)]
    return b"".join([
        struct.pack("!I4xQQ8x", comm_id, _TCP_PORT_SPACE | port, guid),
        struct.pack("!III", qpn << 8 | settings.rd_atomic, settings.rd_atomic, cm_timeout << 3),
        struct.pack("!I", settings.device_psn << 8 | cm_timeout << 3 | settings.retry_cnt),
        struct.pack("!HBB", 0xFFFF, mtu_code << 4 | settings.rnr_retry, cm_retries << 4),
        struct.pack("!HH16s16s", no_lid, no_lid, gid(src), gid(dst)),
        struct.pack("!IBB", settings.flow_label << 12, settings.traffic_class, settings.hop_limit),
        struct.pack("!BB44x", settings.sl << 4, settings.timeout << 3),
        struct.pack("!xBH", addresses[0].version << 4, sport),
        *(address.packed.rjust(16, b"\0") for address in addresses),
    ])  # fmt: skip


class ManagedConnection(Connection):
    """A connection that rdma_cm sets up. The PSNs and other settings follow the exchange."""

    def __init__(self, rig, **settings):
        super().__init__(rig, **{"mtu": 1024, "timeout": 20, "flow_label": 0x5BA59} | settings)
        self.comm_id, self.device_comm_id = self.peer_qpn, None
        self.port = next(_ports)
        self._mad_psns = itertools.count()

    def mad_packet(self, payload):
        fields = {"dest_qp": GSI_QPN, "src_qp": GSI_QPN, "qkey": GSI_QKEY, "payload": payload}
        return self.packet(UD | Op.SEND_ONLY, psn=next(self._mad_psns), **fields)

    def _send_mad(self, attribute, transaction, body=b""):
        comm_ids = struct.pack("!II", self.comm_id, self.device_comm_id)
        self.send(self.mad_packet(mad(attribute, transaction, comm_ids + body)))

    def _expect_mad(self, wanted):
        """Passes over repeats, and the farewells of earlier connections."""
        while True:
            packet = self.link.receive(GSI_QPN, Patience.seconds)
            assert packet, f"no CM message {wanted:#x}"
            packet.check(opcode=UD | Op.SEND_ONLY, qkey=GSI_QKEY, src_qp=GSI_QPN)
            start, transaction, attribute = _MAD_HEADER.unpack_from(packet.payload)
            assert (start, len(packet.payload)) == (_CM_SEND, MAD_SIZE), "not a CM message"
            body = packet.payload[_MAD_HEADER.size :]
            is_ours = attribute == REQ or body[4:8] == self.comm_id.to_bytes(4, "big")
            assert not (is_ours and attribute == REJ), f"rejected: {body[:12].hex()}"
            if is_ours and attribute == wanted:
                packet.check(src=self.path.device, dst=self.path.peer, vlan=self.path.vlan)
                return transaction, body

    def _expect_event(self, event):
        return self.puppet.expect_event("cm_events", event)

    def _open(self, address, **arguments):
        tos = self.settings.traffic_class
        opened = self.puppet.call("cm_open", address=address, port=self.port, tos=tos, **arguments)
        return opened["handle"]

    def _use_path_port(self):
        self.defaults["sport"] = source_port(self.settings.flow_label, self.qpn or 0, self.peer_qpn)

    def connect(self, request=None):
        """The peer is the active side. `request` is a packet to send instead of its own REQ."""
        self._open(self.path.device, listen=1)
        self._use_path_port()
        ends = self.path.peer, self.path.device, self.port + 1, self.port
        body = request_body(self.comm_id, _PEER_GUID, self.peer_qpn, *ends, self.settings)
        self.send(request or self.mad_packet(mad(REQ, self.comm_id, body)))
        cm_id = self._expect_event(CmEvent.CONNECT_REQUEST)["id"]
        self.create_qp(id=cm_id)
        self.puppet.call("cm_connect", id=cm_id, accept=1, rd_atomic=self.settings.rd_atomic)
        transaction, reply = self._expect_mad(REP)
        self.device_comm_id, qpn, psn = struct.unpack_from("!I8xI4xI", reply)
        assert qpn >> 8 == self.qpn, "the REP names another QP"
        self.settings.peer_psn = psn >> 8
        self._send_mad(RTU, transaction)
        self._expect_event(CmEvent.ESTABLISHED)

    def accept(self):
        """The device is the active side."""
        settings = self.settings
        cm_id = self._open(self.path.peer)
        self._expect_event(CmEvent.ADDR_RESOLVED)
        self.puppet.call("cm_route", id=cm_id)
        self._expect_event(CmEvent.ROUTE_RESOLVED)
        self.create_qp(id=cm_id)
        self.puppet.call("cm_connect", id=cm_id, rd_atomic=settings.rd_atomic)
        transaction, request = self._expect_mad(REQ)
        fields = struct.unpack_from("!I4xQ16xI8xI2xB5x32sI", request)
        self.device_comm_id, service, qpn, psn, mtu, gids, flow_label = fields
        assert (service, qpn >> 8) == (_TCP_PORT_SPACE | self.port, self.qpn), "a wrong REQ"
        assert gids == gid(self.path.device) + gid(self.path.peer), "wrong GIDs in the REQ"
        settings.peer_psn, settings.flow_label = psn >> 8, flow_label >> 12
        self.mtu = settings.mtu = 128 << (mtu >> 4)
        self._use_path_port()
        body = struct.pack("!4xI4xI", self.peer_qpn << 8, settings.device_psn << 8)
        depth, rnr_retry = settings.rd_atomic, settings.rnr_retry << 5
        body += struct.pack("!BBxBQ", depth, depth, rnr_retry, _PEER_GUID)
        self._send_mad(REP, transaction, body)
        self._expect_event(CmEvent.ESTABLISHED)
        self._expect_mad(RTU)

    def disconnect(self):
        self._send_mad(DREQ, self.comm_id + 1, struct.pack("!I", self.qpn << 8))
        event = self._expect_event(CmEvent.DISCONNECTED)
        self.puppet.call("cm_disconnect", id=event["id"])
        self._expect_mad(DREP)
        self.expect_error_state()

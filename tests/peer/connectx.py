# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A model of a ConnectX, from recorded frames and its manuals: its headers and its sender."""

import itertools

from .cm import ManagedConnection
from .packet import ECT0, NAK_SEQUENCE, Op, psn_add, segments

HEADER_HABITS = {"traffic_class": ECT0, "migreq": 1, "syndrome": 0}
ACK_REQUEST_INTERVAL = 256
SHORTEST_TIMEOUT = 0.537
RETRIES = 7


def adopt_habits(connection, first_ip_id=0xFFF0):
    connection.defaults |= HEADER_HABITS
    connection.ip_ids = itertools.count(first_ip_id)


def connect(rig, active="peer", habits=None, **settings):
    """A connection through CM to the model. `habits` are header fields to use on top."""
    connection = ManagedConnection(rig, **settings)
    adopt_habits(connection)
    connection.defaults |= habits or {}
    if active == "peer":
        connection.connect()
    else:
        connection.accept()
    return connection


class Sender:
    """Sends pre-built SENDs at line rate, and goes back N on a NAK or a timeout."""

    def __init__(self, rig, connection, send_burst):
        self._connection, self._send_burst = connection, send_burst
        self._stamp_class, self._stamps = rig.frames.Stamp, {}
        self._frames = []  # not yet acknowledged
        self.acknowledged = self.naks = self.bursts = 0

    def queue(self, data):
        connection = self._connection
        pieces = segments("SEND", data, connection.mtu)
        for index, (op, payload) in enumerate(pieces, 1):
            asks = int(index == len(pieces) or index % ACK_REQUEST_INTERVAL == 0)
            shape = op, asks, len(payload)
            if shape not in self._stamps:
                template = connection.request(op, 0, ack_request=asks, payload=payload)
                self._stamps[shape] = self._stamp_class(template)
            psn = psn_add(connection.settings.peer_psn, self.acknowledged + len(self._frames))
            self._frames.append(self._stamps[shape](next(connection.ip_ids) & 0xFFFF, psn, payload))

    def flush(self, burst_limit):
        """Sends until all is acknowledged. Fails where the card would report status 12."""
        retries = RETRIES
        while self._frames:
            before = self.acknowledged
            *burst, straggler = self._frames[:burst_limit]
            self._send_burst(burst)
            self._connection.link.send_frame(straggler)  # finds room again, and shows any gap
            self.bursts += 1
            self._take_answers(end=before + len(burst) + 1)
            retries = RETRIES if self.acknowledged > before else retries - 1
            assert retries >= 0, f"retry count exceeded at packet {self.acknowledged}"

    def _take_answers(self, end):
        """Returns when all before `end` is acknowledged, or the card would go back."""
        must_go_back = False
        while True:
            waits = not must_go_back and self.acknowledged < end
            packet = self._connection.receive(SHORTEST_TIMEOUT * waits)
            if not packet:
                return
            packet.check(opcode=Op.ACK)
            assert packet.is_ack or packet.syndrome == NAK_SEQUENCE, f"refused with {packet}"
            covered = self._connection.answer_number(packet) + packet.is_ack - self.acknowledged
            assert covered <= len(self._frames), f"{packet} covers what was never sent"
            if covered >= 0:
                del self._frames[:covered]
                self.acknowledged += covered
                self.naks += not packet.is_ack
                must_go_back |= not packet.is_ack

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The peer's raw socket. Every frame that the device sends passes the strict check here."""

import collections
import contextlib
import pathlib
import select
import socket
import struct
import subprocess
import time

from . import frames
from .network import DEVICE_NETDEV, PEER_NETDEV

_ETH_P_ALL = 3
_SOL_PACKET, _PACKET_AUXDATA, _PACKET_IGNORE_OUTGOING = 263, 8, 23
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 32, 33, 35
_TP_STATUS_VLAN_VALID = 0x10
_BUFFER_SIZE = 64 << 20
_DEQUEUE_BIAS = pathlib.Path("/proc/sys/net/core/dev_weight_tx_bias")


def _is_housekeeping(frame):
    """ARP and ICMPv6, with or without hop-by-hop options, come from the kernel itself."""
    return frame[12:14] == b"\x08\x06" or (frame[12:14] == b"\x86\xdd" and frame[20] in (0, 58))


@contextlib.contextmanager
def _plug(netdev):
    """Gives a function that holds back what `netdev` sends, or lets it go."""

    def qdisc(action, *arguments):
        subprocess.run(["tc", "qdisc", action, "dev", netdev, "root", *arguments], check=True)

    def hold(held):
        qdisc("change", "plug", "block" if held else "release_indefinite")

    qdisc("add", "plug", "limit", str(_BUFFER_SIZE))
    try:
        hold(False)
        yield hold
    finally:
        qdisc("del")


class Link:
    def __init__(self):
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        for level, option, value in (
            (socket.SOL_SOCKET, _SO_SNDBUFFORCE, _BUFFER_SIZE),
            (socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_SIZE),
            (socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1),
            (_SOL_PACKET, _PACKET_AUXDATA, 1),
            (_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1),
        ):
            self._socket.setsockopt(level, option, value)
        self._socket.bind((PEER_NETDEV, _ETH_P_ALL))
        self._inboxes = collections.defaultdict(collections.deque)
        self.received = []  # (frame, packet) for all that the device has sent
        self.trace = collections.deque(maxlen=40)  # (time, direction, packet)

    def send_frame(self, frame):
        self._socket.send(frame)

    def send(self, packet):
        """Sends `packet`, and returns a time no later than its arrival."""
        frame = frames.encode(packet)
        now = time.time()
        self.trace.append((now, "peer  ", packet))
        self.send_frame(frame)
        return now

    def receive(self, qpn, seconds):
        """The next packet for the peer's QP `qpn`, or None after `seconds` of silence."""
        inbox = self._inboxes[qpn]
        while not inbox and select.select([self._socket], [], [], seconds)[0]:
            self._read()
        return inbox.popleft() if inbox else None

    def drain(self):
        """Checks and forgets the packets that nobody has asked for."""
        self.receive(qpn=None, seconds=0)
        self._inboxes.clear()

    def _read(self):
        frame, controls, _, _ = self._socket.recvmsg(1 << 16, 256)
        if _is_housekeeping(frame):
            return
        control = {level: data for level, _, data in controls}
        status, tag = struct.unpack("I12xH2x", control[_SOL_PACKET])
        if status & _TP_STATUS_VLAN_VALID:
            frame = frame[:12] + frames.VLAN_TAG + tag.to_bytes(2, "big") + frame[12:]
        try:
            packet = frames.decode(frame)
            frames.check_plain(packet)
        except AssertionError as fault:
            raise AssertionError(f"not plain RoCEv2: {fault}: {frame[:128].hex()}") from None
        seconds, nanoseconds = struct.unpack("qq", control[socket.SOL_SOCKET])
        packet.time = seconds + nanoseconds / 1e9
        if packet.time < (uptime := time.monotonic()):  # rxe's packets bring a stamp of their own
            packet.time += time.time() - uptime
        self.received.append((frame, packet))
        self.trace.append((packet.time, "device", packet))
        self._inboxes[packet.dest_qp].append(packet)

    @contextlib.contextmanager
    def bursts(self):
        """Gives a function that delivers a list of frames before the device can process one.

        A veth runs its receiver inside each send. So the frames wait in a plugged queue, which
        then empties into the kernel's backlog in one go, and overflows it like a NIC's ring.
        """

        def send_burst(burst):
            hold(True)
            for frame in burst:
                self.send_frame(frame)
            hold(False)

        usual_bias = _DEQUEUE_BIAS.read_text()
        with _plug(PEER_NETDEV) as hold:
            try:
                _DEQUEUE_BIAS.write_text("1000")
                yield send_burst
            finally:
                _DEQUEUE_BIAS.write_text(usual_bias)

    @contextlib.contextmanager
    def device_queue_blocked(self):
        with _plug(DEVICE_NETDEV) as hold:
            hold(True)
            yield
            hold(False)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Tools that measure what a path can do without RDMA. tools.py describes what a tool is."""

import ctypes
import json
import os
import time
from dataclasses import dataclass

from .model import KIB, Plan
from .paths import End
from .tools import TCP_LISTENER, Verbs, run_both


class Iperf:
    needs_two_processors = False
    PORT = 18602

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        seconds = max(1, round(plan.seconds))
        output = run_both(
            client, server, ["iperf3", "-Jc", server.address, "-p", self.PORT, "-t", seconds],
            ["iperf3", "-s1", "-B", server.address, "-p", self.PORT], seconds,
            (TCP_LISTENER, self.PORT),
        )
        return {"bandwidth": json.loads(output)["end"]["sum_received"]["bits_per_second"] / 8}


@dataclass(frozen=True)
class BatchedSenders:
    """The faster of UDP GSO and pktgen, with frames that would carry `size` bytes of RoCE."""

    size: int

    needs_two_processors = False
    HEADERS = 58  # Ethernet, IPv4, UDP, a base transport header and an ICRC
    # $1: address, $2: frame size, $3: seconds. Prints the microseconds that it has sent for.
    PKTGEN = """
        modprobe pktgen
        read -r _ _ netdev _ < <(ip route get "$1")
        read -r _ _ mac _ < <(ip neighbour show "$1" dev "$netdev")
        cd /proc/net/pktgen
        trap 'echo rem_device_all >kpktgend_0' EXIT
        echo "add_device $netdev" >kpktgend_0
        for line in "dst $1" "dst_mac $mac" "pkt_size $2" "count 0"; do echo "$line" >$netdev; done
        # veth refuses bursts.
        echo "burst 32" 2>/dev/null >$netdev || true
        timeout -s INT "$3" bash -c 'echo start >pgctrl' 2>/dev/null || true
        grep -oP 'Result: OK: \\K\\d+' $netdev"""
    UNWANTED_DATAGRAMS = "awk '/^Udp: [0-9]/ { print $3 }' /proc/net/snmp"

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        gso = Verbs(test="udp_stream", size=self.size).measure(client, server, plan, notes)["rate"]
        # pktgen needs a wire.
        pktgen = self.pktgen_rate(client, server, plan) if client != server else 0
        rate = max(gso, pktgen)
        return {"rate": rate, "bandwidth": rate * self.size, "gso": gso, "pktgen": pktgen}

    def pktgen_rate(self, client: End, server: End, plan: Plan) -> float:
        before = int(server.shell.script(self.UNWANTED_DATAGRAMS))
        sent_for = client.shell.script(
            self.PKTGEN, server.address, self.size + self.HEADERS, plan.seconds
        )
        return (int(server.shell.script(self.UNWANTED_DATAGRAMS)) - before) / int(sent_for) * 1e6


class CopyAndCrc:
    """One copy and one CRC-32 at each end, with a processor for each where there are two."""

    needs_two_processors = False
    BYTES = 256 * KIB

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        # Like the kernel, and unlike zlib, liblzma uses carry-less multiplication.
        crc32 = ctypes.CDLL("liblzma.so.5").lzma_crc32
        crc32.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32]
        source, copy = os.urandom(self.BYTES), ctypes.create_string_buffer(self.BYTES)
        began, done = time.monotonic(), 0
        while (seconds := time.monotonic() - began) < plan.seconds or not done:
            ctypes.memmove(copy, source, self.BYTES)
            crc32(copy, self.BYTES, 0)
            done += self.BYTES
        ends_take_turns = os.cpu_count() == 1 and not server.shell.ssh
        return {"bandwidth": done / seconds / (2 if ends_take_turns else 1)}

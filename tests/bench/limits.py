# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Tools that measure what a path can do without RDMA. tools.py describes what a tool is."""

import ctypes
import json
import os
import time

from .model import KIB, Plan
from .paths import End
from .tools import TCP_LISTENER, run_both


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

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Run a user's script in every guest and show its output as it comes."""

import codecs
import shlex
import sys
import time
from pathlib import Path
from typing import BinaryIO

from .cluster import Cluster
from .errors import GuestDied, LabError
from .guest import Guest
from .host import progress

POLL_SECONDS = 0.05
# After one script has failed, the other may be waiting for it for ever.
GRACE_SECONDS = 10


class Relay:
    """Moves whole lines from a growing buffer to one of our streams."""

    def __init__(self, buffer: bytearray, stream: BinaryIO, prefix: str):
        self._buffer = buffer
        self._stream = stream
        self._prefix = prefix.encode()

    def flush(self, final: bool) -> None:
        end = len(self._buffer) if final else self._buffer.rfind(b"\n") + 1
        if end:
            for line in self._buffer[:end].removesuffix(b"\n").split(b"\n"):
                self._stream.write(self._prefix + line + b"\n")
            self._stream.flush()
            del self._buffer[:end]


class ScriptRun:
    """The script in one guest."""

    def __init__(self, guest: Guest, command: str, labelled: bool):
        self.guest = guest
        self.done = False
        self.failures: list[str] = []
        self._job = guest.start(command)
        prefix = f"[node {guest.node}] " if labelled else ""
        self._relays = [
            Relay(self._job.reply.stdout, sys.stdout.buffer, prefix),
            Relay(self._job.reply.stderr, sys.stderr.buffer, prefix),
        ]

    def advance(self, out_of_time: str | None) -> None:
        try:
            status = self._job.poll()
            if status is None and out_of_time:
                self._fail(out_of_time)
                self._job.kill()
            elif status:
                self._fail(f"the script exited with status {status}")
            self.done = bool(self.failures) or status == 0
        except GuestDied as death:
            self.failures.append(str(death))
            self.done = True
        for relay in self._relays:
            relay.flush(final=self.done)

    def check_kernel_log(self) -> None:
        try:
            self.guest.check_kernel_log()
        except LabError as trouble:
            if str(trouble) not in self.failures:
                self.failures.append(str(trouble))

    def _fail(self, why: str) -> None:
        self.failures.append(f"node {self.guest.node}: {why}")


def run_script(cluster: Cluster, script: Path, timeout: int) -> None:
    """Boot the cluster, which shares the script's folder, and raise unless all goes well."""
    command = _command(script)
    progress(f"building srxe and booting Linux {cluster.kernel}")
    with cluster:
        how = "with KVM" if cluster.accelerator == "kvm" else "under emulation"
        progress(f"running {script.name} {how}")
        runs = [ScriptRun(guest, command, len(cluster.guests) > 1) for guest in cluster.guests]
        _follow(runs, timeout)
        for run in runs:
            run.check_kernel_log()
    if failures := [failure for run in runs for failure in run.failures]:
        raise LabError("\nlab: ".join(failures))


def _command(script: Path) -> str:
    name = shlex.quote(f"/share/{script.name}")
    first_line = script.read_bytes().partition(b"\n")[0]
    if first_line.endswith(b"\r") or first_line.startswith(codecs.BOM_UTF8):
        unix_copy = rf"LC_ALL=C sed '1s/^\xef\xbb\xbf//; s/\r$//' {name} >/run/script"
        return f"cd /share && {unix_copy} && exec bash -c '. /run/script' {name}"
    return f"cd /share && exec bash {name}"


def _follow(runs: list[ScriptRun], timeout: int) -> None:
    deadline = time.monotonic() + timeout
    reason = f"the script timed out after {timeout} s (TIMEOUT=)"
    while active := [run for run in runs if not run.done]:
        time.sleep(POLL_SECONDS)
        now = time.monotonic()
        for run in active:
            run.advance(reason if now > deadline else None)
            if run.failures and now + GRACE_SECONDS < deadline:
                deadline = now + GRACE_SECONDS
                reason = f"stopped {GRACE_SECONDS} s after node {run.guest.node} failed"

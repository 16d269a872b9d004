# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A command that runs in a guest."""

from __future__ import annotations

import signal
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .errors import CommandFailed, CommandTimeout
from .host import tail

if TYPE_CHECKING:
    from .guest import Guest

KILL_SECONDS = 10


@dataclass(frozen=True)
class Result:
    returncode: int  # negative if a signal ended the command
    stdout: str
    stderr: str


class Job:
    """`stdout` and `stderr` grow while the command runs."""

    def __init__(self, guest: Guest, script: str):
        self.guest = guest
        self.script = script
        self.reply = guest.channel.request("start", script=script)

    @property
    def stdout(self) -> str:
        return self.reply.stdout.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.reply.stderr.decode(errors="replace")

    def poll(self) -> int | None:
        """The exit status, or None while the command runs."""
        self.guest.wait_for(self.reply, 0)
        return self.reply.returncode

    def wait(self, timeout: float | None = 60, check: bool = True) -> Result:
        """Wait for the end. A command that runs out of time is killed."""
        if not self.guest.wait_for(self.reply, timeout):
            threads = self.guest.ask("threads", target=self.reply.number).stdout
            waits = tail(threads.decode(errors="replace"))
            self.kill()
            outcome = self._describe(f"still running after {timeout} s")
            raise CommandTimeout(f"{outcome}\n--- threads\n{waits}")
        status = self.reply.returncode
        assert status is not None
        if check and status:
            raise CommandFailed(self._describe(f"exit status {status}"))
        return Result(status, self.stdout, self.stderr)

    def kill(self, number: int = signal.SIGKILL) -> None:
        """Signal the command and everything it started."""
        self.guest.ask("kill", target=self.reply.number, number=int(number))
        if number == signal.SIGKILL:
            self.guest.wait_for(self.reply, KILL_SECONDS)

    def _describe(self, outcome: str) -> str:
        return (
            f"node {self.guest.node}: {outcome}: {self.script}\n"
            f"--- stdout\n{tail(self.stdout)}\n--- stderr\n{tail(self.stderr)}"
        )

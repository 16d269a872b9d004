# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs commands here, in a network namespace or on the peer, and never waits for ever."""

import contextlib
import os
import select
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from .model import Trouble

PATIENCE_SECONDS = 20
EXIT_UNSUPPORTED = 77


class Process:
    """Leaving it kills the command."""

    def __init__(self, argv: list[str]):
        self.name = shlex.join(argv)
        self._output = tempfile.TemporaryFile("w+", errors="replace")
        try:
            self._child = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=self._output, stderr=subprocess.STDOUT
            )
        except FileNotFoundError as error:
            raise Trouble("error", f"{argv[0]} is not installed") from error

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.kill()
        # A process that is stuck in a driver cannot be killed.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        self._output.close()

    @property
    def output(self) -> str:
        self._output.seek(0)
        return self._output.read()

    def end(self, signal: int) -> None:
        """For a command that finishes its work on a signal, and then dies of it."""
        self._child.send_signal(signal)
        self._child.wait(PATIENCE_SECONDS)

    def succeeded(self) -> bool:
        """False while it runs. Raises if it has failed."""
        status = self._child.poll()
        if status:
            kind = "unsupported" if status == EXIT_UNSUPPORTED else "error"
            raise Trouble(kind, f"{self.output.strip()}\nexit status {status}: {self.name}")
        return status == 0

    def finish(self, seconds: float = PATIENCE_SECONDS, partner: "Process | None" = None) -> str:
        """Returns the output. Gives up as soon as the `partner` fails."""
        deadline = time.monotonic() + seconds
        while not self.succeeded():
            if partner:
                partner.succeeded()
            if time.monotonic() > deadline:
                raise Trouble("hang", f"not done in {seconds:g} s: {self.name}\n{self.output}")
            sleep_until_exit(self._child.pid, 0.5)
        return self.output


def sleep_until_exit(pid: int, seconds: float) -> None:
    """Popen.wait() with a timeout would poll, on the processors that are being measured."""
    descriptor = os.pidfd_open(pid)
    select.select([descriptor], [], [], seconds)
    os.close(descriptor)


@dataclass(frozen=True)
class Shell:
    netns: str | None = None
    ssh: tuple[str, ...] = ()

    def start(self, *words: object) -> Process:
        argv = [str(word) for word in words]
        if self.netns:
            argv = ["nsenter", f"--net=/run/netns/{self.netns}", *argv]
        if self.ssh:
            # Killing ssh hangs its terminal up. timeout, with no time limit, makes that fatal.
            remote = shlex.join(["exec", "timeout", "--foreground", "--kill-after=0.1", "0", *argv])
            argv = [self.ssh[0], "-qtt", *self.ssh[1:], remote]
        return Process(argv)

    def run(self, *words: object, seconds: float = PATIENCE_SECONDS) -> str:
        with self.start(*words) as process:
            return process.finish(seconds)

    def script(self, text: str, *arguments: object) -> str:
        return self.run("bash", "-ec", text, "bash", *arguments)

    def undo_at_exit(self, stack: contextlib.ExitStack, *words: object) -> None:
        """A driver that cannot be cleaned up after must not end the whole run."""

        def undo():
            try:
                self.run(*words)
            except Trouble as trouble:
                print(f"bench: could not clean up: {trouble}", file=sys.stderr)

        stack.callback(undo)


HERE = Shell()

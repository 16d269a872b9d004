# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One running virtual machine."""

import contextlib
import re
import socket
import subprocess
import time
from pathlib import Path

from .channel import Channel, Reply
from .device import Device
from .errors import CommandTimeout, GuestDied, KernelWarning
from .host import tail
from .job import Job, Result
from .qemu import Machine

BOOT_SECONDS = 120
ANSWER_SECONDS = 60
PANIC_SECONDS = 15
SANITIZER_SLOWNESS = 5
KERNEL_TROUBLE = re.compile(
    r"^(-+\[ cut here|WARNING:|BUG[: ]|kernel BUG|Oops|UBSAN:|Call Trace:|watchdog: BUG"
    r"|INFO: task .* blocked|rcu: INFO:|unregister_netdevice: waiting|ref_tracker:)",
    re.MULTILINE,
)


class Guest:
    def __init__(self, machine: Machine, node: int, folder: Path, wire: socket.socket | None):
        self.node = node
        self.slowness = SANITIZER_SLOWNESS if machine.kernel.release.endswith("-sanitizer") else 1
        self.ip4 = f"192.0.2.{node}"
        self.ip6 = f"2001:db8::{node}"
        self._console = folder / f"console{node}"
        self._scratch = folder / f"scratch{node}"
        subprocess.run(
            ["/usr/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", self._scratch, "8G"],
            stdout=subprocess.DEVNULL, check=True,
        )
        ours, theirs = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        wire_fd = wire.fileno() if wire else None
        command = machine.command(node, self._scratch, theirs.fileno(), wire_fd)
        command += ["-chardev", f"socket,id=monitor,fd={monitor.fileno()}", "-mon", "monitor"]
        with theirs, monitor, self._console.open("wb") as console:
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                pass_fds=[end.fileno() for end in (theirs, monitor, wire) if end],
                start_new_session=True,
            )
        self.channel = Channel(ours)

    def start(self, script: str) -> Job:
        """Start bash text as root."""
        return Job(self, script)

    def run(self, script: str, timeout: float | None = 60, check: bool = True) -> Result:
        return self.start(script).wait(timeout, check)

    def wait_until(self, script: str, timeout: float = 60) -> Result:
        """Repeat bash text until it succeeds."""
        deadline = time.monotonic() + timeout * self.slowness
        while (result := self.run(script, timeout, check=False)).returncode:
            if time.monotonic() > deadline:
                raise CommandTimeout(
                    f"node {self.node}: not true after {timeout} s: {script}\n{result.stderr}"
                )
            time.sleep(0.1)
        return result

    def add_link(
        self, driver: str = "srxe", netdev: str = "eth0", netns: str | None = None
    ) -> Device:
        """Load the driver, add a device and wait until its port is active."""
        return Device.add(self, driver, netdev, netns)

    def start_reset(self) -> Job:
        """End all processes, unload the RDMA drivers and restore the network."""
        return self.start("/usr/lib/lab/reset.sh")

    def check_kernel_log(self) -> None:
        """Raise if the kernel has reported trouble since the last check."""
        log = self.ask("kernel_log").stdout.decode(errors="replace")
        if trouble := KERNEL_TROUBLE.search(log):
            report = log[trouble.start() :].splitlines()[:80]
            lines = [tail(log[: trouble.start()], 5), *report]
            raise KernelWarning("\n".join([f"node {self.node}: the kernel warned:", *lines]))

    def wait_for_boot(self) -> None:
        if not self.wait_for(self.channel.greeting, BOOT_SECONDS):
            raise self._died(f"did not boot in {BOOT_SECONDS} s")
        self._scratch.unlink()

    def ask(self, request: str, **arguments: object) -> Reply:
        """Make a request that the agent answers at once."""
        reply = self.channel.request(request, **arguments)
        if not self.wait_for(reply, ANSWER_SECONDS):
            raise self._died(f"has not answered for {ANSWER_SECONDS} s")
        return reply

    def wait_for(self, reply: Reply, timeout: float | None) -> bool:
        complete = self.channel.wait(reply, timeout and timeout * self.slowness)
        if not complete and self.channel.closed:
            raise self._died("has stopped")
        return complete

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._monitor.close()

    def _died(self, how: str) -> GuestDied:
        # A kernel that spins with interrupts off is silent, until an NMI makes it say where.
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._monitor.sendall(b"nmi\n")
            self._qemu.wait(PANIC_SECONDS)
        self.stop()
        console = tail(self._console.read_text(errors="replace"), 80)
        return GuestDied(f"node {self.node} {how}. Its console ends:\n{console}")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One guest, or two on a wire."""

from __future__ import annotations

import contextlib
import functools
import socket
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import build, image, kernels
from .errors import GuestDied, LabError
from .guest import Guest
from .host import progress
from .qemu import Machine


class Cluster:
    """Entering it builds the checkout and boots the guests. Leaving it stops them.

    `kernel` is one of kernels.NAMES, or the path of a built tree.
    `share` is the host folder that guests see as /share, by default a temporary one.
    A `minimal` cluster has neither packages.txt nor the test programs.
    """

    def __init__(
        self,
        guests: int = 2,
        kernel: str | Path = image.DEFAULT_KERNEL,
        cpus: int = 1,
        memory_mib: int = 1024,
        icount: bool = False,
        packages: Iterable[str] = (),
        share: Path | None = None,
        minimal: bool = False,
        kernel_arguments: str = "",
    ):
        if guests not in (1, 2):
            raise LabError(f"a cluster has 1 or 2 guests, not {guests}")
        self.kernel = kernels.checked(str(kernel))
        self.share = share
        self.guests: list[Guest] = []
        self._packages = image.checked_packages(packages)
        self._minimal = minimal
        self._machine = functools.partial(
            Machine, guests=guests, cpus=cpus, memory_mib=memory_mib, icount=icount,
            kernel_arguments=kernel_arguments,
        )

    def __enter__(self) -> Cluster:
        share = self.share
        try:
            return self._boot()
        except GuestDied as error:
            # An emulated second processor now and then never gets its first timer interrupt.
            progress(f"booting again, because {str(error).splitlines()[0]}")
            self.share, self.guests = share, []
            return self._boot()

    def _boot(self) -> Cluster:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="srxe-")))
            machine = self._prepare(folder)
            self.accelerator = machine.accelerator
            wire = socket.socketpair() if machine.guests == 2 else [None]
            for node, end in enumerate(wire, start=1):
                with end or contextlib.nullcontext():
                    self.guests.append(Guest(machine, node, folder, end))
                stack.callback(self.guests[-1].stop)
            for guest in self.guests:
                guest.wait_for_boot()
            machine.initrd.unlink()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def reset(self) -> None:
        for job in [guest.start_reset() for guest in self.guests]:
            job.wait()

    def check_kernel_logs(self) -> None:
        for guest in self.guests:
            guest.check_kernel_log()

    def _prepare(self, folder: Path) -> Machine:
        kernel = kernels.get(self.kernel)
        standard = [] if self._minimal else image.standard_packages()
        programs_layer = None if self._minimal else image.with_packages(standard)
        system = image.with_packages(standard + self._packages)
        build.initrd(folder / "initrd", kernel, image.base(), programs_layer)
        if self.share is None:
            self.share = folder / "share"
            self.share.mkdir()
        return self._machine(kernel, system, folder / "initrd", self.share)

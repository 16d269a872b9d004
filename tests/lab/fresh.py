# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A guest with a newly installed Debian: it has systemd, no srxe, and a disk that lasts."""

import shutil
import socket
import subprocess
from pathlib import Path

from . import image
from .channel import Reply
from .errors import LabError
from .guest import Guest
from .qemu import Machine

SYSTEMD_SECONDS = 600


class FreshMachine(Machine):
    def _disks(self, scratch: Path) -> list[tuple[Path, str]]:
        return [(self.system.path / "disk.img", "cache=unsafe")]


class FreshSystem:
    """`folder` takes the disk, and `share`, which the guest sees as /share."""

    def __init__(self, layer: image.Layer, folder: Path):
        self.share = folder / "share"
        self.share.mkdir()
        self._folder = folder
        subprocess.run(["cp", "--sparse=always", layer.path / "disk.img", folder], check=True)
        for name in ("vmlinuz", "initrd"):
            shutil.copy(layer.path / name, self.share)
        (self.share / "release").write_text("Debian's")
        self._boot()

    def reboot(self) -> None:
        """Into the newest kernel, as a boot loader would."""
        # Debian 12's tiny-initramfs cannot load the compressed modules of later kernels.
        self.guest.run("""set -e
            release=$(ls -v /lib/modules | tail -n1)
            find /lib/modules/$release/kernel -name '*.xz' -exec xz -d {} +
            depmod $release
            mktirfs -o /share/initrd $release
            cp /boot/vmlinuz-$release /share/vmlinuz""", SYSTEMD_SECONDS)
        self.guest.check_kernel_log()
        # The line closes when QEMU exits, and nothing else ends a request that nobody has made.
        self.guest.start("systemctl reboot")
        self.guest.channel.wait(Reply(-1), SYSTEMD_SECONDS)
        if not self.guest.channel.closed:
            raise LabError(f"the guest did not shut down in {SYSTEMD_SECONDS} s")
        self.guest.stop()
        self._boot()

    def close(self) -> None:
        self.guest.stop()
        (self._folder / "disk.img").unlink()

    def _boot(self) -> None:
        machine = FreshMachine(
            image.Layer(self.share), image.Layer(self._folder), self.share / "initrd", self.share,
            guests=1, cpus=1, memory_mib=2048, icount=False,
            kernel_arguments="root=/dev/vda rw net.ifnames=0",
        )
        # With nothing at the wire's end, eth0's queue stalls and the kernel warns of it.
        wire, self._far_end = socket.socketpair()
        with wire:
            self.guest = Guest(machine, 1, self._folder, wire)
        # systemd takes far longer than the lab's own start.
        self.guest.wait_for(self.guest.channel.greeting, SYSTEMD_SECONDS)
        self.guest.wait_for_boot()

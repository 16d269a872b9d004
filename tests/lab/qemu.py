# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line of one guest's QEMU."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from . import image
from .host import REPO


def kvm_works() -> bool:
    """Some virtual machines have a /dev/kvm that opens but cannot run a guest."""
    capable = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return bool(capable) and os.access("/dev/kvm", os.R_OK | os.W_OK)


@dataclass(frozen=True)
class Machine:
    """What the guests of a cluster have in common."""

    CONSOLE = "ttyS0"

    kernel: image.Layer
    system: image.Layer
    initrd: Path
    share: Path
    guests: int
    cpus: int
    memory_mib: int
    icount: bool
    kernel_arguments: str

    @property
    def accelerator(self) -> str:
        return "kvm" if not self.icount and kvm_works() else "tcg"

    def command(self, node: int, scratch: Path, agent_fd: int, wire_fd: int | None) -> list[str]:
        """The console is standard output. wire_fd is a Unix socket to the other guest."""
        wire = "hubport,hubid=0" if wire_fd is None else f"stream,addr.type=fd,addr.str={wire_fd}"
        words = [
            *self._computer(), "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-smp", self.cpus, "-m", self.memory_mib,
            "-kernel", self.kernel.path / "vmlinuz", "-initrd", self.initrd,
            "-append", self._kernel_command_line(node), "-serial", "stdio",
            "-chardev", f"socket,id=agent,fd={agent_fd}",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent",
            "-netdev", f"{wire},id=wire",
            # No receive filter: Linux sets it some time after a multicast join has returned.
            "-device", f"virtio-net-pci,netdev=wire,mac=52:54:00:00:00:0{node},romfile=,"
            "ctrl_rx=off,ctrl_rx_extra=off",
            *_folder("srxe", REPO, "readonly=on"), *_folder("share", self.share, "readonly=off"),
            *(word for path, option in self._disks(scratch) for word in _disk(path, option)),
        ]
        return [str(word) for word in words]

    def _disks(self, scratch: Path) -> list[tuple[Path, str]]:
        layers = [self.kernel.path / "disk.img", *self.system.disks]
        return [(scratch, "cache=unsafe"), *((layer, "readonly=on") for layer in layers)]

    def _computer(self) -> list[str | Path]:
        return [*program(image.base(), "x86_64"), *self._processor()]

    def _processor(self) -> list[str]:
        emulated = "max,la57=off,pku=off"
        if self.icount:
            # With fast strings a copy of any length would count as one instruction a byte.
            cpu = f"{emulated},erms=off,fsrm=off"
            return ["-accel", "tcg", "-icount", "shift=0,sleep=off", "-cpu", cpu]
        if self.accelerator == "kvm":
            # The scan for kernel pointers knows the addresses of four-level paging.
            return ["-accel", "kvm", "-cpu", "host,la57=off"]
        return ["-accel", "tcg,thread=multi", "-cpu", emulated]

    def _kernel_command_line(self, node: int) -> str:
        # The instruction clock leaps ahead while a guest waits for its disk.
        hung_task_seconds = 0 if self.icount else 120
        return (
            f"NODE={node} GUESTS={self.guests} console={self.CONSOLE} "
            "loglevel=5 panic=-1 unknown_nmi_panic log_buf_len=4M printk.devkmsg=on "
            "mitigations=off cryptomgr.notests no_timer_check tsc=reliable "
            # A busy host can keep a processor away from its guest for a long time.
            "watchdog_thresh=30 rcupdate.rcu_cpu_stall_timeout=60 "
            "sysctl.net.core.netdev_unregister_timeout_secs=60 "
            f"sysctl.kernel.hung_task_timeout_secs={hung_task_seconds} {self.kernel_arguments}"
        )


def program(layer: image.Layer, architecture: str) -> list[str | Path]:
    """The root's own QEMU: before version 10, carry-less multiplication is far too slow."""
    usr = layer.root / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    return [
        "env", f"QEMU_MODULE_DIR={libraries}/qemu",
        libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
        usr / f"bin/qemu-system-{architecture}",
        "-L", usr / "share/seabios", "-L", usr / "share/qemu",
    ]


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _disk(path: Path, option: str) -> list[str]:
    return ["-drive", f"if=virtio,format=raw,{option},file={_escape(path)}"]


def _folder(tag: str, path: Path, option: str) -> list[str]:
    options = f"security_model=none,multidevs=remap,{option}"
    return ["-virtfs", f"local,mount_tag={tag},{options},path={_escape(path)}"]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Minimal arm64 guests, with srxe cross-compiled for them."""

from pathlib import Path

from . import build, image
from .cluster import Cluster
from .qemu import Machine, program

PREFIX = "aarch64-linux-gnu-"


class CrossLayer(image.Layer):
    @property
    def toolchain(self) -> list[str]:
        return [
            "ARCH=arm64", f"CROSS_COMPILE={PREFIX}", f"CC={PREFIX}gcc",
            f"PKG_CONFIG={PREFIX}pkg-config",
        ]

    def module_tools(self, *argv: str | Path) -> list[str | Path]:
        return self.command(
            "env", "MODULE_ROOT=/arm64", "BUSYBOX=/arm64/usr/bin/busybox", f"STRIP={PREFIX}strip",
            *argv,
        )


class Arm64Machine(Machine):
    CONSOLE = "ttyAMA0"

    @property
    def accelerator(self) -> str:
        return "tcg"

    def _computer(self) -> list[str | Path]:
        return [*program(self.kernel, "aarch64"), "-M", "virt", "-cpu", "cortex-a72"]

    def _disks(self, scratch: Path) -> list[tuple[Path, str]]:
        """The kernel's layer is the system too."""
        return super()._disks(scratch)[:2]


class Arm64Cluster(Cluster):
    def __init__(self, share: Path):
        super().__init__(kernel="6.12", share=share, minimal=True)

    def _prepare(self, folder: Path) -> Machine:
        assert self.share
        layer = CrossLayer(image.arm64().path)
        build.initrd(folder / "initrd", layer, layer, None)
        return Arm64Machine(layer, layer, folder / "initrd", self.share, **self._machine.keywords)

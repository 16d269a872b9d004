# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Build this checkout for the guests: on the host's processor, in the guests' root."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from . import image
from .errors import LabError
from .host import BUILD, REPO, locked, progress
from .host import BUILD_LOCK as LOCK

RDMA_CORE = "/usr/src/rdma-core"


def make(layer: image.Layer, *arguments: str) -> str:
    """Run make in a layer and return the warnings it printed."""
    result = subprocess.run(
        layer.command("make", "-s", f"-j{os.cpu_count()}", "-Otarget", *arguments),
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        encoding="utf-8", errors="replace", check=False,
    )
    if result.returncode:
        raise LabError(f"make {' '.join(arguments)} failed:\n{result.stdout}")
    # These lines are cmake's chatter when it configures again.
    return re.sub(r"(?m)^-- .*\n", "", result.stdout)


def kernel_variables(kernel: image.Layer) -> list[str]:
    # Without a vmlinux there can be no BTF, and some kernels say so for every module.
    return [
        f"KVER={kernel.release}", f"KDIR={kernel.headers}", *kernel.toolchain, "W=1",
        "CONFIG_DEBUG_INFO_BTF_MODULES=",
    ]


def module(kernel: image.Layer) -> str:
    """Build and stage srxe.ko. Returns the compiler's warnings."""
    folder = _folder(kernel)
    return make(
        kernel, "install-module", *kernel_variables(kernel), f"BUILD={folder}",
        f"DESTDIR={folder}/stage",
    )


def other_module(kernel: image.Layer, folder: Path, *variables: str) -> str:
    """Build the Kbuild folder at this path within the checkout."""
    return make(
        kernel, "-C", str(kernel.headers), f"M={kernel.checkout / folder}",
        *kernel_variables(kernel), *variables, "modules",
    )


def user_space(layer: image.Layer) -> str:
    """Build and stage the provider and the tools. Returns the compiler's warnings."""
    folder = _folder(layer)
    return make(
        layer, "install-provider", "install-tools", *layer.toolchain, f"RDMA_CORE={RDMA_CORE}",
        f"BUILD={folder}", f"DESTDIR={folder}/stage",
    )


def programs(layer: image.Layer) -> list[LabError]:
    """Build and stage the programs of tests/*/Makefile.

    A folder that fails is returned and left out, so only its own tests fail.
    """
    staged = REPO / BUILD / "programs/stage/usr/local/bin"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    failures = []
    for name in sorted({path.parent.name for path in REPO.glob("tests/*/Makefile")} - {"unit"}):
        output = BUILD / "programs" / name
        (REPO / output).mkdir(exist_ok=True)
        try:
            make(layer, "-C", f"tests/{name}", f"O=/srxe/{output}")
        except LabError as failure:
            failures.append(failure)
            continue
        for path in (REPO / output).iterdir():
            if path.is_file() and os.access(path, os.X_OK):
                shutil.copy(path, staged)
    return failures


def initrd(
    path: Path, kernel: image.Layer, base: image.Layer, programs_layer: image.Layer | None
) -> None:
    """Bring everything up to date and write an initramfs that installs it in a guest."""
    stages = [_folder(kernel) / "stage", _folder(base) / "stage"]
    with locked(LOCK):
        if warnings := module(kernel) + user_space(base):
            progress(warnings)
        if programs_layer:
            stages.append(BUILD / "programs/stage")
            for failure in programs(programs_layer):
                progress(str(failure))
        command = kernel.module_tools(
            "bash", "tests/lab/boot/make-initrd.sh", kernel.release, BUILD / "initrd", *stages
        )
        with path.open("wb") as output:
            subprocess.run(command, stdout=output, check=True)


def _folder(layer: image.Layer) -> Path:
    return BUILD / layer.path.name

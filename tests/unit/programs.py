# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Builds and runs the programs of this folder, on the host."""

import os
import subprocess
from pathlib import Path

from lab.host import REPO, locked, tail

FOLDER = REPO / "tests/unit"
OUTPUT = REPO / "build/unit"
DRIVER = REPO / "drivers/infiniband/sw/srxe"
CPUS = len(os.sched_getaffinity(0))


def run(*argv: str | Path, **options) -> subprocess.CompletedProcess:
    return subprocess.run(
        argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8",
        errors="replace", check=False, **options,
    )


def succeed(*argv: str | Path, **options) -> str:
    result = run(*argv, **options)
    assert result.returncode == 0, tail(result.stdout, 60)
    return result.stdout


def relative(path: Path) -> str:
    # make cannot take a target with a space in it, and the checkout's path may have one.
    return os.path.relpath(path, FOLDER)


def make(target: str, output: Path = OUTPUT, driver: Path = DRIVER) -> subprocess.CompletedProcess:
    with locked(output / "lock"):
        return run(
            "make", "-s", f"-j{CPUS}", "-C", FOLDER, f"O={relative(output)}",
            f"DRIVER={relative(driver)}", target, timeout=900,
        )


def build(program: str, output: Path = OUTPUT, driver: Path = DRIVER) -> Path:
    """`program` is a flavour and a name, such as checked/simulate."""
    result = make(relative(output / program), output, driver)
    assert result.returncode == 0, tail(result.stdout, 60)
    return output / program

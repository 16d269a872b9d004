#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every static check. Each passes by printing nothing."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lab import LabError, build, image
from lab.host import REPO, locked

SPDX_TAG = "SPDX-License-Identifier:"
SOURCE_NAMES = ("*.[ch]", "*.py", "*.sh", "*.md", "*.toml", "Makefile", "Kbuild", "CMakeLists.txt")
KERNEL_FOLDERS = ("drivers", "uapi", "tests/kclient")
# This advice holds only for code that builds on the newest kernel alone.
NOT_OUT_OF_TREE = "ALLOC_WITH_SIZEOF,LINUX_VERSION_CODE"
# checkpatch takes a list macro for an expression, and wants each user of it to use every column.
NOT_FOR_LIST_MACROS = "COMPLEX_MACRO,MACRO_ARG_UNUSED"
# This advice names helpers that only the kernel has. And libibverbs returns positive errnos.
NOT_FOR_USER_SPACE = (
    "ARRAY_SIZE,NAKED_SSCANF,PREFER_ALIGNED,PREFER_DEFINED_ATTRIBUTE_MACRO,PREFER_FALLTHROUGH,"
    "PREFER_PRINTF,SSCANF_TO_KSTRTO,STRCPY,STRNCPY,USE_NEGATIVE_ERRNO,VOLATILE"
)
# Debian's sparse is too old for the headers of later kernels.
SPARSE_KERNEL = "6.12"
OUTPUT = build.BUILD / "lint"


def all_files() -> list[Path]:
    found = []
    for folder, folders, names in os.walk(REPO):
        folders[:] = set(folders) - {".git", "__pycache__", "build"}
        found += [Path(folder, name).relative_to(REPO) for name in names]
    return sorted(found)


def named(*patterns: str) -> list[Path]:
    return [path for path in all_files() if any(map(path.match, patterns))]


def shell_scripts() -> list[Path]:
    def has_shebang(path: Path) -> bool:
        return not path.suffix and bool(re.match(rb"#!.*sh\b", (REPO / path).read_bytes()))

    return [path for path in all_files() if path.suffix == ".sh" or has_shebang(path)]


def tool(layer: image.Layer, *argv: str | Path) -> str:
    result = subprocess.run(
        layer.command(*argv), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if not result.returncode:
        return ""
    return result.stdout + result.stderr or f"exit status {result.returncode}"


def spdx() -> str:
    sources = sorted({*named(*SOURCE_NAMES), *shell_scripts()})
    return "".join(
        f"{path}: no SPDX tag\n" for path in sources
        if SPDX_TAG.encode() not in (REPO / path).read_bytes()[:200]
    )


def checkpatch() -> str:
    layer = image.kernel(image.DEFAULT_KERNEL)

    def check(path: Path) -> str:
        in_kernel = any(map(path.is_relative_to, KERNEL_FOLDERS))
        return tool(
            layer, "/usr/src/linux/scripts/checkpatch.pl", "--no-tree", "--terse", "--no-summary",
            "--show-types", "--ignore", NOT_FOR_LIST_MACROS,
            "--ignore", NOT_OUT_OF_TREE if in_kernel else NOT_FOR_USER_SPACE,
            "-f", path,
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(check, named("*.[ch]")))


def compile_module(series: str, *variables: str) -> str:
    kernel = image.kernel(series)
    with locked(REPO / OUTPUT / "lock"):
        return build.make(
            kernel, "module", *build.kernel_variables(kernel), f"BUILD={OUTPUT}",
            "KCFLAGS=-Werror", *variables,
        )


def compile_user_space(layer: image.Layer, rdma_core: str, output: Path) -> str:
    with locked(REPO / OUTPUT / "lock"):
        return build.make(
            layer, "provider", "tools", f"RDMA_CORE={rdma_core}", f"BUILD={output}",
            "CC=gcc", "CMAKE_FLAGS=-DENABLE_WERROR=1", "CFLAGS=-O2 -Werror",
        )


def compile_with_host_toolchain() -> str:
    # Under a path with a space in it, rdma-core cannot build.
    with tempfile.TemporaryDirectory() as output:
        return compile_user_space(image.HOST, f"{image.base().root}{build.RDMA_CORE}", Path(output))


def mypy() -> str:
    typed = [path for path in named("*.py") if not path.is_relative_to("tests")]
    return tool(image.linters(), "mypy", f"--cache-dir={OUTPUT}/mypy", "tests/lab", *typed)


CHECKS = {
    "spdx": spdx,
    "ruff": lambda: tool(image.linters(), "ruff", "check", "--output-format=concise"),
    "mypy": mypy,
    "shellcheck": lambda: tool(image.linters(), "shellcheck", "-x", "-fgcc", *shell_scripts()),
    "checkpatch": checkpatch,
    **{f"linux-{series}": partial(compile_module, series) for series in image.KERNEL_SUITES},
    "sparse": partial(compile_module, SPARSE_KERNEL, "C=2"),
    "user-debian": lambda: compile_user_space(image.base(), build.RDMA_CORE, OUTPUT),
    "user-host": compile_with_host_toolchain,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"some of: {' '.join(CHECKS)}")
    names = parser.parse_args().checks or CHECKS
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no such check: {' '.join(unknown)}")
    failed = []
    for name in names:
        print(f"lint: {name}", flush=True)
        try:
            findings = CHECKS[name]()
        except LabError as error:
            findings = str(error)
        if findings:
            print(findings.rstrip(), flush=True)
            failed.append(name)
    if failed:
        sys.exit(f"lint failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()

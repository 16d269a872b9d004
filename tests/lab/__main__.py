# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Virtual machines with srxe installed. See Documentation/testing.md."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from . import build, image, kernels
from .cluster import Cluster
from .errors import LabError
from .host import REPO, locked, progress
from .runner import run_script

DEFAULT_TIMEOUT = 600
MAX_CPUS = 64
MAX_TIMEOUT = 10**7


def number(name: str, text: str, default: int, low: int, high: int) -> int:
    """make passes a variable that is not set as an empty string."""
    if not text:
        return default
    if not (text.isdecimal() and low <= int(text) <= high):
        choices = f"{low} or {high}" if high == low + 1 else f"a whole number from {low} to {high}"
        raise LabError(f"{name} must be {choices}, not {text!r}")
    return int(text)


def run(options: argparse.Namespace) -> None:
    if not options.script:
        raise LabError("name the script to run: make run SCRIPT=file")
    script = Path(options.script).expanduser().resolve()
    if not script.is_file():
        raise LabError(f"SCRIPT: {script} is not a file")
    icount = bool(number("ICOUNT", options.icount, 0, 0, 1))
    guests = number("GUESTS", options.guests, 1 if icount else 2, 1, 2)
    cpus = number("CPUS", options.cpus, 1, 1, MAX_CPUS)
    timeout = number("TIMEOUT", options.timeout, DEFAULT_TIMEOUT, 1, MAX_TIMEOUT)
    if icount and guests * cpus > 1:
        progress("the instruction clock measures correctly only with GUESTS=1 CPUS=1")
    cluster = Cluster(
        guests=guests, kernel=options.kernel or image.DEFAULT_KERNEL, cpus=cpus, icount=icount,
        packages=options.packages.replace(",", " ").split(), share=script.parent,
    )
    run_script(cluster, script, timeout)


def demo(_: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="srxe-demo-") as folder:
        script = Path(shutil.copy(REPO / "tests/demo.sh", folder))
        run_script(Cluster(share=script.parent, minimal=True), script, DEFAULT_TIMEOUT)
    print("ibv_rc_pingpong and rping passed between two guests over srxe.")


def setup(_: argparse.Namespace) -> None:
    image.with_packages(image.standard_packages())
    image.linters()
    for series in image.KERNEL_SUITES:
        image.kernel(series)


def build_only(options: argparse.Namespace) -> None:
    chosen = [kernels.get(name) for name in options.kernel or []]
    with locked(build.LOCK):
        for kernel in chosen:
            print(build.module(kernel), end="")
        if options.provider:
            print(build.user_space(image.base()), end="")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="lab", description=__doc__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("run", help="run a bash script in each guest")
    command.set_defaults(action=run)
    command.add_argument("script")
    for name in ("guests", "cpus", "kernel", "icount", "timeout", "packages"):
        command.add_argument(f"--{name}", default="", help=f"{name.upper()}= of `make run`")

    command = commands.add_parser("build", help="only compile, and print the warnings")
    command.set_defaults(action=build_only)
    command.add_argument("--kernel", nargs="+", help="the module, with W=1, for each KERNEL=")
    command.add_argument("--provider", action="store_true", help="and the tools")

    commands.add_parser("demo", help="what `make demo` runs").set_defaults(action=demo)
    commands.add_parser("setup", help="fill the cache").set_defaults(action=setup)
    return top


def main() -> None:
    options = parser().parse_args()
    # These then clean up as Ctrl-C does.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        options.action(options)
    except (LabError, OSError) as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        progress("interrupted")
        sys.exit(128 + signal.SIGINT)


main()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measures srxe beside rxe and siw. Documentation/performance.md has the method."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from lab import LabError, image
from lab.device import MODULES
from lab.host import REPO

from . import output
from .guests import Lab
from .measure import measure
from .model import DRIVERS, METRICS, OURS, Plan, Row, Sample, Trouble
from .paths import PATHS
from .report import Results, number
from .shell import HERE, Shell
from .suites import ROWS, SUITES, drivers_of, with_references

STARTED = time.monotonic()


def some_of(names):
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(names):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of: {' '.join(names)}")
        return text.split(",")

    return parse


def positive(kind):
    def positive_number(text: str):
        if not 0 < kind(text) < float("inf"):
            raise ValueError
        return kind(text)

    return positive_number


def pattern(text: str) -> re.Pattern:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"bad regular expression: {error}") from error


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="?", type=some_of([*SUITES, "all"]),
        help=f"some of {','.join(SUITES)}, or all, which is the default")
    add("--rows", type=pattern, default="", help="a regular expression for the rows' names")
    add("--paths", type=some_of(PATHS), default=list(PATHS), help=f"some of {','.join(PATHS)}")
    add("--mtu", type=int, choices=[1500, 9000])
    add("--drivers", type=some_of(DRIVERS), default=list(DRIVERS),
        help=f"some of {','.join(DRIVERS)}")
    add("--rounds", type=positive(int), default=3)
    add("--seconds", type=positive(float), help="the length of an ordinary run (default: 0.7)")
    add("--meter", choices=["wall", "instructions"], default="wall")
    add("--cpus", type=positive(int), default=2, help="the guests' processors, in all")
    add("--here", action="store_true", help="measure this machine, as root, instead of guests")
    add("--peer", metavar="[USER@]HOST", help="with --here: a second machine, reached by ssh")
    add("--netdev", metavar="OURS[,THEIRS]", help="the interfaces that lead to and from --peer")
    add("--output", type=Path, default=REPO / "build/bench", help="the folder for JSON and plot")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--load", type=Path, metavar="JSON", help="report on an earlier run, measuring nothing")
    add("--list", action="store_true", help="only name the chosen rows")
    options = parser.parse_args()
    options.icount = options.meter == "instructions"
    if options.here and options.icount:
        parser.error("only guests have an instruction clock")
    if (options.peer or options.netdev) and not (options.here and options.peer and options.netdev):
        parser.error("--here, --peer and --netdev go together")
    if options.netdev and options.netdev.count(",") > 1:
        parser.error("--netdev takes one name or two")
    return options


def choose_rows(options: argparse.Namespace) -> list[Row]:
    suites = options.suites or ["all"]

    def possible(row: Row) -> bool:
        if options.icount:
            return row.path in ("veth", "self") and not row.tool.needs_two_processors
        if options.here and row.path == "peer":
            return bool(options.peer) and row.mtu == (options.mtu or 1500)
        return True

    chosen = [
        row for row in ROWS.values()
        if {row.suite, "all"} & set(suites) and row.path in options.paths
        and options.mtu in (None, row.mtu) and options.rows.search(row.name)
    ]
    return [
        row for row in with_references(chosen) if possible(row) and drivers_of(row, options.drivers)
    ]


def show_progress(sample: Sample) -> None:
    name = ROWS[sample.row].targets[0].metric
    news = [f"{sample.trouble}: {sample.detail.splitlines()[0]}"] if sample.trouble else []
    if sample.values:
        metric = METRICS[name]
        news.insert(0, f"{number(sample.values[name] / metric.per_unit)} {metric.unit}")
    elapsed = time.monotonic() - STARTED
    print(f"{elapsed:5.0f} s  {sample.row}: {sample.driver} {', '.join(news)}", file=sys.stderr)


def refuse_if_in_use(shell: Shell) -> None:
    """The benchmark unloads the drivers, which would take the user's own devices away."""
    loaded = {line.split()[0] for line in shell.run("cat", "/proc/modules").splitlines()}
    if in_use := loaded & set(MODULES.values()):
        where = shell.ssh[-1] if shell.ssh else "this machine"
        sys.exit(f"bench: first unload {' and '.join(sorted(in_use))} on {where}")


def measure_here(plan: Plan, samples: list[Sample]) -> None:
    if os.geteuid():
        sys.exit("bench: --here needs root")
    refuse_if_in_use(HERE)
    if plan.ssh:
        refuse_if_in_use(Shell(ssh=tuple(plan.ssh)))
    for sample in measure(plan):
        if sample.finished:
            samples.append(sample)
            show_progress(sample)


def take_samples(options: argparse.Namespace, rows: list[Row]) -> tuple[list[Sample], str, bool]:
    """Returns the samples, how they were taken, and whether that was all of them."""
    # A second of the instruction clock takes many of the wall's.
    seconds = options.seconds or (0.1 if options.icount else 0.7)
    plan = Plan(
        [row.key for row in rows], options.drivers, options.rounds, seconds, options.icount,
        ssh=["ssh", "-oBatchMode=yes", "--", options.peer] if options.peer else [],
        netdevs=(options.netdev.split(",") * 2)[:2] if options.netdev else [],
    )
    lab = Lab(options.cpus, options.icount, show_progress)
    complete = False
    try:
        if options.here:
            lab.machines.append(f"Linux {platform.release()}, {os.cpu_count()} CPU(s)")
            measure_here(plan, lab.samples)
        else:
            lab.measure(plan)
        complete = True
    except (KeyboardInterrupt, LabError, Trouble) as error:
        print(f"bench: stopped early: {str(error) or 'interrupted'}", file=sys.stderr)
    clock = "instruction clock" if options.icount else "wall clock"
    machines = "; ".join(dict.fromkeys(lab.machines))
    return lab.samples, f"{machines}; {clock}; median of {plan.rounds} round(s)", complete


def main() -> int:
    options = parse_options()
    rows = choose_rows(options)
    if not rows:
        sys.exit("bench: no row matches")
    if options.list:
        print("\n".join(row.key for row in rows))
        return 0
    options.output.mkdir(parents=True, exist_ok=True)
    if options.load:
        (samples, setting), complete = output.load(options.load), True
    else:
        samples, setting, complete = take_samples(options, rows)
    if not samples:
        return 1

    measured = {sample.row for sample in samples}
    results = Results([row for row in rows if row.key in measured], samples)
    print(f"\n{setting}\n\n{results.tables(options.markdown)}", flush=True)
    stem = options.load.stem if options.load else time.strftime("%Y%m%d-%H%M%S")
    if not options.load:
        output.save(options.output / f"{stem}.json", results, setting)
        print(f"bench: wrote {options.output / stem}.json", file=sys.stderr)
    if output.panels(results):
        python = [sys.executable]
        if not options.here:
            python = image.with_packages(image.standard_packages()).command("python3")
        output.draw(options.output / f"{stem}.png", results, setting, python)
        print(f"bench: wrote {options.output / stem}.png", file=sys.stderr)
    return int(not complete or any(each.trouble for each in samples if each.driver == OURS))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, LabError, subprocess.CalledProcessError) as failure:
        sys.exit(f"bench: {failure}")

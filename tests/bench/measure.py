# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Takes the samples of a plan on this machine. As a program, prints one line of JSON for each."""

import dataclasses
import itertools
import json
import os
import sys
from collections.abc import Iterator

from lab.guest import KERNEL_TROUBLE

from .model import Plan, Row, Sample, Trouble
from .paths import PATHS, Path
from .suites import ROWS, drivers_of


class KernelLog:
    def __init__(self):
        self._descriptor = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._descriptor, 0, os.SEEK_END)

    def new_warning(self) -> str:
        text = ""
        while True:
            try:
                text += os.read(self._descriptor, 8192).decode(errors="replace").partition(";")[2]
            except BrokenPipeError:  # the oldest records were overwritten
                continue
            except BlockingIOError:
                break
        found = KERNEL_TROUBLE.search(text)
        return "\n".join(text[found.start() :].splitlines()[:40]) if found else ""


def take_sample(row: Row, driver: str, path: Path, notes: dict, log: KernelLog) -> Sample:
    try:
        with path.ends(driver, row.qdiscs) as (client, server):
            sample = Sample(row.key, driver, row.tool.measure(client, server, path.plan, notes))
    except Trouble as trouble:
        sample = Sample(row.key, driver, trouble=trouble.kind, detail=str(trouble))
    if warning := log.new_warning():
        detail = f"{warning}\n{sample.detail}"
        return dataclasses.replace(sample, trouble=sample.trouble or "warning", detail=detail)
    return sample


def measure_row(row: Row, path: Path, log: KernelLog) -> Iterator[Sample]:
    plan = path.plan
    notes = {
        driver: {} for driver in drivers_of(row, plan.drivers)
        if [row.key, driver] not in plan.given_up
    }
    order = list(notes)
    for _ in range(plan.rounds):
        for driver in list(order):
            yield Sample(row.key, driver)
            sample = take_sample(row, driver, path, notes[driver], log)
            yield sample
            if sample.trouble in ("hang", "unsupported"):
                order.remove(driver)
        order = order[1:] + order[:1]


def measure(plan: Plan) -> Iterator[Sample]:
    log = KernelLog()
    rows = (ROWS[key] for key in plan.rows)
    for (name, mtu), group in itertools.groupby(rows, lambda row: (row.path, row.mtu)):
        with PATHS[name](mtu, plan) as path:
            for row in group:
                yield from measure_row(row, path, log)


if __name__ == "__main__":
    for taken in measure(Plan(**json.loads(sys.argv[1]))):
        print(json.dumps(dataclasses.asdict(taken)), flush=True)

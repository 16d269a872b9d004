# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The files that a run leaves: its results as JSON, and their plot."""

import dataclasses
import json
import math
import subprocess
from pathlib import Path

from .model import DRIVERS, METRICS, Sample
from .report import Results, describe
from .suites import ROWS


def save(file: Path, results: Results, setting: str) -> None:
    verdicts = [
        {
            "row": row.key, "metric": target.metric, "target": describe(target),
            "outcome": verdict.outcome,
            "achieved": verdict.achieved if math.isfinite(verdict.achieved or 0) else None,
        }
        for row, target, verdict in results.verdicts() if verdict.outcome
    ]
    samples = [dataclasses.asdict(sample) for sample in results.samples]
    content = {"setting": setting, "verdicts": verdicts, "samples": samples}
    file.write_text(json.dumps(content, indent=1) + "\n")


def load(file: Path) -> tuple[list[Sample], str]:
    content = json.loads(file.read_text())
    samples = [Sample(**sample) for sample in content["samples"]]
    return [sample for sample in samples if sample.row in ROWS], content["setting"]


def panels(results: Results) -> list[dict]:
    found: dict[str, dict] = {}
    for row in results.rows:
        for driver in DRIVERS if row.curve else ():
            (name, size), metric = row.curve, row.targets[0].metric
            if values := results.values(row.key, driver, metric):
                title = f"{name}: {row.path}, MTU {row.mtu}"
                if row.path == "self":
                    title += " (srxe: shortcut)"
                unit = METRICS[metric]
                panel = found.setdefault(title, {"title": title, "unit": unit.unit, "curves": {}})
                figures = min(values), results.median(row.key, driver, metric), max(values)
                point = [size, *(figure / unit.per_unit for figure in figures)]
                panel["curves"].setdefault(driver, []).append(point)
    return list(found.values())


def draw(file: Path, results: Results, setting: str, python: list) -> None:
    """`python` is a command that runs an interpreter which has matplotlib."""
    program = Path(__file__).with_name("plot.py").read_text()
    curves = json.dumps({"panels": panels(results), "caption": setting}).encode()
    with file.open("wb") as picture:
        subprocess.run([*python, "-c", program], input=curves, stdout=picture, check=True)

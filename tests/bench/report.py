# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Turns samples into verdicts and tables."""

import itertools
import math
import statistics
from collections import defaultdict
from dataclasses import dataclass

from .model import BEST_PEER, METRICS, NO_DRIVER, OURS, PEERS, Row, Sample, Target
from .paths import PATHS

# Where the path itself cannot reach a target, this much of what it can do meets the target.
LIMIT_SHARE = 0.9
MET, MET_AT_LIMIT, MISSED, UNJUDGED = "met", "met at limit", "MISSED", "no reference"


@dataclass(frozen=True)
class Verdict:
    outcome: str
    achieved: float | None = None  # comparable with the target's bound


def quotient(value: float, reference: float) -> float:
    if reference:
        return value / reference
    return math.inf if value else math.nan


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Results:
    def __init__(self, rows: list[Row], samples: list[Sample]):
        self.rows = rows
        self.samples = samples
        self._cells = defaultdict(list)
        for sample in samples:
            self._cells[sample.row, sample.driver].append(sample)

    def values(self, key: str, driver: str, metric: str) -> list[float]:
        return [sample.values[metric] for sample in self._cells[key, driver] if sample.values]

    def median(self, key: str, driver: str, metric: str) -> float | None:
        values = self.values(key, driver, metric)
        return statistics.median(values) if values else None

    def troubles(self, key: str, driver: str) -> list[str]:
        return sorted({sample.trouble for sample in self._cells[key, driver]} - {""})

    def _medians(self, cells, metric: str) -> list[float]:
        medians = (self.median(key, driver, metric) for key, driver in cells)
        return [median for median in medians if median is not None]

    def _reference(self, row: Row, target: Target) -> float | None:
        if target.row:
            return self.median(row.sibling(target.row), OURS, target.metric)
        if not target.peer:
            return 1
        peers = PEERS if target.peer == BEST_PEER else [target.peer]
        best = max if METRICS[target.metric].more_is_better else min
        return best(self._medians(((row.key, peer) for peer in peers), target.metric), default=None)

    def _lacks_a_rival(self, row: Row, target: Target) -> bool:
        """A peer that has the feature but gave no figure might have been the faster one."""
        return target.peer == BEST_PEER and any(
            not self.values(row.key, peer, target.metric)
            and "unsupported" not in self.troubles(row.key, peer)
            for peer in PEERS if peer in row.drivers
        )

    def verdict(self, row: Row, target: Target) -> Verdict:
        if self.troubles(row.key, OURS):
            return Verdict(MISSED)
        ours = self.median(row.key, OURS, target.metric)
        if target.bound is None or ours is None:
            return Verdict("")
        reference = self._reference(row, target)
        if reference is None:
            return Verdict(UNJUDGED)
        achieved = quotient(ours, reference)
        limits = self._medians(
            ((row.sibling(name), NO_DRIVER) for name in target.limits), target.metric
        )
        wanted = target.bound * reference
        if METRICS[target.metric].more_is_better:
            met = achieved >= target.bound
            at_limit = any(limit < wanted and ours >= LIMIT_SHARE * limit for limit in limits)
        else:
            met = achieved <= target.bound
            at_limit = any(limit > wanted and ours <= limit / LIMIT_SHARE for limit in limits)
        if (met or at_limit) and self._lacks_a_rival(row, target):
            return Verdict(UNJUDGED)
        return Verdict(MET if met else MET_AT_LIMIT if at_limit else MISSED, achieved)

    def verdicts(self) -> list[tuple[Row, Target, Verdict]]:
        return [(row, each, self.verdict(row, each)) for row in self.rows for each in row.targets]

    def cell(self, key: str, driver: str, metric: str) -> str:
        """The median, half the range of the rounds as a share of it, and any trouble."""
        words = self.troubles(key, driver)
        if values := self.values(key, driver, metric):
            median = statistics.median(values)
            figure = number(median / METRICS[metric].per_unit)
            if len(values) > 1 and median:
                figure += f" ±{(max(values) - min(values)) / 2 / median:.0%}"
            words.insert(0, figure)
        return ", ".join(words)

    def _ratio(self, row: Row, peer: str, metric: str) -> str:
        medians = self._medians([(row.key, OURS), (row.key, peer)], metric)
        return number(quotient(*medians)) if len(medians) == 2 else ""

    def _line(self, row: Row, target: Target) -> dict[str, str]:
        metric = target.metric
        verdict = self.verdict(row, target)
        outcome = verdict.outcome
        if target.row and verdict.achieved is not None:
            outcome += f" ({number(verdict.achieved)})"
        return {
            "row": row.name,
            "metric": f"{metric}, {METRICS[metric].unit}",
            **{name: self.cell(row.key, name, metric) for name in (OURS, *PEERS, NO_DRIVER)},
            **{f"{OURS}/{peer}": self._ratio(row, peer, metric) for peer in PEERS},
            "target": describe(target),
            "result": outcome,
        }

    def tables(self, markdown: bool) -> str:
        parts = []
        for (suite, path, mtu), rows in itertools.groupby(
            self.rows, lambda row: (row.suite, row.path, row.mtu)
        ):
            title = f"{suite}, MTU {mtu}: {PATHS[path].title}"
            lines = [self._line(row, target) for row in rows for target in row.targets]
            parts += [f"### {title}" if markdown else title, table(lines, markdown)]
        outcomes = [verdict.outcome for _, _, verdict in self.verdicts()]
        met = outcomes.count(MET) + outcomes.count(MET_AT_LIMIT)
        parts.append(
            f"Targets: {met} met, {outcomes.count(MISSED)} missed, "
            f"{outcomes.count(UNJUDGED)} without a reference."
        )
        return "\n\n".join(parts)


def describe(target: Target) -> str:
    if target.bound is None:
        return ""
    metric = METRICS[target.metric]
    sign = "≥" if metric.more_is_better else "≤"
    if target.peer or target.row:
        return f"{sign} {target.bound:g}x {target.peer or f'own {target.row}'}"
    return f"{sign} {target.bound / metric.per_unit:g}"


def table(lines: list[dict[str, str]], markdown: bool) -> str:
    """Leaves out the columns that are empty."""
    names = [name for name in lines[0] if any(line[name] for line in lines)]
    widths = {name: max(len(name), *(len(line[name]) for line in lines)) for name in names}
    heading = [{name: name for name in names}, {name: "-" * widths[name] for name in names}]

    def text(line: dict[str, str]) -> str:
        if markdown:
            return f"| {' | '.join(line[name] for name in names)} |"
        return "  ".join(line[name].ljust(widths[name]) for name in names).rstrip()

    return "\n".join(map(text, heading + lines))

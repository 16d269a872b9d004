# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a benchmark is made of, and what it yields."""

from dataclasses import dataclass, field
from typing import Any

OURS = "srxe"
PEERS = ("rxe", "siw")
DRIVERS = (OURS, *PEERS)
# Stands in for a driver in rows that measure the path itself.
NO_DRIVER = "kernel"
BEST_PEER = "best peer"

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30


@dataclass(frozen=True)
class Metric:
    unit: str
    per_unit: float  # tools report bytes, operations and seconds
    more_is_better: bool


METRICS = {
    "bandwidth": Metric("MB/s", 1e6, True),
    "rate": Metric("k/s", 1e3, True),
    "median": Metric("us", 1e-6, False),
    "p99": Metric("us", 1e-6, False),
    "p99.9": Metric("us", 1e-6, False),
    "cpu": Metric("us/op", 1e-6, False),
    "driver time": Metric("us/op", 1e-6, False),
    "core share": Metric("%", 0.01, True),
    "link share": Metric("%", 0.01, True),
    "tcp share": Metric("%", 0.01, True),
    "fairness": Metric("Jain", 1, True),
    "wake-ups": Metric("/s", 1, False),
    "memory": Metric("KiB/QP", KIB, False),
}


@dataclass(frozen=True)
class Target:
    """srxe must be as good as `bound` times a reference, or as `bound` itself if there is none.

    The reference is a `peer` in the same row, or srxe in the row named `row`.
    `limits` names rows that measure what the path can do at all.
    """

    metric: str
    bound: float | None = None
    peer: str | None = None
    row: str | None = None
    limits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Row:
    name: str
    tool: Any  # see tools.py
    targets: tuple[Target, ...]
    drivers: tuple[str, ...] = DRIVERS
    qdiscs: tuple[str, ...] = ()  # for both directions of the routed path
    curve: tuple[str, int] | None = None  # the plot that this row is a point of, and its x
    suite: str = ""
    path: str = ""
    mtu: int = 1500

    @property
    def key(self) -> str:
        return self.sibling(self.name)

    def sibling(self, name: str) -> str:
        return f"{self.suite}/{self.path}/{self.mtu}/{name}"


@dataclass(frozen=True)
class Plan:
    rows: list[str]
    drivers: list[str]
    rounds: int
    seconds: float
    sleep_on_events: bool = False
    ssh: list[str] = field(default_factory=list)  # the command that reaches the peer
    netdevs: list[str] = field(default_factory=list)  # this machine's, and the peer's
    given_up: list[list[str]] = field(default_factory=list)  # [row, driver]


@dataclass(frozen=True)
class Sample:
    """One run. With neither values nor trouble, it announces a run that is about to start."""

    row: str
    driver: str
    values: dict[str, float] = field(default_factory=dict)
    trouble: str = ""  # "unsupported", "error", "hang", "warning" or "crash"
    detail: str = ""

    @property
    def finished(self) -> bool:
        return bool(self.values or self.trouble)


class Trouble(Exception):
    """A run that gave no figure."""

    def __init__(self, kind: str, detail: str):
        super().__init__(detail)
        self.kind = kind


def size_name(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"

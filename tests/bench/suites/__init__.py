# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every row. A suite's module lists `GROUPS`: a path, an MTU and the rows that run there."""

import dataclasses

from ..model import NO_DRIVER, PEERS, Row
from . import features, headline, loss, matrix, sizes

SUITES = {
    "headline": headline, "loss": loss, "features": features, "matrix": matrix, "sizes": sizes,
}

_placed = (
    dataclasses.replace(row, suite=name, path=path, mtu=mtu)
    for name, suite in SUITES.items() for path, mtu, rows in suite.GROUPS for row in rows
)
ROWS = {row.key: row for row in _placed}


def drivers_of(row: Row, wanted: list[str]) -> list[str]:
    """A path's limits matter only to targets that name a peer."""
    if set(wanted) & set(PEERS):
        wanted = [*wanted, NO_DRIVER]
    return [driver for driver in row.drivers if driver in wanted]


def with_references(rows: list[Row]) -> list[Row]:
    """Adds the rows that the targets of these refer to."""
    keys = {row.key for row in rows} | {
        row.sibling(name) for row in rows for target in row.targets
        for name in (target.row, *target.limits) if name
    }
    return [row for key, row in ROWS.items() if key in keys]

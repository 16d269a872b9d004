# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Where the rxe of Linux 7.3 fails the conformance suite, and why we hold the suite to be right."""

import fnmatch
from typing import NamedTuple

from .cases import CASES


class Difference(NamedTuple):
    cases: str  # shell patterns
    symptom: str | None  # part of the failure; None if the case makes rxe log a kernel warning
    explanation: str


DIFFERENCES = (
    Difference("xrc.*", "Operation not supported", "rxe has no XRC."),
)


def _by_case():
    for difference in DIFFERENCES:
        for pattern in difference.cases.split():
            names = fnmatch.filter(CASES, pattern)
            assert names, f"no case matches {pattern}"
            yield from ((name, difference) for name in names)


DIFFERENCE_OF = dict(_by_case())
UNSAFE_ON_RXE = {name for name, difference in DIFFERENCE_OF.items() if not difference.symptom}

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""kmemleak's scan, in guests of the sanitizer kernel."""

import re
from collections.abc import Sequence

from .errors import KernelWarning
from .guest import Guest

SCAN_SECONDS = 900
# An object is reported once it is 5 s old and two scans have found it unchanged and unreferenced.
SCAN = """set -e
    # The allocator's own lists keep stale pointers to what it has lately handed out.
    echo 1 | tee /sys/kernel/slab/*/shrink >/dev/null
    cd /sys/kernel/debug
    echo scan >kmemleak
    sleep 5
    echo scan >kmemleak
    if grep -q . kmemleak; then
        # A pointer that was on the move during the scans has come to rest by now.
        echo scan >kmemleak
        cat kmemleak
        echo clear >kmemleak
    fi"""


def check_for_leaks(guests: Sequence[Guest], excused: str | None = None) -> None:
    """Raise if memory has leaked since the last check, unless its backtrace matches `excused`."""
    for job in [guest.start(SCAN) for guest in guests]:
        found = re.split(r"(?m)^(?=unreferenced object)", job.wait(SCAN_SECONDS).stdout)
        if leaks := [leak for leak in found if leak and not (excused and re.search(excused, leak))]:
            report = "\n".join("".join(leaks).splitlines()[:120])
            raise KernelWarning(f"node {job.guest.node}: {len(leaks)} objects leaked:\n{report}")

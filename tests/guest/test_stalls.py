# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What waits for long, on a page or a host, must hold up nothing else."""

import pytest

from verbs.network import on_eth0, set_shortcut
from verbs.programs import cases_in, start_safety_case

# The sanitizers' own records would count too.
MEASURES_MEMORY = [pytest.mark.soak, pytest.mark.no_sanitizer]
CASES = [
    pytest.param(case, marks=MEASURES_MEMORY if "memory" in case else [])
    for case in cases_in("safety/stalls.c")
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_stall(guest, shortcut, case):
    port = on_eth0(guest, "srxe")
    set_shortcut(port, shortcut)
    print(start_safety_case(case, port, patience=60).wait(180).stdout)

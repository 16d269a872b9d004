# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What waits for long, on a page or a host, must hold up nothing else."""

import pytest

from verbs.network import on_eth0, set_shortcut
from verbs.programs import cases_in, start_safety_case

# That kernel has no userfaultfd.
pytestmark = pytest.mark.no_sanitizer


@pytest.mark.parametrize("case", cases_in("safety/stalls.c"))
@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_stall(guest, shortcut, case):
    port = on_eth0(guest, "srxe")
    set_shortcut(port, shortcut)
    start_safety_case(case, port, patience=60).wait(180)

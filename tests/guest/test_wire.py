# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The ConnectX model, recorded frames, headers, congestion control and loss recovery."""

from peer.cases import AUDIT, WIRE
from peer.host import check_passes, for_each_case, result_of


@for_each_case(*WIRE, *AUDIT)
def test_wire(request, driver, case):
    check_passes(result_of(request, driver, case))

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The transport's rules, checked packet by packet by the scripted peer in tests/peer."""

import pytest

from lab import image
from peer.cases import AUDIT, CONFORMANCE
from peer.host import check_passes, for_each_case, result_of
from peer.rxe_differences import DIFFERENCE_OF


@for_each_case(*CONFORMANCE, *AUDIT)
def test_conforms(request, driver, case):
    check_passes(result_of(request, driver, case))


@for_each_case(*CONFORMANCE, *AUDIT)
def test_rxe_differs_only_as_explained(request, case):
    """A second implementation shows where the suite itself misreads the rules."""
    if request.config.getoption("--kernel") != image.DEFAULT_KERNEL:
        pytest.skip(f"the differences are those of Linux {image.DEFAULT_KERNEL}")
    result = result_of(request, "rxe", case, doomed=DIFFERENCE_OF)
    if difference := DIFFERENCE_OF.get(case):
        assert difference.symptom in (result["failure"] or "it passed"), difference.explanation
    else:
        check_passes(result)

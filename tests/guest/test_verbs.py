# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The cases of tests/verbs/cases, over each path that a message can take.

One process runs all selected cases of a path, and each test then reports one of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch

import pytest

from verbs.network import on_eth0, over_veth, set_shortcut
from verbs.programs import CASES, run_cases

EVERYTHING = ("*",)
SLOW_ON_ANY_PATH = ("large.*_small_pages", "large.send_*", "large.read_*")
WITH_RXE = (
    "transfer.*",
    "atomics.*",
    "placement.*",
    "srq.*",
    "windows.type_*",
    "windows.local_*",
    "protection.*rkey*",
    "protection.remote_range",
    "protection.mr_without_the_right",
    "ordering.fence_*",
    "ordering.read_*",
    "ordering.atomics_*",
    "completions.solicited_events",
    "datagram.reply_*",
    "regions.any_alignment",
    "regions.iova_*",
    "applications.ucx_writes_*",
    "applications.rnr_*",
)
# These fail between two rxe devices too.
RXE_FAULTS = ("atomics.misaligned_*", "srq.entries_are_checked_*")
# rxe's ICRC of a FLUSH is not the standard one; the conformance suite asserts that.
RXE_FAULTS += ("placement.flush_*",)


def within_one_device(shortcut, family, mtu):
    def build(guest, driver):
        port = on_eth0(guest, driver, family, mtu)
        set_shortcut(port, shortcut)
        return port, port

    return build


def between_namespaces(near=None, far=None):
    return lambda guest, driver: over_veth(guest, [near or driver, far or driver])


@dataclass(frozen=True)
class Path:
    build: Callable
    extended: bool = False
    cases: tuple = EVERYTHING
    excluded: tuple = ()
    slow: tuple = ("large.*",)


PATHS = {
    "shortcut": Path(within_one_device(True, 4, 1500), slow=SLOW_ON_ANY_PATH),
    "loopback": Path(within_one_device(False, 6, 9000), extended=True),
    "veth": Path(between_namespaces()),
    "to_rxe": Path(between_namespaces(far="rxe"), cases=WITH_RXE, excluded=RXE_FAULTS),
    "from_rxe": Path(between_namespaces(near="rxe"), cases=WITH_RXE, excluded=RXE_FAULTS),
}


def matches(case, patterns):
    return any(fnmatch(case, pattern) for pattern in patterns)


def paths_and_cases():
    return [
        pytest.param(name, case, marks=pytest.mark.soak if matches(case, path.slow) else [])
        for name, path in PATHS.items()
        for case in CASES
        if matches(case, path.cases) and not matches(case, path.excluded)
    ]


@pytest.fixture(scope="module")
def outcomes_by_path():
    return {}


@pytest.fixture
def outcomes(request, outcomes_by_path, driver, path):
    if path not in outcomes_by_path:
        # If the run breaks down, the other cases of this path do not repeat it.
        outcomes_by_path[path] = {}
        selected = [
            item.callspec.params["case"]
            for item in request.session.items
            if getattr(item, "function", None) is test_case and item.callspec.params["path"] == path
        ]
        ports = PATHS[path].build(request.getfixturevalue("guest"), driver)
        outcomes_by_path[path] = run_cases(selected, *ports, extended=PATHS[path].extended)
    return outcomes_by_path[path]


@pytest.mark.parametrize(("path", "case"), paths_and_cases())
def test_case(outcomes, driver, case):
    assert case in outcomes, "the run broke down: see the first case of this path"
    outcome = outcomes[case]
    if outcome.verdict == "unsupported" and driver != "srxe":
        pytest.skip(outcome.output)
    if outcome.verdict != "passed":
        pytest.fail(outcome.output, pytrace=False)

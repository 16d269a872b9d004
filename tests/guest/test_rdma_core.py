# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma-core's own suite, from the distribution's source package. `-s` shows its counts."""

import re
from collections import Counter
from dataclasses import dataclass

import pytest

SUITE = "/usr/src/rdma-core/tests/run_tests.py"
SUITE_TIMEOUT = 1800
# unittest names a test, may print its docstring and warnings, and ends with the verdict.
VERDICT = re.compile(
    r"^\w+ \(tests\.([\w.]+)\).*?(?:\.\.\. |^)(ok|FAIL|ERROR|skipped)(?: ([^\n]+))?$",
    re.MULTILINE | re.DOTALL,
)
# Modules that srxe has every feature for.
COMPLETE_MODULES = ("test_atomic.", "test_cq_events.", "test_rdmacm.", "test_srq.")


@dataclass
class SuiteRun:
    passed: set
    skipped: dict
    broken: set
    details: str


def run_suite(guest, device):
    gid_index = device.gid_index(guest.ip4)
    command = f"python3 {SUITE} --dev {device.name} --gid {gid_index} -v"
    output = guest.run(command, timeout=SUITE_TIMEOUT, check=False).stderr
    total = re.search(r"(?m)^Ran (\d+) tests", output)
    assert total, f"the suite ended early:\n{output[-3000:]}"
    progress, _, details = output.partition("=" * 70)
    verdicts = VERDICT.findall(progress)
    assert len(verdicts) == int(total[1]), output

    run = SuiteRun(
        passed={name for name, verdict, _ in verdicts if verdict == "ok"},
        skipped={name: reason for name, verdict, reason in verdicts if verdict == "skipped"},
        broken={name for name, verdict, _ in verdicts if verdict in ("FAIL", "ERROR")},
        details=details,
    )
    print(f"\n{device.name}: {len(run.passed)} passed, {len(run.broken)} failed, skipped:")
    reasons = Counter((name.split(".")[0], reason) for name, reason in run.skipped.items())
    for (module, reason), count in reasons.items():
        print(f"{count:4} {module}: {reason}")
    return run


def run_suite_on(guest, driver, local_shortcut):
    device = guest.add_link(driver)
    if driver == "srxe":
        guest.run(f"echo {local_shortcut} >/sys/module/srxe/parameters/local_shortcut")
    run = run_suite(guest, device)
    assert not run.broken, run.details
    return run


def test_suite_passes(guest, driver):
    run = run_suite_on(guest, driver, local_shortcut=1)
    for module in COMPLETE_MODULES:
        assert any(name.startswith(module) for name in run.passed)
        assert not [name for name in run.skipped if name.startswith(module)]


@pytest.mark.soak
def test_suite_passes_more_than_on_rxe(pair):
    ours, theirs = pair
    passed_on_rxe = run_suite(theirs, theirs.add_link("rxe")).passed
    assert passed_on_rxe
    for local_shortcut in (1, 0):
        run = run_suite_on(ours, "srxe", local_shortcut)
        assert not passed_on_rxe - run.passed
        assert run.passed - passed_on_rxe

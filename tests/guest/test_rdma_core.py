# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma-core's own suite, from the distribution's source package. `-s` shows its counts."""

import re
from collections import Counter
from dataclasses import dataclass

from verbs.network import on_eth0, set_shortcut

# Python's cycle collector frees pyverbs' contexts before their objects, and crashes.
RUN_SUITE = """cd /usr/src/rdma-core/tests &&
    python3 -c 'import gc, runpy; gc.disable(); runpy.run_path("./run_tests.py")'"""
SUITE_TIMEOUT = 1800
# unittest names a test, may print its docstring and warnings, and ends with the verdict.
VERDICT = re.compile(
    r"^\w+ \(tests\.([\w.]+)\).*?(?:\.\.\. |^)(ok|FAIL|ERROR|skipped)(?: ([^\n]+))?$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class SuiteRun:
    passed: set
    skipped: dict
    broken: set
    details: str


def run_suite(port):
    guest, device = port.guest, port.device
    guest.run("sysctl vm.nr_hugepages=16")
    command = f"{RUN_SUITE} --dev {device.name} --gid {port.gid_index} -v"
    output = guest.run(command, timeout=SUITE_TIMEOUT, check=False).stderr
    guest.run("sysctl vm.nr_hugepages=0")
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
    print(f"\n{device.name}: {len(run.passed)} passed, failed: {sorted(run.broken)}, skipped:")
    reasons = Counter((name.split(".")[0], reason) for name, reason in run.skipped.items())
    for (module, reason), count in reasons.items():
        print(f"{count:4} {module}: {reason}")
    return run


def test_suite_passes_more_than_on_rxe(pair):
    ours, theirs = pair
    passed_on_rxe = run_suite(on_eth0(theirs, "rxe")).passed
    assert passed_on_rxe
    port = on_eth0(ours, "srxe")
    runs = []
    for shortcut in (True, False):
        set_shortcut(port, shortcut)
        runs.append(run_suite(port))
    for run in runs:
        assert not run.broken, run.details
        assert not {name: run.skipped[name] for name in passed_on_rxe - run.passed}
        assert run.passed - passed_on_rxe

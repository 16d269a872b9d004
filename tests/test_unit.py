# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reports each case of tests/unit, which runs on the host under ASan and prints TAP."""

import functools
import os
import re
import subprocess

import pytest

from lab.host import REPO, locked, tail

OUTPUT = REPO / "build/unit"
# A case owns the lines printed since the one before it.
CASE = re.compile(
    r"(?m)(?P<log>(?s:.*?))^(?P<verdict>ok|not ok) \d+[ -]*(?P<name>[^#\n]*)(?P<note>.*)"
)


@functools.cache
def run() -> subprocess.CompletedProcess:
    # make cannot take a target with a space in it, and the checkout's path may have one.
    output = os.path.relpath(OUTPUT, REPO / "tests/unit")
    with locked(OUTPUT / "lock"):
        return subprocess.run(
            ["make", "-s", f"-j{os.cpu_count()}", "-C", "tests/unit", f"O={output}", "check"],
            cwd=REPO,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace",
            timeout=900, check=False,
        )


@functools.cache
def cases() -> list[re.Match]:
    found = []
    while case := CASE.match(run().stdout, found[-1].end() if found else 0):
        found.append(case)
    return found


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize("case", cases(), ids=[case["name"].strip() for case in cases()])


def test_case(case):
    assert case["verdict"] == "ok", case["log"] + case["note"]
    if "SKIP" in case["note"].upper():
        pytest.skip(case["note"].lstrip("# "))


def test_program_ran_every_case_and_succeeded():
    assert run().returncode == 0, tail(run().stdout, 100)
    planned = sum(map(int, re.findall(r"(?m)^1\.\.(\d+)", run().stdout)))
    assert len(cases()) == planned > 0

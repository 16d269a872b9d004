# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reports each case of tests/unit, which runs on the host under ASan and prints TAP."""

import functools
import re
import subprocess

import pytest

from lab.host import tail
from unit.programs import make

# A case owns the lines printed since the one before it.
CASE = re.compile(
    r"(?m)(?P<log>(?s:.*?))^(?P<verdict>ok|not ok) \d+[ -]*(?P<name>[^#\n]*)(?P<note>.*)"
)


@functools.cache
def run() -> subprocess.CompletedProcess:
    return make("check")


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

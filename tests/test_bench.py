# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The benchmark's judgement, and one short run of it."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from bench.guests import Lab
from bench.model import BEST_PEER, NO_DRIVER, Plan, Row, Sample, Target
from bench.profiled import count_owners
from bench.report import MET, MET_AT_LIMIT, MISSED, UNJUDGED, Results
from bench.suites import ROWS, with_references
from bench.tools import Verbs
from lab.host import REPO

ROW = Row("row", None, (), suite="suite", path="veth")


def samples(metric, row="row", **rounds):
    """A word in place of a figure is that kind of trouble."""
    key = ROW.sibling(row)
    return [
        Sample(key, driver, trouble=value) if isinstance(value, str)
        else Sample(key, driver, {metric: value})
        for driver, values in rounds.items() for value in values
    ]


def outcome(target, taken):
    return Results([ROW], taken).verdict(ROW, target).outcome


@pytest.mark.parametrize(
    ("target", "rounds", "expected"),
    [
        (Target("rate", 2, "rxe"), {"srxe": [1, 20, 21], "rxe": [10, 9, 90]}, MET),
        (Target("rate", 2, "rxe"), {"srxe": [19, 19, 90], "rxe": [10, 10, 1]}, MISSED),
        (Target("rate", 2, BEST_PEER), {"srxe": [30], "rxe": [10], "siw": [20]}, MISSED),
        (Target("rate", 2, BEST_PEER), {"srxe": [30], "rxe": [10], "siw": ["hang"]}, UNJUDGED),
        (Target("rate", 2, BEST_PEER), {"srxe": [15], "rxe": [10], "siw": ["hang"]}, MISSED),
        (Target("rate", 2, BEST_PEER), {"srxe": [30], "rxe": [10], "siw": ["unsupported"]}, MET),
        (Target("p99", 0.5, BEST_PEER), {"srxe": [6], "rxe": [10], "siw": [20]}, MISSED),
        (Target("p99", 0.5, BEST_PEER), {"srxe": [5], "rxe": [10], "siw": [20]}, MET),
        (Target("fairness", 0.9), {"srxe": [0.89]}, MISSED),
        (Target("rate", 1, "rxe"), {"srxe": [5], "rxe": ["unsupported"]}, UNJUDGED),
        (Target("rate", 1, "rxe"), {"srxe": [50, 50, "error"], "rxe": [1]}, MISSED),
    ],
)
def test_verdicts(target, rounds, expected):
    assert outcome(target, samples(target.metric, **rounds)) == expected


@pytest.mark.parametrize(("clean", "expected"), [(10, MET), (11, MISSED)])
def test_target_against_another_row(clean, expected):
    taken = samples("rate", srxe=[6], rxe=[100]) + samples("rate", "clean", srxe=[clean], rxe=[1])
    assert outcome(Target("rate", 0.6, row="clean"), taken) == expected


@pytest.mark.parametrize(
    ("ours", "limit", "expected"), [(14, 15, MET_AT_LIMIT), (13, 15, MISSED), (19.5, 21, MISSED)]
)
def test_a_limit_counts_only_below_the_target(ours, limit, expected):
    taken = samples("rate", srxe=[ours], rxe=[10]) + samples("rate", "udp", **{NO_DRIVER: [limit]})
    assert outcome(Target("rate", 2, "rxe", limits=("udp",)), taken) == expected


def test_markdown_shows_spread_ratio_and_trouble():
    row = replace(ROW, targets=(Target("bandwidth", 2, "rxe"),))
    taken = samples("bandwidth", srxe=[27e6, 30e6, 33e6], rxe=[10e6, "warning"], siw=["hang"])
    assert (
        "| row | bandwidth, MB/s | 30 ±10% | 10, warning | hang | 3 | ≥ 2x rxe | met |"
        in Results([row], taken).tables(markdown=True)
    )


def test_fairness_and_shares_of_the_link():
    result = {"bandwidth": 50, "beside_bandwidth": 25, "per_qp": [7, 7, 0, 0]}
    assert Verbs(link_bits=800).figures(result) == {
        "bandwidth": 50, "fairness": 0.5, "link share": 0.5, "tcp share": 0.25,
    }


def test_a_stack_belongs_to_its_innermost_owner():
    symbols = "100 T memcpy\n200 t post\t[srxe]\n300 T pin\t[ib_core]\n400 T tcp_write\n500 D data"
    stacks = ["110 210 310", "110 310 210", "410", "110 10"]
    counts = count_owners(symbols, "\n\n".join(stack.replace(" ", "\n") for stack in stacks))
    assert counts == {"driver": 2, "core": 1, "": 1}


def test_every_reference_is_a_row():
    for row in ROWS.values():
        named = {name for target in row.targets for name in (target.row, *target.limits) if name}
        assert {each.name for each in with_references([row])} == {row.name, *named}


def test_after_a_crash_the_row_starts_again_without_the_culprit():
    lab = Lab(cpus=2, icount=False, on_sample=lambda sample: None)
    keys = [ROW.sibling(name) for name in ("done", "row", "later")]
    lab.samples = samples("rate", "done", srxe=[1]) + samples("rate", srxe=[2])
    rest = lab.after_crash(Plan(keys, ["srxe", "rxe"], 3, 1), Sample(ROW.key, "rxe"), "panic")
    assert (rest.rows, rest.given_up) == (keys[1:], [[ROW.key, "rxe"]])
    assert [(each.row, each.trouble) for each in lab.samples] == [(keys[0], ""), (ROW.key, "crash")]


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "bench", *arguments], capture_output=True, text=True, check=False,
        env={**os.environ, "PYTHONPATH": str(REPO / "tests")},
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["speed"], "'speed' is none of"), (["--rows=nothing"], "no row"), (["--rounds=0"], "rounds")],
)
def test_bad_arguments(arguments, message):
    result = bench(*arguments)
    assert result.returncode and message in result.stderr


def test_one_row(driver, tmp_path):
    result = bench(
        "sizes", "--rows=^write 4 KiB$", "--paths=veth", f"--drivers={driver}", "--rounds=1",
        "--seconds=0.1", f"--output={tmp_path}",
    )
    assert result.returncode == 0, result.stderr
    (results,) = tmp_path.glob("*.json")
    (sample,) = json.loads(results.read_text())["samples"]
    assert sample["values"]["bandwidth"] == pytest.approx(4096 * sample["values"]["rate"], 1e-4)
    assert results.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert bench(f"--load={results}", f"--output={tmp_path}").stdout == result.stdout

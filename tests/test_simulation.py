# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Simulation and fuzzing of the wire and transport sources. See Documentation/simulation.md."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from unit.planted_bugs import BUGS
from unit.programs import CPUS, DRIVER, OUTPUT, build, run, succeed

CHECKED_SEEDS = 3_000
FIXED_SEEDS = 30_000
SOAK_SEEDS = 1_000_000
RECORDED_SEEDS = 1_000
FUZZERS = ["packets", "rings"]
FUZZ_RUNS = 30_000
LEAST_COVERAGE = 95


def simulate(flavour: str, seeds: int) -> None:
    program = build(f"{flavour}/simulate")
    share = -(-seeds // CPUS)

    def simulate_from(first: int) -> None:
        assert f"{share} seeds passed" in succeed(program, str(first), str(share))

    with ThreadPoolExecutor(CPUS) as pool:
        list(pool.map(simulate_from, range(0, seeds, share)))


@pytest.mark.parametrize(
    ("flavour", "seeds"),
    [
        ("checked", CHECKED_SEEDS),
        ("fast", FIXED_SEEDS),
        pytest.param("checked", SOAK_SEEDS, marks=pytest.mark.soak),
    ],
)
def test_simulation(flavour, seeds):
    simulate(flavour, seeds)


def test_a_seed_replays_exactly_alone_and_in_any_build():
    def trace(flavour: str, first: int, count: int) -> list[str]:
        program = build(f"{flavour}/simulate")
        return succeed(program, "-t", str(first), str(count)).splitlines()[:-1]

    together = trace("fast", 100, 20)
    assert len(together) > 1000
    assert together == [line for seed in range(100, 120) for line in trace("checked", seed, 1)]


@pytest.mark.parametrize("arguments", [[], ["x"], ["1", "-2"], ["1", "2", "3"]])
def test_simulation_refuses_bad_arguments(arguments):
    result = run(build("fast/simulate"), *arguments)
    assert result.returncode == 2
    assert "usage:" in result.stdout


@pytest.fixture(scope="module")
def scratch_driver(tmp_path_factory):
    """A copy of the sources, which passes until a bug is planted in it."""
    driver = shutil.copytree(DRIVER, tmp_path_factory.mktemp("planted") / "srxe")
    succeed(build("fast/simulate", driver.parent, driver), "0", str(FIXED_SEEDS))
    return driver


@pytest.mark.parametrize("bug", BUGS)
def test_planted_bug_still_applies(bug):
    name, sound, _ = BUGS[bug]
    assert (DRIVER / "transport" / name).read_text().count(sound) == 1, f"{name}: {sound}"


@pytest.mark.soak
@pytest.mark.parametrize("bug", BUGS)
def test_planted_bug_is_caught(bug, scratch_driver):
    test_planted_bug_still_applies(bug)
    name, sound, broken = BUGS[bug]
    source = scratch_driver / "transport" / name
    original = source.read_text()
    source.write_text(original.replace(sound, broken))
    try:
        program = build("fast/simulate", scratch_driver.parent, scratch_driver)
    finally:
        source.write_text(original)
    output = run(program, "0", str(FIXED_SEEDS)).stdout
    print(output)
    failure = re.search(r"seed (\d+) failed", output)
    assert failure, "the simulation missed it"
    assert run(program, failure[1]).stdout == output


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    succeed(build("fast/simulate"), "-r", folder, "0", str(RECORDED_SEEDS))
    return folder


def fuzz(program, corpus, recordings, *limits: str, **options) -> None:
    """Adds to `corpus`. An input that fails is kept beside the program."""
    corpus.mkdir(parents=True, exist_ok=True)
    output = succeed(
        program, *limits, "-timeout=120", f"-artifact_prefix={program}-", corpus, recordings,
        **options,
    )
    assert re.search(r"Done \d+ runs", output)


@pytest.fixture(scope="module")
def short_corpus(recordings, tmp_path_factory):
    """Fuzzes briefly, once for each target, and returns what that found."""
    folder = tmp_path_factory.mktemp("corpus")

    def get(target: str):
        if not (folder / target).exists():
            program = build(f"fuzz/fuzz-{target}")
            fuzz(program, folder / target, recordings, "-seed=1", f"-runs={FUZZ_RUNS}")
        return folder / target

    return get


@pytest.mark.parametrize("target", FUZZERS)
def test_fuzzing(target, short_corpus):
    assert any(short_corpus(target).iterdir()), "it reached nothing that the recordings do not"


@pytest.mark.soak
@pytest.mark.parametrize("target", FUZZERS)
def test_long_fuzzing(target, recordings):
    seconds = int(os.environ.get("SRXE_FUZZ_SECONDS", 3600))
    program = build(f"fuzz/fuzz-{target}")
    fuzz(program, OUTPUT / "corpus" / target, recordings, f"-max_total_time={seconds}")


def test_simulation_and_fuzzing_cover_the_sources(short_corpus, tmp_path):
    profiled = {**os.environ, "LLVM_PROFILE_FILE": f"{tmp_path}/%p.profraw"}
    simulator = build("coverage/simulate")
    succeed(simulator, "0", str(CHECKED_SEEDS), env=profiled)
    for target in FUZZERS:
        program = build(f"coverage/fuzz-{target}")
        succeed(program, *short_corpus(target).iterdir(), env=profiled)

    profile = tmp_path / "merged"
    succeed("llvm-profdata-22", "merge", "-o", profile, *tmp_path.glob("*.profraw"))
    others = r"(^|/)((rig|sim|rdma)/[^/]+|compat\.h)$"
    arguments = [simulator, f"-instr-profile={profile}", f"-ignore-filename-regex={others}"]
    (OUTPUT / "coverage.txt").write_text(succeed("llvm-cov-22", "show", *arguments))
    summary = json.loads(succeed("llvm-cov-22", "export", "-summary-only", *arguments))["data"][0]
    folders = {Path(file["filename"]).parent.name for file in summary["files"]}
    assert folders == {"wire", "transport"}
    lines = summary["totals"]["lines"]
    print(f"{lines['covered']} of {lines['count']} lines")
    assert lines["percent"] >= LEAST_COVERAGE, f"see {OUTPUT / 'coverage.txt'}"

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs this folder's programs in guests."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

TIMEOUT = 1800
CASE_PATIENCE = 60
ROUND_MESSAGES = 32
# About a second a try, which even a stalled emulator answers in time.
PATIENT_ACK_TIMEOUT = 18


def cases_in(pattern):
    return [
        f"{source.stem}.{name}"
        for source in sorted(Path(__file__).parent.glob(pattern))
        for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE)
    ]


CASES = cases_in("cases/*.c")


@dataclass(frozen=True)
class Outcome:
    verdict: str  # passed, failed or unsupported
    output: str


def device_options(near, far=None):
    options = f"-d {shlex.quote(near.device.name)} -g {near.gid_index}"
    if far:
        options += f" -D {shlex.quote(far.device.name)} -G {far.gid_index}"
    return options


def run_cases(patterns, near, far=None, extended=False):
    """Returns the outcome of each case by name. Both ports are in one guest."""
    options = f"{device_options(near, far)} -w {CASE_PATIENCE * near.guest.slowness}"
    command = f"verbs_cases {options} {'-x' if extended else ''}"
    # Huge pages are taken on demand and given back, so this costs later tests no memory.
    script = f"""echo 64 >/proc/sys/vm/nr_overcommit_hugepages
        {command} {shlex.join(patterns)} 2>&1"""
    result = near.guest.run(script, TIMEOUT, check=False)
    *fields, rest = re.split(r"^== (\w+) (\S+)\n", result.stdout, flags=re.MULTILINE)
    assert fields and not rest, result.stdout
    reports = zip(fields[0::3], fields[1::3], fields[2::3], strict=True)
    return {name: Outcome(verdict, output) for output, verdict, name in reports}


def check_cases(patterns, near, far=None, extended=False):
    outcomes = run_cases(patterns, near, far, extended)
    faults = [f"{name}: {it.output}" for name, it in outcomes.items() if it.verdict != "passed"]
    assert not faults, "\n".join(faults)


def start_safety_case(pattern, near, far=None, seconds=1, patience=300):
    """Starts cases of the folder safety. They all have passed if the job succeeds."""
    options = f"{device_options(near, far)} -t {seconds} -w {patience * near.guest.slowness}"
    return near.guest.start(f"verbs_safety {options} {shlex.quote(pattern)}")


def check_safety_case(pattern, near, far=None, seconds=1):
    """Returns the output."""
    return start_safety_case(pattern, near, far, seconds).wait(TIMEOUT + seconds).stdout


def start_traffic(client, server, service, rounds, seed=1, ack_timeout=PATIENT_ACK_TIMEOUT):
    """The server posts and polls with the classic calls, the client with the extended ones."""
    operands = f"{service} {seed} {rounds} {ack_timeout}"
    # rxe's provider adds up the lengths of an extended request's SGEs wrongly.
    api = "-x" if client.is_srxe else ""
    commands = (
        (server, f"verbs_traffic {device_options(server)} {operands}"),
        (client, f"verbs_traffic {device_options(client)} {api} {operands} {server.address}"),
    )
    return [port.guest.start(port.inside(command)) for port, command in commands]


def finish_traffic(jobs, rounds):
    outputs = [job.wait(TIMEOUT, check=False) for job in jobs]
    verified = f"verified {rounds * ROUND_MESSAGES} messages each way\n"
    report = "\n".join(f"{job.script}\n{job.stdout}{job.stderr}" for job in jobs)
    assert [result.stdout for result in outputs] == [verified, verified], report


def check_traffic(client, server, service="rc", rounds=6, **settings):
    finish_traffic(start_traffic(client, server, service, rounds, **settings), rounds)


def hold_through(script, near, far=None):
    """Runs bash text that removes the near device, while a process is using it."""
    command = f"verbs_holder {device_options(near, far)} bash -ec {shlex.quote(script)}"
    near.guest.run(command, TIMEOUT)

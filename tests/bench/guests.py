# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs a plan in the lab's guests, and boots new ones if a driver takes them down."""

import dataclasses
import itertools
import json
import shlex
import sys
import time
from collections.abc import Iterator

from lab import Cluster, Guest, GuestDied, Job, LabError

from .model import Plan, Sample
from .suites import ROWS

MEMORY_MIB = 4096
SILENCE_SECONDS = 240
KEYS = "/share/bench-keys"


def join_by_ssh(client: Guest, server: Guest) -> list[str]:
    """Returns the command with which the client reaches the server."""
    server.run(f"""set -e
        mkdir -p {KEYS} /run/sshd
        cd {KEYS}
        ssh-keygen -qt ed25519 -N '' -f key
        echo {server.ip4} "$(<key.pub)" >known""")
    server.start(f"""/usr/sbin/sshd -Def /dev/null -h {KEYS}/key -o StrictModes=no -o UsePAM=yes \
        -o AuthorizedKeysFile={KEYS}/key.pub""")
    ssh = [
        "ssh", "-i", f"{KEYS}/key", "-o", f"UserKnownHostsFile={KEYS}/known",
        "-o", "ControlMaster=auto", "-o", "ControlPersist=yes", "-o", "ControlPath=/run/bench-ssh",
        server.ip4,
    ]
    client.wait_until(f"{shlex.join(ssh)} true &>/dev/null")
    return ssh


def follow(job: Job) -> Iterator[Sample]:
    seen, last_news = 0, time.monotonic()
    while True:
        death = None
        try:
            ended = job.guest.wait_for(job.reply, 0.5)
        except GuestDied as error:
            death = error
        lines = job.stdout.split("\n")[seen:-1]
        yield from (Sample(**json.loads(line)) for line in lines)
        if death:
            raise death
        if ended:
            print(job.wait().stderr, end="", file=sys.stderr)
            return
        if lines:
            seen, last_news = seen + len(lines), time.monotonic()
        elif time.monotonic() - last_news > SILENCE_SECONDS:
            raise GuestDied(f"the guest has been silent for {SILENCE_SECONDS} s")


def measure_on(cluster: Cluster, plan: Plan) -> Iterator[Sample]:
    first = ROWS[plan.rows[0]]
    if first.path == "peer":
        for guest in cluster.guests:
            guest.run(f"ip link set eth0 mtu {first.mtu}")
        plan = dataclasses.replace(plan, ssh=join_by_ssh(*cluster.guests), netdevs=["eth0"] * 2)
    text = shlex.quote(json.dumps(dataclasses.asdict(plan)))
    yield from follow(cluster.guests[0].start(f"cd /srxe/tests; python3 -m bench.measure {text}"))


class Lab:
    """`samples` holds the results so far, and `machines` describes each boot."""

    def __init__(self, cpus: int, icount: bool, on_sample):
        self.cpus = 1 if icount else cpus
        self.icount = icount
        self.on_sample = on_sample
        self.samples: list[Sample] = []
        self.machines: list[str] = []

    def measure(self, plan: Plan) -> None:
        def peer_mtu(key: str) -> int | None:
            return ROWS[key].mtu if ROWS[key].path == "peer" else None

        for mtu, keys in itertools.groupby(plan.rows, peer_mtu):
            rest: Plan | None = dataclasses.replace(plan, rows=list(keys))
            while rest:
                rest = self._boot_and_measure(rest, guests=2 if mtu else 1)

    def _boot_and_measure(self, plan: Plan, guests: int) -> Plan | None:
        """Returns what is left to do after a crash."""
        cpus = max(1, self.cpus // guests)
        with Cluster(guests, cpus=cpus, memory_mib=MEMORY_MIB, icount=self.icount) as cluster:
            release = cluster.guests[0].run("uname -r").stdout.strip()
            kind = "KVM" if cluster.accelerator == "kvm" else "emulated"
            self.machines.append(f"Linux {release}, {guests} {kind} guest(s) of {cpus} CPU(s)")
            last = None
            try:
                for last in measure_on(cluster, plan):
                    if last.finished:
                        self._record(last)
            except GuestDied as death:
                if not last:
                    raise LabError(f"before the first row: {death}") from death
                return self.after_crash(plan, last, str(death))
        return None

    def _record(self, sample: Sample) -> None:
        self.samples.append(sample)
        self.on_sample(sample)

    def after_crash(self, plan: Plan, last: Sample, console: str) -> Plan:
        """The row starts again without the culprit, so that its figures come from one boot."""
        self.samples = [
            sample for sample in self.samples if sample.row != last.row or sample.trouble == "crash"
        ]
        self._record(Sample(last.row, last.driver, trouble="crash", detail=console))
        return dataclasses.replace(
            plan, rows=plan.rows[plan.rows.index(last.row) :],
            given_up=[*plan.given_up, [last.row, last.driver]],
        )

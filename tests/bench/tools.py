# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The programs that take measurements.

A tool's measure(client, server, plan, notes) returns figures named as in METRICS. `notes` is
a dictionary that lasts for all rounds of one driver in one row.
"""

import json
import os
import re
from dataclasses import dataclass

from .model import MIB, Plan, Trouble
from .paths import End
from .shell import PATIENCE_SECONDS

TCP_LISTENER = 'until ss -Hltn sport "$1" | grep -q .; do sleep 0.02; done'
CM_LISTENER = 'until rdma resource show cm_id | grep -q "LISTEN.*:$1"; do sleep 0.02; done'


def run_both(client: End, server: End, client_words, server_words, seconds, listener=()) -> str:
    """Returns the client's output. `listener` is a script that ends once the server is ready."""
    processors = sorted(os.sched_getaffinity(0))
    # Two ends that poll on one processor would take turns at the scheduler's tick.
    if len(processors) > 1 and not server.shell.ssh:
        client_words = ["taskset", "-c", processors[0], *client_words]
        server_words = ["taskset", "-c", processors[1], *server_words]
    with server.shell.start(*server_words) as serving:
        if listener:
            with server.shell.start("bash", "-c", listener[0], "bash", *listener[1:]) as waiting:
                waiting.finish(partner=serving)
        with client.shell.start(*client_words) as asking:
            try:
                output = asking.finish(PATIENCE_SECONDS + seconds, partner=serving)
            except Trouble as trouble:
                # The end that fails first is not always the one that is noticed first.
                told = sorted((asking.output, serving.output), key=lambda text: "has gone" in text)
                detail = "\n".join([*told, str(trouble).splitlines()[-1]]).strip()
                raise Trouble(trouble.kind, detail) from trouble
        serving.finish()
    return output


@dataclass(frozen=True)
class Counted:
    """A polling program that takes a number of iterations. Each run's rate sizes the next."""

    program: str
    size: int
    first_iterations: int

    needs_two_processors = True

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        if not notes:
            notes.update(self.run(client, server, self.first_iterations, plan))
        iterations = max(self.first_iterations, round(notes["rate"] * plan.seconds))
        notes.update(self.run(client, server, iterations, plan))
        return dict(notes)


class Perftest(Counted):
    """Its own timed runs idle for seconds around their sample."""

    PORT = 18515

    def run(self, client: End, server: End, iterations: int, plan: Plan) -> dict[str, float]:
        is_bandwidth = self.program.endswith("_bw")
        needs_cm = client.driver == "siw"

        def words(end: End) -> list:
            return [
                self.program, "-F", "-d", end.device, "-s", self.size, "-n", iterations,
                *(["--noPeak"] if is_bandwidth else []),
                *(["-R", "--bind_source_ip", end.address] if needs_cm else ["-x", end.gid_index]),
            ]

        output = run_both(
            client, server, [*words(client), server.address], words(server), 3 * plan.seconds,
            (CM_LISTENER if needs_cm else TCP_LISTENER, self.PORT),
        )
        line = re.search(rf"^ {self.size}\s+{iterations}\s+(.*)", output, re.MULTILINE)
        figures = [float(word) for word in line[1].split()] if line else []
        # perftest prints 0 or inf if a busy machine has upset the calibration of its clock.
        if not figures or not 0 < figures[2] < float("inf"):
            raise Trouble("error", f"perftest gave no figure\n{output}")
        if is_bandwidth:
            return {"bandwidth": figures[1] * MIB, "rate": figures[2] * 1e6}
        median, mean = figures[2] * 1e-6, figures[3] * 1e-6
        return {"median": median, "rate": 1 / (2 * mean)}


class Verbs:
    """bench_verbs. Its settings are described in src/settings.h."""

    MAY_BE_ZERO = ("cpu", "tcp share", "wake-ups", "memory")

    def __init__(self, stretch: float = 1, set_up_seconds: float = 0, link_bits=0, **settings):
        self.stretch = stretch
        self.set_up_seconds = set_up_seconds
        self.link_bits = link_bits
        self.settings = settings

    @property
    def needs_two_processors(self) -> bool:
        """Completion events cannot stand in for these."""
        return "beside" in self.settings or self.settings.get("events") == 0

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        seconds = plan.seconds * self.stretch
        settings = {"events": int(plan.sleep_on_events), **self.settings}
        settings["milliseconds"] = round(seconds * 1000)

        def words(end: End) -> list:
            return [
                "bench_verbs", "-d", end.device, "-g", end.gid_index, f"address={server.address}",
                *(f"{name}={value}" for name, value in settings.items()),
            ]

        output = run_both(
            client, server, words(client), [*words(server), "serve=1"],
            2 * seconds + self.set_up_seconds,
        )
        return self.figures(json.loads(re.search(r"\{.*\}", output)[0]))

    def figures(self, result: dict) -> dict[str, float]:
        if len(counts := result.pop("per_qp", [])) > 1:
            squares = sum(count * count for count in counts)
            result["fairness"] = sum(counts) ** 2 / (len(counts) * squares)
        tcp_bandwidth = result.pop("beside_bandwidth", 0)
        if self.link_bits:
            result["link share"] = 8 * result["bandwidth"] / self.link_bits
            result["tcp share"] = 8 * tcp_bandwidth / self.link_bits
        return {name: value for name, value in result.items() if value or name in self.MAY_BE_ZERO}

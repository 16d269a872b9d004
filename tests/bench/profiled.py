# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Says where another tool's time goes in the kernel. tools.py describes what a tool is."""

import bisect
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.device import MODULES

from .model import Plan, Trouble
from .paths import End
from .shell import HERE

SAMPLES_PER_SECOND = 299
CORE = {"ib_core", "ib_uverbs", "ib_cm", "iw_cm", "rdma_cm", "rdma_ucm"}
# A client's callback is its own work, whoever calls it.
CLIENTS = {"nvme_rdma", "nvmet_rdma"}


def owner(symbol: str, module: str) -> str | None:
    if module in MODULES.values() or symbol == "net_rx_action" or symbol.startswith("tcp_"):
        return "driver"
    return "core" if module in CORE else "client" if module in CLIENTS else None


def count_owners(kallsyms: str, stacks: str) -> Counter:
    """A stack belongs to its innermost frame that has an owner."""
    symbols = sorted(
        (int(address, 16), owner(name, "".join(module).strip("[]")) or "")
        for address, kind, name, *module in map(str.split, kallsyms.splitlines()) if kind in "tT"
    )
    addresses = [address for address, _ in symbols]

    def owner_of(stack: str) -> str:
        places = (bisect.bisect(addresses, int(frame, 16)) for frame in stack.split())
        return next(filter(None, (symbols[place - 1][1] for place in places if place)), "")

    return Counter(map(owner_of, stacks.split("\n\n")))


@dataclass(frozen=True)
class Profiled:
    """Both ends must be on this machine. `tool` warms up before it counts."""

    tool: Any
    warm_up_seconds: float

    needs_two_processors = True

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            data, ready = Path(folder, "perf.data"), Path(folder, "ready")
            with HERE.start(
                "perf", "record", "-agqBN", "--synth=no", "-e", "cpu-clock",
                "-F", SAMPLES_PER_SECOND, "-m", "4M", "-o", data,
                "bash", "-c", 'touch "$0"; exec sleep infinity', ready,
            ) as perf:
                while not ready.exists() and not perf.succeeded():
                    time.sleep(0.05)
                figures = self.tool.measure(client, server, plan, notes)
                perf.end(signal.SIGINT)
            stacks = HERE.script('perf script -F ip -i "$1" 2>/dev/null', data)
        owners = count_owners(Path("/proc/kallsyms").read_text(), stacks)
        if not owners["driver"] + owners["core"]:
            raise Trouble("error", "the profile has no sample of RDMA code")
        operations = figures["rate"] * (plan.seconds + self.warm_up_seconds)
        return {
            **figures,
            "driver time": owners["driver"] / SAMPLES_PER_SECOND / operations,
            "core share": owners["core"] / (owners["core"] + owners["driver"]),
        }

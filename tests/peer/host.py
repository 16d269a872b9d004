# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's side: runs the selected cases of a test in one go, and hands out their results."""

import json
import os
import shutil
from pathlib import Path

import pytest

from . import network
from .cases import CASES

SECONDS_PER_RUN = 4 * 3600  # only a backstop: every wait in a case has its own limit
PATIENCE = float(os.environ.get("SRXE_PEER_PATIENCE", "30"))
DOOMED_PATIENCE = 1.5
_results = pytest.StashKey[dict]()


def _recorded_frames():
    folder = os.environ.get("SRXE_CAPTURES")
    return Path(folder, "frames.txt") if folder else None


def for_each_case(*groups):
    """Gives a test the parameter `case`, a name."""
    no_frames = pytest.mark.skipif(not _recorded_frames(), reason="SRXE_CAPTURES is not set")
    parameters = [
        pytest.param(
            name, marks=[pytest.mark.soak] * case.soak + [no_frames] * (case.group == "recorded")
        )
        for name, case in CASES.items()
        if case.group in groups
    ]
    return pytest.mark.parametrize("case", parameters)


def _run(cluster, driver, patience):
    guest = cluster.guests[0]
    guest.run(f"set -e\n{network.setup_script()}")
    device = guest.add_link(driver, network.DEVICE_NETDEV)
    device.counters()  # turns off the kernel's caching of them
    if frames := _recorded_frames():
        shutil.copy(frames, cluster.share / "frames.txt")
    gid_indexes = {name: device.gid_index(path.device) for name, path in network.PATHS.items()}
    rig = {"device": device.name, "gid_indexes": gid_indexes, "captures": "/share/frames.txt"}
    (cluster.share / "plan.json").write_text(json.dumps({"rig": rig, "patience": patience}))
    command = "cd /srxe/tests && python3 -m peer /share/plan.json /share/results.json"
    guest.run(command, timeout=SECONDS_PER_RUN)
    lines = (cluster.share / "results.json").read_text().splitlines()
    return {result["name"]: result for result in map(json.loads, lines)}


def result_of(request, driver, case, doomed=()):
    """The first case of a test runs them all, because scapy takes long to start in a guest.

    The `doomed` cases are meant to fail, and do not wait long for what will never come.
    """
    runs = request.config.stash.setdefault(_results, {})
    test = request.function
    if test not in runs:
        runs[test] = {}
        items = [item for item in request.session.items if getattr(item, "function", None) is test]
        names = [item.callspec.params["case"] for item in items]
        names = [name for name in names if _recorded_frames() or CASES[name].group != "recorded"]
        cluster = request.getfixturevalue("cluster")
        seconds = PATIENCE * cluster.guests[0].slowness
        patience = {name: DOOMED_PATIENCE if name in doomed else seconds for name in names}
        runs[test] = _run(cluster, driver, patience)
    if case not in runs[test]:
        pytest.fail("the peer broke down: see this test's first case", pytrace=False)
    request.node.user_properties.append(("seconds in the guest", runs[test][case]["seconds"]))
    return runs[test][case]


def check_passes(result):
    if result["failure"]:
        pytest.fail(f"{result['failure']}\n\n{result['details']}", pytrace=False)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Races, loads that could starve others, and the advertised maxima. --scale sets their length."""

import ipaddress
import re
import signal

import pytest

from verbs.network import on_dummy, on_eth0, over_veth, set_shortcut
from verbs.programs import (
    TIMEOUT,
    cases_in,
    check_cases,
    check_safety_case,
    check_traffic,
    start_safety_case,
)

pytestmark = pytest.mark.soak

PATHS = ["shortcut", "loopback", "veth"]
HOGS = [*cases_in("safety/hogs.c"), "large.read_of_2_gib"]
# On the instruction clock, which runs at a nanosecond an instruction.
LONGEST_HOLD_US = 5000
SLOWEST_MESSAGE_US = 100_000
LEAST_SHARE_PERCENT = 25
SLOWEST_DESTROY_US = 1000
ALLOWED_GROWTH_KIB = {"objects": 4096, "pages": 16384, "pinned": 4}


def ports_on(path, guest):
    if path == "veth":
        return over_veth(guest, ["srxe", "srxe"])
    port = on_eth0(guest, "srxe")
    set_shortcut(port, path == "shortcut")
    return [port, port]


@pytest.mark.parametrize("case", cases_in("safety/races.c"))
@pytest.mark.parametrize("path", PATHS)
def test_races(guest, scaled, path, case):
    output = check_safety_case(case, *ports_on(path, guest), seconds=scaled(300))
    print(output)
    assert int(re.search(r"(\d+) successful", output)[1])
    assert bool(int(re.search(r"(\d+) scribbles", output)[1])) == ("scribbled" in case)


def run_beside_a_bystander(hog, ports, seconds):
    """Returns the microseconds that its slowest message took, and the longest hold of the CPU."""
    guest = ports[0].guest
    bystander = start_safety_case("bystander.*", *ports, seconds=TIMEOUT)
    while not (ready := re.search(r"process (\d+)\n", bystander.stdout)):
        assert bystander.poll() is None, bystander.stdout
        guest.run("sleep 0.1")
    if hog.startswith("large."):
        check_cases([hog], *ports)
    else:
        check_safety_case(hog, *ports, seconds=seconds)
    guest.run(f"kill -{signal.SIGUSR1:d} {ready[1]}")
    report = bystander.wait().stdout
    print(report)
    messages, slowest, held = map(int, re.findall(r"\d+", report.splitlines()[1]))
    assert messages >= seconds
    return slowest, held


@pytest.mark.parametrize("hog", HOGS)
@pytest.mark.parametrize("path", ["shortcut", "loopback"])
def test_others_keep_running(guest, scaled, path, hog):
    ports = ports_on(path, guest)
    run_beside_a_bystander(hog, ports, 1 if hog.startswith("large.") else scaled(60))
    if "flood" in hog:
        counters = ports[0].device.counters()
        assert all(counters[name] for name in ("rx_packets", "drop_icrc", "drop_no_qp")), counters


@pytest.mark.no_sanitizer
@pytest.mark.cluster(guests=1, cpus=1, icount=True)
@pytest.mark.parametrize("path", ["shortcut", "loopback"])
def test_no_cpu_is_held(guest, scaled, path):
    ports = ports_on(path, guest)
    delays = {hog: run_beside_a_bystander(hog, ports, scaled(3)) for hog in HOGS}
    for slowest, held in delays.values():
        assert slowest < SLOWEST_MESSAGE_US and held < LONGEST_HOLD_US, delays


@pytest.mark.no_sanitizer
@pytest.mark.cluster(guests=1, cpus=1, icount=True)
@pytest.mark.parametrize("case", cases_in("safety/crowds.c"))
@pytest.mark.parametrize("path", ["shortcut", "loopback"])
def test_a_crowd_leaves_a_share_of_the_cpu(guest, path, case):
    output = check_safety_case(case, *ports_on(path, guest))
    print(output)
    kept, destroy = map(int, re.search(r"kept (\d+)%.* (\d+) us", output).groups())
    assert kept >= LEAST_SHARE_PERCENT and destroy < SLOWEST_DESTROY_US


@pytest.mark.no_sanitizer
@pytest.mark.cluster(guests=1, memory_mib=4096)
def test_maxima_can_be_reached(guest):
    # Each queue is a mapping.
    guest.run("sysctl vm.max_map_count=1048576")
    check_safety_case("maxima.*", on_eth0(guest, "srxe"))


def test_maxima_of_addresses(guest):
    near = on_dummy(guest, "srxe", "crowded")
    gids = f"/sys/class/infiniband/{near.device.name}/ports/1/gids"
    length = len(guest.run(f"ls {gids}").stdout.split())
    guest.run(f"""for n in $(seq {length}); do
            echo address add 2001:db8:1::$n/64 dev crowded nodad
        done | ip -batch -""", TIMEOUT)
    last = guest.wait_until(f"grep ^2001 {gids}/{length - 1}").stdout.strip()
    far = near.at(str(ipaddress.ip_address(last)))
    assert far.gid_index == length - 1
    check_traffic(far, far, rounds=1)


def sample_memory(guest):
    script = """echo 3 >/proc/sys/vm/drop_caches
        sleep 1
        echo 1 | tee /sys/kernel/slab/*/shrink /proc/sys/vm/stat_refresh >/dev/null
        cat /proc/meminfo; grep foll_pin /proc/vmstat; grep count: /proc/zoneinfo"""
    text = guest.run(script, TIMEOUT).stdout

    def total(names):
        return sum(map(int, re.findall(rf"(?m)^ *(?:{names}):? +(\d+)", text)))

    # Each CPU's own list of free pages is not in MemFree.
    explained = total("MemFree|Buffers|Cached|AnonPages|SReclaimable") + 4 * total("count")
    return {
        "objects": total("SUnreclaim|VmallocUsed|Percpu"),
        "pages": total("MemTotal") - explained,
        "pinned": 4 * (total("nr_foll_pin_acquired") - total("nr_foll_pin_released")),
    }


def kernel_kib(guest):
    """The kernel's memory that no cache explains: the least of a few samples."""
    samples = [sample_memory(guest) for _ in range(3)]
    return {kind: min(sample[kind] for sample in samples) for kind in ALLOWED_GROWTH_KIB}


def test_mixed_load_leaves_memory_flat(pair, scaled):
    """The first third warms up, as caches and the sanitizers' own tables fill."""
    ports = [on_eth0(guest, "srxe") for guest in pair]
    samples = []
    for phase in range(6):
        set_shortcut(ports[0], phase % 2)
        races = start_safety_case("races.*", ports[0], seconds=scaled(300))
        seed = 1000 * phase
        while races.poll() is None:
            seed += 1
            check_traffic(*ports, ("rc", "uc", "ud")[seed % 3], rounds=4, seed=seed)
        races.wait()
        samples.append([kernel_kib(guest) for guest in pair])
    print(samples)
    for history in zip(*samples, strict=True):
        for kind, allowed in ALLOWED_GROWTH_KIB.items():
            assert history[-1][kind] - history[1][kind] < allowed, history

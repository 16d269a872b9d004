# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What one user, process or namespace can reach of another's, and what it can cost the host."""

import re
from collections import Counter

import pytest

from lab import Cluster
from verbs.network import LEFT, RIGHT, Port, give_address, on_eth0, set_shortcut
from verbs.programs import check_safety_case

DEBIAN_LOCK_LIMIT = 8 << 20
AS_USER = f"prlimit --memlock={DEBIAN_LOCK_LIMIT} setpriv --reuid=nobody"
# The kernel's rate limit, for each place that logs.
BURST_LINES, BURST_SECONDS = 10, 5


@pytest.fixture
def port(guest):
    return on_eth0(guest, "srxe")


def test_contexts_are_apart(port):
    check_safety_case("isolation.*", port)


def check_memory_is_charged(port):
    port.guest.run("echo +memory >/sys/fs/cgroup/cgroup.subtree_control")
    check_safety_case("accounting.*", port)


def test_memory_is_charged(port):
    check_memory_is_charged(port)


def test_namespaces_with_one_address_are_apart(guest):
    ports = []
    for side in (LEFT, RIGHT):
        guest.run(f"""set -e
            ip netns add {side}
            ip -n {side} link set lo up
            ip -n {side} link add {side} type dummy""")
        ports.append(Port.add(guest, "srxe", give_address(guest, side, 1, netns=side), side, side))
    for shortcut in (True, False):
        set_shortcut(ports[0], shortcut)
        check_safety_case("namespaces.*", *ports)


def check_log_is_not_flooded(port):
    port.guest.run("dmesg --clear")
    check_safety_case("noise.*", port)
    lines = re.findall(r"(?m)^\[ *([\d.]+)\] (.*)", port.guest.run("dmesg").stdout)
    bursts = (float(lines[-1][0]) - float(lines[0][0])) // BURST_SECONDS + 2
    kinds = Counter(re.sub(r"\d+", "N", text) for _, text in lines)
    assert max(kinds.values()) <= bursts * BURST_LINES, kinds
    for what in ("a queue", "a memory region"):
        assert any(f"cannot have {what}" in kind and "ulimit -l" in kind for kind in kinds), kinds


def test_log_names_a_refusal_and_is_not_flooded(port):
    check_log_is_not_flooded(port)


@pytest.mark.parametrize(
    "command",
    [
        "ibv_srq_pingpong -d {device} -g {gid} -n 20",
        "ib_send_bw -d {device} -x {gid} -n 20 -q 16 -F",
        pytest.param("ibv_rc_pingpong -d {device} -g {gid} -n 20", marks=pytest.mark.soak),
        pytest.param("ibv_ud_pingpong -d {device} -g {gid} -n 20", marks=pytest.mark.soak),
        pytest.param("ib_write_bw -d {device} -x {gid} -n 20 -s 1M -F", marks=pytest.mark.soak),
        pytest.param("ib_read_lat -d {device} -x {gid} -n 20 -F", marks=pytest.mark.soak),
    ],
    ids=lambda command: command.split()[0],
)
def test_stock_program_fits_the_default_lock_limit(guest, port, command):
    command = f"{AS_USER} {command.format(device=port.device.name, gid=port.gid_index)}"
    server = guest.start(command)
    guest.wait_until("ss -Htln sport 18515 | grep .")
    assert re.search(r"\b(20|320) ", guest.run(f"{command} 127.0.0.1", timeout=300).stdout)
    server.wait()


@pytest.mark.soak
@pytest.mark.no_sanitizer
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_older_kernels(shared_clusters, kernel):
    """Their cores log and account differently."""
    shared_clusters.discard()
    with Cluster(guests=1, kernel=kernel) as cluster:
        port = on_eth0(cluster.guests[0], "srxe")
        # First, because the others use up the log's allowance.
        check_log_is_not_flooded(port)
        check_safety_case("isolation.*", port)
        check_memory_is_charged(port)
        cluster.check_kernel_logs()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Races that show only where two CPUs run at once. --scale sets their length."""

import pytest

from verbs.network import ROCE_PORT, give_address, on_eth0, over_veth, set_shortcut
from verbs.programs import cases_in, check_safety_case, start_safety_case

pytestmark = pytest.mark.cluster(guests=1, cpus=2)

SECONDS = 3


@pytest.mark.parametrize("seconds", [SECONDS, pytest.param(20, marks=pytest.mark.soak)])
@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_the_last_peer_reaches_no_new_connection(guest, scaled, shortcut, seconds):
    near = on_eth0(guest, "srxe")
    set_shortcut(near, shortcut)
    far = near.at(give_address(guest, "eth0", 1))
    check_safety_case("reconnect.*", near, far, seconds=scaled(seconds))


def test_srq_is_resized_under_traffic(guest, scaled):
    check_safety_case("resize.*", on_eth0(guest, "srxe"), seconds=scaled(SECONDS))


@pytest.mark.parametrize("case", cases_in("safety/farewells.c"))
@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_sends_leave_before_a_destroy(guest, scaled, shortcut, case):
    port = on_eth0(guest, "srxe")
    set_shortcut(port, shortcut)
    start_safety_case(case, port, seconds=scaled(SECONDS), patience=60).wait(180)


@pytest.mark.parametrize("case", cases_in("safety/order.c"))
def test_packets_keep_their_order(guest, scaled, case):
    ports = over_veth(guest, ["srxe", "srxe"])
    # The stack now leaves most of a burst to its thread, as it does under load.
    budget = guest.run("sysctl net.core.netdev_budget net.core.dev_weight").stdout.replace(" ", "")
    guest.run("sysctl net.core.netdev_budget=1 net.core.dev_weight=1")
    try:
        check_safety_case(case, *ports, seconds=scaled(SECONDS))
    finally:
        guest.run("sysctl " + " ".join(budget.split()))


def test_carrier_that_comes_while_the_link_is_added(guest):
    guest.run("modprobe srxe && ip link add near up type veth peer far")
    for _ in range(3):
        # The driver opens its socket just before it first looks at the carrier.
        guest.run(f"""set -e
            bound() {{ read -rd '' table </proc/net/udp; [[ $table = *:{ROCE_PORT:X}* ]]; }}
            while bound; do sleep 0.1; done
            {{ until bound; do :; done; echo link set far up; }} | ip -batch - &
            sleep 0.5
            rdma link add racer type srxe netdev near
            wait $!""")
        watcher = guest.start("stdbuf -oL ibv_asyncwatch -d racer >/run/events")
        guest.wait_until("grep 'event FD' /run/events")
        guest.run("ip link set far down")
        guest.wait_until("grep IBV_EVENT_PORT_ERR /run/events")
        watcher.kill()
        guest.run("rm /run/events && rdma link delete racer")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A device can go in mid-traffic while a process holds it, and unloading leaves nothing."""

import pytest

from lab.device import MODULES
from verbs.network import (
    LEFT,
    ROCE_PORT,
    between_guests,
    on_dummy,
    on_eth0,
    over_veth,
    roce_sockets,
    set_shortcut,
)
from verbs.programs import check_traffic, hold_through, start_traffic

ENDLESS = 10**9
VETH_REMOVALS = {
    "link_deleted": "rdma link delete {device}",
    "netdev_deleted": f"ip -n {LEFT} link delete {LEFT}",
    "netdev_moved": f"ip -n {LEFT} link set {LEFT} netns 1",
    "namespace_deleted": f"ip netns delete {LEFT}",
    "module_unloaded": "rmmod {module}",
}
ETH0_REMOVALS = {
    "link_deleted": VETH_REMOVALS["link_deleted"],
    "nic_replugged": """nic=$(basename "$(readlink -f /sys/class/net/eth0/device)")
        for action in unbind bind; do echo "$nic" >/sys/bus/virtio/drivers/virtio_net/$action; done
    """,
}


def removal_script(removal, port, driver):
    """Also unloads the module, so that the holder goes on with the driver's code gone."""
    name, module = port.device.name, MODULES[driver]
    return f"""{removal.format(device=name, module=module)}
        while [ -e /sys/class/infiniband/{name} ]; do sleep 0.1; done
        [ ! -e /sys/module/{module} ] || rmmod {module}"""


def leftovers(guest):
    # An allocation that outlives its module shows a bare address in place of its caller's name.
    return guest.run("""
        find /sys/class/infiniband/ /sys/class/infiniband_verbs/ -mindepth 1 -type l
        ls /sys/module /sys/bus/workqueue/devices /sys/kernel/slab | grep rxe
        ps -eo comm:64 | grep -E '^(kworker/R-)?s?rxe'
        awk '$3 ~ /^0x/' /proc/vmallocinfo""").stdout.splitlines() + roce_sockets(guest)


@pytest.fixture
def leaves_nothing(guest):
    before = set(leftovers(guest))
    yield
    assert set(leftovers(guest)) <= before


pytestmark = pytest.mark.usefixtures("leaves_nothing")


@pytest.mark.parametrize("removal", VETH_REMOVALS)
def test_between_namespaces(guest, driver, removal):
    near, far = over_veth(guest, [driver, driver])
    hold_through(removal_script(VETH_REMOVALS[removal], near, driver), near, far)


@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_within_one_device(guest, driver, shortcut):
    port = on_dummy(guest, driver)
    set_shortcut(port, shortcut)
    hold_through(removal_script("ip link delete dummy7", port, driver), port)


@pytest.mark.parametrize("removal", ETH0_REMOVALS)
def test_between_guests(pair, driver, removal):
    port, peer = between_guests(pair, [driver, driver])
    jobs = start_traffic(port, peer, "rc", ENDLESS)
    while port.packets_received() < 500:
        assert [job.poll() for job in jobs] == [None, None], [job.stdout for job in jobs]
    hold_through(removal_script(ETH0_REMOVALS[removal], port, driver), port)
    for job in jobs:
        job.kill()
        assert "wrong data" not in job.stdout


def test_socket_goes_with_the_last_device_and_comes_back(pair, driver):
    guest = pair[0]
    port, peer = between_guests(pair, [driver, driver])
    second = on_dummy(guest, driver)
    guest.run(f"rdma link delete {second.device.name}")
    check_traffic(port, peer, rounds=1)
    guest.run(f"rdma link delete {port.device.name}")
    guest.wait_until("! ss -Huan sport 4791 | grep .")
    port = on_eth0(guest, driver)
    assert roce_sockets(guest)
    check_traffic(port, peer, rounds=1)
    guest.run(f"rdma link delete {port.device.name} && rmmod {MODULES[driver]}")


def test_module_unloads_while_its_packets_are_stuck_in_a_queue(guest, driver):
    near, far = over_veth(guest, [driver, driver])
    tc = f"tc -n {LEFT}"
    guest.run(f"""set -e
        {tc} qdisc add dev {LEFT} root handle 1: prio
        {tc} qdisc add dev {LEFT} parent 1:3 tbf rate 8bit burst 1200 limit 1mb
        {tc} filter add dev {LEFT} parent 1: protocol ip u32 \\
            match ip dport {ROCE_PORT} 0xffff flowid 1:3""")
    jobs = start_traffic(near, far, "rc", ENDLESS)
    stuck = f"{tc} -s qdisc show dev {LEFT} | grep -E 'backlog [0-9]+K?b [1-9][0-9]*p'"
    guest.wait_until(stuck)
    guest.run(f"rmmod {MODULES[driver]}")
    guest.run(stuck)
    # Freeing them must not call into the module either.
    guest.run(f"{tc} qdisc delete dev {LEFT} root")
    for job in jobs:
        job.kill()

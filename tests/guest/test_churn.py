# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Devices, netdevs, addresses and the module come and go under traffic, hundreds of times."""

import pytest
from test_teardown import ENDLESS, VETH_REMOVALS, leftovers

from verbs.network import LEFT, PRIVATE_ADDRESSES, over_veth
from verbs.programs import TIMEOUT, check_traffic, start_traffic

pytestmark = [pytest.mark.soak, pytest.mark.cluster(guests=1)]

ROUNDS = 200
# Each leaves things as it found them. 576 is too small for the packets, and for IPv6.
CHANGES = {
    "mtu": "for mtu in 576 9000 1500; do {ip} link set {netdev} mtu $mtu; done",
    "address": "{ip} address flush dev {netdev} && {ip} address add {address}/24 dev {netdev}",
    "link_state": "{ip} link set {netdev} down && {ip} link set {netdev} up",
}
# Under the sanitizers each step takes long, so a round rebuilds only what the last one removed.
# Two children of one parent, unlike the ends of a veth, can go one at a time.
PARENT = f"""set -e
    ip link add parent up type dummy
    ip link add far up link parent type macvlan mode bridge
    ip address add {PRIVATE_ADDRESSES[4].format(2)}/24 dev far"""
ADD_NAMESPACE = f"ip netns add {LEFT}"
ADD_NETDEV = f"""ip link add {LEFT} address 2:0:0:0:0:1 netns {LEFT} link parent \\
    type macvlan mode bridge"""
CONFIGURE = f"""ip -n {LEFT} -batch - <<<"link set {LEFT} up
    address add {PRIVATE_ADDRESSES[4].format(1)}/24 dev {LEFT}" """
ADD_FAR = "rdma link add far type srxe netdev far"
REPAIRS = {
    "link_deleted": [],
    "netdev_deleted": [ADD_NETDEV, CONFIGURE],
    "netdev_moved": [f"ip link set {LEFT} netns {LEFT}", CONFIGURE],
    "namespace_deleted": [ADD_NAMESPACE, ADD_NETDEV, CONFIGURE],
    "module_unloaded": [ADD_FAR],
}
ROUND = f"""set -e
    nsenter --net=/run/netns/{LEFT} rdma link add near type srxe netdev {LEFT}
    for device in near far; do
        until [[ $(</sys/class/infiniband/$device/ports/1/gids/1) == *:ffff:* ]]; do sleep 0.1; done
    done
    verbs_holder -d near -g 1 -D far -G 1 bash -ec '{{removal}}
        while [ -e /sys/class/infiniband/near ]; do sleep 0.1; done'"""


@pytest.mark.parametrize("removal", VETH_REMOVALS)
def test_removal(guest, scaled, removal):
    before = set(leftovers(guest))
    guest.run("\n".join([PARENT, ADD_FAR, ADD_NAMESPACE, ADD_NETDEV, CONFIGURE]))
    one_round = ROUND.format(removal=VETH_REMOVALS[removal].format(device="near", module="srxe"))
    for _ in range(scaled(ROUNDS)):
        guest.run("\n".join([one_round, *REPAIRS[removal]]), TIMEOUT)
        guest.check_kernel_log()
    guest.run("rmmod srxe")
    assert set(leftovers(guest)) <= before


@pytest.mark.parametrize("change", CHANGES)
def test_connection_outlasts_changes(guest, scaled, change):
    ports = over_veth(guest, ["srxe", "srxe"])
    jobs = start_traffic(*ports, "rc", ENDLESS, ack_timeout=20)

    def wait_for_progress():
        enough = ports[0].packets_received() + 50
        while ports[0].packets_received() < enough:
            assert [job.poll() for job in jobs] == [None, None], [job.stdout for job in jobs]

    for number in range(scaled(ROUNDS)):
        wait_for_progress()
        port = ports[number % 2]
        names = {"ip": f"ip -n {port.netns}", "netdev": port.netns, "address": port.address}
        guest.run(CHANGES[change].format(**names), TIMEOUT)
    wait_for_progress()
    for job in jobs:
        job.kill()
        assert "wrong data" not in job.stdout
    check_traffic(*(port.at(port.address) for port in ports), rounds=1)

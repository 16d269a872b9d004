# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Devices, netdevs, addresses and the module come and go under traffic, hundreds of times."""

import pytest
from test_teardown import ENDLESS, VETH_REMOVALS, leftovers, removal_script

from verbs.network import LEFT, over_veth
from verbs.programs import TIMEOUT, check_traffic, hold_through, start_traffic

pytestmark = pytest.mark.soak

ROUNDS = 200
# Each leaves things as it found them. 576 is too small for the packets, and for IPv6.
CHANGES = {
    "mtu": "for mtu in 576 9000 1500; do {ip} link set {netdev} mtu $mtu; done",
    "address": "{ip} address flush dev {netdev} && {ip} address add {address}/24 dev {netdev}",
    "link_state": "{ip} link set {netdev} down && {ip} link set {netdev} up",
}


@pytest.mark.parametrize("removal", VETH_REMOVALS)
def test_removal(guest, scaled, removal):
    before = set(leftovers(guest))
    for _ in range(scaled(ROUNDS)):
        near, far = over_veth(guest, ["srxe", "srxe"])
        hold_through(removal_script(VETH_REMOVALS[removal], near, "srxe"), near, far)
        guest.run(f"ip -all netns delete; ip link delete {LEFT} || true")
        guest.check_kernel_log()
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

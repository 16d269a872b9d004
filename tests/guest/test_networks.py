# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Networks that people have. test_netdev.py has the VLAN, the plain bond and namespaces."""

import pytest
import stock_tools

from lab.device import Device
from verbs.network import ROCE_PORT, Port, between_guests, give_address, on_eth0, set_shortcut
from verbs.programs import check_traffic, finish_traffic, start_traffic

ROUNDS = 2


def check_both_ways_to_connect(client, server):
    check_traffic(client, server, rounds=ROUNDS)
    stock_tools.rping(client, server)


def traffic_through(script, client, server, rounds=4):
    """Runs bash text in the server's guest, while a filter holds a transfer up in the middle."""
    client.guest.run(f"""nft 'add table inet hold
        add chain inet hold in {{ type filter hook input priority 0; }}
        add rule inet hold in udp dport {ROCE_PORT} numgen inc mod 1000000 > 20 counter drop'""")
    jobs = start_traffic(client, server, "rc", rounds, ack_timeout=19)
    client.guest.wait_until("nft list table inet hold | grep 'packets [1-9]'")
    server.guest.run(f"set -e; {script}")
    client.guest.run("nft delete table inet hold")
    finish_traffic(jobs, rounds)


def sent_bytes(guest, netdev):
    return int(guest.run(f"cat /sys/class/net/{netdev}/statistics/tx_bytes").stdout)


def test_bond_through_a_failover(pair, driver):
    """The bond's two cables lead to a switch, which is a bridge on eth0."""
    near, far = pair
    near.run("""set -e
        ip address flush eth0
        ip link add switch up type bridge && ip link set eth0 master switch
        ip link add bonded type bond mode active-backup miimon 50
        for n in 1 2; do
            ip link add leg$n type veth peer cable$n && ip link set cable$n up master switch
            ip link set leg$n master bonded
        done""")
    bond = Port.add(near, driver, give_address(near, "bonded", 1), "bonded")
    peer = Port.add(far, driver, give_address(far, "eth0", 2))
    near.wait_until("grep -x leg1 /sys/class/net/bonded/bonding/active_slave")
    traffic_through("ip link set cable1 down", peer, bond)
    assert sent_bytes(near, "leg1") > 1000 and sent_bytes(near, "leg2") > 100000
    # The core fills the GID table anew, in another order.
    check_both_ways_to_connect(bond.at(bond.address), peer)


@pytest.mark.parametrize("netdev", ["bridged", "eth0"])
def test_bridge(pair, driver, netdev):
    """The address is the bridge's, whether the device is on the bridge or on its port."""
    near, far = pair
    near.run("ip link add bridged type bridge && ip link set eth0 master bridged")
    bridge = Port.add(near, driver, give_address(near, "bridged", 1), netdev)
    check_both_ways_to_connect(bridge, Port.add(far, driver, give_address(far, "eth0", 2)))


@pytest.mark.parametrize("family", [4, 6])
def test_through_a_router(pair, driver, family):
    """The far guest routes to a namespace, and has no device outside it."""
    near, far = pair
    gateway = far.ip4 if family == 4 else far.ip6
    far.run("""set -e
        ip netns add beyond && ip -n beyond link set lo up
        ip link add inward type veth peer outward netns beyond""")
    router = give_address(far, "inward", 1, family)
    address = give_address(far, "outward", 2, family, "beyond")
    forward = "net.ipv4.conf.{}.forwarding" if family == 4 else "net.ipv6.conf.all.forwarding"
    switches = " ".join(f"{forward.format(netdev)}={{0}}" for netdev in ("eth0", "inward"))
    far.run(f"ip -n beyond route add default via {router} && sysctl {switches.format(1)}")
    try:
        near.run(f"ip route add {address} via {gateway}")
        ports = on_eth0(near, driver, family), Port.add(far, driver, address, "outward", "beyond")
        check_both_ways_to_connect(*ports)
        check_traffic(*ports, "ud", rounds=ROUNDS)
    finally:
        far.run(f"sysctl {switches.format(0)}")


@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_several_devices_on_one_host(pair, driver, shortcut):
    """Two of them share a cable. The kernel answers its own ARP requests only with accept_local."""
    outer, remote = between_guests(pair, [driver, driver])
    guest = outer.guest
    guest.run("ip link add end1 type veth peer end2")
    guest.run("sysctl net.ipv4.conf.end{1,2}.accept_local=1")
    addresses = {f"end{n}": give_address(guest, f"end{n}", n) for n in (1, 2)}
    ends = [Port.add(guest, driver, address, netdev) for netdev, address in addresses.items()]
    set_shortcut(outer, shortcut)
    check_traffic(*ends, rounds=ROUNDS)
    counter = "local_bytes" if shortcut else "rx_bytes"
    assert all(port.device.counters()[counter] for port in ends)
    stock_tools.cm_example("ucmatose", *ends)
    traffic_through(f"rdma link delete {ends[0].device.name}", remote, outer)


def test_address_change(pair, driver):
    moving, peer = between_guests(pair, [driver, driver])
    guest = moving.guest
    renew = f"ip address del {guest.ip4}/24 dev eth0; ip address add {guest.ip4}/24 dev eth0"
    traffic_through(renew, peer, moving)
    guest.run("ip -4 address flush eth0 && ip address add 192.0.2.77/24 dev eth0")
    check_both_ways_to_connect(peer, moving.at("192.0.2.77"))
    assert f"::ffff:{guest.ip4}," not in guest.run("ibv_devinfo -v").stdout


def test_rename(pair, driver):
    port, peer = between_guests(pair, [driver, driver])
    # Before Linux 6.2 an interface must be down to be renamed.
    rename = "ip link set {0} down; ip link set {0} name {1} up"
    try:
        traffic_through(rename.format("eth0", "uplink"), peer, port)
        assert "netdev uplink" in port.guest.run("rdma link").stdout
        check_both_ways_to_connect(peer, port.at(port.address))
    finally:
        port.guest.run(rename.format("uplink", "eth0"))
    port.guest.run(f"rdma dev set {port.device.name} name srxe_renamed")
    renamed = Device(port.guest, "srxe_renamed")
    check_both_ways_to_connect(peer, Port(renamed, port.address, 0).at(port.address))

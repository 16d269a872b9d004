# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The port follows its netdev, and traffic flows over every kind of netdev."""

import json
import re

import pytest
import stock_tools

from lab.device import Device
from verbs.network import (
    LEFT,
    Port,
    between_guests,
    give_address,
    on_dummy,
    on_eth0,
    over_veth,
    set_shortcut,
)
from verbs.programs import check_cases, check_traffic, finish_traffic, start_traffic

SERVICES = ("rc", "uc", "ud")


def link_local_address(guest):
    (netdev,) = json.loads(guest.run("ip -j -6 address show dev eth0 scope link").stdout)
    return next(entry["local"] for entry in netdev["addr_info"] if entry)


def test_port_state_and_events_follow_the_link(guest, driver):
    port, peer = over_veth(guest, [driver, driver])
    # The far end of the veth takes away the carrier, the near end the whole interface.
    for side in (peer.netns, port.netns):
        stock_tools.check_port_events(port, side)
    check_traffic(port.at(port.address), peer, rounds=1)


def test_path_mtu_follows_the_netdev(guest, driver):
    port = on_dummy(guest, driver)
    # 1024 bytes of payload and the headers do not fit into 1050.
    for mtu, path_mtu in ((9000, 4096), (4096, 2048), (1050, 512), (576, 256), (1500, 1024)):
        guest.run(f"ip link set dummy7 mtu {mtu}")
        assert stock_tools.devinfo(port)["active_mtu"].startswith(f"{path_mtu} ")


def test_rc_outlasts_a_link_flap(guest, driver):
    rounds = 40
    port, peer = over_veth(guest, [driver, driver])
    jobs = start_traffic(port, peer, "rc", rounds, ack_timeout=19)
    while not port.packets_received():
        assert [job.poll() for job in jobs] == [None, None], [job.stdout for job in jobs]
    guest.run(f"ip -n {LEFT} link set {LEFT} down && ip -n {LEFT} link set {LEFT} up")
    finish_traffic(jobs, rounds)


@pytest.mark.parametrize(("family", "mtu"), [(4, 1500), (6, 9000)])
def test_namespaces_over_veth(guest, driver, family, mtu):
    ports = over_veth(guest, [driver, driver], family, mtu)
    for service in SERVICES:
        check_traffic(*ports, service)
    stock_tools.rping(*ports)
    assert all(port.packets_received() > 500 for port in ports)


@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_two_processes_on_one_device(guest, shortcut):
    port = on_eth0(guest, "srxe")
    set_shortcut(port, shortcut)
    check_traffic(port, port)
    counters = port.device.counters()
    used, unused = ("local_bytes", "rx_bytes") if shortcut else ("rx_bytes", "local_bytes")
    assert counters[used] > 1000000
    assert counters[unused] == 0
    for service in ("uc", "ud"):
        check_traffic(port, port, service)
    stock_tools.rping(port, port)


@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_lo(guest, driver, shortcut):
    loopback = Port.add(guest, driver, "127.0.0.1", "lo")
    set_shortcut(loopback, shortcut)
    for port in (loopback, loopback.at("::1")):
        check_cases(["transfer.rc_*", "transfer.ud_send"], port)


def test_counters_say_why_packets_were_dropped(guest):
    port, peer = over_veth(guest, ["srxe", "srxe"])
    causes = {
        "datagram.wrong_qkey_is_dropped": ["drop_qkey"],
        "datagram.datagram_for_a_connected_qp_is_dropped": ["drop_wrong_service"],
        "requests.peer_is_not_ready_failed_or_gone": ["drop_qp_state", "drop_no_qp"],
    }
    for case, counters in causes.items():
        assert not any(peer.device.counters()[name] for name in counters)
        check_cases([case], port, peer)
        assert all(peer.device.counters()[name] for name in counters)


def test_vlan_above_the_netdev(pair, driver):
    ports = []
    for guest in pair:
        port = on_eth0(guest, driver)
        guest.run("ip link add tagged link eth0 type vlan id 7")
        ports.append(port.at(give_address(guest, "tagged", guest.node)))
    check_traffic(*ports)
    stock_tools.rping(*ports)
    tagged = pair[0].run("cat /sys/class/net/tagged/statistics/rx_bytes").stdout
    assert int(tagged) > 500000


def test_bond(pair, driver):
    ports = []
    for guest in pair:
        guest.run("""set -e
            ip link add bonded type bond mode active-backup
            ip link set eth0 down && ip address flush eth0 && ip link set eth0 master bonded""")
        ports.append(Port.add(guest, driver, give_address(guest, "bonded", guest.node), "bonded"))
    check_traffic(*ports)
    stock_tools.rping(*ports)


def test_gid_index_0(pair, driver):
    ports = between_guests(pair, [driver, driver])
    for port in ports:
        assert port.device.gid_index(link_local_address(port.guest)) == 0
    # The processes still meet on the IPv4 address.
    ports = [Port(port.device, port.address, 0) for port in ports]
    for service in SERVICES:
        check_traffic(*ports, service, rounds=2)


@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_gid_index_0_without_its_address_does_not_hang(guest, driver, shortcut):
    port = on_eth0(guest, driver)
    set_shortcut(port, shortcut)
    guest.run("ip -6 address flush dev eth0 scope link")
    command = f"ibv_rc_pingpong -d {port.device.name} -g 0 -c -n 5"
    server = guest.start(command)
    guest.wait_until(stock_tools.TCP_LISTENER)
    client = guest.run(f"{command} {guest.ip4}", check=False)
    output = client.stdout + client.stderr + server.wait(check=False).stderr
    assert re.search("5 iters in|Failed to modify QP to RTR|retry counter exceeded", output), output


def test_device_keeps_any_name_and_finds_its_provider(guest):
    for name in ("fabric", "rxe0"):
        guest.run(f"rdma link add {name} type srxe netdev eth0")
        device = Device(guest, name)
        # udev renames only a device that has a parent on a bus.
        assert guest.run(f"readlink -f /sys/class/infiniband/{name}").stdout.startswith(
            "/sys/devices/virtual/"
        )
        check_cases(["transfer.rc_send"], Port(device, guest.ip4, device.gid_index(guest.ip4)))
        guest.run(f"rdma link delete {name}")


def test_one_device_a_netdev(guest, driver):
    port = on_eth0(guest, driver)
    refusal = guest.run(f"rdma link add second type {driver} netdev eth0", check=False)
    assert "File exists" in refusal.stderr
    check_cases(["transfer.rc_send"], port)


def test_node_guids_differ_where_mac_addresses_do_not(guest):
    guest.run("for n in 7 8; do ip link add dummy$n up address 02:00:00:00:00:07 type dummy; done")
    names = [guest.add_link("srxe", netdev).name for netdev in ("dummy7", "dummy8")]
    guids = {guest.run(f"cat /sys/class/infiniband/{name}/node_guid").stdout for name in names}
    assert len(guids) == 2

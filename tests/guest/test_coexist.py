# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""srxe beside rxe: on the two ends of a wire, and in one kernel."""

import pytest
import stock_tools

from verbs.network import PATH_MTUS, RIGHT, Port, between_guests, give_address, on_eth0, over_veth
from verbs.programs import check_cases, check_traffic

soak = pytest.mark.soak
MODULES = {"srxe": "srxe", "rxe": "rdma_rxe"}
# Several packets, the last one padded.
ODD_SIZE = 65537

each_wire_and_direction = pytest.mark.parametrize(
    ("client", "family", "mtu"),
    [
        ("own", 4, 1500),
        ("rxe", 6, 9000),
        pytest.param("own", 6, 9000, marks=soak),
        pytest.param("rxe", 4, 1500, marks=soak),
    ],
)
either_first = pytest.mark.parametrize(("first", "second"), [("srxe", "rxe"), ("rxe", "srxe")])


@pytest.fixture
def ports(pair, driver, client, family, mtu):
    drivers = [driver, "rxe"] if client == "own" else ["rxe", driver]
    return between_guests(pair, drivers, family, mtu)


@each_wire_and_direction
def test_rdma_core_tools_and_checked_traffic(ports, mtu):
    stock_tools.rdma_core_tools(*ports, PATH_MTUS[mtu])
    for service in ("rc", "uc", "ud"):
        check_traffic(*ports, service)


@each_wire_and_direction
@pytest.mark.parametrize("size", [ODD_SIZE, pytest.param(None, id="every_size", marks=soak)])
def test_perftest(ports, mtu, size):
    for tool in stock_tools.PERFTESTS:
        stock_tools.perftest(tool, *ports, PATH_MTUS[mtu], size)


@either_first
def test_other_module_comes_and_goes(guest, first, second):
    staying, leaving = over_veth(guest, [first, second])
    for _ in range(2):
        check_traffic(staying, leaving, rounds=2)
        guest.run(f"rdma link delete {leaving.device.name} && rmmod {MODULES[second]}")
        check_cases(["transfer.rc_send"], staying)
        leaving = Port.add(guest, second, leaving.address, RIGHT, RIGHT)
    check_traffic(staying, leaving, rounds=2)


def test_unloading_srxe_removes_only_its_own_devices(guest):
    _, rxe = over_veth(guest, ["srxe", "rxe"])
    guest.run("rmmod srxe")
    assert guest.run("ls /sys/class/infiniband").stdout.split() == [rxe.device.name]
    check_cases(["transfer.rc_send"], rxe)


def test_link_is_refused_while_rxe_holds_the_port(pair):
    guest = pair[0]
    rxe, peer = between_guests(pair, ["rxe", "srxe"])
    guest.run("ip link add dummy7 type dummy")
    give_address(guest, "dummy7", 1)
    for netdev in ("eth0", "dummy7"):
        refusal = guest.run(f"rdma link add srxe0 type srxe netdev {netdev}", check=False)
        assert "Address already in use" in refusal.stderr
    assert "4791" in guest.run("dmesg | grep srxe | tail -1").stdout
    assert guest.run("ls /sys/class/infiniband").stdout.split() == [rxe.device.name]
    check_traffic(rxe, peer, rounds=2)

    guest.run(f"rdma link delete {rxe.device.name} && rmmod rdma_rxe")
    check_traffic(on_eth0(guest, "srxe"), peer, rounds=2)

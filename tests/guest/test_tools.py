# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs and the data-checking traffic program, between two guests."""

import pytest
import stock_tools

from verbs.network import PATH_MTUS, between_guests
from verbs.programs import check_traffic

WIRES = [(4, 1500), (6, 9000), (6, 1500), (4, 9000)]
every_wire = pytest.mark.parametrize(("family", "mtu"), WIRES)


def perftest_matrix():
    """Every size takes long under emulation, so the short run gives each tool one wire."""
    quick = dict(zip(stock_tools.PERFTESTS, [*WIRES, WIRES[3], WIRES[1]], strict=True))
    return [
        pytest.param(tool, *wire, marks=[] if wire == quick[tool] else pytest.mark.soak)
        for tool in stock_tools.PERFTESTS
        for wire in WIRES
    ]


@pytest.fixture
def ports(pair, driver, family, mtu):
    return between_guests(pair, [driver, driver], family, mtu)


@every_wire
def test_rdma_core_tools(ports, mtu):
    info = stock_tools.devinfo(ports[0])
    assert info["state"].startswith("PORT_ACTIVE")
    assert info["link_layer"] == "Ethernet"
    assert info["active_mtu"].startswith(f"{PATH_MTUS[mtu]} ")
    assert info[f"GID[{ports[0].gid_index:3}]"].endswith(f"{ports[0].address}, RoCE v2")
    stock_tools.rdma_core_tools(*ports, PATH_MTUS[mtu])


@pytest.mark.parametrize(("tool", "family", "mtu"), perftest_matrix())
def test_perftest_with_every_size(ports, tool, mtu):
    stock_tools.perftest(tool, *ports, PATH_MTUS[mtu])


@every_wire
def test_checked_traffic(ports, family, mtu):
    for service in ("rc", "uc", "ud"):
        check_traffic(*ports, service, seed=family * mtu)


@pytest.mark.parametrize(("family", "mtu"), WIRES[:2])
def test_checked_multicast(ports):
    check_traffic(*ports, "multicast")


@pytest.mark.parametrize(("family", "mtu"), WIRES[:1])
@pytest.mark.parametrize("rounds", [2, pytest.param(50, marks=pytest.mark.soak)])
def test_connection_churn_leaves_no_objects(ports, rounds):
    def objects():
        return [port.guest.run("rdma resource show").stdout for port in ports]

    before = objects()
    for _ in range(rounds):
        stock_tools.cm_example("ucmatose", *ports, connections=16)
    assert objects() == before

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A little of everything on each kernel, in guests with two processors so that races can show."""

import pytest
import stock_tools

from lab import Cluster
from verbs.network import (
    between_guests,
    impair_arrivals,
    on_eth0,
    over_veth,
    roce_sockets,
    set_shortcut,
)
from verbs.programs import CASES, check_cases, check_traffic, hold_through, run_cases

pytestmark = pytest.mark.no_sanitizer

PLACEMENT = "placement."
SMALL_CASES = [case for case in CASES if not case.startswith(("large.", PLACEMENT))]


@pytest.fixture(scope="module", params=["6.1", "6.12", "7.3"])
def booted(request, shared_clusters):
    shared_clusters.discard()
    with Cluster(kernel=request.param, cpus=2) as cluster:
        yield cluster


@pytest.fixture
def cluster(booted):
    yield booted
    booted.reset()
    booted.check_kernel_logs()


def test_verbs(guest, driver):
    check_cases(SMALL_CASES, on_eth0(guest, driver))


def test_threads_and_paging_over_packets(guest, driver):
    port = on_eth0(guest, driver, family=6)
    set_shortcut(port, False)
    check_cases(["ordering.*", "odp.*", "multicast.*", "applications.qps_*"], port, extended=True)


def test_atomic_write_and_flush_are_offered_where_the_kernel_has_them(cluster, guest, driver):
    outcomes = run_cases([f"{PLACEMENT}*"], on_eth0(guest, driver))
    expected = "unsupported" if cluster.kernel == "6.1" else "passed"
    assert {outcome.verdict for outcome in outcomes.values()} == {expected}, outcomes


@pytest.mark.parametrize(("family", "mtu"), [(4, 1500), (6, 9000)])
def test_between_guests(pair, driver, family, mtu):
    ports = between_guests(pair, [driver, driver], family, mtu)
    stock_tools.rping(*ports)
    for service in ("uc", "multicast"):
        check_traffic(*ports, service, rounds=2)
    for guest in pair:
        impair_arrivals(guest)
    check_traffic(*ports, rounds=4)


def test_with_rxe(pair, driver):
    ports = between_guests(pair, [driver, "rxe"])
    stock_tools.rping(*ports)
    check_traffic(*ports, rounds=2)


def test_long_messages_stay_in_order_beside_an_idle_processor(guest):
    port, peer = over_veth(guest, ["srxe", "srxe"])

    def start(end, *more):
        words = f"-d {end.device.name} -g {end.gid_index} address={peer.address} {' '.join(more)}"
        settings = "qp=uc op=write size=4194304 depth=2 milliseconds=500"
        return guest.start(end.inside(f"taskset -c 0 bench_verbs {words} {settings}"))

    for job in [start(peer, "serve=1"), start(port)]:
        job.wait(120)
    counters = peer.device.counters()
    assert counters["rx_packets"] > 8192
    assert (counters["drop_out_of_order"], counters["drop_backlog"]) == (0, 0)


def test_namespaces_port_state_and_removal(guest):
    port, peer = over_veth(guest, ["srxe", "srxe"])
    stock_tools.rping(port, peer)
    check_traffic(port, peer)
    stock_tools.check_port_events(port, peer.netns)
    hold_through(f"rdma link delete {port.device.name} && rmmod srxe", port, peer)
    assert not roce_sockets(guest)

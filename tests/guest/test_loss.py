# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RC delivers everything once and in order over a wire that loses, reorders and repeats."""

import json

import pytest

from verbs.network import BAD_WIRE, between_guests, impair_arrivals
from verbs.programs import check_traffic

# A quarter of a second a try: rxe recovers a lost last packet only by this timeout.
ACK_TIMEOUT = 16


def check_over_impaired_wire(ports, netem, rounds, seed=1, service="rc"):
    for port in ports:
        impair_arrivals(port.guest, netem)
    check_traffic(*ports, service, rounds, seed=seed, ack_timeout=ACK_TIMEOUT)


def dropped(port):
    (qdisc,) = json.loads(port.guest.run("tc -j -s qdisc show dev impaired").stdout)
    return qdisc["drops"]


@pytest.mark.parametrize(("family", "mtu"), [(4, 1500), (6, 9000)])
@pytest.mark.parametrize("rounds", [20, pytest.param(1000, marks=pytest.mark.soak)])
def test_loss_reordering_and_duplication(pair, driver, family, mtu, rounds):
    ports = between_guests(pair, [driver, driver], family, mtu)
    check_over_impaired_wire(ports, BAD_WIRE, rounds, seed=family)
    for port in ports:
        assert dropped(port) > 0
        counters = port.device.counters()
        assert counters["duplicate_request"] > 0
        assert counters["out_of_sequence" if driver == "srxe" else "out_of_seq_request"] > 0


@pytest.mark.parametrize("rounds", [4, pytest.param(200, marks=pytest.mark.soak)])
def test_bad_wire_to_rxe(pair, driver, rounds):
    ports = between_guests(pair, [driver, "rxe"])
    # On such a wire rxe stalls in its own reads, even with another rxe as its peer.
    check_over_impaired_wire(ports, BAD_WIRE, rounds, service="rc-push")
    assert all(dropped(port) > 0 for port in ports)


def test_every_packet_twice(pair, driver):
    ports = between_guests(pair, [driver, driver])
    check_over_impaired_wire(ports, "duplicate 100%", rounds=6)
    assert all(port.device.counters()["duplicate_request"] > 100 for port in ports)


def test_corrupted_packets_never_reach_memory(pair):
    ports = between_guests(pair, ["srxe", "srxe"])
    check_over_impaired_wire(ports, "corrupt 3%", rounds=6)
    assert all(port.device.counters()["drop_icrc"] > 0 for port in ports)

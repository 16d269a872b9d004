# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`srxe top`, against the counters that it makes rates of."""

import json
import math

from srxe_tool import PROBLEM, SPOIL_ICRC, add_chain, add_links, start_pair


def reports(guest, count):
    lines = guest.run(f"srxe top --json -n {count}").stdout.splitlines()
    assert len(lines) == count
    return [json.loads(line) for line in lines]


def program_qp(report):
    (qp,) = [qp for qp in report["ports"][0]["qps"] if qp["program"] == "rping"]
    return qp


def test_rates_resends_and_drops(pair):
    a, b = pair
    device = add_links(pair)[0]
    add_chain(a, "ip flaw", "icrc", "input", f"udp dport 4791 numgen inc mod 10 0 {SPOIL_ICRC}")
    start_pair(b, f"rping -s -a {b.ip4}", a, f"rping -c -a {b.ip4}")
    a.wait_until(r"srxe top -n 1 | grep -E '^  drop_icrc +[1-9]\S*/s'")
    b.wait_until(r"srxe top -n 1 | grep -E '^  resent_packets +[1-9]\S*/s'")
    a.wait_until(r"srxe top -n 1 | grep -E ' RC +RTS +rping [0-9]+ +[1-9]\S* +[1-9]'")

    first, second = reports(a, 2)
    seconds = second["interval_ms"] / 1000
    (before,), (port,) = first["ports"], second["ports"]
    assert port["counters"].keys() == device.counters().keys()
    for name, value in port["counters"].items():
        growth = value - before["counters"][name]
        assert math.isclose(port["rates"][name], growth / seconds, abs_tol=1)
    qp = program_qp(second)
    assert (qp["type"], qp["state"]) == ("RC", "RTS")
    growth = qp["tx_bytes"] - program_qp(first)["tx_bytes"]
    assert math.isclose(qp["rates"]["tx_bytes"], growth / seconds, abs_tol=1)


def test_devices_come_and_go(guest):
    assert guest.run("srxe top", check=False).returncode == PROBLEM
    device = guest.add_link()
    job = guest.start("srxe top --json >/run/top")
    guest.wait_until(f"tail -n 1 /run/top | grep {device.name}")
    guest.run(f"rdma link delete {device.name}")
    guest.wait_until("""tail -n 1 /run/top | grep -F '"ports":[]'""")
    other = guest.add_link("rxe")
    guest.wait_until(f"tail -n 1 /run/top | grep '{other.name}.*sent_pkts'")
    assert job.poll() is None
    guest.run("rm /run/top")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The driver says why it refuses, what it drops, and what each QP is doing."""

import json
import re

import pytest

from fault.subject import run_subject, subject_command
from fault.tracing import tracing
from verbs.network import on_eth0, set_shortcut

SHOW = '!for qp in $A $B; do rdma -j -dd resource show qp link srxe0/1 lqpn $qp; done'


@pytest.fixture
def port(guest):
    return on_eth0(guest, "srxe")


def logged(guest, script):
    """Returns the driver's lines from while the script ran."""
    log = guest.run(f"echo start of the test >/dev/kmsg\n{script}\ndmesg -t").stdout
    return [line for line in log.split("start of the test")[-1].splitlines() if "srxe" in line]


def shown(lines):
    """The driver's attributes of each QP that SHOW has listed."""
    qps = [json.loads(line[1:]) for line in lines if line.startswith("[")]
    return [{key.removeprefix("drv_"): value for key, value in qp.items()} for qp in qps]


def test_a_refused_link_leaves_one_line_and_a_flood_leaves_few(guest, port):
    guest.run("ip link add spare type dummy && ip link add tagged link eth0 type vlan id 7")
    reasons = {
        "other type srxe netdev eth0": "it already has an srxe device",
        "srxe0 type srxe netdev spare": "the name is taken",
        "other type srxe netdev tagged": "add the link on its parent",
    }
    for words, reason in reasons.items():
        (line,) = logged(guest, f"! rdma link add {words}")
        assert reason in line
    flood = "yes link add other type srxe netdev tagged | head -100 | rdma -force -batch -"
    assert len(logged(guest, flood)) < 50


def test_a_refused_transition_leaves_one_line(guest, port):
    lines = logged(guest, subject_command(port, "misconfigure"))
    assert [re.sub(r".*QP \d+ cannot go from ", "", line) for line in lines] == [
        "RESET to RTS: no such transition, or attr_mask is wrong in several attributes for this"
        " QP type",
        "RESET to INIT: attr_mask lacks IBV_QP_ACCESS_FLAGS",
        "RESET to INIT: attr_mask must not have IBV_QP_QKEY",
        "RESET to INIT: pkey_index must be 0",
    ]


def test_a_qp_shows_its_counts_and_state(port):
    for shortcut, path in ((True, "shortcut"), (False, "wire")):
        set_shortcut(port, shortcut)
        a, b = shown(run_subject(port, "uc", "send", "send", SHOW))
        assert (a["tx_packets"], a["tx_bytes"], a["rx_packets"], a["path"]) == (10, 10000, 0, path)
        assert (b["rx_packets"], b["rx_bytes"], b["tx_packets"]) == (10, 10000, 0)
        assert (a["dropped_packets"], b["dropped_packets"], a["resent_packets"]) == (0, 0, 0)

    resent = "!until rdma -dd resource show qp | grep -q 'resent_packets [1-9]'; do :; done"
    lose_all = "!srxe fault add drop --qp $A"
    a, b = shown(run_subject(port, "rc", lose_all, "post", resent, SHOW))
    assert (a["in_flight"], a["open_requests"], a["last_drop"]) == (5, 1, "drop_fault")
    assert (a["unanswered_psn"] + 5) % (1 << 24) == a["sq-psn"]
    assert a["dropped_packets"] > 5 and a["resent_packets"] > 0 and b["rx_packets"] == 0

    a, b = shown(run_subject(port, "rc", "write-out-of-range", SHOW))
    assert a["failure"] == "the peer refused the rkey or range"
    assert b["failure"] == "the range reaches outside what the key grants"
    assert b["dropped_packets"] >= port.device.counters()["drop_refused"] == 1


def test_tracepoints_tell_a_connections_story(guest, port):
    with tracing(guest) as events:
        steps = ["!srxe fault add drop --qp $A --nth 2", "send", "write-out-of-range"]
        a, b = run_subject(port, "rc", "!echo $A $B", *steps)[0].split()

    def of(name, qpn, **fields):
        wanted = {"name": name, "dev": "srxe0", "qpn": qpn, **fields}
        return [event for event in events if wanted.items() <= event.items()]

    changes = of("srxe_qp_state", b)
    assert [(change["from"], change["to"], change["vendor_err"]) for change in changes] == [
        ("RESET", "INIT", "0"), ("INIT", "RTR", "0"), ("RTR", "RTS", "0"), ("RTS", "ERR", "4"),
    ]
    first = of("srxe_tx", a, op="send")[0]
    assert (first["packets"], first["bytes"]) == ("5", "5000")
    psns = [str((int(first["psn"]) + n) % (1 << 24)) for n in range(5)]
    assert {event["psn"] for event in of("srxe_rx", b, op="send")} == set(psns)
    assert [event["psn"] for event in of("srxe_fault", a)] == [psns[1]]
    assert len(of("srxe_drop", a, reason="drop_fault", packets="1")) == 1
    assert of("srxe_resend", a, psn=psns[1])
    assert of("srxe_rx", a, op="ack", psn=psns[1], syndrome="0x60")


def test_multicast_that_no_qp_wants_is_counted(guest, port):
    guest.run("ip address add 233.252.0.1/32 dev eth0 autojoin")
    run_subject(port, "ud", "send-to-group")
    guest.wait_until("grep -x 1 /sys/class/infiniband/srxe0/ports/1/hw_counters/drop_no_qp")


def test_a_datagram_qp_follows_the_ports_mtu(port):
    grow, shrink = (f"!ip link set eth0 mtu {mtu}" for mtu in (9000, 1500))
    steps = ["ud", grow, "send-2000-bytes", shrink, "send-2000-bytes"]
    assert run_subject(port, *steps) == ["status 0", "status 1"]

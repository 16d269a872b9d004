# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each fault reaches a program as the verbs say, and only the programs that it is aimed at."""

import json
import re
import shlex
import signal

import pytest
import stock_tools

from fault.subject import TIMEOUT, run_subject, subject_command
from fault.tracing import tracing
from lab.host import REPO
from verbs.network import between_guests, on_dummy, on_eth0, set_shortcut
from verbs.programs import check_cases, check_traffic

ALL_NUMBERS = list(range(1, 31))
CLEAR = "!srxe fault clear"
QP_FATAL = "local work queue catastrophic error"
BAD_NETWORK = [
    "drop --probability 2%",
    "drop --probability 2% --direction in",
    "corrupt --probability 1%",
    "duplicate --probability 5% --direction both",
    "reorder --probability 5% --direction both",
    "delay --probability 2% --time 2ms --direction both",
    "rnr --probability 5%",
    "nak --code sequence --probability 1%",
    "late-read --probability 20% --time 1ms",
]


@pytest.fixture
def port(guest):
    return on_eth0(guest, "srxe")


def each_path(port):
    """Makes new QPs of one host talk through the shortcut, and then by packets."""
    for shortcut in (True, False):
        set_shortcut(port, shortcut)
        yield


def faults(guest):
    return json.loads(guest.run("srxe fault list --json").stdout)["faults"]


def add(fault):
    """A step of the subject."""
    return f"!srxe fault add {fault} >/dev/null"


def arrivals(port, fault, service="ud"):
    (line,) = run_subject(port, service, add(fault), "count", CLEAR, "recount")
    return [int(number) for number in line.split()]


def pingpong(port, client_fault, server_fault):
    """Returns the client's result. A server whose peer has failed would wait for ever."""

    def command(fault):
        prefix = f"srxe fault run {fault} --must-hit -- " if fault else ""
        return f"{prefix}ibv_rc_pingpong -g {port.gid_index} -e -c -r 30 -n 20 -s 3000"

    job = port.guest.start(command(server_fault))
    port.guest.wait_until(stock_tools.TCP_LISTENER)
    result = port.guest.run(f"{command(client_fault)} {port.address}", TIMEOUT, check=False)
    if result.returncode:
        job.kill()
    else:
        job.wait(TIMEOUT)
    return result


def failed_status(result):
    found = re.search(r"Failed status .* \((\d+)\)", result.stderr)
    assert found and result.returncode == 1, result
    return int(found[1])


def test_a_stock_program_gets_the_status_of_each_fault(guest, port):
    """In one guest, since the program gives a stalled peer less than two seconds."""
    set_shortcut(port, False)
    statuses = {
        ("drop --after 5", None): 12,
        ("corrupt --after 5", None): 12,
        ("delay --time 60s --opcode send --after 5", None): 12,
        ("port-down --nth 5", None): 12,
        ("qp-error --nth 5", None): 5,
        ("device-fatal --nth 5", None): 5,
        (None, "nak --code invalid --nth 5"): 9,
        (None, "nak --code access --nth 5"): 10,
        (None, "nak --code operation --nth 5"): 11,
        (None, "nak --code sequence --after 5"): 12,
    }
    for chosen, status in statuses.items():
        assert failed_status(pingpong(port, *chosen)) == status, chosen
    assert port.device.counters()["drop_icrc"] > 0
    log = guest.run("dmesg").stdout
    assert "a fault that was set on purpose" in log and "is set: qp-error" in log


def test_a_stock_program_rides_out_what_rc_repairs(port):
    """The two processes talk through the shortcut."""
    traces = {
        ("drop --opcode send-middle --nth 3", None): "resent_packets",
        ("corrupt --opcode send-last --nth 3", None): "drop_icrc",
        ("duplicate --opcode send --count 9", None): "duplicate_request",
        ("reorder --opcode send-first --count 9", None): "out_of_sequence",
        ("delay --time 500ms --opcode send-last --nth 1", None): "tail_probes",
        ("late-read --time 1ms", None): "fault_hits",
        (None, "rnr --after 3 --count 4"): "rnr_nak_retry_err",
        (None, "nak --code sequence --nth 5"): "packet_seq_err",
    }
    for chosen, counter in traces.items():
        before = port.device.counters()[counter]
        result = pingpong(port, *chosen)
        assert result.returncode == 0 and "120000 bytes in" in result.stdout, result
        assert "invalid data" not in result.stdout
        assert port.device.counters()[counter] > before, chosen
    assert port.device.counters()["tx_packets"] == 0


def test_a_stock_program_gets_the_events_of_the_port_and_device(guest, port):
    log = "/run/fault-events"
    guest.run(f": >{log}")
    guest.start(f"stdbuf -oL ibv_asyncwatch >{log}")
    guest.wait_until(f"grep -q 'async event FD' {log}")
    guest.run("srxe fault add port-down")
    guest.wait_until(f"grep -q PORT_ERR {log}")
    assert stock_tools.devinfo(port)["state"].startswith("PORT_DOWN")
    guest.run("srxe fault clear && srxe fault add port-down --time 50ms")
    guest.wait_until(f"[ $(grep -c PORT_ACTIVE {log}) = 2 ]")
    assert stock_tools.devinfo(port)["state"].startswith("PORT_ACTIVE")
    guest.run("srxe fault add device-fatal")
    guest.wait_until(f"grep -q DEVICE_FATAL {log}")
    events = re.findall(r"IBV_EVENT_(\w+)", guest.run(f"cat {log}").stdout)
    assert events == ["PORT_ERR", "PORT_ACTIVE", "PORT_ERR", "PORT_ACTIVE", "DEVICE_FATAL"]
    stock_tools.rping(port, port)


def test_a_stock_program_gets_the_event_of_a_cq_overrun(guest, port):
    log = "/run/fault-ucx"
    guest.run(f": >{log}")
    guest.start(f"""UCX_IB_GID_INDEX={port.gid_index} srxe fault run cq-overrun --nth 50 -- \
        stdbuf -oL ucx_perftest -l -t put_bw -D bcopy -x rc_verbs -d srxe0:1 >{log} 2>&1""")
    guest.wait_until(f"grep -i 'async event.*CQ error' {log} || ! cat {log} >&2", TIMEOUT)


def test_errors_come_with_their_events(port):
    expected = {
        "qp-error --qp $A": ("near-event", "send", [QP_FATAL, "status 5"]),
        "cq-overrun --qp $A": (*["near-event"] * 3, ["CQ error", "CQ error", QP_FATAL]),
        "nak --code access": (
            "send", "far-event", ["status 10", "local access violation work queue error"]
        ),
        "nak --code invalid": (
            "send", "far-event", ["status 9", "invalid request local work queue error"]
        ),
        "nak --code operation": ("send", "far-event", ["status 11", QP_FATAL]),
        "rnr --count 2": ("send", ["status 0"]),
        "rnr": ("send", ["status 13"]),
    }
    for fault, (*steps, lines) in expected.items():
        assert run_subject(port, "rc-two-rnr-retries", add(fault), *steps, CLEAR) == lines, fault


def test_early_reuse_of_a_send_buffer_is_caught(port):
    # Far longer than a loaded host could keep the program from its next line.
    late = "late-read --time 2s"
    for _ in each_path(port):
        assert run_subject(port, "rc", "reuse-early") == ["intact"]
        assert run_subject(port, "rc", "reuse-early", under=late) == ["garbled"]
        assert run_subject(port, "rc", "reuse-in-time", under="late-read") == ["intact"]


def test_packet_faults_hit_exactly_the_chosen_packets(port):
    expected = {
        "drop --nth 7": [n for n in ALL_NUMBERS if n != 7],
        "corrupt --after 3 --count 2": [n for n in ALL_NUMBERS if n not in (4, 5)],
        "duplicate --nth 2": sorted([2, *ALL_NUMBERS]),
        "reorder --nth 2 --time 60s": [1, 3, 2, *ALL_NUMBERS[3:]],
        "delay --nth 1 --time 600s": ALL_NUMBERS[1:],
        "drop --opcode write,ack": ALL_NUMBERS,
    }
    cases = [(True, "ud", "in"), (True, "uc", "out"), (False, "ud", "out")]
    for shortcut, service, direction in cases:
        set_shortcut(port, shortcut)
        for fault, numbers in expected.items():
            assert arrivals(port, f"{fault} --direction {direction}", service) == numbers, fault


def test_delayed_packets_outlast_their_qp(port):
    steps = ["rc", add("delay --time 600s --qp $A"), "post", "reset-and-receive"]
    for _ in each_path(port):
        assert run_subject(port, *steps) == ["received 5000 bytes"]


def test_a_qps_last_requests_meet_its_faults(port):
    assert run_subject(port, "stream-and-destroy", under="drop") == ["nothing arrived"]


def test_the_same_seed_gives_the_same_decisions(port):
    fault = "drop --probability 50% --seed"
    first = arrivals(port, f"{fault} 7")
    assert 5 <= len(first) <= 25
    assert arrivals(port, f"{fault} 8") != first
    for _ in each_path(port):
        assert arrivals(port, f"{fault} 7") == first


def test_resends_do_not_change_the_decisions(port):
    """Lost writes are sent again, often. That must not move the hits among the sends after them."""

    def hit_sends(*other_faults):
        steps = [add("duplicate --probability 50% --qp $A"), *map(add, other_faults), "verify"]
        with tracing(port.guest) as events:
            assert run_subject(port, "rc", *steps, CLEAR) == ["verified"]
        sends = [event for event in events if event.get("op") == "send"]
        start = int(next(event["psn"] for event in sends if event["name"] == "srxe_tx"))
        hits, sent = [], 0
        for event in sends:
            position = (int(event["psn"]) - start) % (1 << 24)
            if event["name"] == "srxe_fault" and position >= sent:
                hits.append(position)
            elif event["name"] == "srxe_tx":
                sent = max(sent, position + int(event["packets"]))
        return hits, sum(event["name"] == "srxe_resend" for event in events)

    calm, _ = hit_sends()
    disturbed, resends = hit_sends("drop --opcode write --probability 20% --direction in")
    assert resends and 10 < len(calm) < 54
    assert disturbed == calm


def test_data_survives_every_repairable_fault_on_connected_qps(guest, port):
    for _ in each_path(port):
        steps = ["rc", "verify", *map(add, BAD_NETWORK), *["verify"] * 4]
        assert run_subject(port, *steps) == ["verified"] * 5
        check_traffic(port, port, rounds=3)
        listed = faults(guest)
        assert all(fault["hits"] for fault in listed), listed
        guest.run("srxe fault clear")
    counters = port.device.counters()
    assert counters["drop_fault"] and counters["fault_hits"] > counters["drop_fault"]


@pytest.mark.soak
@pytest.mark.parametrize("peer", ["srxe", "rxe"])
def test_data_survives_every_repairable_fault_between_hosts(pair, peer):
    ports = between_guests(pair, ["srxe", peer])
    for fault in BAD_NETWORK:
        pair[0].run(f"srxe fault add {fault}")
    check_traffic(*ports, "rc" if peer == "srxe" else "rc-push", rounds=40, ack_timeout=16)


@pytest.mark.soak
def test_a_fault_that_never_hits_changes_no_outcome(guest, port):
    """It still sends every packet the long way."""
    guest.run("srxe fault add drop --opcode cnp --direction both")
    patterns = ["atomics.*", "datagram.*", "odp.*", "protection.*", "srq.*", "states.*", "xrc.*"]
    for _ in each_path(port):
        check_cases(patterns, port)


@pytest.mark.parametrize("rounds", [1, pytest.param(5, marks=pytest.mark.soak)])
def test_faults_can_come_and_go_under_traffic(guest, port, rounds):
    adds = "\n".join(f"srxe fault add {fault}" for fault in BAD_NETWORK)
    churn = guest.start(f"set -e; while :; do {adds}; srxe fault clear; done")
    for _ in each_path(port):
        for seed in range(rounds):
            check_traffic(port, port, rounds=2, seed=seed + 1)
    assert churn.poll() is None, churn.stderr
    assert port.device.counters()["fault_hits"] > 0


def test_a_fault_spares_other_processes_qps_and_devices(guest, port):
    other = on_dummy(guest, "srxe")
    bystander = "!" + subject_command(port, "rc", "send")
    sleeper = guest.start("exec sleep 1000")
    pid = guest.wait_until("pgrep -x sleep").stdout.split()[0]
    guest.run(f"srxe fault add qp-error -d srxe0 --pid {pid} --opcode send")
    guest.run(f"srxe fault add qp-error -d {other.device.name} --opcode send")
    assert run_subject(port, "rc", "send") == ["status 0"]
    assert run_subject(other, "rc", "send") == ["status 5"]
    sleeper.kill()

    on_qp = add("qp-error -d srxe0 --qp $(printf %#x $A) --opcode send")
    assert run_subject(port, "rc", on_qp, bystander, "send") == ["status 0", "status 5"]
    # The shell's parent is the subject, whose QPs exist already. Its child's do not yet.
    on_process = add("qp-error -d srxe0 --pid $PPID --opcode send")
    assert run_subject(port, "rc", on_process, bystander, "send") == ["status 5", "status 5"]
    assert [fault["hits"] for fault in faults(guest)] == [0, 1, 1, 2]

    result = guest.run("srxe fault add drop", check=False)
    assert result.returncode == 1 and "several srxe devices" in result.stderr
    guest.run("rdma link delete srxe0")
    assert [fault["device"] for fault in faults(guest)] == [other.device.name]


def test_the_manual_pages_recipes_work(guest, port):
    page = (REPO / "tools/srxe-fault.1").read_text()
    recipes = re.findall(r"^\.EX\n(.*?)^\.EE", page, re.MULTILINE | re.DOTALL)
    assert len(recipes) == 5
    program = subject_command(port, "rc", "verify", "reuse-in-time")
    guest.run(f"echo {shlex.quote(program)} >/tmp/test && chmod +x /tmp/test")
    for recipe in recipes:
        for escape, character in ((r"\-", "-"), (r"\(aq", "'"), (r"\&", ""), (r"\e", "\\")):
            recipe = recipe.replace(escape, character)
        result = guest.run(f"set -e; cd /tmp\n{recipe}", TIMEOUT)
        if "qp-error" in recipe:
            assert result.stdout.count("Work Request Flushed Error") == 5
        else:
            assert result.stdout.endswith("verified\nintact\n")
        assert faults(guest) == []


def test_run_passes_on_the_program_and_leaves_nothing(guest, port):
    def run(text):
        return guest.run(f"srxe fault run drop {text}", check=False)

    assert run("-- printf '%s,' -h --json 'a b' -- $").stdout == "-h,--json,a b,--,$,"
    assert run("-- sh -c 'exit 42'").returncode == 42
    assert run("--must-hit -- true").returncode == 125
    assert "was cleared" in run("-- srxe fault clear").stderr
    assert run("-- no-such-program").returncode == 127
    assert run("--device nowhere -- echo ran").stdout == ""
    job = guest.start("srxe fault run drop -- sleep 1000 & wait $!")
    guest.wait_until("pgrep -x sleep")
    guest.run("kill $(pgrep -x srxe)")
    assert job.wait(check=False).returncode == 128 + signal.SIGTERM
    job = guest.start("srxe fault run port-down -- sleep 1000")
    guest.wait_until("srxe fault list | grep port-down")
    job.kill()
    guest.wait_until("srxe fault list | grep 'No fault'")


def test_a_mistyped_fault_is_refused_and_changes_nothing(guest, port):
    mistakes = {
        "dorp": "is no fault; there are: drop,",
        "": "name a fault",
        "drop delay": "one word too many",
        "drop --opcode sned": "is no opcode",
        "drop --opcode send,": "is no opcode",
        "drop --probability 5": "at most 1 or 100%",
        "drop --probability 0,5": "at most 1 or 100%",
        "drop --probability 0": "above 0",
        "drop --probability nan": "above 0",
        "drop --nth 0": "whole number",
        "drop --nth 3 --count 2": "goes with no",
        "drop --seed 1 --seed 2": "given twice",
        "drop --time 5ms": "takes no time",
        "drop --code access": "no other fault takes one",
        "drop --qp 77": "no such QP",
        "drop --pid 4000000": "no such process",
        "drop --qp 1 --pid 1": "not both",
        "drop --device eth0": "no srxe device of that name",
        "drop --speed 3": "no option --speed",
        "delay": "needs --time",
        "delay --time 5": "have a unit",
        "delay --time 5m": "no unit of time",
        "delay --time 3601s": "to 3600s",
        "nak": "needs --code",
        "rnr --direction out": "only a request that comes in",
        "late-read --opcode read": "only for a send or write",
        "qp-error": "no such QP is working",
        "qp-error --qp 1": "never recover",
        "port-down --pid 1": "whole device",
    }
    for words, reason in mistakes.items():
        result = guest.run(f"srxe fault add {words}", check=False)
        assert result.returncode in (1, 2) and reason in result.stderr, (words, result)
    assert faults(guest) == []
    assert port.device.counters()["fault_hits"] == 0


def test_faults_are_listed_bounded_and_privileged(guest, port):
    guest.run("srxe fault add Late_Read -o WRITE,send_only -a 3 -c 9 -P '0.25 %' -s 5 -t 1.5ms")
    (fault,) = faults(guest)
    assert fault["description"] == (
        "late-read --device srxe0 --time 1500us --direction out --opcode write,send-only"
        " --after 3 --count 9 --probability 0.25% --seed 5"
    )
    guest.run(f"for n in $(seq 15); do srxe fault add {fault['description']} || exit; done")
    assert [each["description"] for each in faults(guest)] == [fault["description"]] * 16
    assert "already has 16" in guest.run("srxe fault add drop", check=False).stderr

    for unprivileged in ("setpriv --bounding-set -net_admin", "unshare --map-root-user --net"):
        for action in ("add drop", "clear"):
            result = guest.run(f"{unprivileged} srxe fault {action}", check=False)
            assert result.returncode == 1 and "CAP_NET_ADMIN" in result.stderr
        assert guest.run(f"{unprivileged} srxe fault list").stdout.count("late-read") == 16
    guest.run(f"srxe fault clear {fault['id']}")
    assert "no such fault" in guest.run(f"srxe fault clear {fault['id']}", check=False).stderr
    assert len(faults(guest)) == 15
    guest.run("rdma link delete srxe0 && rmmod srxe")
    assert faults(guest) == []


def test_status_and_check_show_a_forgotten_fault(guest, port):
    guest.run("srxe fault add duplicate --nth 1000000")
    (fault,) = faults(guest)
    for command in ("status", "check"):
        result = guest.run(f"srxe {command}", TIMEOUT, check=False)
        report = " ".join(result.stdout.split())
        assert fault["description"] in report and "srxe fault clear" in report
        assert result.returncode == 1


def test_the_device_can_go_while_faults_hold_its_packets(guest, port):
    steps = [
        "rc", add("delay --time 600s --opcode send-first --direction both"),
        add("reorder --time 600s --direction in"), "post", add("late-read --time 600s"), "post",
        add("port-down --time 600s"), "!rdma link delete srxe0 && rmmod srxe",
    ]
    run_subject(port, *steps)
    assert faults(guest) == []

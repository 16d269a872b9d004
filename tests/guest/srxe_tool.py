# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the srxe command, and the commands that it prints."""

import json
import re
import shlex

import pytest
from stock_tools import CM_LISTENER, TCP_LISTENER

from lab.host import REPO

OK, PROBLEM, USAGE, NO_VERDICT = range(4)
PATIENT = "--timeout 60"
TIMEOUT = 300
CHECK_LISTENER = "ss -Hltn sport 4791 | grep -q ."
# For nftables. The ICRC covers these reserved bits of the BTH, and a receiver ignores them.
SPOIL_ICRC = "@th,129,7 set 1"
RTR_FAILURE = "Failed to modify QP to RTR"
STATUS_12 = "transport retry counter exceeded (12)"


@pytest.fixture(autouse=True)
def settled_links(pair):
    """A link gets its link-local address up to a second after it has come up."""
    for guest in pair:
        guest.wait_until("ip -6 address show dev eth0 scope link | grep -q fe80")


class Report:
    """What `srxe status` or `srxe check` has printed with --json."""

    def __init__(self, result):
        self.output = result.stdout + result.stderr
        self.status = result.returncode
        self.json = json.loads(result.stdout)
        assert self.json["ok"] == (self.status == OK), self.output

    def ids(self, *results):
        return [step["id"] for step in self.json["steps"] if step["result"] in results]

    def passed(self, warnings=()):
        assert (self.status, self.ids("warning")) == (OK, list(warnings)), self.output
        return self

    def _finding(self, result, name, words):
        assert set(self.ids(result)) == {name}, self.output
        step = next(step for step in self.json["steps"] if step["result"] == result)
        assert words in step["text"] and step["fix"], self.output
        return step

    def problem(self, name, words=""):
        """The only kind of problem that there is."""
        assert self.status == PROBLEM, self.output
        return self._finding("problem", name, words)

    def warning(self, name, words=""):
        assert self.status == OK, self.output
        return self._finding("warning", name, words)

    def stopped(self, name, words=""):
        assert self.status == NO_VERDICT, self.output
        return self._finding("unknown", name, words)


def srxe(guest, arguments, prefix=""):
    return Report(guest.run(f"{prefix} srxe --json {arguments}", TIMEOUT, check=False))


def wait_until_well(guest, address="", prefix=""):
    """The kernel fills GID tables in the background."""
    guest.wait_until(f"{prefix} srxe status | grep -qz 'GID.*{address}.*Nothing looks wrong'")


def check_host(guest, options="", prefix=""):
    """Passes only with a transfer."""
    report = srxe(guest, f"check {PATIENT} {options}", prefix)
    assert report.status or "transfer" in report.ids("ok"), report.output
    return report


def listen(guest, options=PATIENT, prefix=""):
    job = guest.start(f"{prefix} srxe check --json --listen {options}")
    guest.wait_until(CHECK_LISTENER)
    return job


def check_path(caller, listener, options="", address=None, caller_prefix=""):
    """Returns the caller's report and the listener's, which must agree."""
    job = listen(listener, f"{PATIENT} {options}")
    ours = srxe(caller, f"check {PATIENT} {options} {address or listener.ip4}", caller_prefix)
    theirs = Report(job.wait(TIMEOUT, check=False))
    assert ours.status == theirs.status, ours.output + theirs.output
    assert ours.status or {"packets", "transfer", "rdma_cm"} <= set(ours.ids("ok")), ours.output
    return ours, theirs


def commands(finding, host="here"):
    return [each["command"] for each in finding["commands"] if each["host"] == host]


def apply_fix(finding, here, peer=None, prefix="", timeout=TIMEOUT):
    assert finding["commands"], finding
    for each in finding["commands"]:
        guest = here if each["host"] == "here" else peer
        guest.run(f"{prefix} bash -c {shlex.quote(each['command'])}", timeout)


def check_documented(*lines):
    page = (REPO / "Documentation/troubleshooting.md").read_text()
    assert [line for line in lines if line not in page] == []


def start_pair(server, server_command, client, client_command):
    job = server.start(server_command)
    on_cm = server_command.startswith(("rping", "ucmatose"))
    server.wait_until(CM_LISTENER if on_cm else TCP_LISTENER)
    return job, client.start(client_command)


def check_programs(server, server_command, client, client_command):
    """Both must end well, and the client must tell of the data that it has moved."""
    # The default numbers of rounds would take long under emulation.
    fewer, proof = {
        "ibv_rc_pingpong": (" -n 5 -c", r"[1-9]\d* bytes in"),
        "ib_send_bw": (" -n 5", r"(?m)^ 65536\s+5\s"),
        "rping": ("", "ping data: rdma-ping-2"),
        "ucmatose": ("", "data transfers complete"),
    }[client_command.split()[0]]
    jobs = start_pair(server, server_command + fewer, client, client_command + fewer)
    output = jobs[1].wait(TIMEOUT).stdout
    jobs[0].wait(TIMEOUT)
    assert re.search(proof, output) and "invalid data" not in output, output


def check_recipe(report, name, server, client=None):
    recipe = report.json["recipes"][name]
    check_programs(server, recipe["server"], client or server, recipe["client"])


def check_printed_programs(finding, caller, listener):
    """Runs the pair of commands in the caller's finding, or at the end of its report."""
    (server_command,), (client_command,) = commands(finding, "peer"), commands(finding)
    check_programs(listener, server_command, caller, client_command)


def pingpong_failure(client, server, options):
    """What both ends print by the time that the client has failed."""
    command = f"ibv_rc_pingpong -n 5 {options}"
    waiting, calling = start_pair(server, command, client, f"{command} {server.ip4}")
    result = calling.wait(TIMEOUT, check=False)
    assert result.returncode, result.stdout
    waiting.kill()
    return result.stderr + waiting.stderr


def add_links(pair, drivers=("srxe", "srxe")):
    devices = [guest.add_link(driver) for guest, driver in zip(pair, drivers, strict=True)]
    for device in devices:
        device.gid_index(device.guest.ip4)
    return devices


def mac_address(guest):
    return f"fe80::5054:ff:fe00:{guest.node}"


def add_chain(guest, table, chain, hook, rule, kind="filter"):
    guest.run(f"""nft -f - <<'END'
        table {table} {{
            chain {chain} {{
                type {kind} hook {hook} priority 0
                {rule}
            }}
        }}\nEND""")

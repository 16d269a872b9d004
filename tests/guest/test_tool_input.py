# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the srxe command does with wrong arguments, and with a peer that is not a good check."""

import ipaddress
import json
import re
import struct

from srxe_tool import (
    CHECK_LISTENER,
    PATIENT,
    TIMEOUT,
    USAGE,
    Report,
    add_links,
    check_path,
    commands,
    listen,
    settled_links,  # noqa: F401
    srxe,
)

from lab.host import REPO

GREETING = b"srxe check 1\n".ljust(16, b"\0")
NO_FINDINGS = struct.pack("!2I", 0, 0)
WRONG_USES = {
    "chek": "no command 'chek'",
    "status eth0": "takes no argument",
    "check --lisen": "no option --lisen",
    "check -x": "no option -x",
    "check -g": "-g needs a value",
    "check -g -1": "from 0 to 255",
    "check -p 65536": "from 1 to 65535",
    "check -t 1.5": "whole number",
    "check one two": "one host at most",
    "check ' '": "name is empty",
    "top -i 0": "from 1 to 3600",
    "top -n 99999999999999999999": "whole number",
}


def profile(address, gid=None, listener="192.0.2.1", device=b"srxe0", mtu=1024):
    def mapped(ip):
        return ipaddress.ip_address(f"::ffff:{ip}").packed

    addresses = b"".join(map(mapped, [gid or address, gid or address, address, listener]))
    names = struct.pack("64s16s32s", device, b"eth0", b"srxe")
    return names + addresses + struct.pack("!15I", 1, mtu, 1500, 1, 0, 1, 0, *[0] * 8)


def say_to(caller, listener, message):
    """Sends the bytes, and then keeps the connection open until the listener ends it."""
    escaped = "".join(f"\\x{byte:02x}" for byte in message)
    return caller.start(f"""exec 3<>/dev/tcp/{listener.ip4}/4791
        printf '{escaped}' >&3; cat <&3 >/dev/null""")


def test_wrong_use_is_refused_with_its_cause(guest):
    for arguments, cause in WRONG_USES.items():
        result = guest.run(f"srxe --json {arguments}", check=False)
        assert result.returncode == USAGE and cause in result.stderr, (arguments, result)
        assert cause in json.loads(result.stdout)["error"]


def test_json_is_unicode_whatever_was_typed(guest):
    typed = r"$'caf\xc3\xa9 \xe9 \xed\xa0\x80 \xf4\x90\x80\x80 \xc3'"
    error = json.loads(guest.run(f"srxe --json {typed} 2>/dev/null", check=False).stdout)["error"]
    assert "caf\u00e9 ? ??? ???? ?" in error


def test_help_and_the_manual_have_every_option_and_finding(guest):
    page = (REPO / "tools/srxe.1").read_text().replace("\\-", "-")
    overview = guest.run("srxe --help").stdout
    for command in "status", "check", "top":
        assert command in overview
        options = re.findall(r"--[a-z-]+", guest.run(f"srxe {command} -h").stdout)
        assert options and all(option in page for option in options)
    findings = re.findall(r'X\(\w+,\s+"(\w+)"', (REPO / "tools/srxe/report.h").read_text())
    assert findings and [name for name in findings if f".B {name}\n" not in page] == []


def test_a_call_that_cannot_be_made_says_why(pair):
    a, b = pair
    add_links(pair)[1].gid_index(b.ip6)
    refused = srxe(a, f"check {PATIENT} {b.ip4}").stopped("no_contact", "Connection refused")
    assert commands(refused, "peer") == ["srxe check --listen"]
    srxe(a, "check fe80::1").stopped("no_contact", "needs an interface")
    srxe(a, f"check --listen {b.ip4}").stopped("no_contact", "Cannot listen")
    srxe(a, "check --listen --wait 1").stopped("no_contact", "has called in 1 s")
    check_path(a, b, address=f"' [{b.ip6}] '")[0].passed()


def test_the_caller_gives_up_on_a_silent_listener(pair):
    a, b = pair
    add_links(pair)
    b.start("srxe check --listen")
    b.wait_until(f"{CHECK_LISTENER} && pkill -STOP -x srxe")
    srxe(a, f"check -t 1 {b.ip4}").stopped("no_contact")


def test_the_listener_outlasts_strangers(pair):
    a, b = pair
    add_links(pair)
    job = listen(a)
    say_to(b, a, b"GET / HTTP/1.0\r\n\r\n").wait(check=False)
    b.run(f": <>/dev/tcp/{a.ip4}/4791")
    srxe(b, f"check {PATIENT} {a.ip4}").passed()
    Report(job.wait(TIMEOUT)).passed()


def test_the_listener_ends_whatever_it_is_told(pair):
    a, b = pair
    device = a.add_link()
    device.gid_index(a.ip4)
    good = GREETING + profile(b.ip4)
    far = GREETING + profile(b.ip4, gid="198.51.100.9")
    broadcast = GREETING + profile(b.ip4, gid="192.0.2.255")
    agreed, near = NO_FINDINGS, struct.pack("!I", 0)
    management_qps = struct.pack("!5I", 0, 1, 1, 0, 0)
    for message, timeout, name, words in [
        (good[:-1], 1, "no_contact", ""),
        (GREETING + profile(b.ip4, mtu=1 << 30) + agreed, 60, "no_contact", "no sense"),
        (far + agreed + near, 60, "gid_elsewhere", "198.51.100.9"),
        (broadcast + agreed + near, 60, "gid_elsewhere", "192.0.2.255"),
        (good + agreed + near + agreed + management_qps, 60, "no_contact", "no sense"),
    ]:
        job = listen(a, f"-t {timeout} -w {10 * timeout}")
        say_to(b, a, message)
        Report(job.wait(TIMEOUT, check=False)).stopped(name, words)
    assert device.counters()["tx_packets"] == 0


def test_a_peers_words_stay_harmless(pair):
    a, b = pair
    name = b"$(exit);\x1b[2J".ljust(64, b"x")
    a.add_link().gid_index(a.ip4)
    job = listen(a)
    say_to(b, a, GREETING + profile(b.ip4, device=name) + struct.pack("!2I", 0, 2**32 - 1))
    report = Report(job.wait(TIMEOUT, check=False))
    assert report.json["steps"][1]["text"].startswith("Peer: __exit____2Jxxx")
    assert report.status and not any(step.get("commands") for step in report.json["steps"])

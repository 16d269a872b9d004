# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""tools/srxe-interop, against a guest that has rxe and sshd."""

import re
import shlex
import subprocess

import pytest

from lab.host import REPO

FOLDER = "/tmp/interop"
OUTPUT = f"{FOLDER}/the report's folder"
PEER_DEVICE = "it's $(exit);*"
TESTS_OF = {"RC": ("send", "write", "read"), "UC": ("send", "write"), "UD": ("send",)}
DIRECTIONS = ("local -> peer", "peer -> local")


class Interop:
    def __init__(self, local, peer, driver):
        self.local, self.peer = local, peer
        self.device = local.add_link(driver)
        self.device.gid_index(local.ip6)
        peer_device = peer.add_link("rxe")
        self.peer_index = peer_device.gid_index(peer.ip4)
        peer_device.gid_index(peer.ip6)
        peer.run(f"rdma dev set {peer_device.name} name {shlex.quote(PEER_DEVICE)}")
        self._start_sshd()

    def _start_sshd(self):
        new_key = f"rm -rf {FOLDER}; mkdir {FOLDER}; ssh-keygen -qt ed25519 -N '' -f {FOLDER}/key"
        user_key, host_key = (
            guest.run(f"{new_key} && cat {FOLDER}/key.pub").stdout.strip()
            for guest in (self.local, self.peer)
        )
        self.peer.start(f"""set -e
            echo {shlex.quote(user_key)} >{FOLDER}/authorized
            mkdir -p /run/sshd
            /usr/sbin/sshd -Def /dev/null -h {FOLDER}/key -o StrictModes=no \\
                -o AuthorizedKeysFile={FOLDER}/authorized -o PidFile=none -o UsePAM=yes""")
        self.local.run(f"""cd {FOLDER}
            echo {self.peer.ip4} {shlex.quote(host_key)} >known
            printf '%s\\n' 'IdentityFile {FOLDER}/key' 'UserKnownHostsFile {FOLDER}/known' \\
                'BatchMode yes' >config""")
        self.peer.wait_until("ss -Htl sport 22 | grep .")

    def command(self, *options, user="root"):
        common = ["-F", f"{FOLDER}/config", "-o", OUTPUT, "-n", "5", f"{user}@{self.peer.ip4}"]
        return shlex.join(["/srxe/tools/srxe-interop", *options, *common])

    def run(self, *options, status=0, timeout=900, **arguments):
        self.local.run(f"rm -rf {shlex.quote(OUTPUT)}")
        result = self.local.run(self.command(*options, **arguments), timeout, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def in_output(self, script):
        return self.local.run(f"cd {shlex.quote(OUTPUT)} && {script}").stdout

    def verdicts(self):
        lines = re.findall(r"^(?:PASS|FAIL) .*", self.in_output("cat report.txt"), re.MULTILINE)
        return [" ".join(line.split()) for line in lines]

    def check_nothing_is_left(self):
        for guest in self.local, self.peer:
            guest.wait_until("! ps -eo stat,comm | grep -E '^[^Z]\\S* +(ib_.*_bw|tcpdump|ssh)$'")
        assert not self.local.run("ls /tmp").stdout.count("srxe-interop.")


def lose_arrivals(guest, condition=""):
    guest.run(f"""nft 'add table inet fault
        add chain inet fault arriving {{ type filter hook prerouting priority 0; }}
        add rule inet fault arriving udp dport 4791 {condition} drop'""")


@pytest.fixture
def interop(pair, driver):
    return Interop(*pair, driver)


@pytest.mark.parametrize("size", [["-s", "3001"], pytest.param([], marks=pytest.mark.soak)])
def test_whole_matrix(interop, size):
    interop.run(*size, timeout=7200)
    assert interop.verdicts() == [
        f"PASS {connection} ib_{verb}_{kind} {direction}"
        for connection, verbs in TESTS_OF.items()
        for verb in verbs
        for kind in ("bw", "lat")
        for direction in DIRECTIONS
    ]
    report = interop.in_output("cat report.txt")
    release = interop.peer.run("uname -r").stdout.strip()
    assert f"{PEER_DEVICE} port 1" in report
    assert f"index {interop.peer_index}, RoCEv2" in report
    for line in rf"kernel +Linux {re.escape(release)}", r"perftest +\d", r"libibverbs +\d":
        assert len(re.findall(line, report)) == 2, report
    assert re.search(r"peer +hw_counters/rcvd_pkts +\+[1-9]", report), report
    assert "24 of 24 passed" in report
    assert not interop.in_output("find . -name 'capture*'")
    interop.check_nothing_is_left()


def test_every_size_over_ipv6(interop):
    interop.run("--ipv6", "-c", "UD", "-t", "send_lat", "--no-capture")
    assert interop.verdicts() == [f"PASS UD ib_send_lat {direction}" for direction in DIRECTIONS]
    log = interop.in_output("cat UD-send_lat-from-peer/peer.log")
    assert re.findall(r"^ (\d+) +5 ", log, re.MULTILINE) == [str(2**n) for n in range(1, 11)]
    assert f"({interop.local.ip6})" in interop.in_output("cat report.txt")


def test_failure_is_reported_with_a_capture(interop):
    """The network loses long packets on the way to the peer, as after a wrong MTU."""
    lose_arrivals(interop.peer, "udp length > 600")
    interop.run("-c", "RC", "-t", "write_bw", status=1)
    assert interop.verdicts() == [
        "FAIL RC ib_write_bw local -> peer at size 1024",
        "PASS RC ib_write_bw peer -> local",
    ]
    report = interop.in_output("cat report.txt")
    assert "1 of 2 passed" in report
    assert "retry count exceeded" in report
    assert "hw_counters/" in interop.in_output("cat RC-write_bw-from-local/counters.txt")
    assert interop.in_output("ls */capture*") == "RC-write_bw-from-local/capture.pcap0\n"
    sent = interop.in_output(f"cat */capture* | tcpdump -nr - src {interop.local.ip4}")
    assert "UDP, length 1056" in sent
    interop.check_nothing_is_left()


def test_a_hang_ends_at_the_timeout_or_on_a_signal(interop):
    """A lost datagram leaves perftest waiting for ever."""
    for guest in interop.local, interop.peer:
        lose_arrivals(guest)
    options = "-c", "UD", "-t", "send_bw", "-s", "64"
    assert "no end after 4 s" in interop.run(*options, "-T", "4", status=1).stdout
    interop.check_nothing_is_left()
    interop.local.run(f"rm -r {shlex.quote(OUTPUT)}")
    job = interop.local.start(f"echo $$ >{FOLDER}/pid; exec {interop.command(*options)}")
    interop.peer.wait_until("rdma resource show qp | grep 'UD state RT'", timeout=300)
    interop.local.run(f"kill $(<{FOLDER}/pid)")
    assert job.wait(check=False).returncode
    interop.check_nothing_is_left()


def test_setup_problems_are_named(interop):
    def complaint(*options, **arguments):
        return interop.run(*options, status=2, **arguments).stderr

    assert "cannot log in to nobody@" in complaint(user="nobody")
    listing = complaint("--peer-device", "mlx5_0")
    assert "0 RoCEv2 GIDs fit" in listing
    assert f"device {PEER_DEVICE}, index {interop.peer_index}: {interop.peer.ip4}" in listing
    ipv6_index = interop.device.gid_index(interop.local.ip6)
    assert "different IP versions" in complaint("-x", str(ipv6_index))
    assert "TCP port 22 is in use" in complaint("--port", "22")
    for guest, name in (interop.local, "this host"), (interop.peer, f"root@{interop.peer.ip4}"):
        guest.run(f"mv /usr/bin/ib_read_lat {FOLDER}")
        try:
            assert f"not installed on {name}: ib_read_lat" in complaint()
        finally:
            guest.run(f"mv {FOLDER}/ib_read_lat /usr/bin")
    interop.peer.run(f"rdma link delete {shlex.quote(PEER_DEVICE)}")
    assert "has no active RDMA port" in complaint()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name one peer"),
        (["one", "two"], "name one peer"),
        (["--bogus"], "unrecognized option"),
        (["-x", "1+1"], "-x takes a number from 0 to 255, not '1+1'"),
        (["-n", "4"], "-n takes a number from 5"),
        (["--mtu", "1500"], "--mtu takes 256"),
        (["-c", "RC,DC"], "-c takes some of RC,UC,UD"),
        (["-c", "UD", "-t", "read_bw", "peer"], "UD has none of the tests read_bw"),
        (["-o", "/", "peer"], "/ exists already"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, cause):
    # No ssh on the PATH, so that a check that lets something through reaches no host.
    for program in "getopt", "date", "sort":
        (tmp_path / program).symlink_to(f"/usr/bin/{program}")
    result = subprocess.run(
        [REPO / "tools/srxe-interop", *arguments],
        cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True,
    )  # fmt: skip
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr

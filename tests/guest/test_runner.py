# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What `make run`, `make demo` and the lab promise."""

import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from lab import CommandFailed, CommandTimeout, KernelWarning
from lab.host import REPO

pytestmark = pytest.mark.no_sanitizer


def start_make(*arguments, **environment):
    """As a user would, without the variables of the make that may be running the tests."""
    inherited = {"MAKEFLAGS", "MFLAGS", "MAKELEVEL"}
    inherited |= {"GUESTS", "CPUS", "KERNEL", "ICOUNT", "TIMEOUT", "PACKAGES"}
    environment = {k: v for k, v in os.environ.items() if k not in inherited} | environment
    # A shell starts a background job with Ctrl-C ignored, and its children inherit that.
    command = ["env", "--default-signal=INT", "make", *arguments]
    return subprocess.Popen(
        command, cwd=REPO, env=environment, text=True, start_new_session=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    )


def make(*arguments):
    process = start_make(*arguments)
    stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


@pytest.fixture
def run_script(tmp_path):
    def run(text, *variables):
        (tmp_path / "script").write_text(text)
        return make("run", f"SCRIPT={tmp_path}/script", *variables)

    return run


def test_demo():
    result = make("demo")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("1000 iters in") == 2
    assert result.stdout.count("[node 2] ping data: rdma-ping-") == 3


def test_two_guests_run_an_awkward_script_in_its_folder(tmp_path):
    folder = tmp_path / "a folder, $(odd)"
    folder.mkdir()
    (folder / "input").write_text("from the host\n")
    script = folder / "it's mine"
    script.write_text(
        """set -e
        echo "$NODE $ME $PEER $UID $(ulimit -l) $(<input)" | tee "output$NODE"
        echo complaint >&2
        ping -c1 -w60 "$PEER" >/dev/null
        modinfo -F name srxe rdma_rxe siw
        echo "loaded: $(lsmod | grep -cE '^(srxe|rdma_rxe|siw) ')"
        printf 'no newline'
        """,
        encoding="utf-8-sig", newline="\r\n",
    )
    result = make("run", f"SCRIPT={script}")
    assert result.returncode == 0, result.stderr
    for node, peer in (1, 2), (2, 1):
        facts = f"{node} 192.0.2.{node} 192.0.2.{peer} 0 unlimited from the host"
        assert (folder / f"output{node}").read_text() == facts + "\n"
        prefix = f"[node {node}] "
        lines = [line for line in result.stdout.splitlines() if line.startswith(prefix)]
        expected = [facts, "srxe", "rdma_rxe", "siw", "loaded: 0", "no newline"]
        assert lines == [prefix + line for line in expected]
        assert prefix + "complaint" in result.stderr


def test_variables_choose_the_guest_and_a_kernel_warning_fails_the_run(run_script):
    result = run_script(
        """uname -r | cut -d. -f1,2; nproc; hello; echo "$PEER"
        echo 'WARNING: CPU: 0 PID: 1 at pretend.c:1' >/dev/kmsg""",
        "GUESTS=1", "CPUS=2", "KERNEL=6.12", "PACKAGES=hello",
    )
    assert result.stdout == "6.12\n2\nHello, world!\n192.0.2.1\n", result.stderr
    assert result.returncode
    assert "the kernel warned" in result.stderr and "pretend.c" in result.stderr


def test_instruction_clock_skips_sleep_and_a_failing_script_fails_the_run(run_script):
    result = run_script("sleep 200 && echo awake; exit 3", "ICOUNT=1", "TIMEOUT=190")
    assert result.stdout == "awake\n", result.stderr
    assert result.returncode
    assert "node 1: the script exited with status 3" in result.stderr


def test_timeout(run_script):
    result = run_script("sleep infinity", "GUESTS=1", "KERNEL=6.1", "TIMEOUT=1")
    assert result.returncode
    assert "node 1: the script timed out after 1 s" in result.stderr


def test_a_crash_shows_the_console_and_stops_the_waiting_peer(run_script):
    result = run_script('[ "$NODE" = 2 ] || echo c >/proc/sysrq-trigger; sleep infinity')
    assert result.returncode
    assert "node 1 has stopped" in result.stderr
    assert result.stderr.count("Kernel panic - not syncing: sysrq triggered crash") == 1
    assert "node 2: stopped 10 s after node 1 failed" in result.stderr


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [found for child in children for found in (int(child), *descendants(child))]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_no_guest_outlives_the_run(tmp_path, stop):
    (tmp_path / "script").write_text("echo started; sleep infinity")
    with start_make("run", "GUESTS=1", f"SCRIPT={tmp_path}/script", TMPDIR=str(tmp_path)) as run:
        assert run.stdout.readline() == "started\n", run.stderr.read()
        processes = [os.pidfd_open(pid) for pid in descendants(run.pid)]
        os.killpg(run.pid, stop)
        assert len(processes) >= 2
        for process in processes:
            assert select.select([process], [], [], 60)[0]
            os.close(process)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode
    if stop == signal.SIGINT:
        assert os.listdir(tmp_path) == ["script"]


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("SCRIPT=", "make run SCRIPT=file"),
        ("SCRIPT=missing", "missing is not a file"),
        ("SCRIPT=tests", "tests is not a file"),
        ("GUESTS=3", "GUESTS must be 1 or 2"),
        ("CPUS=0", "CPUS must be a whole number"),
        ("KERNEL=5.10", "KERNEL must be one of 6.1, 6.12, 7.3"),
        ("ICOUNT=yes", "ICOUNT must be 0 or 1"),
        ("TIMEOUT=-1", "TIMEOUT must be a whole number"),
        ("PACKAGES=jq;gdb", "'jq;gdb' is not the name of a Debian package"),
    ],
)
def test_bad_variable(run_script, variable, message):
    result = run_script("true", variable)
    assert result.returncode
    assert message in result.stderr
    assert "booting" not in result.stderr


def test_command_output_and_status_arrive_whole(guest):
    result = guest.run("seq 200000; echo ünï >&2; sleep infinity & exit 7", check=False)
    assert result.stdout.split() == [str(number + 1) for number in range(200000)]
    assert (result.returncode, result.stderr) == (7, "ünï\n")
    with pytest.raises(CommandFailed, match="(?s)exit status 1.*reason"):
        guest.run("echo REASON | tr A-Z a-z; false")


def test_kill_ends_one_job_with_all_it_started(guest):
    doomed = guest.start("timeout 9999 sleep 1001 & sleep 1001")
    spared = guest.start("sleep 1002")
    guest.wait_until("[ $(pgrep -cfx 'sleep 1001') = 2 ]")
    doomed.kill()
    assert doomed.wait(check=False).returncode == -signal.SIGKILL
    guest.wait_until("! pgrep -fx 'sleep 1001'")
    assert spared.poll() is None
    with pytest.raises(CommandTimeout, match=r"--- threads\n.*\n *\d+ S\S* +sleep +\w*nanosleep"):
        spared.wait(timeout=0.1)
    guest.wait_until("! pgrep -fx 'sleep 1002'")


def test_reset_restores_the_guest(cluster, guest, driver):
    state = """ls /sys/class/net /sys/class/infiniband; ip netns; nft list ruleset
        tc qdisc; ip -br -4 address; cat /sys/class/net/eth0/mtu; pgrep -c sleep
        lsmod | grep -cE '^(srxe|rdma_rxe|siw) '; ethtool -k eth0"""
    before = guest.run(state).stdout
    guest.add_link(driver)
    guest.run("""set -e
        ip netns add other; ip link add v0 type veth peer v1 netns other; nft add table inet t
        tc qdisc add dev eth0 root netem loss 5%; ip link set eth0 mtu 9000
        ip address add 198.51.100.1/24 dev eth0; ethtool -K eth0 gro off; setsid -f sleep 1000""")
    assert guest.run(state).stdout != before
    cluster.reset()
    assert guest.run(state).stdout == before


def test_a_real_kernel_backtrace_is_reported_once(guest):
    guest.run("echo t >/proc/sysrq-trigger")
    with pytest.raises(KernelWarning, match="Call Trace"):
        guest.check_kernel_log()
    guest.check_kernel_log()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the tests of storage stacks and other applications share."""

import json
import signal
import time
from dataclasses import dataclass

import pytest

PATIENCE = 240
MIB = 1 << 20
OWN = "own"  # the driver under test
SENT_BYTES = {"srxe": "tx_bytes", "rxe": "sent_bytes"}
RECEIVED_BYTES = {"srxe": "rx_bytes", "rxe": "rcvd_bytes"}

# The drivers of (client, server).
BOTH_OWN = pytest.param((OWN, OWN), id="own_to_own")
RXE_SERVER = pytest.param((OWN, "rxe"), id="own_to_rxe")
RXE_CLIENT = pytest.param(("rxe", OWN), id="rxe_to_own")


def soak(pairing):
    return pytest.param(*pairing.values, id=pairing.id, marks=pytest.mark.soak)


@dataclass
class Node:
    """A guest with an RDMA link on eth0."""

    guest: object
    driver: str

    def __post_init__(self):
        self.add_link()

    def add_link(self):
        self.device = self.guest.add_link(self.driver)

    @property
    def ip(self):
        return self.guest.ip4

    @property
    def gid_index(self):
        return self.device.gid_index(self.ip)

    def run(self, script, check=True):
        return self.guest.run(f"set -e -o pipefail\n{script}", timeout=PATIENCE, check=check)

    def start(self, script):
        return self.guest.start(f"set -e -o pipefail\n{script}")

    def wait_until(self, script):
        return self.guest.wait_until(script, PATIENCE).stdout.strip()

    def wait_for(self, condition, what):
        deadline = time.monotonic() + PATIENCE * self.guest.slowness
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(0.3)

    def sent(self):
        return self.device.counters()[SENT_BYTES[self.driver]]

    def received(self):
        return self.device.counters()[RECEIVED_BYTES[self.driver]]

    def connections(self):
        """The numbers of the RC QPs that are ready to send."""
        qps = json.loads(self.run(f"rdma -j resource show qp link {self.device.name}/1").stdout)
        return {qp["lqpn"] for qp in qps if (qp["type"], qp["state"]) == ("RC", "RTS")}

    def checksum(self, path):
        """Reads past the page cache."""
        return self.run(f"dd if={path} bs=1M iflag=direct status=none | md5sum").stdout


def link_nodes(pair, drivers, own_driver):
    """Returns (client, server)."""
    names = [own_driver if name == OWN else name for name in drivers]
    return [Node(guest, name) for guest, name in zip(pair, names, strict=True)]


def check_known_bytes_arrive(client, client_path, server, server_path, size):
    """Writes fresh random bytes on the client, and finds them on both sides."""
    sent, received = client.sent(), client.received()
    written = client.run(f"""
        head -c {size} /dev/urandom >/tmp/known
        dd if=/tmp/known of={client_path} bs=1M oflag=direct conv=fsync status=none
        md5sum </tmp/known
        rm /tmp/known
    """).stdout
    assert server.checksum(server_path) == written
    assert client.checksum(client_path) == written
    assert client.sent() - sent >= size
    assert client.received() - received >= size


class Fio:
    """Parallel jobs that rewrite and verify their own areas until they are stopped.

    Each job keeps one block size and counts loops instead of time, since only
    then does fio tell a block of an earlier pass from the current one.
    """

    AREA = 2 * MIB
    REPORT = "/tmp/fio.json"

    def __init__(self, node, jobs):
        self.node = node
        self.job_count = len(jobs)
        sections = " ".join(f"--name=job{index} {job}" for index, job in enumerate(jobs))
        node.run(f"rm -f {self.REPORT}")
        self.process = node.start(f"""
            exec fio --output-format=json --output={self.REPORT} \
                --thread --ioengine=libaio --direct=1 --rw=randwrite --size={self.AREA} \
                --loops=1000000 --verify=crc32c --verify_backlog=16 --verify_fatal=1 \
                --verify_state_save=0 {sections}
        """)

    def wait_for_progress(self):
        """Waits until data has been written and read back."""
        sent, received = self.node.sent(), self.node.received()

        def progressed():
            assert self.process.poll() is None, f"fio ended: {self.process.wait(check=False)}"
            return min(self.node.sent() - sent, self.node.received() - received) > self.AREA

        self.node.wait_for(progressed, "fio to make progress")

    def stop(self):
        """Only for running jobs: while fio ends, its signal handler can deadlock in malloc."""
        assert self.process.poll() is None, f"fio ended: {self.process.wait(check=False)}"
        self.process.kill(signal.SIGINT)
        return self.wait()

    def wait(self):
        """Returns the report of each job."""
        result = self.process.wait(timeout=PATIENCE, check=False)
        self.messages = result.stderr
        report = self.node.run(f"cat {self.REPORT}").stdout
        assert "{" in report, f"fio left no report: {result}"
        # Messages on failed I/O come before the report, and one on the signal may follow it.
        jobs = json.JSONDecoder().raw_decode(report, report.index("{"))[0]["jobs"]
        assert len(jobs) == self.job_count
        return jobs

    def stop_and_check(self):
        for job in self.stop():
            assert job["error"] == 0, self.messages
            assert job["read"]["io_bytes"], f"{job['jobname']} verified nothing"

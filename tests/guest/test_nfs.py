# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NFS over RDMA under load, packet loss and a link flap."""

import json
import time
from contextlib import ExitStack, contextmanager

import pytest
from storage import (
    BOTH_OWN,
    MIB,
    PATIENCE,
    RXE_CLIENT,
    RXE_SERVER,
    Fio,
    check_known_bytes_arrive,
    link_nodes,
)

EXPORT = "/srv/nfs"
MOUNT = "/mnt/nfs"
TREE = "/usr/share/common-licenses"  # files and symbolic links that both guests have
FIO_JOBS = {
    "small": "--bs=4k --iodepth=8",
    "odd": "--bs=37k --iodepth=4",
    "large": "--bs=512k --iodepth=2",
    "cached": "--bs=64k --ioengine=psync --direct=0 --fsync=8",
}


@contextmanager
def nfs_mount(client, server):
    with ExitStack() as cleanup:
        server.run(f"""
            modprobe -a nfsd rpcrdma
            mkdir -p {EXPORT} /run/rpc_pipefs
            rm -rf /var/lib/nfs/nfsdcld
            mountpoint -q /run/rpc_pipefs || mount -t rpc_pipefs rpc_pipefs /run/rpc_pipefs
            mount -t tmpfs export {EXPORT}
            mountpoint -q /proc/fs/nfsd || mount -t nfsd nfsd /proc/fs/nfsd
            exportfs -o rw,fsid=0,insecure,no_root_squash {client.ip}:{EXPORT}
        """)
        cleanup.callback(server.run, f"rpc.nfsd 0; exportfs -ua; exportfs -f; umount {EXPORT}")
        # nfsdcld knows of no earlier client, so the server skips its grace period.
        server.run("nfsdcld; rpc.mountd -N 3; rpc.nfsd -N 3 --rdma=20049 4")
        client.run(f"""
            modprobe rpcrdma
            mkdir -p {MOUNT}
            mount -t nfs -o vers=4.2,proto=rdma,port=20049 {server.ip}:/ {MOUNT}
        """)
        cleanup.callback(client.run, f"umount -f {MOUNT} || umount -l {MOUNT}")
        yield


class MetadataStress:
    """Copies, links, renames, compares and removes a tree, round after round."""

    STOP = "/tmp/metadata.stop"
    ROUNDS = "/tmp/metadata.rounds"

    def __init__(self, client):
        self.client = client
        client.run(f"rm -f {self.STOP}; : >{self.ROUNDS}")
        self.process = client.start(f"""
            mkdir {MOUNT}/metadata
            cd {MOUNT}/metadata
            set -x
            for ((round = 1; ; round++)); do
                cp -a {TREE} copy
                cp -al copy links
                chmod -R go= links
                mv links tree$round
                rm -rf copy tree$((round - 1))
                diff -r --no-dereference {TREE} tree$round
                echo $round >>journal
                echo $round >>{self.ROUNDS}
                [ ! -e {self.STOP} ] || break
            done
        """)

    def rounds(self):
        return self.client.run(f"cat {self.ROUNDS}").stdout.split()

    def wait_for_progress(self, since):
        """A round's 500 calls each queue behind fio's, so the time limit is for one step."""
        while self.rounds() == since:
            self.wait_for_next_step()

    def wait_for_next_step(self):
        trace = self.process.stderr

        def stepped():
            assert self.process.poll() is None, self.process.wait(check=False)
            return self.process.stderr != trace

        self.client.wait_for(stepped, f"the metadata stress to pass {trace.splitlines()[-1:]}")

    def stop_and_check(self, server):
        self.client.run(f"touch {self.STOP}")
        self.process.wait(timeout=PATIENCE)
        rounds = self.rounds()
        folder, tree = f"{EXPORT}/metadata", f"tree{rounds[-1]}"
        assert server.run(f"ls {folder}").stdout.split() == ["journal", tree]
        assert server.run(f"cat {folder}/journal").stdout.split() == rounds
        server.run(f"diff -r --no-dereference {TREE} {folder}/{tree}")
        modes = server.run(f"find {folder}/{tree} -type f -printf '%m,%n\\n'").stdout
        assert set(modes.split()) == {"600,1"}


@contextmanager
def packet_loss(*nodes):
    """Drops 1% on arrival, where packets are single. netem would drop whole trains."""

    def dropped(node):
        listing = json.loads(node.run("nft -j list counter inet loss dropped").stdout)
        return listing["nftables"][-1]["counter"]["packets"]

    for node in nodes:
        node.run("""nft -f - <<<'
            table inet loss {
                counter dropped {}
                chain arrival {
                    type filter hook prerouting priority raw
                    udp dport 4791 numgen random mod 100 == 0 counter name dropped drop
                }
            }'""")
    try:
        yield
        assert all(dropped(node) for node in nodes)
    finally:
        for node in nodes:
            node.run("nft delete table inet loss")


def flap_link(node, seconds):
    node.run(f"""
        ip link set eth0 down
        sleep {seconds}
        ip link set eth0 up
        ip address replace {node.guest.ip6}/64 dev eth0 nodad
    """)


def run_nfs_load(client, server, seconds, outage_seconds):
    def keep_working(duration):
        end = time.monotonic() + duration
        while True:
            rounds = metadata.rounds()
            fio.wait_for_progress()
            metadata.wait_for_progress(rounds)
            if time.monotonic() >= end:
                return

    with nfs_mount(client, server), ExitStack() as cleanup:
        fio = Fio(client, [f"--filename={MOUNT}/{name} {job}" for name, job in FIO_JOBS.items()])
        cleanup.callback(fio.process.kill)
        metadata = MetadataStress(client)
        cleanup.callback(metadata.process.kill)

        keep_working(seconds / 4)
        with packet_loss(client, server):
            keep_working(seconds / 4)
            # rxe sends nothing more once its own link has been down under load.
            flap_link(server if client.driver == "rxe" else client, outage_seconds)
            keep_working(seconds / 4)
        keep_working(seconds / 4)

        fio.stop_and_check()
        metadata.stop_and_check(server)
        for name in FIO_JOBS:
            assert server.checksum(f"{EXPORT}/{name}") == client.checksum(f"{MOUNT}/{name}")
        check_known_bytes_arrive(client, f"{MOUNT}/known", server, f"{EXPORT}/known", 4 * MIB)


def run_short_load(pair, driver, drivers):
    run_nfs_load(*link_nodes(pair, drivers, driver), seconds=16, outage_seconds=2)


@pytest.mark.parametrize("drivers", [BOTH_OWN])
def test_nfs(pair, driver, drivers):
    run_short_load(pair, driver, drivers)


@pytest.mark.soak
@pytest.mark.parametrize("drivers", [RXE_CLIENT, RXE_SERVER])
def test_nfs_with_rxe(pair, driver, drivers):
    run_short_load(pair, driver, drivers)


@pytest.mark.soak
@pytest.mark.parametrize("drivers", [BOTH_OWN, RXE_CLIENT, RXE_SERVER])
def test_nfs_for_ten_minutes(pair, driver, drivers):
    run_nfs_load(*link_nodes(pair, drivers, driver), seconds=600, outage_seconds=20)

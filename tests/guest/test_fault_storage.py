# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NFS and NVMe over Fabrics recover from forced QP errors with their data intact."""

import json

import pytest
from storage import MIB, OWN, Fio, check_known_bytes_arrive, link_nodes
from test_block import DISK_SIZE, Nvme, check_disk_works, running_fio
from test_nfs import EXPORT, FIO_JOBS, MOUNT, nfs_mount

ROUNDS = [1, pytest.param(10, marks=pytest.mark.soak)]


def break_connections(client, server, fio, rounds):
    """Fails a QP in mid-transfer at each end in turn, and waits for the work to go on."""
    for number in range(rounds):
        for node in (client, server):
            old = client.connections()
            assert old
            node.run(f"srxe fault add qp-error --direction both --nth {200 + 37 * number}")
            client.wait_for(lambda old=old: old - client.connections(), "a connection to end")
            fio.wait_for_progress()
            (fault,) = json.loads(node.run("srxe fault list --json").stdout)["faults"]
            assert fault["hits"] == 1
            node.run("srxe fault clear")


@pytest.mark.parametrize("rounds", ROUNDS)
def test_nfs_recovers_from_qp_errors(pair, rounds):
    client, server = link_nodes(pair, (OWN, OWN), "srxe")
    with nfs_mount(client, server):
        fio = Fio(client, [f"--filename={MOUNT}/{name} {job}" for name, job in FIO_JOBS.items()])
        try:
            fio.wait_for_progress()
            break_connections(client, server, fio, rounds)
            fio.stop_and_check()
        finally:
            fio.process.kill()
        for name in FIO_JOBS:
            assert server.checksum(f"{EXPORT}/{name}") == client.checksum(f"{MOUNT}/{name}")
        check_known_bytes_arrive(client, f"{MOUNT}/known", server, f"{EXPORT}/known", MIB)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_nvme_recovers_from_qp_errors(pair, rounds):
    initiator, target = link_nodes(pair, (OWN, OWN), "srxe")
    target.run(f"modprobe brd rd_nr=1 rd_size={DISK_SIZE // 1024}")
    stack = Nvme(initiator, target)
    try:
        with stack.attached() as disk, running_fio(initiator, disk) as fio:
            break_connections(initiator, target, fio, rounds)
            fio.stop_and_check()
            check_disk_works(stack, disk)
    finally:
        target.run("rmmod brd")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""UCX, libfabric, Open MPI and the stock test programs, between two guests.

The devices' counters show that the payload went through them, not through TCP.
"""

import re
from contextlib import contextmanager

import pytest
from storage import BOTH_OWN, MIB, PATIENCE, RXE_CLIENT, RXE_SERVER, link_nodes, soak

ROUNDS = 20
SIZE = 5000
DATAGRAM_SIZE = 900
MULTICAST_GROUP = "233.252.0.1"
# srxe must work with the defaults. libfabric's CQ is larger than rxe allows, and UCX
# drops rxe's IPv4 datagrams, whose completions do not give the packet's type.
ENVIRONMENT = {
    "srxe": "",
    "rxe": "export FI_UNIVERSE_SIZE=16 UCX_UD_VERBS_ETH_DGID_CHECK=n\n",
}

all_pairings = pytest.mark.parametrize("drivers", [BOTH_OWN, RXE_SERVER, soak(RXE_CLIENT)])


@pytest.fixture
def nodes(pair, driver, drivers):
    return link_nodes(pair, drivers, driver)


@contextmanager
def expect_traffic(sender, receiver, size):
    sent, received = sender.sent(), receiver.received()
    yield
    assert sender.sent() - sent >= size
    assert receiver.received() - received >= size


@contextmanager
def serving(server, command, port):
    """Runs a server whose clients first meet it on a TCP port."""
    job = server.start(command)

    def listening():
        assert job.poll() is None, job.wait(check=False)
        return server.run(f"ss -Hltn sport {port}").stdout

    try:
        server.wait_for(listening, f"a server on port {port}")
        yield job
    finally:
        job.kill()


def run_both_ends(nodes, command, port, size):
    """Returns the output of (client, server). The client sends at least size bytes."""
    client, server = nodes

    def command_for(node):
        filled = command.format(device=node.device.name, gid=node.gid_index)
        return ENVIRONMENT[node.driver] + filled

    with expect_traffic(client, server, size), serving(server, command_for(server), port) as job:
        output = client.run(f"{command_for(client)} {server.ip}").stdout
        return output, job.wait(timeout=PATIENCE).stdout


@all_pairings
@pytest.mark.parametrize(
    ("transport", "test", "size"),
    [
        ("rc_verbs", "am_lat -D bcopy", SIZE),
        ("rc_verbs", "put_bw -D zcopy", SIZE),
        ("ud_verbs", "am_lat -D bcopy", DATAGRAM_SIZE),
    ],
    ids=["rc_message", "rc_put", "ud_message"],
)
def test_ucx_perftest(nodes, transport, test, size):
    command = f"ucx_perftest -P 0 -d {{device}}:1 -x {transport} -t {test} -s {size} -n {ROUNDS}"
    command += " -w 1"
    output, _ = run_both_ends(nodes, command, 13337, ROUNDS * size)
    assert re.search(rf"Final:\s+{ROUNDS}\s", output), output


@all_pairings
@pytest.mark.parametrize(
    ("endpoint", "domain", "size"),
    [("msg", "", SIZE), ("rdm", "", SIZE), ("dgram", "-dgram", DATAGRAM_SIZE)],
    ids=["msg", "rdm", "dgram"],
)
def test_fi_pingpong(nodes, endpoint, domain, size):
    command = f"fi_pingpong -p verbs -e {endpoint} -d {{device}}{domain} -c -I {ROUNDS} -S {size}"
    output, _ = run_both_ends(nodes, command, 47592, ROUNDS * size)
    assert f"={ROUNDS}" in output.split(), output


@all_pairings
@pytest.mark.parametrize("transport", ["rc_verbs,ud_verbs:aux", "ud_verbs"], ids=["rc", "ud"])
def test_mpi_collectives(nodes, transport):
    first, second = nodes
    # In place of ssh, mpirun's agent leaves its command for this test to start.
    first.run("""
        rm -f /tmp/mpi-daemon
        cat >/tmp/mpi-agent <<<'#!/bin/sh
            shift
            echo "$*" >/tmp/mpi-daemon
            exec sleep infinity'
        chmod +x /tmp/mpi-agent
    """)
    mpirun = f"""{ENVIRONMENT[first.driver]}
        exec mpirun --allow-run-as-root -n 4 --host node1:2,node2:2 --bind-to none \\
            --prtemca plm_ssh_agent /tmp/mpi-agent --prtemca plm_ssh_no_tree_spawn 1 \\
            --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self \\
            --mca mpi_yield_when_idle 1 -x UCX_TLS=self,{transport} mpi_collectives
    """
    # The largest all-to-all alone: 256 KiB from each of two ranks to each of two.
    with expect_traffic(first, second, MIB), expect_traffic(second, first, MIB):
        job = first.start(mpirun)
        second.start(ENVIRONMENT[second.driver] + first.wait_until("grep . /tmp/mpi-daemon"))
        output = job.wait(timeout=PATIENCE).stdout
    reports = sorted(re.findall(r"rank (\d) of 4: all data correct", output))
    assert reports == ["0", "1", "2", "3"], output


@all_pairings
def test_qperf_with_the_connection_manager(nodes):
    client, server = nodes
    tests = ["rc_lat", "rc_rdma_read_lat", "rc_rdma_write_lat"]
    with serving(server, "exec qperf", 19765):
        for test in tests:
            with expect_traffic(server, client, SIZE):
                output = client.run(f"qperf {server.ip} -cm1 -t 1 -m {SIZE} {test}").stdout
            assert "latency" in output


@pytest.mark.parametrize("drivers", [BOTH_OWN])
def test_qperf_without_the_connection_manager_is_refused(nodes):
    """It then gives only a LID, which the RDMA core refuses on every RoCE port."""
    client, server = nodes
    with serving(server, "exec qperf", 19765):
        result = client.run(f"qperf {server.ip} -t 1 rc_lat", check=False)
    assert result.returncode
    assert "failed to modify QP to RTR" in result.stdout + result.stderr


@all_pairings
def test_srq_pingpong(nodes):
    command = f"ibv_srq_pingpong -d {{device}} -g {{gid}} -e -c -q 4 -n {ROUNDS} -s {SIZE}"
    for output in run_both_ends(nodes, command, 18515, ROUNDS * SIZE):
        assert f"{ROUNDS} iters in" in output
        assert "invalid data" not in output


@pytest.mark.parametrize("drivers", [BOTH_OWN])
def test_xsrq_pingpong(nodes, driver):
    if driver == "rxe":
        pytest.skip("rxe has no XRC")
    command = f"ibv_xsrq_pingpong -d {{device}} -g {{gid}} -e -n {ROUNDS} -s {SIZE}"
    for output in run_both_ends(nodes, command, 18515, ROUNDS * SIZE):
        assert "success" in output


@all_pairings
def test_mckey(nodes):
    sender, receiver = nodes
    command = f"stdbuf -oL mckey -m {MULTICAST_GROUP} -C {ROUNDS} -S {DATAGRAM_SIZE} -b"
    with expect_traffic(sender, receiver, ROUNDS * DATAGRAM_SIZE):
        job = receiver.start(f"{command} {receiver.ip}")
        receiver.wait_for(lambda: job.poll() is not None or "joined" in job.stdout, "mckey to join")
        # mckey exits without waiting for its sends. rxe loses them unless mckey is slowed.
        brake = "strace -o /dev/null" if sender.driver == "rxe" else ""
        sender.run(f"{brake} {command} {sender.ip} -s")
        assert "data transfers complete" in job.wait(timeout=PATIENCE).stdout


@all_pairings
@pytest.mark.parametrize("operation", ["FETCH_AND_ADD", "CMP_AND_SWAP"])
@pytest.mark.parametrize("program", ["ib_atomic_bw", "ib_atomic_lat"])
def test_perftest_atomics(nodes, program, operation):
    command = f"{program} -d {{device}} -x {{gid}} -F -n {ROUNDS} -A {operation}"
    # An atomic request's own header takes 28 bytes.
    output, _ = run_both_ends(nodes, command, 18515, ROUNDS * 28)
    assert re.search(rf"(?m)^\s*8\s+{ROUNDS}\s", output), output

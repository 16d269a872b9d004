# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the programs of rdma-core and perftest between two ports, and checks what they print."""

import re

from verbs.programs import PATIENT_ACK_TIMEOUT

TIMEOUT = 900
ITERATIONS = 5
EVERY_SIZE = [2**power for power in range(1, 24)]
PINGPONGS = ["ibv_rc_pingpong", "ibv_uc_pingpong", "ibv_ud_pingpong"]
PERFTESTS = [f"ib_{verb}_{kind}" for verb in ("send", "write", "read") for kind in ("bw", "lat")]

TCP_LISTENER = "ss -Hltn sport 18515 | grep -q ."
CM_LISTENER = "rdma resource show cm_id | grep -q LISTEN"


def run_both(client, server, client_command, server_command, listener):
    """Returns what the client and the server printed."""
    job = server.guest.start(server.inside(server_command))
    server.guest.wait_until(server.inside(listener))
    output = client.guest.run(client.inside(client_command), TIMEOUT).stdout
    return output, job.wait(TIMEOUT).stdout


def run_after_meeting_on_tcp(client, server, command):
    """These tools listen on IPv4 only. The GID alone decides what the RDMA traffic uses."""
    host = server.address if server.netns else server.guest.ip4
    client_command, server_command = (
        command.format(device=port.device.name, gid=port.gid_index) for port in (client, server)
    )
    return run_both(client, server, f"{client_command} {host}", server_command, TCP_LISTENER)


def devinfo(port):
    listing = port.guest.run(port.inside(f"ibv_devinfo -v -d {port.device.name}")).stdout
    return dict(re.findall(r"^\s*([^:\n]+):[ \t]+(.*)$", listing, re.MULTILINE))


def check_port_events(port, side):
    """Takes one side of network.over_veth() down and up, under the eyes of ibv_asyncwatch."""
    guest, log = port.guest, "/run/port-events"
    guest.run(f": >{log}")
    watcher = guest.start(f"stdbuf -oL ibv_asyncwatch -d {port.device.name} >{log}")
    guest.wait_until(f"grep -q 'async event FD' {log}")
    for setting, event, state in (("down", "ERR", "DOWN"), ("up", "ACTIVE", "ACTIVE")):
        guest.run(f"ip -n {side} link set {side} {setting}")
        guest.wait_until(f"grep -q IBV_EVENT_PORT_{event} {log}")
        assert devinfo(port)["state"].startswith(f"PORT_{state}")
    watcher.kill()
    events = re.findall(r"IBV_EVENT_PORT_(\w+)", guest.run(f"cat {log}").stdout)
    assert events == ["ERR", "ACTIVE"], events


def pingpong(tool, client, server, path_mtu=1024):
    datagram = tool == "ibv_ud_pingpong"
    size = path_mtu if datagram else 3 * 4096 + 1
    command = f"{tool} -d {{device}} -g {{gid}} -c -n {ITERATIONS} -r {4 * ITERATIONS} -s {size}"
    if not datagram:
        command += f" -m {path_mtu}"
    for output in run_after_meeting_on_tcp(client, server, command):
        assert f"{2 * ITERATIONS * size} bytes in" in output, output
        assert "invalid data" not in output, output


def perftest(tool, client, server, path_mtu=1024, size=None):
    """Runs every size unless one is given."""
    command = (
        f"{tool} -d {{device}} -x {{gid}} -F -n {ITERATIONS} -u {PATIENT_ACK_TIMEOUT} "
        + (f"-s {size}" if size else "-a")
    )
    sizes = [size] if size else EVERY_SIZE
    receiver = client if "read" in tool else server
    before = receiver.packets_received()
    output, _ = run_after_meeting_on_tcp(client, server, command)
    assert re.search(rf"Mtu\s+: {path_mtu}\[B\]", output), output
    rows = re.findall(rf"^ (\d+)\s+{ITERATIONS}\s", output, re.MULTILINE)
    assert [int(row) for row in rows] == sizes, output
    assert receiver.packets_received() - before >= ITERATIONS * sum(sizes) // path_mtu


def rping(client, server):
    command = f"rping -a {server.address} -V -v -C {ITERATIONS} -S 5001"
    outputs = run_both(client, server, f"{command} -c", f"{command} -s", CM_LISTENER)
    sent_back, read = (re.findall(r"ping data: (.*)", output) for output in outputs)
    assert len(read) == ITERATIONS, outputs
    assert sent_back == read, outputs


def cm_example(tool, client, server, connections=2):
    """ucmatose or udaddy."""
    command = f"{tool} -c {connections} -C {ITERATIONS} -S 1001"
    client_command = f"{command} -b {client.address} -s {server.address}"
    server_command = f"{command} -b {server.address}"
    for output in run_both(client, server, client_command, server_command, CM_LISTENER):
        assert "data transfers complete" in output, output
        assert "return status 0" in output, output


def rdma_core_tools(client, server, path_mtu=1024):
    for tool in PINGPONGS:
        pingpong(tool, client, server, path_mtu)
    rping(client, server)
    cm_example("ucmatose", client, server)
    cm_example("udaddy", client, server)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Tools that measure whole applications. tools.py describes what a tool is."""

import contextlib
import json
import re
from dataclasses import dataclass

from .model import MIB, Plan, Trouble
from .paths import End
from .shell import PATIENCE_SECONDS
from .tools import TCP_LISTENER, Counted, run_both

NQN = "nqn.2014-08.org.example:srxe-bench"


def fio(client: End, plan: Plan, file: str, pattern: str, size: int) -> dict[str, float]:
    output = client.shell.run(
        "fio", "--name=bench", f"--filename={file}", f"--rw={pattern}", f"--bs={size}",
        "--direct=1", "--ioengine=libaio", "--iodepth=16", "--time_based", "--ramp_time=200ms",
        f"--runtime={round(plan.seconds * 1000)}ms", "--output-format=json",
        seconds=PATIENCE_SECONDS + plan.seconds,
    )
    job = json.loads(output[output.index("{") :])["jobs"][0][pattern.removeprefix("rand")]
    return {"bandwidth": job["bw_bytes"], "rate": job["iops"]}


@dataclass(frozen=True)
class Nvme:
    """fio on a null device behind NVMe over Fabrics."""

    pattern: str
    size: int

    needs_two_processors = False
    NULL = "/sys/kernel/config/nullb/srxe-bench"
    SUBSYSTEM = f"/sys/kernel/config/nvmet/subsystems/{NQN}"
    PORT = "/sys/kernel/config/nvmet/ports/4791"
    EXPORT = f"""
        modprobe null_blk nr_devices=0
        modprobe nvmet_rdma
        mkdir {NULL} {SUBSYSTEM} {SUBSYSTEM}/namespaces/1 {PORT}
        echo 1 >{NULL}/power
        cd {SUBSYSTEM}
        echo 1 >attr_allow_any_host
        echo /dev/srxe-bench >namespaces/1/device_path
        echo 1 >namespaces/1/enable
        cd {PORT}
        echo rdma >addr_trtype
        echo ipv4 >addr_adrfam
        echo "$1" >addr_traddr
        echo 4421 >addr_trsvcid
        ln -s {SUBSYSTEM} subsystems/"""
    UNEXPORT = f"""
        rm -f {PORT}/subsystems/{NQN}
        rmdir {PORT} {SUBSYSTEM}/namespaces/1 {SUBSYSTEM} {NULL}"""
    # The disk is found by its NQN, because the machine may have real ones.
    ATTACH = f"""
        modprobe nvme_rdma
        nvme connect -t rdma -a "$1" -s 4421 -n {NQN} >/dev/null
        until grep -lsx {NQN} /sys/block/nvme*/device/subsysnqn | cut -d/ -f4 |
            grep -xE 'nvme[0-9]+n1'; do sleep 0.05; done"""

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        with contextlib.ExitStack() as stack:
            server.shell.undo_at_exit(stack, "bash", "-c", self.UNEXPORT)
            server.shell.script(self.EXPORT, server.address)
            client.shell.undo_at_exit(stack, "nvme", "disconnect", "-n", NQN)
            disk = client.shell.script(self.ATTACH, server.address).split()[-1]
            return fio(client, plan, f"/dev/{disk}", self.pattern, self.size)


class Nfs:
    """fio reads a file on the server's tmpfs, past the client's cache."""

    needs_two_processors = False
    FOLDER = "/run/srxe-bench"
    EXPORTED, MOUNTED = f"{FOLDER}/export", f"{FOLDER}/mount"
    PIPES, CLIENTS = f"{FOLDER}/pipes", f"{EXPORTED}/clients"
    IS_FREE = """
        modprobe -a nfsd rpcrdma
        mountpoint -q /proc/fs/nfsd || mount -t nfsd nfsd /proc/fs/nfsd
        [ "$(</proc/fs/nfsd/threads)" = 0 ] || { echo "an NFS server is running"; exit 1; }"""
    PREPARE = f"""
        mkdir -p {EXPORTED} {PIPES}
        mount -t rpc_pipefs pipes {PIPES}
        mount -t tmpfs export {EXPORTED}
        fallocate -l 64M {EXPORTED}/file"""
    EXPORT = f"""
        until [ -s {CLIENTS}/main.sqlite ]; do sleep 0.05; done
        exportfs -o ro,fsid=0,insecure "$1:{EXPORTED}"
        rpc.nfsd -N 3 --rdma=20049 4"""
    UNEXPORT = f'rpc.nfsd 0; exportfs -u "$0:{EXPORTED}"; exportfs -f'
    MOUNT = f"""
        modprobe rpcrdma
        mkdir -p {MOUNTED}
        mount -t nfs -o ro,soft,vers=4.2,proto=rdma,port=20049 "$1:/" {MOUNTED}"""

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        with contextlib.ExitStack() as stack:
            server.shell.script(self.IS_FREE)
            server.shell.undo_at_exit(stack, "umount", "--lazy", self.EXPORTED, self.PIPES)
            server.shell.script(self.PREPARE)
            # With an empty record of clients, the server skips its grace period.
            tracker = ["nfsdcld", "-F", "-p", self.PIPES, "-s", self.CLIENTS]
            stack.enter_context(server.shell.start(*tracker))
            server.shell.undo_at_exit(stack, "bash", "-c", self.UNEXPORT, client.address)
            server.shell.script(self.EXPORT, client.address)
            stack.enter_context(server.shell.start("rpc.mountd", "-F", "-N", 2, "-N", 3))
            client.shell.script(self.MOUNT, server.address)
            client.shell.undo_at_exit(stack, "umount", "-f", self.MOUNTED)
            return fio(client, plan, f"{self.MOUNTED}/file", "read", MIB)


def over_ucx(end: End) -> list[str]:
    """With no other transport to fall back on."""
    return [
        "env", "UCX_TLS=rc_verbs,ud_verbs:aux", f"UCX_NET_DEVICES={end.device}:1",
        f"UCX_IB_GID_INDEX={end.gid_index}",
        "UCX_UD_VERBS_ETH_DGID_CHECK=n",  # rxe's datagrams fail this check
    ]


def figures_after(label: str, output: str) -> list[float]:
    if not (line := re.search(rf"{label}(.*)", output)):
        raise Trouble("error", f"no figure in the output\n{output}")
    return [float(word) for word in line[1].split()]


class Ucx(Counted):
    """`program` is a test of ucx_perftest."""

    PORT = 13337

    def run(self, client: End, server: End, iterations: int, plan: Plan) -> dict[str, float]:
        words = [
            "ucx_perftest", "-P", 0, "-t", self.program, "-s", self.size, "-n", iterations,
            "-w", 20,
        ]
        output = run_both(
            client, server, [*over_ucx(client), *words, server.address],
            [*over_ucx(server), *words], 3 * plan.seconds, (TCP_LISTENER, self.PORT),
        )
        _, median, *_, rate = figures_after("Final:", output)
        return {"median": median * 1e-6, "rate": rate, "bandwidth": rate * self.size}


@dataclass(frozen=True)
class AllReduce:
    """Two ranks on the client's machine."""

    size: int

    needs_two_processors = True

    def measure(self, client: End, server: End, plan: Plan, notes: dict) -> dict[str, float]:
        output = client.shell.run(
            *over_ucx(client), "UCX_TLS=self,rc_verbs,ud_verbs:aux",
            "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2, "--mca", "pml", "ucx",
            "--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any",
            "--mca", "btl", "self", "--mca", "coll", "basic,tuned,libnbc",
            "bench_allreduce", self.size, plan.seconds, seconds=3 * PATIENCE_SECONDS + plan.seconds,
        )
        return {"rate": figures_after("all-reduces a second:", output)[0]}

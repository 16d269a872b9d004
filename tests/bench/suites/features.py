# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One row for each verbs feature. None may be slower than rxe."""

from ..applications import Nvme
from ..model import KIB, MIB, OURS, Row, Target
from ..tools import Verbs


def feature(name: str, tool, metric: str) -> Row:
    return Row(name, tool, (Target(metric, 1, "rxe"),), drivers=(OURS, "rxe"))


def stream(name: str, metric: str = "rate", **settings) -> Row:
    return feature(name, Verbs(stretch=0.7, **{"batch": 16, **settings}), metric)


def timed(name: str, test: str = "latency", **settings) -> Row:
    return feature(name, Verbs(stretch=0.7, test=test, **settings), "median")


BULK = {"metric": "bandwidth", "size": 64 * KIB, "batch": 1, "depth": 32}

ROWS = [
    stream("SRQ send", op="send", srq=1),
    timed("SRQ resize", "resize_srq", srq=1),
    stream("compare and swap", op="compare_swap", size=8),
    stream("fetch and add", op="fetch_add", size=8),
    stream("atomic write", op="atomic_write", size=8, extended=1),
    stream("flush 4 KiB", op="flush", size=4 * KIB, extended=1),
    stream("type 1 window: bind", op="bind"),
    stream("type 2 window: bind, local invalidate", op="local_invalidate"),
    timed("type 2 window: bind, remote invalidate", op="remote_invalidate"),
    timed("re-register access", "reregister_access", size=64 * KIB),
    timed("re-register range", "reregister_range", size=64 * KIB),
    stream("UD multicast", op="send", qp="ud", multicast=1),
    timed("CQ resize", "resize_cq"),
    timed("solicited event round trip", op="send", events=1, solicited=1),
    stream("fenced read", op="read", fence=1),
    timed("drain to SQD and resume", "drain"),
    stream("ibv_wr_* and ibv_start_poll", extended=1),
    stream("ODP write 64 KiB", odp="explicit", **BULK),
    # rxe's ODP places only those packets correctly that start on a page boundary.
    stream("ODP write 1 KiB", odp="explicit", size=KIB),
    timed("ODP fault: read 1 KiB", op="read", odp="explicit", refault=1, size=KIB),
    timed("ODP prefetch 1 MiB", "prefetch", odp="explicit", size=MIB),
    stream("implicit ODP write 64 KiB", odp="implicit", **BULK),
    stream("XRC send", op="send", qp="xrc"),
    stream("completion timestamps", extended=1, timestamps=1, batch=1),
    stream("CQ moderation", events=1, moderation=16, batch=1),
    stream("inline write 512 B", size=512, inlined=1),
    stream("CQ of 4 million entries", cq_entries=4_000_000, batch=1),
]

KERNEL_CLIENTS = [
    feature("fast registration: NVMe-oF read 64 KiB", Nvme("read", 64 * KIB), "bandwidth"),
]

GROUPS = [("veth", 1500, ROWS), ("host", 1500, KERNEL_CLIENTS)]

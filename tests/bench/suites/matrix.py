# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every kind of work on every path, against the faster peer."""

from ..applications import AllReduce, Nfs, Nvme, Ucx
from ..limits import BatchedSenders, CopyAndCrc, Iperf
from ..model import BEST_PEER, GIB, KIB, MIB, NO_DRIVER, OURS, Row, Target, size_name
from ..profiled import Profiled
from ..tools import Verbs

ROCE = (OURS, "rxe")
PATH_MTUS = {1500: 1024, 9000: 4096}
WAITS = {"polling": 0, "sleeping": 1}

FULL_FRAMES = "limit: pktgen or UDP GSO, full frames"
SMALL_FRAMES = "limit: pktgen or UDP GSO, 64 B"
COPY_AND_CRC = "limit: copy and CRC"
UDP_ROUND_TRIP = "limit: UDP round trip, {}"


def twice(metric: str, *limits: str) -> Target:
    return Target(metric, 2, BEST_PEER, limits=limits)


def half(metric: str, *limits: str) -> Target:
    return Target(metric, 0.5, BEST_PEER, limits=limits)


def limit(name: str, tool, *metrics: str) -> Row:
    return Row(name, tool, tuple(map(Target, metrics)), drivers=(NO_DRIVER,))


def bulk(size: int, **settings) -> Verbs:
    depth = min(128, max(2, 4 * MIB // size))
    return Verbs(size=size, depth=depth, set_up_seconds=size / MIB, **settings)


def bandwidth_targets(size: int, one_way_on_the_wire: bool) -> tuple[Target, ...]:
    """The limits are those of one direction, so they excuse no sum of two."""
    limits = (FULL_FRAMES, COPY_AND_CRC) if one_way_on_the_wire else ()
    four_times_rxe = Target("bandwidth", 4, "rxe", limits=limits)
    return (twice("bandwidth", *limits), *[four_times_rxe] * (size >= 64 * KIB))


def bandwidth_rows(mtu: int, on_the_wire: bool) -> list[Row]:
    return [
        limit("TCP, for comparison", Iperf(), "bandwidth"),
        limit(FULL_FRAMES, BatchedSenders(PATH_MTUS[mtu]), "bandwidth"),
        limit(COPY_AND_CRC, CopyAndCrc(), "bandwidth"),
        *(
            Row(
                f"{verb} {size_name(size)}{', both ways' * both_ways}",
                bulk(size, op=verb, both_ways=both_ways),
                bandwidth_targets(size, on_the_wire and not both_ways),
            )
            for both_ways in (0, 1) for verb in ("write", "read", "send")
            for size in (4 * KIB, 64 * KIB, MIB, 8 * MIB)
        ),
    ]


def rate_rows(on_the_wire: bool) -> list[Row]:
    limits = (SMALL_FRAMES,) if on_the_wire else ()
    kinds = [
        ("rc", "write", 2), ("rc", "write", 64), ("rc", "write", 256), ("rc", "send", 64),
        ("uc", "write", 2), ("uc", "send", 64), ("ud", "send", 64), ("ud", "send", 256),
        ("rc", "fetch_add", 8),
    ]
    return [
        limit(SMALL_FRAMES, BatchedSenders(64), "rate"),
        *(
            Row(
                f"{qp.upper()} {verb} {size} B{', lists of 32' * lists}{', ibv_wr_*' * extended}",
                Verbs(qp=qp, op=verb, size=size, batch=32, list=lists, extended=extended),
                (Target("rate", 4 if lists else 2, BEST_PEER, limits=limits),),
            )
            for qp, verb, size in kinds for lists in (0, 1) for extended in (0, 1)
        ),
    ]


BESIDE_BULK = Row(
    "round trip 64 B beside bulk",
    Verbs(stretch=2, test="latency", op="send", events=1, beside="bulk"), (half("median"),),
)


def latency_rows(on_the_wire: bool) -> list[Row]:
    rows = []
    for wait, events in WAITS.items():
        udp = UDP_ROUND_TRIP.format(wait)
        limits = (udp,) if on_the_wire else ()
        rows += [
            limit(udp, Verbs(test="udp_latency", events=events), "median", "p99"),
            Row(f"round trip 64 B, {wait}", Verbs(test="latency", op="send", events=events),
                (half("median", *limits), half("p99", *limits))),
        ]
    return [*rows, BESIDE_BULK]


def many(qps: int, **settings) -> Verbs:
    # The warm-up outlasts the burst with which the QPs start.
    return Verbs(
        stretch=2, qps=qps, depth=4, batch=4, warm_up_milliseconds=100 + qps // 4,
        set_up_seconds=qps / 40, **settings,
    )


QP_ROWS = [
    Row("64 QPs", many(64), (twice("rate"),)),
    Row("4096 QPs", many(4096), (twice("rate"), Target("rate", 0.7, row="64 QPs"))),
    Row("1 QP, SRQ", Verbs(op="send", batch=32, srq=1), (twice("rate"),)),
    Row("64 QPs, SRQ", many(64, op="send", srq=1), (twice("rate"),)),
    Row("4096 QPs, SRQ", many(4096, op="send", srq=1), (twice("rate"),)),
]

UCX_LATENCY = Row("UCX tag latency 64 B", Ucx("tag_lat", 64, 100), (half("median"),), ROCE)
UCX_BULK = Row("UCX tag bandwidth 64 KiB", Ucx("tag_bw", 64 * KIB, 50), (twice("bandwidth"),), ROCE)

MPI_ROWS = [Row("MPI all-reduce 64 KiB", AllReduce(64 * KIB), (twice("rate"),), ROCE)]

STORAGE_ROWS = [
    Row("NVMe-oF random read 4 KiB", Nvme("randread", 4 * KIB), (twice("rate"),)),
    Row("NVMe-oF write 128 KiB", Nvme("write", 128 * KIB), (twice("bandwidth"),)),
    Row("NFS sequential read", Nfs(), (twice("bandwidth"),)),
]

CPU_PER_BYTE = Row("CPU time: write 64 KiB", bulk(64 * KIB, events=1, stretch=2), (half("cpu"),))
CPU_PER_MESSAGE = Row(
    "CPU time: send 64 B", Verbs(op="send", batch=32, events=1, stretch=2), (half("cpu"),)
)

NO_SLOWER = (Target("median", 1, BEST_PEER),)
CONTROL_ROWS = [
    Row("register 4 KiB", Verbs(test="register", size=4 * KIB), NO_SLOWER),
    Row("register 1 GiB", Verbs(test="register", size=GIB, set_up_seconds=60), NO_SLOWER),
    Row("create and destroy a QP", Verbs(test="create_qp"), NO_SLOWER),
    Row("rdma_cm connection", Verbs(test="connect"), NO_SLOWER),
    # An idle machine's own context switches vary by about this much.
    Row("idle, 10000 QPs", Verbs(stretch=3, test="idle", qps=5000, depth=4, set_up_seconds=120),
        (Target("wake-ups", 10), Target("memory", 1, "rxe")), ROCE),
]

PROFILE_ROWS = [
    *(
        Row(f"{row.name}, profiled", Profiled(row.tool, 0.2), (half("driver time"),))
        for row in STORAGE_ROWS if isinstance(row.tool, Nvme)
    ),
    *(
        Row(f"{row.name}, profiled", Profiled(row.tool, 0.1), (Target("core share"),), (OURS,))
        for row in CONTROL_ROWS if row.targets == NO_SLOWER
    ),
]


def on_every_path(on_the_wire: bool) -> list[Row]:
    return [
        *bandwidth_rows(1500, on_the_wire), *rate_rows(on_the_wire), *latency_rows(on_the_wire),
        *QP_ROWS, UCX_LATENCY, UCX_BULK, CPU_PER_BYTE, CPU_PER_MESSAGE,
    ]


def with_jumbo_frames(on_the_wire: bool) -> list[Row]:
    """The MTU changes nothing for a message that fits in one packet."""
    return [*bandwidth_rows(9000, on_the_wire), BESIDE_BULK, UCX_BULK, CPU_PER_BYTE]


GROUPS = [
    ("veth", 1500, on_every_path(True) + CONTROL_ROWS),
    ("veth", 9000, with_jumbo_frames(True)),
    ("self", 1500, on_every_path(False) + MPI_ROWS),
    ("self", 9000, with_jumbo_frames(False) + MPI_ROWS),
    ("host", 1500, STORAGE_ROWS + PROFILE_ROWS),
    ("peer", 1500, on_every_path(True) + STORAGE_ROWS),
    ("peer", 9000, with_jumbo_frames(True) + STORAGE_ROWS),
]

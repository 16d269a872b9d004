# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The curves of the plot, and the sizes and buffers next to the convenient ones."""

from ..model import KIB, MIB, Row, Target, size_name
from ..tools import Verbs
from .matrix import bulk

SIZES = [2, 16, 64, 256, KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 8 * MIB]
# A byte more can mean a packet more, so some loss is in order.
NO_CLIFF = 0.7


def stream(verb: str, size: int, **settings) -> Verbs:
    return bulk(size, op=verb, batch=16 if size < 4 * KIB else 1, stretch=0.7, **settings)


def round_trip(size: int) -> Verbs:
    return Verbs(stretch=0.7, test="latency", op="send", size=size)


def neighbours(verb: str, size: int) -> list[Row]:
    plain = f"{verb} {size_name(size)}"
    variants = {
        f"{plain} - 1": stream(verb, size - 1),
        f"{plain} + 1": stream(verb, size + 1),
        f"{plain}, unaligned": stream(verb, size, offset=13),
        f"{plain}, 4 SGEs": stream(verb, size, sges=4),
    }
    targets = (Target("bandwidth", NO_CLIFF, row=plain),)
    # The curves have the plain writes.
    return [
        *[Row(plain, stream(verb, size), (Target("bandwidth"),))] * (verb != "write"),
        *(Row(name, tool, targets) for name, tool in variants.items()),
    ]


CURVES = [
    *(
        Row(f"write {size_name(size)}", stream("write", size), (Target("bandwidth"),),
            curve=("write bandwidth", size))
        for size in SIZES
    ),
    *(
        Row(f"round trip {size_name(size)}", round_trip(size), (Target("median"),),
            curve=("send round trip", size))
        for size in SIZES if size <= MIB
    ),
]

GROUPS = [
    ("veth", 1500, [
        *CURVES, *neighbours("write", 256), *neighbours("write", 4 * KIB),
        *neighbours("write", 64 * KIB), *neighbours("read", 4 * KIB), *neighbours("send", 4 * KIB),
    ]),
    ("self", 1500, CURVES + neighbours("write", 4 * KIB)),
]

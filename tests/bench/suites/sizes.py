# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The curves of the plot, and the sizes and buffers next to the convenient ones."""

from ..model import KIB, MIB, Row, Target, size_name
from ..tools import Verbs
from .matrix import bulk

SIZES = [2, 16, 64, 256, KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 8 * MIB]
# A byte more can mean a packet more, so some loss is in order.
NO_CLIFF = 0.7


def write(size: int, **settings) -> Verbs:
    return bulk(size, batch=16 if size < 4 * KIB else 1, stretch=0.7, **settings)


def round_trip(size: int) -> Verbs:
    return Verbs(stretch=0.7, test="latency", op="send", size=size)


def neighbours(size: int) -> list[Row]:
    plain = f"write {size_name(size)}"
    variants = {
        f"{plain} - 1": write(size - 1),
        f"{plain} + 1": write(size + 1),
        f"{plain}, unaligned": write(size, offset=13),
        f"{plain}, 4 SGEs": write(size, sges=4),
    }
    targets = (Target("bandwidth", NO_CLIFF, row=plain),)
    return [Row(name, tool, targets) for name, tool in variants.items()]


CURVES = [
    *(
        Row(f"write {size_name(size)}", write(size), (Target("bandwidth"),),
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
    ("veth", 1500, CURVES + neighbours(256) + neighbours(4 * KIB) + neighbours(64 * KIB)),
    ("self", 1500, CURVES),
]

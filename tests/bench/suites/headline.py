# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock perftest."""

from ..model import KIB, Row, Target
from ..tools import Perftest

ROWS = [
    *(
        Row(f"{verb} 64 KiB", Perftest(f"ib_{verb}_bw", 64 * KIB, 50),
            (Target("bandwidth", 2, "rxe"),))
        for verb in ("write", "read", "send")
    ),
    Row("write rate 64 B", Perftest("ib_write_bw", 64, 1000), (Target("rate", 2, "rxe"),)),
    Row("send latency 64 B", Perftest("ib_send_lat", 64, 100), (Target("median", 0.5, "rxe"),)),
]

GROUPS = [("veth", 1500, ROWS), ("self", 1500, ROWS)]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Loss, reordering and congestion, in both directions of the router."""

from ..model import KIB, Row, Target
from ..tools import Verbs

NETEM = "root netem limit 100000"
CLEAN = (NETEM,)
LOSSY = (f"{NETEM} loss 1%",)
# The other 95% pass at once.
REORDERING = (f"{NETEM} delay 200us reorder 95%",)

# An emulated rxe carries several times this through the router.
LINK_BITS = 30_000_000
QUEUE_PACKETS = 64
PACKET_BYTES = 1100
_LINK = f"root handle 1: tbf rate {LINK_BITS}bit burst 16kb limit 1mb"
TAIL_DROP = (_LINK, f"parent 1:1 pfifo limit {QUEUE_PACKETS}")
MARKING = (
    _LINK,
    f"parent 1:1 red limit {QUEUE_PACKETS * PACKET_BYTES} min {12 * PACKET_BYTES} "
    f"max {36 * PACKET_BYTES} avpkt {PACKET_BYTES} burst 20 probability 0.2 "
    f"bandwidth {LINK_BITS}bit ecn",
)


def bulk_rows(verb: str) -> list[Row]:
    tool = Verbs(stretch=1.5, op=verb, size=64 * KIB, depth=32, warm_up_milliseconds=200)
    clean = f"{verb} 64 KiB"
    return [
        Row(clean, tool, (Target("bandwidth"),), qdiscs=CLEAN),
        Row(f"{clean}, 1% loss", tool,
            (Target("bandwidth", 0.6, row=clean), Target("bandwidth", 5, "rxe")), qdiscs=LOSSY),
        Row(f"{clean}, 5% reordered", tool, (Target("bandwidth", 0.8, row=clean),),
            qdiscs=REORDERING),
    ]


def on_the_link(**settings) -> Verbs:
    """Sends, because they are counted on arrival: siw completes a write once TCP has queued it."""
    return Verbs(
        stretch=4, link_bits=LINK_BITS, op="send", size=8 * KIB, depth=32, events=1,
        warm_up_milliseconds=500, **settings,
    )


SHARED_FAIRLY = (Target("link share", 0.9), Target("fairness", 0.9))

ROWS = [
    *bulk_rows("write"),
    *bulk_rows("read"),
    Row("16 QPs into a slow link", on_the_link(qps=16), SHARED_FAIRLY, qdiscs=TAIL_DROP),
    Row("16 QPs into a slow link, ECN", on_the_link(qps=16), SHARED_FAIRLY, qdiscs=MARKING),
    Row("1 QP beside TCP on a slow link", on_the_link(beside="tcp"),
        (Target("link share", 0.25), Target("tcp share", 0.25)), qdiscs=TAIL_DROP),
    Row("round trip 64 B, 1% loss", Verbs(test="latency", op="send", count=1200),
        (Target("p99.9", 0.1, "rxe"),), qdiscs=LOSSY),
]

GROUPS = [("routed", 1500, ROWS)]

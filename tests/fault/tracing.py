# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Records the driver's tracepoints."""

import re
from contextlib import contextmanager

TRACEFS = "/sys/kernel/tracing"


@contextmanager
def tracing(guest):
    """Yields a list, which afterwards holds each event's fields and its "name"."""
    guest.run(f"""set -e
        mountpoint -q {TRACEFS} || mount -t tracefs tracefs {TRACEFS}
        : >{TRACEFS}/trace
        echo 1 >{TRACEFS}/events/srxe/enable""")
    events = []
    try:
        yield events
    finally:
        trace = guest.run(f"echo 0 >{TRACEFS}/events/srxe/enable; cat {TRACEFS}/trace").stdout
    for name, fields in re.findall(r": (srxe_\w+): (.*)", trace):
        events.append({"name": name, **dict(field.split("=") for field in fields.split())})

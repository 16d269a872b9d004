# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Places and small services of the host."""

import contextlib
import fcntl
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

LAB = Path(__file__).resolve().parent
REPO = LAB.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "srxe"
# Relative to the checkout, so the same inside a layer and outside.
BUILD = Path("build/lab")
BUILD_LOCK = REPO / BUILD / "lock"


def progress(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def tail(text: str, lines: int = 40) -> str:
    return "\n".join(text.splitlines()[-lines:])


@contextlib.contextmanager
def locked(path: Path) -> Iterator[IO[str]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another run to release {path}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file

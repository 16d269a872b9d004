# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's end of the line to a guest's agent (boot/agent.py)."""

import contextlib
import itertools
import json
import socket
import threading
from dataclasses import dataclass, field


@dataclass
class Reply:
    """What has come back so far for one request."""

    number: int
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    returncode: int | None = None


class Channel:
    def __init__(self, connection: socket.socket):
        self._connection = connection
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        self.greeting = Reply(0)
        self._replies = {0: self.greeting}
        self.closed = False
        threading.Thread(target=self._receive, daemon=True).start()

    def request(self, do: str, **arguments: object) -> Reply:
        reply = Reply(next(self._numbers))
        self._replies[reply.number] = reply
        line = json.dumps({"do": do, "job": reply.number, **arguments}) + "\n"
        # The receiving thread notices a dead guest, and wait() reports it.
        with self._sending, contextlib.suppress(OSError):
            self._connection.sendall(line.encode())
        return reply

    def wait(self, reply: Reply, timeout: float | None) -> bool:
        """Whether the reply became complete before the time ran out or the guest died."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or reply.returncode is not None, timeout)
        return reply.returncode is not None

    def _receive(self) -> None:
        with self._connection, self._connection.makefile("rb") as lines:
            with contextlib.suppress(OSError, ValueError):
                for line in lines:
                    self._record(json.loads(line))
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _record(self, message: dict) -> None:
        reply = self._replies[message["job"]]
        if "stream" in message:
            getattr(reply, message["stream"]).extend(message["data"].encode("latin-1"))
            return
        with self._changed:
            reply.returncode = message["returncode"]
            self._changed.notify_all()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Commands puppet.c, the application on the device under test."""

import collections
import dataclasses
import mmap
import os
import subprocess
import time

from .verbs import Access, Status

MEMORY_SIZE = 32 << 20
UNTOUCHED = b"\xee"


class Patience:
    """How long to wait for what must happen. The plan sets it for each case."""

    seconds = 0.0


def wait_for(what, find):
    """Calls `find` until it returns something true."""
    deadline = time.monotonic() + Patience.seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"no {what}"
        time.sleep(0.002)
    return found


def check_completion(completion, status=Status.SUCCESS, **wanted):
    assert completion["status"] == status, f"status {completion['status']}, not {status.name}"
    found = {name: completion.get(name) for name in wanted}
    assert found == wanted, f"completion has {found}, not {wanted}"
    return completion


@dataclasses.dataclass
class Region:
    """Registered memory of the puppet, which the script sees directly."""

    data: memoryview
    handle: int
    va: int
    lkey: int
    rkey: int

    def remote(self, offset=0):
        return {"va": self.va + offset, "rkey": self.rkey}

    def local(self, offset=0):
        return {"local": self.va + offset, "lkey": self.lkey}

    def check(self, data=b"", offset=0):
        """Checks that `data` lies at `offset`, and that no other byte was written."""
        wanted = (UNTOUCHED * offset + data).ljust(len(self.data), UNTOUCHED)
        found = bytes(self.data)
        if found != wanted:
            first = len(os.path.commonprefix([found, wanted]))
            raise AssertionError(f"memory differs from byte {first} on")


class Puppet:
    def __init__(self, device):
        descriptor = os.memfd_create("puppet")
        os.ftruncate(descriptor, MEMORY_SIZE)
        self._memory = memoryview(mmap.mmap(descriptor, MEMORY_SIZE))
        self._used = 0
        self._queued = collections.defaultdict(collections.deque)
        self._process = subprocess.Popen(
            ["puppet", device, str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[descriptor],
            text=True,
        )
        os.close(descriptor)

    def close(self):
        self._process.communicate()

    def _records(self, command, **arguments):
        words = (f"{key}={v if isinstance(v, str) else int(v)}" for key, v in arguments.items())
        print(command, *words, file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, f"the puppet died in {command}"
        records = [
            {key: int(value) for key, value in (pair.split("=") for pair in record.split())}
            for record in line.split(";")
        ]
        if error := records[-1].get("errno"):
            raise OSError(error, f"{command}: {os.strerror(error)}")
        return records

    def call(self, command, **arguments):
        return self._records(command, **arguments)[0]

    def reset(self):
        self.call("reset")
        for command in "async_events", "cq_events", "cm_events", "poll":
            self.call(command)
        self.call("poll", receives=1)
        self._queued.clear()
        self._used = 0

    def region(self, contents, access=Access.LOCAL_WRITE | Access.REMOTE):
        """Registers a copy of `contents`, or that many untouched bytes if it is a number."""
        contents = UNTOUCHED * contents if isinstance(contents, int) else contents
        contents = contents or UNTOUCHED
        offset, size = self._used, len(contents)
        self._used += size + -size % 64
        data = self._memory[offset : offset + size]
        data[:] = contents
        return Region(data, **self.call("register", offset=offset, length=size, access=access))

    def pending(self, command, **arguments):
        """The records that `command` has returned and that nobody has taken yet."""
        queue = self._queued[command, *arguments.values()]
        queue.extend(self._records(command, **arguments)[:-1])
        return queue

    def _take(self, what, command, **arguments):
        queue = self._queued[command, *arguments.values()]
        return (queue or wait_for(what, lambda: self.pending(command, **arguments))).popleft()

    def send_completions(self):
        return self.pending("poll", receives=0)

    def receive_completions(self):
        return self.pending("poll", receives=1)

    def expect_sent(self, status=Status.SUCCESS, **wanted):
        return check_completion(self._take("send completion", "poll", receives=0), status, **wanted)

    def take_received(self):
        return self._take("receive completion", "poll", receives=1)

    def expect_received(self, status=Status.SUCCESS, **wanted):
        return check_completion(self.take_received(), status, **wanted)

    def expect_event(self, command, event):
        record = self._take(f"event {event!r}", command)
        assert record["event"] == event, f"event {record['event']}, not {event!r}"
        return record

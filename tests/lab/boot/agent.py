# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Process 1 of a guest: runs the host's commands. channel.py is the other end.

Both ways, a message is a line of JSON. Output travels as Latin-1, one character a byte.
"""

import contextlib
import json
import os
import select
import signal
import time

CHUNK = 1 << 16
PORTS = "/sys/class/virtio-ports"
QUARANTINE_TRIM_MS = 500 if os.uname().release.endswith("-sanitizer") else None


def open_port():
    while True:
        try:
            return os.open(f"/dev/{os.listdir(PORTS)[0]}", os.O_RDWR)
        except (IndexError, OSError):
            time.sleep(0.01)


def trim_quarantine():
    """KASAN gives freed memory back only in allocations that may sleep, and packets make none."""
    for _ in range(16):
        with contextlib.suppress(OSError):
            os.close(os.open("/dev/null", os.O_RDONLY))


class Agent:
    def __init__(self):
        self.port = open_port()
        self.kmsg = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        self.child_exits, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.unparsed = b""
        self.running = {}  # process id -> job
        self.sessions = {}  # job -> session id
        self.pipes = {}  # descriptor -> (job, stream)

    def serve(self):
        self.send(job=0, returncode=0)
        while True:
            poller = select.poll()
            for descriptor in (self.port, self.child_exits, *self.pipes):
                poller.register(descriptor, select.POLLIN)
            if not (ready := poller.poll(QUARANTINE_TRIM_MS)):
                trim_quarantine()
            for descriptor, _ in ready:
                if descriptor == self.port:
                    self.read_requests()
                elif descriptor == self.child_exits:
                    self.reap()
                elif descriptor in self.pipes:
                    self.forward(descriptor)

    def send(self, **message):
        data = json.dumps(message).encode() + b"\n"
        while data:
            data = data[os.write(self.port, data) :]

    def read_requests(self):
        *lines, self.unparsed = (self.unparsed + os.read(self.port, CHUNK)).split(b"\n")
        for line in lines:
            request = json.loads(line)
            try:
                getattr(self, request.pop("do"))(**request)
            except (OSError, ValueError) as error:
                self.send(job=request["job"], stream="stderr", data=f"agent: {error}\n")
                self.send(job=request["job"], returncode=126)

    def start(self, job, script):
        actions = [(os.POSIX_SPAWN_OPEN, 0, "/dev/null", os.O_RDONLY, 0)]
        for number, stream in ((1, "stdout"), (2, "stderr")):
            reader, writer = os.pipe()
            os.set_blocking(reader, False)
            self.pipes[reader] = (job, stream)
            actions.append((os.POSIX_SPAWN_DUP2, writer, number))
        try:
            pid = os.posix_spawn(
                "/bin/bash", ["bash", "-c", script], os.environ, file_actions=actions,
                setsid=True, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        finally:
            for _, writer, _ in actions[1:]:
                os.close(writer)
        self.running[pid] = job
        self.sessions[job] = pid

    def kill(self, job, target, number):
        """Signal the whole session: programs such as timeout(1) leave the process group."""
        groups = set()
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            try:
                if os.getsid(pid) == self.sessions.get(target):
                    groups.add(os.getpgid(pid))
            except ProcessLookupError:
                continue
        for group in groups:
            try:
                os.killpg(group, number)
            except ProcessLookupError:
                continue
        self.send(job=job, returncode=0)

    def threads(self, job, target):
        """Say where each thread of a job waits. Reading its arguments could block."""
        columns = "tid,stat,comm,wchan:32"
        self.start(job, f"exec ps -L -s {self.sessions[target]} -o {columns}")

    def kernel_log(self, job):
        records = []
        while True:
            try:
                records.append(os.read(self.kmsg, CHUNK).split(b";", 1)[1].split(b"\n")[0] + b"\n")
            except BrokenPipeError:
                records.append(b"[the kernel overwrote some messages]\n")
            except BlockingIOError:
                break
        self.send(job=job, stream="stdout", data=b"".join(records).decode("latin-1"))
        self.send(job=job, returncode=0)

    def forward(self, pipe):
        try:
            data = os.read(pipe, CHUNK)
        except BlockingIOError:
            return
        if data:
            job, stream = self.pipes[pipe]
            self.send(job=job, stream=stream, data=data.decode("latin-1"))
        else:
            del self.pipes[pipe]
            os.close(pipe)

    def reap(self):
        os.read(self.child_exits, CHUNK)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if job := self.running.pop(pid, None):
                # One read empties a pipe. Its end may never come: a daemon can hold it open.
                for pipe in [pipe for pipe, (owner, _) in self.pipes.items() if owner == job]:
                    self.forward(pipe)
                self.send(job=job, returncode=os.waitstatus_to_exitcode(status))


Agent().serve()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a case works with: the link, the puppet, and connections between the two."""

import pathlib

from . import frames
from .connection import Connection
from .link import Link
from .puppet import Puppet
from .verbs import State


class Rig:
    def __init__(self, device, gid_indexes, captures):
        self.link, self.puppet, self.frames = Link(), Puppet(device), frames
        self.gid_indexes, self.captures = gid_indexes, captures
        self._counters = pathlib.Path("/sys/class/infiniband", device, "ports/1/hw_counters")

    def connect(self, until=State.RTS, create=None, **settings):
        """A new QP, connected to the peer by hand. `create` adds to its creation arguments."""
        connection = Connection(self, **settings)
        connection.create_qp(**create or {})
        connection.bring_up(until)
        return connection

    def counter(self, name):
        return int((self._counters / name).read_text())

    def reset(self):
        self.puppet.reset()
        self.link.drain()

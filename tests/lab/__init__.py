# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Virtual machines with srxe installed. See Documentation/testing.md."""

from .cluster import Cluster
from .device import Device
from .errors import CommandFailed, CommandTimeout, GuestDied, KernelWarning, LabError
from .guest import Guest
from .job import Job, Result

__all__ = [
    "Cluster",
    "CommandFailed",
    "CommandTimeout",
    "Device",
    "Guest",
    "GuestDied",
    "Job",
    "KernelWarning",
    "LabError",
    "Result",
]

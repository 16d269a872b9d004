# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the lab raises."""


class LabError(Exception):
    """A failure whose message is enough for the user."""


class CommandFailed(LabError):
    """A checked command in a guest exited with a status other than 0."""


class CommandTimeout(LabError, TimeoutError):
    """A command in a guest ran out of time and was killed."""


class GuestDied(LabError):
    """A guest stopped, or no longer answers."""


class KernelWarning(LabError):
    """A guest's kernel logged a warning, a bug, a lockup or a hung task."""

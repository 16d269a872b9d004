# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs this folder's program in a guest."""

import shlex

from verbs.programs import device_options

TIMEOUT = 300


def subject_command(port, *steps):
    return f"fault_subject {device_options(port)} {shlex.join(steps)}"


def run_subject(port, *steps, under=None):
    """Returns the lines that it prints. It runs `under` a fault, if one is given."""
    prefix = f"srxe fault run {under} --must-hit -- " if under else ""
    return port.guest.run(prefix + subject_command(port, *steps), TIMEOUT).stdout.splitlines()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The commands that the README and the manual show, for tests to run."""

import re

from stock_tools import CM_LISTENER

from lab.host import REPO


def commands(page, heading):
    """The commands of the first example under a heading."""
    section = re.split(rf"(?m)^#+ {re.escape(heading)}\n", (REPO / page).read_text())[1]
    example = re.search(r"(?m)(^    .*\n)+", section)[0]
    return [line.strip() for line in example.replace("\\\n", "").splitlines()]


def quick_start():
    """The README's commands: those that build, the one that installs, and those that use."""
    lines = commands("README.md", "srxe")
    install = lines.index("make deb") + 1
    return lines[:install], lines[install], lines[install + 1 :]


def type_in(guest, lines, before=""):
    """Like a person, lets a server start before going on. Returns the last command's output."""
    servers = []
    for line in lines:
        if line.endswith("&"):
            servers.append(guest.start(before + line.removesuffix("&")))
            guest.wait_until(CM_LISTENER, 300)
        else:
            output = guest.run(before + line, 300).stdout
    for server in servers:
        server.wait(300)
    return output


def check_pings(output):
    """rping -V has compared what came back."""
    assert re.findall(r"ping data: rdma-ping-(\d): [A-Z]", output) == ["0", "1", "2"], output

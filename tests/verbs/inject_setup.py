# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs in a guest: loads a module, or adds a link, with one allocation failing each time.

inject_setup.py SPACING link NETDEV
inject_setup.py SPACING module FILE [PARAMETER...]

Registering a device makes thousands of like allocations in sysfs. So after the first steps the
gaps grow, to SPACING times the number of steps so far.
"""

import contextlib
import ctypes
import os
import socket
import struct
import sys

NETLINK_RDMA = 20
NEWLINK = 5 << 10 | 3
DEV_NAME, NDEV_NAME, LINK_TYPE = 2, 51, 65
REQUEST_WITH_ACK = 5
FINIT_MODULE, DELETE_MODULE = 313, 176
LINK = "injected"

libc = ctypes.CDLL(None, use_errno=True)


def attribute(kind, text):
    value = text.encode() + b"\0"
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def link_verbs(netdev):
    body = attribute(DEV_NAME, LINK) + attribute(LINK_TYPE, "srxe") + attribute(NDEV_NAME, netdev)
    message = struct.pack("IHHII", 16 + len(body), NEWLINK, REQUEST_WITH_ACK, 0, 0) + body
    link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_RDMA)

    def undo():
        present = os.path.exists(f"/sys/class/infiniband/{LINK}")
        assert not present or not os.system(f"rdma link delete {LINK}")
        return present

    return lambda: libc.send(link.fileno(), message, len(message), 0), undo


def module_verbs(path, *parameters):
    name = os.path.basename(path).removesuffix(".ko").encode()
    file, text = os.open(path, os.O_RDONLY), " ".join(parameters).encode()
    return (
        lambda: libc.syscall(FINIT_MODULE, file, text, 0),
        lambda: not libc.syscall(DELETE_MODULE, name, 0),
    )


def main(spacing, what, *arguments):
    attempt, undo = {"link": link_verbs, "module": module_verbs}[what](*arguments)
    fail_nth = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
    nth, steps, refusals = 1, 0, 0
    while True:
        os.write(fail_nth, b"%d" % nth)
        attempt()
        reached = False
        # A failure that the attempt has not reached may strike these two calls.
        with contextlib.suppress(OSError):
            reached = not int(os.pread(fail_nth, 16, 0))
            os.write(fail_nth, b"0")
        succeeded = undo()
        if not reached:
            break
        steps += 1
        refusals += not succeeded
        nth += 1 + int(nth * float(spacing))
    assert succeeded, "it fails even when no allocation does"
    assert refusals, "no failure was injected"
    print(f"{what}: {steps} steps of up to {nth}, {refusals} refusals")


if __name__ == "__main__":
    main(*sys.argv[1:])

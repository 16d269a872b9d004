# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Storage over srxe when memory is short, and what its packets show of the kernel."""

import re
import signal
import struct
from contextlib import contextmanager

import pytest
from storage import MIB, OWN, link_nodes
from test_block import RAM_DISK, Iser, Nvme, Srp
from test_nfs import EXPORT, MOUNT, nfs_mount

from peer.packet import LAYOUTS, ROCE_PORT
from verbs.programs import TIMEOUT

pytestmark = pytest.mark.soak

STACKS = {"nvme": Nvme, "srp": Srp, "iser": Iser}
SPARE_MIB = 24
WRITTEN_MIB = 4 * SPARE_MIB
# The sanitizer kernel has fixed places for its direct map, vmalloc area, pages, code and modules.
POINTER = re.compile(r"ffff(888[01]|c900|ea00)\w{8}|ffffffff(8[1-9]|[ac]0)(?!0{6})\w{6}")
# What that kernel fills the stack with.
UNSET = b"\xfe" * 4
ETHERNET, IPV4, UDP, BTH, ICRC = 14, 20, 8, 12, 4


@contextmanager
def remote_file(name, client, server):
    """Yields its path on the client and on the server."""
    if name == "nfs":
        with nfs_mount(client, server):
            client.run(f"truncate -s {WRITTEN_MIB}M {MOUNT}/file")
            yield f"{MOUNT}/file", f"{EXPORT}/file"
        return
    server.run(f"modprobe brd rd_nr=1 rd_size={WRITTEN_MIB * 1024}")
    with STACKS[name](client, server).attached() as disk:
        yield disk, RAM_DISK
    server.run("rmmod brd")


@contextmanager
def short_of_memory(node):
    """There is no swap, so nothing can take these pages back."""
    node.run(f"""
        mkdir -p /mnt/ballast && mount -t tmpfs -o size=100% ballast /mnt/ballast
        sync && echo 3 >/proc/sys/vm/drop_caches
        free=$(awk '/^MemAvailable/ {{ print $2 }}' /proc/meminfo)
        fallocate -l $((free - {SPARE_MIB * 1024}))K /mnt/ballast/file
    """)
    try:
        yield
    finally:
        node.run("umount /mnt/ballast")


def pages_reclaimed(node):
    counts = re.findall(r"pgsteal_(?:kswapd|direct) (\d+)", node.run("cat /proc/vmstat").stdout)
    return sum(map(int, counts))


@pytest.mark.parametrize("name", ["nfs", "nvme"])
def test_writeback_when_memory_is_short(pair, scaled, name):
    client, server = link_nodes(pair, (OWN, OWN), "srxe")
    with remote_file(name, client, server) as (near_path, far_path), short_of_memory(client):
        for number in range(scaled(20)):
            reclaimed = pages_reclaimed(client)
            # A line of odd length, so that no two pages are alike.
            source = f"yes {number}-$(seq -s, 2000) | head -c {WRITTEN_MIB}M"
            write = f"dd of={near_path} bs=64k iflag=fullblock conv=notrunc,fsync status=none"
            client.guest.run(f"{source} | {write}", TIMEOUT)
            # The NVMe target writes past the page cache.
            read = f"dd if={far_path} bs=1M iflag=direct status=none"
            server.guest.run(f"{source} | cmp - <({read})", TIMEOUT)
            assert pages_reclaimed(client) - reclaimed > SPARE_MIB * MIB // 4096


def frames_in(capture):
    offset = 24
    while offset < len(capture):
        (length,) = struct.unpack_from("<I", capture, offset + 8)
        yield capture[offset + 16 : offset + 16 + length]
        offset += 16 + length


def secrets_in(packet):
    """Takes a packet from its BTH on."""
    opcode, flags, _, reserved, _, ack_request = struct.unpack_from("!BBHB3sB", packet)
    body, pad = packet[BTH:-ICRC], flags >> 4 & 3
    if opcode not in LAYOUTS or reserved & 0x3F or ack_request & 0x7F:
        yield "reserved bits"
    if any(body[len(body) - pad :]):
        yield "padding"
    if UNSET in body:
        yield "unset bytes"
    for offset in range(0, len(body) - 7, 4):
        word = body[offset : offset + 8]
        if POINTER.fullmatch(word.hex()) or POINTER.fullmatch(word[::-1].hex()):
            yield f"pointer {word.hex()} at {offset}"


@pytest.mark.sanitizer
@pytest.mark.parametrize("name", ["nfs", *STACKS])
def test_wire_shows_nothing_of_the_kernel(cluster, pair, name):
    client, server = link_nodes(pair, (OWN, OWN), "srxe")
    captures = []
    # Arriving packets are single ones, as on the wire, and not trains.
    for node in (client, server):
        node.run("ethtool -K eth0 gro off")
        tcpdump = f"tcpdump -Z root -U -B 16384 -Q in -i eth0 udp port {ROCE_PORT}"
        captures.append(node.start(f"exec {tcpdump} -w /tmp/capture"))
        node.wait_until("grep -q . /tmp/capture")
    with remote_file(name, client, server) as (near_path, far_path):
        client.run(f"head -c 1000001 <(seq 1000000) | dd of={near_path} conv=notrunc,fsync bs=64k")
        read_back = f"dd if={near_path} bs=1M count=1 iflag=direct status=none | md5sum"
        assert client.run(read_back).stdout == server.run(f"head -c 1M {far_path} | md5sum").stdout

    for node, job in zip((client, server), captures, strict=True):
        job.kill(signal.SIGINT)
        job.wait()
        node.run("cp /tmp/capture /share/capture && rm /tmp/capture")
        frames = list(frames_in((cluster.share / "capture").read_bytes()))
        assert len(frames) > 900
        packets = [frame[ETHERNET + IPV4 + UDP :] for frame in frames]
        found = [(what, packet[:300].hex()) for packet in packets for what in secrets_in(packet)]
        assert not found, found[:5]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Requests that the device must refuse with a fatal NAK, leaving memory alone."""

from ..connection import pattern
from ..network import FAMILIES
from ..packet import NAK_ACCESS, NAK_INVALID, NAK_OPERATION, Op
from ..registry import case
from ..verbs import Access, Status

FULL = pattern(256)
# For each operation on remote memory: the right that it needs, and a request for 8 bytes.
REMOTE_OPERATIONS = {
    Op.WRITE_ONLY: (Access.WRITE, {"payload": b"intruder"}),
    Op.READ: (Access.READ, {"length": 8}),
    Op.FETCH_ADD: (Access.ATOMIC, {"swap_add": 1}),
    Op.ATOMIC_WRITE: (Access.WRITE, {"payload": b"intruder"}),
    Op.FLUSH: (Access.FLUSH_GLOBAL, {"length": 8, "flush": 1}),
}
EVERY_RIGHT = Access.LOCAL_WRITE | Access.REMOTE | Access.FLUSH_GLOBAL


def expect_refusal(peer, at, syndrome):
    peer.expect_nak(at, syndrome, msn=0)
    peer.expect_error_state()


@case(op=REMOTE_OPERATIONS, fault=("key", "before", "beyond", "right"))
def remote_access(rig, op, fault):
    right, fields = REMOTE_OPERATIONS[op]
    peer = rig.connect(access=EVERY_RIGHT)
    target = rig.puppet.region(60, EVERY_RIGHT & ~right if fault == "right" else EVERY_RIGHT)
    where = target.remote({"before": -8, "beyond": 56}.get(fault, 0))
    where["rkey"] ^= fault == "key"
    peer.send_request(op, 0, **fields, **where)
    expect_refusal(peer, 0, NAK_ACCESS)
    target.check()


@case(path=FAMILIES)
def long_write_is_checked_at_its_first_packet(rig, path):
    peer, target = rig.connect(path=path), rig.puppet.region(599)
    peer.send_message("WRITE", 0, pattern(600), **target.remote())
    expect_refusal(peer, 0, NAK_ACCESS)
    target.check()


@case(op=REMOTE_OPERATIONS)
def operation_not_enabled_on_the_qp(rig, op):
    """The rules allow either NAK here."""
    right, fields = REMOTE_OPERATIONS[op]
    peer, target = rig.connect(access=EVERY_RIGHT & ~right), rig.puppet.region(8, EVERY_RIGHT)
    peer.send_request(op, 0, **fields, **target.remote())
    nak = peer.next_packet().check(opcode=Op.ACK, psn=peer.settings.peer_psn)
    assert nak.syndrome in (NAK_INVALID, NAK_ACCESS), nak
    peer.expect_error_state()
    target.check()


# Each sequence of (operation, payload size, RETH length) goes wrong at its last packet.
INVALID_SEQUENCES = {
    "middle_without_first": [(Op.SEND_MIDDLE, 256, 0)],
    "last_without_first": [(Op.WRITE_LAST, 4, 0)],
    "first_inside_message": [(Op.SEND_FIRST, 256, 0), (Op.SEND_FIRST, 256, 0)],
    "write_inside_send": [(Op.SEND_FIRST, 256, 0), (Op.WRITE_LAST, 4, 0)],
    "read_inside_write": [(Op.WRITE_FIRST, 256, 600), (Op.READ, 0, 4)],
    "short_first": [(Op.SEND_FIRST, 252, 0)],
    "short_middle": [(Op.WRITE_FIRST, 256, 600), (Op.WRITE_MIDDLE, 128, 0)],
    "empty_last": [(Op.SEND_FIRST, 256, 0), (Op.SEND_LAST, 0, 0)],
    "over_mtu": [(Op.SEND_ONLY, 260, 0)],
    "write_over_its_length": [(Op.WRITE_ONLY, 16, 8)],
    "write_under_its_length": [(Op.WRITE_ONLY, 8, 16)],
    "write_ends_early": [(Op.WRITE_FIRST, 256, 600), (Op.WRITE_LAST, 256, 0)],
    "write_runs_on": [(Op.WRITE_FIRST, 256, 300), (Op.WRITE_MIDDLE, 256, 0)],
    "short_atomic_write": [(Op.ATOMIC_WRITE, 4, 4)],
}


@case(sequence=INVALID_SEQUENCES)
def invalid_request(rig, sequence):
    peer, target, steps = rig.connect(), rig.puppet.region(1024), INVALID_SEQUENCES[sequence]
    peer.post_receive(1024)
    for at, (op, size, length) in enumerate(steps):
        peer.send_request(op, at, payload=(FULL * 2)[:size], length=length, **target.remote())
    expect_refusal(peer, len(steps) - 1, NAK_INVALID)
    assert rig.puppet.take_received()["status"] != Status.SUCCESS
    target.check(FULL if steps[0][0] == Op.WRITE_FIRST else b"")


@case(op=(Op.FETCH_ADD, Op.ATOMIC_WRITE))
def misaligned_atomic(rig, op):
    peer, target = rig.connect(), rig.puppet.region(16)
    peer.send_request(op, 0, **REMOTE_OPERATIONS[op][1], **target.remote(4))
    expect_refusal(peer, 0, NAK_INVALID)
    target.check()


@case()
def read_without_responder_resources(rig):
    peer = rig.connect(rd_atomic=0)
    peer.send_request(Op.READ, 0, length=8, **rig.puppet.region(8).remote())
    expect_refusal(peer, 0, NAK_INVALID)


@case()
def send_longer_than_the_receive(rig):
    peer, buffer = rig.connect(), rig.puppet.region(600)
    peer.post_receives_in(buffer, size=256, count=2, stride=300)
    peer.send_message("SEND", 0, FULL + b"more")
    expect_refusal(peer, 1, NAK_INVALID)
    buffer.check(FULL)
    rig.puppet.expect_received(Status.LOC_LEN_ERR, wr_id=0)
    rig.puppet.expect_received(Status.WR_FLUSH_ERR, wr_id=1)


@case()
def receive_into_read_only_memory(rig):
    peer, buffer = rig.connect(), rig.puppet.region(16, access=0)
    peer.post_receives_in(buffer, size=16, count=1, stride=0)
    peer.send_message("SEND", 0, b"data")
    expect_refusal(peer, 0, NAK_OPERATION)
    buffer.check()
    rig.puppet.expect_received(Status.LOC_PROT_ERR)


@case()
def nothing_runs_after_a_refusal(rig):
    peer, target = rig.connect(), rig.puppet.region(8)
    peer.send_message("WRITE", 0, b"bad", va=target.va, rkey=target.rkey ^ 1)
    expect_refusal(peer, 0, NAK_ACCESS)
    for at in 0, 1:
        peer.send_message("WRITE", at, b"good", **target.remote())
    assert not any(packet.is_ack for packet in peer.until_silence())
    target.check()

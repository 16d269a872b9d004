# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""UC and UD, in both directions."""

from ..connection import QKEY, gid, pattern
from ..network import FAMILIES
from ..packet import ECT0, PSN_SPACE, Op
from ..registry import case
from ..verbs import WC_RECV, WC_RECV_WRITE_IMM, QpType, State, Status, Work
from .requester import post_and_expect
from .responder import IMM, ONLY_AND_THREE_PACKETS

UC_MESSAGES = (Work.SEND, Work.SEND_IMM, Work.WRITE, Work.WRITE_IMM)
GRH_SIZE = 40


def check_next_message_arrives(peer, at, buffer):
    """Also shows that whatever came before consumed no receive and drew no answer."""
    peer.send_message("SEND", at, b"next")
    header = GRH_SIZE if peer.settings.qp_type == QpType.UD else 0
    peer.puppet.expect_received(wr_id=0, byte_len=header + 4)
    assert buffer.data[header:][:4] == b"next"
    assert not peer.until_silence()
    assert peer.state() == State.RTS


@case(work=UC_MESSAGES, size=ONLY_AND_THREE_PACKETS)
def uc_receives(rig, work, size):
    path = FAMILIES[size % 2]
    peer, data = rig.connect(qp_type=QpType.UC, path=path), pattern(size)
    buffer, target = peer.post_receive(1024), rig.puppet.region(1024)
    last = peer.send_message(work.name, 0, data, imm=IMM, **target.remote())
    if work == Work.WRITE:
        check_next_message_arrives(peer, last + 1, buffer)
    else:
        opcode = WC_RECV_WRITE_IMM if work == Work.WRITE_IMM else WC_RECV
        imm = None if work == Work.SEND else IMM
        rig.puppet.expect_received(opcode=opcode, byte_len=size, imm=imm)
        assert not peer.until_silence()
    (target if "WRITE" in work.name else buffer).check(data)


@case(path=FAMILIES)
def uc_sends(rig, path):
    peer, at = rig.connect(qp_type=QpType.UC, path=path, device_psn=PSN_SPACE - 2), 0
    for work in UC_MESSAGES:
        for size in ONLY_AND_THREE_PACKETS:
            at += len(post_and_expect(peer, work, pattern(size), at))
            rig.puppet.expect_sent()


# What arrives of a three-packet SEND, and the number of the message after it.
UC_LOSSES = {
    "first": ([1, 2], 3),
    "middle": ([0, 2], 3),
    "last": ([0, 1], 3),
    "last_without_gap": ([0, 1], 2),
    "all_and_psn_goes_back": ([], -100),
}


@case(lost=UC_LOSSES)
def uc_abandons_a_broken_message(rig, lost):
    peer, (arriving, following) = rig.connect(qp_type=QpType.UC), UC_LOSSES[lost]
    buffer, packets = peer.post_receive(1024), peer.message("SEND", 0, pattern(600))
    for index in arriving:
        peer.send(packets[index])
    check_next_message_arrives(peer, following, buffer)


@case()
def uc_drops_a_write_with_a_wrong_key(rig):
    peer, target = rig.connect(qp_type=QpType.UC), rig.puppet.region(600)
    buffer = peer.post_receive(16)
    peer.send_message("WRITE", 0, pattern(600), va=target.va, rkey=target.rkey ^ 1)
    check_next_message_arrives(peer, 3, buffer)
    target.check()


@case(qp_type=(QpType.UC, QpType.UD))
def dropped_without_a_receive(rig, qp_type):
    peer = rig.connect(qp_type=qp_type)
    peer.send_message("SEND", 0, b"too early")
    assert not peer.until_silence()
    check_next_message_arrives(peer, 1, peer.post_receive(64))


@case(path=FAMILIES, kind=("SEND", "SEND_IMM"))
def ud_receives(rig, path, kind):
    peer, data = rig.connect(qp_type=QpType.UD, path=path), pattern(61)
    buffer = peer.post_receive(200)
    fields = {"traffic_class": 0x68 | ECT0, "hop_limit": 9, "flow_label": 0x12345, "ip_id": 77}
    (packet,) = peer.message(kind, 0, data, imm=IMM, **fields)
    peer.send(packet)
    imm = IMM if kind == "SEND_IMM" else None
    rig.puppet.expect_received(byte_len=GRH_SIZE + 61, src_qp=peer.peer_qpn, imm=imm)
    ip_header = rig.frames.encode(packet)[14:][: 20 if path == "ipv4" else 40]
    assert ip_header.endswith(gid(peer.path.device)[-4:])
    buffer.check(ip_header.rjust(GRH_SIZE, b"\0") + data)
    assert not peer.until_silence()


def datagram_target(peer, qkey=QKEY):
    ah = peer.puppet.call("create_ah", **peer.address_vector())["handle"]
    return {"ah": ah, "dest_qpn": peer.peer_qpn, "qkey": qkey}


@case(path=FAMILIES)
def ud_sends(rig, path):
    peer = rig.connect(qp_type=QpType.UD, path=path, mtu=4096, device_psn=PSN_SPACE - 1)
    target = datagram_target(peer, qkey=0x7EADBEEF)
    for at, (work, size) in enumerate(((Work.SEND, 0), (Work.SEND_IMM, 61), (Work.SEND, 4096))):
        (packet,) = post_and_expect(peer, work, pattern(size), at, **target)
        packet.check(qkey=0x7EADBEEF, src_qp=peer.qpn)
        rig.puppet.expect_sent()


@case()
def ud_high_qkey_bit_selects_the_qps_own(rig):
    peer = rig.connect(qp_type=QpType.UD)
    peer.post(Work.SEND, b"key?", **datagram_target(peer, qkey=0x80000001))
    peer.expect_request(Op.SEND_ONLY, 0, qkey=QKEY)


@case()
def ud_longer_than_the_receive(rig):
    """The packet may be dropped or fail the receive, but must stay inside the buffer."""
    peer, buffer = rig.connect(qp_type=QpType.UD), rig.puppet.region(200)
    peer.post_receives_in(buffer, size=GRH_SIZE + 60, count=1, stride=0)
    peer.send_message("SEND", 0, pattern(61))
    assert not peer.until_silence()
    assert all(done["status"] == Status.LOC_LEN_ERR for done in rig.puppet.receive_completions())
    buffer.check(bytes(buffer.data[: GRH_SIZE + 60]))

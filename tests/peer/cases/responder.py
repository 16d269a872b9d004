# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The device as an RC responder to valid requests, new and repeated."""

from ..connection import pattern
from ..network import FAMILIES
from ..packet import NAK_SEQUENCE, PSN_SPACE, RNR_NAK, Op
from ..puppet import wait_for
from ..registry import case
from ..verbs import WC_RECV, WC_RECV_WRITE_IMM, Access, State

IMM = 0x01020304
ONLY_AND_THREE_PACKETS = (61, 600)
WORD = 0x1122334455667788


def word_bytes(value):
    return value.to_bytes(8, "little")


@case(path=FAMILIES, kind=("SEND", "SEND_IMM"), size=ONLY_AND_THREE_PACKETS)
def send(rig, path, kind, size):
    peer, data = rig.connect(path=path), pattern(size)
    buffer = peer.post_receive(1024)
    peer.expect_ack(peer.send_message(kind, 0, data, imm=IMM), msn=1)
    imm = IMM if kind == "SEND_IMM" else None
    rig.puppet.expect_received(opcode=WC_RECV, byte_len=size, imm=imm)
    buffer.check(data)


@case(size=ONLY_AND_THREE_PACKETS)
def send_with_invalidate(rig, size):
    peer, data = rig.connect(), pattern(size)
    target = rig.puppet.region(64, Access.LOCAL_WRITE | Access.BIND)
    key = peer.bind_window(target)
    buffer = peer.post_receive(1024)
    peer.expect_ack(peer.send_message("WRITE", 0, b"open", va=target.va, rkey=key))
    last = peer.send_message("SEND_INV", 1, data, invalidate=key)
    peer.expect_ack(last, msn=2)
    rig.puppet.expect_received(byte_len=size, invalidate=key)
    buffer.check(data)
    peer.send_message("WRITE", last + 1, b"shut", va=target.va, rkey=key)
    peer.expect_error_state()
    target.check(b"open")


@case(path=FAMILIES, kind=("WRITE", "WRITE_IMM"), size=ONLY_AND_THREE_PACKETS)
def write(rig, path, kind, size):
    peer, data, target = rig.connect(path=path), pattern(size), rig.puppet.region(1024)
    buffer = peer.post_receive(16)
    peer.expect_ack(peer.send_message(kind, 0, data, imm=IMM, **target.remote(3)), msn=1)
    if kind == "WRITE_IMM":
        rig.puppet.expect_received(opcode=WC_RECV_WRITE_IMM, byte_len=size, imm=IMM)
    assert not rig.puppet.receive_completions()
    target.check(data, offset=3)
    buffer.check()


@case(path=FAMILIES, size=(61, 256, 512, 600))
def read(rig, path, size):
    peer, data = rig.connect(path=path), pattern(1024)
    peer.send_request(Op.READ, 0, length=size, **rig.puppet.region(data).remote(5))
    peer.expect_read_response(0, data[5:][:size], msn=1)
    peer.check_alive(at=-(-size // peer.mtu), msn=1)


@case(path=FAMILIES)
def atomics(rig, path):
    peer, target = rig.connect(path=path), rig.puppet.region(word_bytes(WORD))
    steps = (
        (Op.FETCH_ADD, {"swap_add": (1 << 64) - 1}, WORD, WORD - 1),
        (Op.COMPARE_SWAP, {"compare": WORD, "swap_add": 7}, WORD - 1, WORD - 1),
        (Op.COMPARE_SWAP, {"compare": WORD - 1, "swap_add": 7}, WORD - 1, 7),
    )
    for at, (op, operands, before, after) in enumerate(steps):
        peer.send_request(op, at, **operands, **target.remote())
        peer.expect_answer(Op.ATOMIC_ACK, at, original=before, msn=at + 1)
        target.check(word_bytes(after))


@case(selectivity=("range", "region"))
def flush(rig, selectivity):
    access = Access.LOCAL_WRITE | Access.WRITE | Access.FLUSH_GLOBAL
    peer, target = rig.connect(access=access), rig.puppet.region(64, access)
    feth = 0x11 if selectivity == "region" else 0x01
    peer.send_message("WRITE", 0, b"visible", **target.remote())
    for _ in "new", "duplicate":
        peer.send_request(Op.FLUSH, 1, flush=feth, length=7, **target.remote())
        peer.expect_read_response(1, b"", msn=2)
    target.check(b"visible")


@case()
def atomic_write(rig):
    peer, target = rig.connect(), rig.puppet.region(24)
    for payload in b"original", b"repeated":
        peer.send_request(Op.ATOMIC_WRITE, 0, payload=payload, **target.remote(8))
        peer.expect_read_response(0, b"", msn=1)
        target.check(b"original", offset=8)


@case(pad=range(4))
def pad_is_not_data(rig, pad):
    peer, data, target = rig.connect(), pattern(8 - pad), rig.puppet.region(16)
    buffer = peer.post_receive(len(data))
    peer.send_message("SEND", 0, data, pad=b"\x55" * pad)
    peer.send_message("WRITE", 1, data, pad=b"\x55" * pad, **target.remote())
    peer.send_request(Op.READ, 2, length=len(data), **target.remote())
    peer.expect_answer(Op.RESPONSE_ONLY, 2, payload=data, pad=bytes(pad))
    rig.puppet.expect_received(byte_len=len(data))
    buffer.check(data)
    target.check(data)


@case(mtu=(512, 1024, 2048, 4096))
def path_mtu(rig, mtu):
    peer, data = rig.connect(mtu=mtu), pattern(2 * mtu)
    target = rig.puppet.region(len(data))
    peer.send_message("WRITE", 0, data, **target.remote())
    peer.send_request(Op.READ, 2, length=len(data), **target.remote())
    peer.expect_read_response(2, data, msn=2)


@case()
def zero_length_needs_no_key(rig):
    peer, nowhere = rig.connect(), {"va": 0xDEAD0000, "rkey": 0xBADBAD}
    peer.post_receive(16, count=2)
    for at, kind in enumerate(("WRITE", "WRITE_IMM", "SEND")):
        peer.expect_ack(peer.send_message(kind, at, b"", imm=IMM, **nowhere), msn=at + 1)
    rig.puppet.expect_received(opcode=WC_RECV_WRITE_IMM, byte_len=0, imm=IMM)
    rig.puppet.expect_received(opcode=WC_RECV, byte_len=0)
    peer.send_request(Op.READ, 3, **nowhere)
    peer.expect_read_response(3, b"", msn=4)


@case()
def solicited_bit_wakes(rig):
    peer = rig.connect()
    peer.post_receive(16, count=2)
    rig.puppet.call("arm_solicited")
    for solicited in 0, 1:
        assert not rig.puppet.pending("cq_events")
        peer.expect_ack(peer.send_message("SEND", solicited, b"wake", solicited=solicited))
        rig.puppet.expect_received()
    wait_for("completion event", lambda: rig.puppet.pending("cq_events"))


@case()
def answers_in_rtr(rig):
    rig.connect(until=State.RTR).check_alive(at=0, msn=0)


@case(before_wrap=(1, 2, 4))
def psn_wraps(rig, before_wrap):
    peer, data = rig.connect(peer_psn=PSN_SPACE - before_wrap), pattern(600)
    target = rig.puppet.region(600)
    peer.expect_ack(peer.send_message("WRITE", 0, data, **target.remote()), msn=1)
    for _ in "new", "duplicate":
        peer.send_request(Op.READ, 3, length=600, **target.remote())
        peer.expect_read_response(3, data, msn=2)
    peer.check_alive(at=6, msn=2)


@case(soak=True)
def msn_wraps(rig):
    """2^24 empty WRITEs. A CRC is linear, so one XOR turns the first batch into any other."""
    peer, count = rig.connect(peer_psn=0), 1 << 12
    stamp = rig.frames.Stamp(peer.request(Op.WRITE_ONLY, 0, ack_request=0))
    size = len(stamp(0, 0, b""))
    first_batch = int.from_bytes(b"".join(stamp(0, psn, b"") for psn in range(count)))
    first_batch ^= int.from_bytes(stamp(0, 0, b"") * count)
    for start in range(0, PSN_SPACE, count):
        batch = (first_batch ^ int.from_bytes(stamp(0, start, b"") * count)).to_bytes(size * count)
        for offset in range(0, len(batch) - size, size):
            rig.link.send_frame(batch[offset : offset + size])
        last = start + count - 1
        peer.send_request(Op.WRITE_ONLY, last)
        while (ack := peer.next_packet()).psn != last:
            assert ack.is_ack, ack
        ack.check(opcode=Op.ACK, msn=(last + 1) % PSN_SPACE)
    peer.check_alive(at=0, msn=0)


@case()
def responses_keep_their_order(rig):
    peer, data = rig.connect(), pattern(20 * 256)
    source, word = rig.puppet.region(data), rig.puppet.region(word_bytes(WORD))
    requests = [
        peer.request(Op.READ, 0, length=len(data), **source.remote()),
        peer.request(Op.FETCH_ADD, 20, swap_add=1, **word.remote()),
        peer.request(Op.WRITE_ONLY, 21),
        peer.request(Op.SEND_ONLY, 22),
    ]
    with rig.link.bursts() as send_burst:
        send_burst([rig.frames.encode(request) for request in requests])
    peer.expect_read_response(0, data)
    peer.expect_answer(Op.ATOMIC_ACK, 20, original=WORD)
    peer.expect_nak(22, RNR_NAK | peer.settings.min_rnr_timer, msn=3)


@case(kind=("SEND", "WRITE_IMM"))
def duplicate_is_acknowledged_not_executed(rig, kind):
    peer, target = rig.connect(), rig.puppet.region(8)
    buffers = peer.post_receive(4, count=3)
    for at, data in enumerate((b"1111", b"2222")):
        peer.expect_ack(peer.send_message(kind, at, data, **target.remote(4 * at)))
        rig.puppet.expect_received(wr_id=at)
    peer.until_silence()
    peer.send_message(kind, 0, b"XXXX", **target.remote())
    peer.next_packet().check(opcode=Op.ACK, psn=peer.settings.peer_psn + 1, msn=2)
    peer.check_alive(at=2, msn=2)
    assert not rig.puppet.receive_completions()
    (buffers if kind == "SEND" else target).check(b"11112222")


@case()
def duplicate_inside_a_message(rig):
    peer, data = rig.connect(), pattern(600)
    buffer = peer.post_receive(600)
    first, middle, last = peer.message("SEND", 0, data)
    peer.send(first, middle, first, middle, last)
    peer.expect_ack(2, msn=1)
    rig.puppet.expect_received(byte_len=600)
    buffer.check(data)


@case(part=("whole", "tail", "middle"))
def duplicate_read_reads_again(rig, part):
    peer, source = rig.connect(), rig.puppet.region(pattern(900))
    peer.send_request(Op.READ, 0, length=900, **source.remote())
    peer.expect_read_response(0, pattern(900), msn=1)
    source.data[:] = data = pattern(900, seed=1)
    at, length = {"whole": (0, 900), "tail": (1, 644), "middle": (2, 256)}[part]
    peer.send_request(Op.READ, at, length=length, **source.remote(at * 256))
    peer.expect_read_response(at, data[at * 256 :][:length])
    peer.check_alive(at=4, msn=1)


@case()
def duplicate_read_of_deregistered_memory(rig):
    peer, source = rig.connect(), rig.puppet.region(b"secret")
    request = peer.request(Op.READ, 0, length=6, **source.remote())
    peer.send(request)
    peer.expect_read_response(0, b"secret")
    rig.puppet.call("destroy", handle=source.handle)
    peer.send(request)
    assert not any(packet.payload for packet in peer.until_silence())


@case()
def duplicate_atomics_return_saved_results(rig):
    peer, target = rig.connect(), rig.puppet.region(word_bytes(WORD))
    depth = peer.settings.rd_atomic
    for at in [*range(depth)] * 2:
        peer.send_request(Op.FETCH_ADD, at, swap_add=1, **target.remote())
        peer.expect_answer(Op.ATOMIC_ACK, at, original=WORD + at)
    peer.check_alive(at=depth, msn=depth)
    target.check(word_bytes(WORD + depth))


@case()
def duplicate_atomic_without_a_result_is_dropped(rig):
    peer, target = rig.connect(), rig.puppet.region(word_bytes(WORD))
    peer.send_request(Op.FETCH_ADD, -1, swap_add=1, **target.remote())
    peer.check_alive(at=0, msn=0)
    target.check(word_bytes(WORD))


@case(path=FAMILIES)
def one_sequence_nak_for_each_gap(rig, path):
    peer, target = rig.connect(path=path), rig.puppet.region(5)
    writes = [
        peer.request(Op.WRITE_ONLY, at, payload=bytes([at]), **target.remote(at)) for at in range(5)
    ]
    peer.send(writes[0], writes[2])
    peer.expect_nak(1, NAK_SEQUENCE, msn=1)
    peer.send(writes[2])
    peer.expect_silence()
    target.check(b"\0")
    peer.send(writes[0])
    peer.expect_ack(0)
    peer.send(writes[1], writes[2])
    peer.expect_ack(2, msn=3)
    peer.send(writes[4])
    peer.expect_nak(3, NAK_SEQUENCE, msn=3)


@case(ahead=("half", "over_half"))
def psn_half_space(rig, ahead):
    peer = rig.connect()
    peer.expect_ack(peer.send_message("WRITE", 0, b""))
    peer.send_message("WRITE", 1 + PSN_SPACE // 2 + (ahead == "over_half"), b"")
    if ahead == "half":
        peer.expect_nak(1, NAK_SEQUENCE)
    else:
        peer.expect_ack(0)
    peer.check_alive(at=1, msn=1)


@case(timer=(0, 1, 14, 31))
def rnr_nak_carries_the_timer(rig, timer):
    peer, data = rig.connect(min_rnr_timer=timer), pattern(300)
    first, last = peer.message("SEND", 0, data)
    peer.send(first)
    peer.expect_nak(0, RNR_NAK | timer, msn=0)
    buffer = peer.post_receive(300)
    peer.send(first, last)
    peer.expect_ack(1, msn=1)
    rig.puppet.expect_received(byte_len=300)
    buffer.check(data)


@case()
def silent_after_an_rnr_nak(rig):
    peer = rig.connect()
    peer.send_message("SEND", 0, pattern(600))
    peer.expect_nak(0, RNR_NAK | peer.settings.min_rnr_timer)
    peer.expect_silence()


@case()
def write_with_immediate_needs_a_receive_last(rig):
    peer, data, target = rig.connect(), pattern(600), rig.puppet.region(600)
    packets = peer.message("WRITE_IMM", 0, data, imm=IMM, **target.remote())
    peer.send(*packets)
    peer.expect_nak(2, RNR_NAK | peer.settings.min_rnr_timer, msn=0)
    peer.post_receive(4)
    peer.send(packets[2])
    peer.expect_ack(2, msn=1)
    rig.puppet.expect_received(byte_len=600, imm=IMM)
    target.check(data)

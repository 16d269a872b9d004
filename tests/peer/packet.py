# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""RoCEv2 packets as the cases see them: opcodes, header fields and PSN arithmetic."""

import dataclasses
import enum
import struct

ROCE_PORT = 4791
PSN_SPACE = 1 << 24

RC, UC, UD, XRC = 0x00, 0x20, 0x60, 0xA0
CNP = 0x81

ACK_NO_CREDITS = 0x1F
RNR_NAK = 0x20
NAK_SEQUENCE, NAK_INVALID, NAK_ACCESS, NAK_OPERATION = range(0x60, 0x64)

NOT_ECT, ECT1, ECT0, CE = range(4)


class Op(enum.IntEnum):
    """The low five bits of an opcode."""

    SEND_FIRST = 0x00
    SEND_MIDDLE = 0x01
    SEND_LAST = 0x02
    SEND_LAST_IMM = 0x03
    SEND_ONLY = 0x04
    SEND_ONLY_IMM = 0x05
    WRITE_FIRST = 0x06
    WRITE_MIDDLE = 0x07
    WRITE_LAST = 0x08
    WRITE_LAST_IMM = 0x09
    WRITE_ONLY = 0x0A
    WRITE_ONLY_IMM = 0x0B
    READ = 0x0C
    RESPONSE_FIRST = 0x0D
    RESPONSE_MIDDLE = 0x0E
    RESPONSE_LAST = 0x0F
    RESPONSE_ONLY = 0x10
    ACK = 0x11
    ATOMIC_ACK = 0x12
    COMPARE_SWAP = 0x13
    FETCH_ADD = 0x14
    SEND_LAST_INV = 0x16
    SEND_ONLY_INV = 0x17
    FLUSH = 0x1C
    ATOMIC_WRITE = 0x1D


def _operations(*words):
    return frozenset(op for op in Op if any(word in op.name for word in words))


RESPONSES = _operations("RESPONSE", "ACK")
ATOMICS = frozenset({Op.COMPARE_SWAP, Op.FETCH_ADD})
UNFINISHED = _operations("FIRST", "MIDDLE")
CONTINUING = _operations("MIDDLE", "LAST")
WITH_PAYLOAD = _operations("SEND", "WRITE", "RESPONSE")
_OPERATIONS_OF = {
    RC: frozenset(Op),
    XRC: frozenset(Op),
    UC: frozenset(op for op in Op if op < Op.READ),
    UD: frozenset({Op.SEND_ONLY, Op.SEND_ONLY_IMM}),
}

# Extension headers: the struct format and the Packet fields that fill it.
_DETH = ("II", "qkey", "src_qp")
_XRCETH = ("I", "srqn")
_FETH = ("I", "flush")
_RETH = ("QII", "va", "rkey", "length")
_ATOMICETH = ("QIQQ", "va", "rkey", "swap_add", "compare")
_AETH = ("BBH", "syndrome", "msn_high", "msn_low")
_ATOMICACKETH = ("Q", "original")
_IMMDT = ("I", "imm")
_IETH = ("I", "invalidate")
_IN_WIRE_ORDER = (
    (_FETH, {Op.FLUSH}),
    (_RETH, _operations("WRITE_FIRST", "WRITE_ONLY", "READ", "FLUSH", "ATOMIC_WRITE")),
    (_ATOMICETH, ATOMICS),
    (_AETH, RESPONSES - {Op.RESPONSE_MIDDLE}),
    (_ATOMICACKETH, {Op.ATOMIC_ACK}),
    (_IMMDT, _operations("IMM")),
    (_IETH, _operations("INV")),
)


def _layout(service, op):
    headers = [_DETH] if service == UD else []
    if service == XRC and op not in RESPONSES:
        headers.append(_XRCETH)
    headers += [header for header, operations in _IN_WIRE_ORDER if op in operations]
    names = [name for header in headers for name in header[1:]]
    return struct.Struct("!" + "".join(header[0] for header in headers)), names


NO_HEADERS = struct.Struct(""), []
LAYOUTS = {
    service | op: _layout(service, op)
    for service, operations in _OPERATIONS_OF.items()
    for op in operations
} | {CNP: NO_HEADERS}


@dataclasses.dataclass(repr=False)
class Packet:
    """One frame, field by field. Fields that its opcode does not carry are ignored."""

    opcode: int
    psn: int = 0
    dest_qp: int = 0
    ack_request: int = 0
    solicited: int = 0
    migreq: int = 0
    version: int = 0
    pkey: int = 0xFFFF
    becn: int = 0
    reserved_byte4: int = 0
    reserved_byte8: int = 0

    qkey: int = 0
    src_qp: int = 0
    srqn: int = 0
    flush: int = 0
    va: int = 0
    rkey: int = 0
    length: int = 0
    swap_add: int = 0
    compare: int = 0
    syndrome: int = 0
    msn: int = 0
    original: int = 0
    imm: int = 0
    invalidate: int = 0
    payload: bytes = b""
    pad: bytes | None = None  # None stands for the zeros that the payload needs

    src_mac: str = ""
    dst_mac: str = ""
    vlan: int | None = None
    priority: int = 0
    src: str = ""
    dst: str = ""
    traffic_class: int = 0
    hop_limit: int = 64
    ip_id: int = 0
    dont_fragment: bool = True
    flow_label: int = 0
    sport: int = 0xC000
    udp_checksum: int | None = 0  # None stands for the correct one

    time: float = 0.0  # when the kernel received it

    @property
    def op(self):
        return None if self.opcode == CNP else self.opcode & 0x1F

    @property
    def is_ack(self):
        return self.op == Op.ACK and self.syndrome <= ACK_NO_CREDITS

    @property
    def msn_high(self):
        return self.msn >> 16

    @property
    def msn_low(self):
        return self.msn & 0xFFFF

    def differences(self, **wanted):
        """Describes each field that does not have the wanted value."""
        return [
            f"{name} is {brief(getattr(self, name))}, not {brief(value)}"
            for name, value in wanted.items()
            if getattr(self, name) != value
        ]

    def check(self, **wanted):
        differences = self.differences(**wanted)
        assert not differences, f"{'; '.join(differences)}, in {self}"
        return self

    def __repr__(self):
        name = Op(self.op).name if self.opcode in LAYOUTS and self.op is not None else ""
        extensions = LAYOUTS.get(self.opcode, NO_HEADERS)[1]
        shown = ["psn", "ack_request"]
        shown += [field.removesuffix("_low") for field in extensions if field != "msn_high"]
        fields = " ".join(f"{field}={getattr(self, field):#x}" for field in shown)
        return f"<{self.opcode:#04x} {name} {fields} {len(self.payload)} bytes>"


def brief(value):
    if isinstance(value, bytes):
        return f"{len(value)} bytes {value[:8].hex()}"
    return hex(value) if isinstance(value, int) else repr(value)


def psn_add(psn, count):
    return (psn + count) % PSN_SPACE


def psn_distance(psn, base):
    """How far `psn` lies after `base`; negative if it lies before."""
    distance = (psn - base) % PSN_SPACE
    return distance if distance <= PSN_SPACE // 2 else distance - PSN_SPACE


def packet_count(size, mtu):
    return max(1, -(-size // mtu))


def segments(kind, data, mtu):
    """The (operation, payload) pairs of a message of `kind`, such as SEND or WRITE_IMM."""
    family, _, suffix = kind.partition("_")
    count = packet_count(len(data), mtu)
    names = [f"{family}_FIRST"] + [f"{family}_MIDDLE"] * (count - 2) if count > 1 else []
    names.append(f"{family}_{'LAST' if names else 'ONLY'}_{suffix}".rstrip("_"))
    return [(Op[name], data[i * mtu : (i + 1) * mtu]) for i, name in enumerate(names)]


def source_port(flow_label, qpn, other_qpn):
    """The standard UDP source port of a connection."""
    if not flow_label:
        product = qpn * other_qpn
        product ^= product >> 20
        product ^= product >> 40
        flow_label = product & 0xFFFFF
    return 0xC000 | (flow_label & 0x3FFF) ^ (flow_label >> 14)


def rnr_seconds(code):
    """The wait that an RNR timer code asks for."""
    code = code or 32
    return 1e-5 if code == 1 else (2 + code % 2) * 2 ** (code // 2 - 1) * 1e-5


def timeout_seconds(exponent):
    return 4.096e-6 * 2**exponent

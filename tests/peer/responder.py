# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A whole RC responder for the peer, as strict as hardware."""

import collections
import time

from .connection import REMOTE_RKEY, REMOTE_VA, pattern
from .packet import ATOMICS, CONTINUING, NAK_SEQUENCE, UNFINISHED, Op, packet_count
from .puppet import Patience, check_completion
from .verbs import Work

Message = collections.namedtuple("Message", "data imm")


class Responder:
    """Executes the device's requests in order, and fails the case on any that breaks a rule.

    It drops early packets after one NAK, unless it `keeps_early` ones as srxe does. It
    acknowledges only when asked, and if it `coalesces`, only once the requester pauses.
    `lose` and `lose_responses` list the packets that vanish, once for each mention.
    """

    def __init__(self, connection, lose=(), lose_responses=(), keeps_early=False, coalesces=False):
        self.connection = connection
        self.memory = bytearray(pattern(1 << 21))
        self.messages = []  # what consumed a receive
        self.arrivals = []  # (number, packet) of every request, lost ones too
        self.expected = self.msn = 0
        self._lose, self._lose_responses = list(lose), list(lose_responses)
        self._keeps_early, self._coalesces = keeps_early, coalesces
        self._early = {}
        self._saved = collections.deque(maxlen=connection.settings.rd_atomic)
        self._first, self._data = None, b""
        self._nak_sent = self._ack_owed = False

    def serve(self, count=1):
        """Answers requests until `count` work requests have completed, in order and well."""
        deadline = time.monotonic() + Patience.seconds
        while True:
            if packet := self.connection.receive(0.002):
                before = self.expected
                self.handle(packet)
                if self.expected > before:
                    deadline = time.monotonic() + Patience.seconds
            elif self._ack_owed:
                self._acknowledge()
            elif self._is_done(count):
                break
            assert time.monotonic() < deadline, f"stuck before packet {self.expected}"
        ids = [self.connection.puppet.expect_sent()["wr_id"] for _ in range(count)]
        assert ids == sorted(set(ids)), f"completions out of order: {ids}"

    def _is_done(self, count):
        completions = self.connection.puppet.send_completions()
        for completion in completions:
            check_completion(completion)
        return len(completions) >= count

    def numbers(self):
        return [number for number, _ in self.arrivals]

    def handle(self, packet):
        number = self.connection.request_number(packet)
        assert packet.opcode & 0xE0 == self.connection.service, f"a wrong service in {packet}"
        self.arrivals.append((number, packet))
        if number in self._lose:
            self._lose.remove(number)
        elif number < self.expected:
            self._repeat(number, packet)
        elif number > self.expected:
            if self._keeps_early:
                self._early[number] = packet
            self._report_hole()
        else:
            self._nak_sent = False
            self._execute(packet)
            while self.expected in self._early:
                self._execute(self._early.pop(self.expected))
            if self._early:
                self._report_hole()
        if self._ack_owed and not self._coalesces:
            self._acknowledge()

    def _acknowledge(self):
        self._ack_owed = False
        self.connection.acknowledge(self.expected - 1, msn=self.msn)

    def _report_hole(self):
        if not self._nak_sent:
            self._nak_sent, self._ack_owed = True, False
            self.connection.acknowledge(self.expected, syndrome=NAK_SEQUENCE, msn=self.msn)

    def _range(self, packet, size):
        packet.check(rkey=REMOTE_RKEY)
        start = packet.va - REMOTE_VA
        assert 0 <= start <= len(self.memory) - size, f"a wrong address in {packet}"
        return slice(start, start + size)

    def _execute(self, packet):
        assert (packet.op in CONTINUING) == bool(self._first), f"out of sequence: {packet}"
        if packet.op == Op.READ or packet.op in ATOMICS:
            self._execute_fetch(packet)
            return
        self.expected += 1
        self._ack_owed |= bool(packet.ack_request)
        self._first = first = self._first or packet
        self._data += packet.payload
        kind = Op(packet.op).name.split("_")[0]
        assert kind in ("SEND", "WRITE") and Op(first.op).name.startswith(kind), f"stray {packet}"
        if packet.op in UNFINISHED:
            assert len(packet.payload) == self.connection.mtu, f"not a path MTU in {packet}"
            return
        assert packet.payload or packet is first, f"an empty last packet: {packet}"
        imm = packet.imm if "IMM" in Op(packet.op).name else None
        if kind == "WRITE":
            first.check(length=len(self._data))
            self.memory[self._range(first, first.length)] = self._data
        if kind == "SEND" or imm is not None:
            self.messages.append(Message(self._data, imm))
        self._first, self._data = None, b""
        self.msn += 1

    def _execute_fetch(self, packet):
        start, original = self.expected, None
        self.msn += 1
        self._ack_owed = False
        self.expected += packet_count(packet.length, self.connection.mtu)
        if packet.op in ATOMICS:
            word = self._range(packet, 8)
            original = result = int.from_bytes(self.memory[word], "little")
            if packet.op == Op.FETCH_ADD:
                result = (original + packet.swap_add) % (1 << 64)
            elif original == packet.compare:
                result = packet.swap_add
            self.memory[word] = result.to_bytes(8, "little")
        self._saved.append((range(start, self.expected), packet, original))
        self._answer_fetch(start, packet, original)

    def _answer_fetch(self, number, packet, original):
        if packet.op == Op.READ:
            data = bytes(self.memory[self._range(packet, packet.length)])
            answers = self.connection.read_response(number, data, msn=self.msn)
        else:
            fields = {"original": original, "msn": self.msn}
            answers = [self.connection.response(Op.ATOMIC_ACK, number, **fields)]
        for index, answer in enumerate(answers, number):
            if index in self._lose_responses:
                self._lose_responses.remove(index)
            else:
                self.connection.send(answer)

    def _repeat(self, number, packet):
        if packet.op != Op.READ and packet.op not in ATOMICS:
            self._ack_owed |= bool(packet.ack_request)
            return
        mtu = self.connection.mtu
        for numbers, first, original in self._saved:
            if number in numbers:
                packet.check(opcode=first.opcode, va=first.va + (number - numbers.start) * mtu)
                assert packet.va + packet.length <= first.va + first.length, f"{packet} has grown"
                self._answer_fetch(number, packet, original)


def exercise(responder):
    """Has the device post one of each kind of request, and checks the effect of each."""
    connection, memory = responder.connection, responder.memory
    size = 3 * connection.mtu + 1
    sent, written = pattern(size, 1), pattern(size + 1, 2)
    to_read, word = bytes(memory[0x10000:][: size + 2]), bytes(memory[0x20000:][:8])
    connection.post(Work.SEND, sent)
    connection.post(Work.WRITE_IMM, written, imm=0xFEEDF00D)
    read = connection.post(Work.READ, len(to_read), va=REMOTE_VA + 0x10000)
    fetched = connection.post(Work.FETCH_ADD, 8, va=REMOTE_VA + 0x20000, compare_add=5)
    connection.post(Work.SEND, b"ab")
    responder.serve(5)
    assert responder.messages == [(sent, None), (written, 0xFEEDF00D), (b"ab", None)]
    assert memory[: len(written)] == written
    read.check(to_read)
    fetched.check(word)
    assert memory[0x20000:][:8] == (int.from_bytes(word, "little") + 5).to_bytes(8, "little")

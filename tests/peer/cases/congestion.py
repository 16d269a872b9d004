# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Congestion control: CNPs in both directions, and the window as the wire shows it."""

from ..connection import pattern
from ..network import PATHS
from ..packet import CE, CNP, ECT0, NAK_SEQUENCE, Op
from ..puppet import wait_for
from ..registry import case
from ..verbs import Work


@case(path=PATHS)
def marked_request_draws_a_cnp(rig, path):
    peer, target = rig.connect(path=path), rig.puppet.region(8)
    marked, sent = rig.counter("np_ecn_marked_roce_packets"), rig.counter("np_cnp_sent")
    peer.expect_ack(peer.send_message("WRITE", 0, b"calm", traffic_class=ECT0, **target.remote()))
    peer.expect_silence()
    peer.send_message("WRITE", 1, b"busy", traffic_class=CE, **target.remote(4))
    assert {peer.next_packet().opcode for _ in range(2)} == {CNP, Op.ACK}
    target.check(b"calmbusy")
    assert rig.counter("np_ecn_marked_roce_packets") == marked + 1
    assert rig.counter("np_cnp_sent") == sent + 1


@case()
def marked_read_response_draws_a_cnp(rig):
    peer = rig.connect()
    buffer = peer.post(Work.READ, 4)
    peer.expect_request(Op.READ, 0)
    peer.send(*peer.read_response(0, b"busy", traffic_class=CE, msn=1))
    peer.next_packet().check(opcode=CNP)
    rig.puppet.expect_sent()
    buffer.check(b"busy")


@case()
def marked_cnp_draws_none(rig):
    peer = rig.connect()
    cnp = peer.cnp()
    cnp.traffic_class |= CE
    peer.send(cnp)
    peer.check_alive(at=0, msn=0)
    peer.expect_silence()


class Flights:
    """A long WRITE, of which the peer acknowledges a whole window at a time."""

    def __init__(self, rig):
        self.peer, self.end = rig.connect(), 0
        self.peer.post(Work.WRITE, pattern(2000 * 256))

    def take(self):
        """The number of packets that the device sends before it waits for an ACK."""
        packets = [self.peer.next_packet(), *self.peer.until_silence()]
        packets[-1].check(ack_request=1)
        self.end = self.peer.request_number(packets[-1]) + 1
        return len(packets)

    def report_gap(self, rounds):
        """NAKs the first packet, and then again and again the one after those resent."""
        missing = 0
        for _ in range(rounds):
            self.peer.acknowledge(missing, syndrome=NAK_SEQUENCE)
            resent = [self.peer.next_packet(), *self.peer.until_silence()]
            missing = self.peer.request_number(resent[-1]) + 1

    def acknowledge_and_take(self):
        self.peer.acknowledge(self.end - 1)
        return self.take()


@case()
def window_is_bounded_and_grows(rig):
    flights = Flights(rig)
    first = flights.take()
    second = flights.acknowledge_and_take()
    assert 1 < first < second < 1000, f"flights of {first} and {second}"


@case()
def cnp_shrinks_the_window(rig):
    flights, handled = Flights(rig), rig.counter("rp_cnp_handled")
    first = flights.take()
    flights.peer.send(flights.peer.cnp())
    wait_for("count of the CNP", lambda: rig.counter("rp_cnp_handled") == handled + 1)
    slowed = flights.acknowledge_and_take()
    assert slowed < first, f"flights of {first} and {slowed}"
    later = [flights.acknowledge_and_take() for _ in range(3)]
    assert later[-1] > slowed, f"no recovery from {slowed}: {later}"


@case()
def lone_loss_slows_the_window(rig):
    """One lost packet may be noise, so it need only cost growth."""
    calm, lossy = Flights(rig), Flights(rig)
    assert calm.take() == lossy.take()
    lossy.report_gap(rounds=1)
    slowed, usual = lossy.acknowledge_and_take(), calm.acknowledge_and_take()
    assert slowed < usual, f"flights of {slowed} after a loss and {usual} without"


@case()
def run_of_losses_shrinks_the_window(rig):
    flights = Flights(rig)
    first = flights.take()
    flights.report_gap(rounds=3)
    slowed = flights.acknowledge_and_take()
    assert slowed < first, f"flights of {first} and {slowed}"


@case()
def strangers_cnp_is_ignored(rig):
    peer, handled = rig.connect(), rig.counter("rp_cnp_handled")
    cnp = peer.cnp()
    cnp.src = peer.path.stranger
    peer.send(cnp)
    peer.check_alive(at=0, msn=0)
    assert rig.counter("rp_cnp_handled") == handled

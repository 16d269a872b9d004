# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Second opinions on all that the device has sent in this run."""

import struct
import subprocess
import tempfile

from ..packet import CNP, LAYOUTS, XRC
from ..registry import case
from ..responder import Responder, exercise

# Payloads are random bytes, which these dissectors would guess to be theirs.
PAYLOAD_PROTOCOLS = ("rpcordma", "infiniband.eoib")
TSHARK_FIELDS = {
    "opcode": "infiniband.bth.opcode",
    "dest_qp": "infiniband.bth.destqp",
    "psn": "infiniband.bth.psn",
    "va": "infiniband.reth.va",
    "length": "infiniband.reth.dmalen",
    "syndrome": "infiniband.aeth.syndrome",
    "msn": "infiniband.aeth.msn",
    "qkey": "infiniband.deth.q_key",
}


def all_received(rig):
    """Adds a little traffic, so that the audit has some even when it runs alone."""
    exercise(Responder(rig.connect()))
    return rig.link.received


@case()
def scapy_agrees_with_each_kind_of_icrc(rig):
    """The peer's quick ICRC has passed every frame; scapy's is too slow for more than a sample."""
    kinds = {
        (packet.opcode, len(packet.pad), packet.dst): frame for frame, packet in all_received(rig)
    }
    for frame in kinds.values():
        assert rig.frames.scapy_icrc(frame) == frame[-4:], frame[:64].hex()


def write_pcap(file, frames):
    file.write(struct.pack("IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 16, 1))
    for frame in frames:
        file.write(struct.pack("8xII", len(frame), len(frame)) + frame)
    file.flush()


@case()
def tshark_decodes_everything(rig):
    frames, packets = zip(*all_received(rig), strict=True)
    command = ["tshark", "-n", "-Tfields", "-Eoccurrence=f", "-oip.check_checksum:TRUE"]
    command += ["--disable-protocol", ",".join(PAYLOAD_PROTOCOLS)]
    command += [f"-e{field}" for field in ("_ws.malformed", *TSHARK_FIELDS.values())]
    with tempfile.NamedTemporaryFile(suffix=".pcap") as capture:
        write_pcap(capture, frames)
        decoded = subprocess.run([*command, "-r", capture.name], capture_output=True, text=True)
    assert decoded.returncode == 0, decoded.stderr
    for packet, row in zip(packets, decoded.stdout.splitlines(), strict=True):
        malformed, *values = row.split("\t")
        assert not malformed, f"{malformed}: {packet}"
        fields = zip(TSHARK_FIELDS, values, strict=True)
        seen = {name: int(text, 0) for name, text in fields if text}
        packet.check(**seen)
        assert "psn" in seen, f"no BTH in {packet}"
        if packet.opcode & 0xE0 != XRC and packet.opcode != CNP:
            assert "syndrome" in seen or "syndrome" not in LAYOUTS[packet.opcode][1], packet

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An RDMA device in a guest."""

from __future__ import annotations

import ipaddress
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .guest import Guest

MODULES = {"srxe": "srxe", "rxe": "rdma_rxe", "siw": "siw"}


@dataclass(frozen=True)
class Device:
    guest: Guest
    name: str

    @classmethod
    def add(cls, guest: Guest, driver: str, netdev: str, netns: str | None) -> Device:
        enter = f"ip netns exec {shlex.quote(netns)}" if netns else ""
        if driver == "rxe":
            # rxe frees a failed QP's packets under a lock that its receive path takes. Freeing
            # one of virtio-net's runs pending softirqs, so receiving must not be among them.
            guest.run("echo 1 >/sys/class/net/eth0/threaded")
        name = guest.run(f"""set -e
            [ -e /sys/module/{MODULES[driver]} ] || modprobe {MODULES[driver]}
            for ((n = 0; ; n++)); do [ -e /sys/class/infiniband/{driver}$n ] || break; done
            {enter} rdma link add {driver}$n type {driver} netdev {shlex.quote(netdev)}
            echo {driver}$n""").stdout.strip()
        device = cls(guest, name)
        guest.wait_until(f'[ "$(<{device._port}/state)" = "4: ACTIVE" ]')
        return device

    @property
    def _port(self) -> str:
        return f"/sys/class/infiniband/{shlex.quote(self.name)}/ports/1"

    def gid_index(self, address: str) -> int:
        """Waits for the address: the kernel fills the table in the background."""
        ip = ipaddress.ip_address(address)
        packed = ip.packed if ip.version == 6 else bytes(10) + b"\xff\xff" + ip.packed
        found = self.guest.wait_until(f"""cd {self._port}/gids || exit
            for ((n = 0; ; n++)); do
                [ -e $n ] || exit
                read -r gid <$n && [ "$gid" = {packed.hex(":", 2)} ] && echo $n && exit
            done""")
        return int(found.stdout)

    def counters(self) -> dict[str, int]:
        """The port's hw_counters, as of now."""
        lines = self.guest.run(
            f"cd {self._port}/hw_counters && echo 0 >lifespan && grep . --exclude=lifespan *"
        ).stdout.split()
        return {name: int(value) for name, value in (line.split(":") for line in lines)}

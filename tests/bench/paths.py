# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The networks that a row runs over.

rxe and srxe cannot share a namespace. Where it can, a path gives each driver namespaces of
its own, so that changing drivers between two runs costs nothing.
"""

import contextlib
import ipaddress
import json
from dataclasses import dataclass

from lab.device import MODULES

from .model import NO_DRIVER, Plan, Trouble
from .shell import HERE, Shell

NETDEV = "bench0"
ADDRESSES = ("198.51.100.1", "198.51.100.129")
GATEWAYS = ("198.51.100.2", "198.51.100.130")

# $1: device, $2: driver, $3: netdev, $4: GID. iWARP has no GID for an address.
ADD_DEVICE = """
    rdma link add "$1" type "$2" netdev "$3"
    cd "/sys/class/infiniband/$1/ports/1"
    until [ "$(<state)" = "4: ACTIVE" ]; do sleep 0.05; done
    [ "$2" != siw ] || exec echo 0
    until grep -lsx "$4" gids/?; do sleep 0.05; done
"""


@dataclass(frozen=True)
class End:
    shell: Shell
    address: str
    driver: str
    device: str = "none"
    gid_index: int = 0


class Path(contextlib.ExitStack):
    """Leaving it removes everything that it has made."""

    def __init__(self, mtu: int, plan: Plan):
        super().__init__()
        self.mtu = mtu
        self.plan = plan

    def load(self, stack: contextlib.ExitStack, shell: Shell, driver: str) -> None:
        if driver != NO_DRIVER:
            shell.run("modprobe", MODULES[driver])
            shell.undo_at_exit(stack, "rmmod", MODULES[driver])

    def add_end(self, stack, shell: Shell, driver: str, netdev: str, address: str, side=0) -> End:
        if driver == NO_DRIVER:
            return End(shell, address, driver)
        device = f"{driver}_bench{side}"
        gid = (bytes(10) + b"\xff\xff" + ipaddress.IPv4Address(address).packed).hex(":", 2)
        shell.undo_at_exit(stack, "rdma", "link", "delete", device)
        found = shell.script(ADD_DEVICE, device, driver, netdev, gid)
        return End(shell, address, driver, device, int(found.split()[0].removeprefix("gids/")))

    def add_dummy(self, shell: Shell) -> None:
        shell.script(f"""
            ip link add {NETDEV} up mtu {self.mtu} type dummy
            ip address add {ADDRESSES[0]}/24 dev {NETDEV}""")


class InNamespaces(Path):
    def __init__(self, mtu: int, plan: Plan):
        super().__init__(mtu, plan)
        self._ends: dict[str, list[End] | Trouble] = {}

    @contextlib.contextmanager
    def ends(self, driver: str, qdiscs: tuple[str, ...]):
        """Yields the client's end and the server's."""
        if driver not in self._ends:
            try:
                self.load(self, HERE, driver)
                self._ends[driver] = [
                    self.add_end(self, shell, driver, NETDEV, ADDRESSES[side], side)
                    for side, shell in enumerate(self.build(driver))
                ]
            except Trouble as trouble:
                self._ends[driver] = trouble
        ends = self._ends[driver]
        if isinstance(ends, Trouble):
            raise ends
        self.shape(driver, qdiscs)
        yield ends[0], ends[-1]

    def namespace(self, driver: str, role: str) -> Shell:
        name = f"bench-{driver}-{role}"
        HERE.script('ip netns add "$1"; ip -n "$1" link set lo up', name)
        HERE.undo_at_exit(self, "ip", "netns", "delete", name)
        return Shell(name)

    def shape(self, driver: str, qdiscs: tuple[str, ...]) -> None:
        assert not qdiscs


class Self(InNamespaces):
    title = "one device talking to itself; srxe's figures are its same-host shortcut"

    def build(self, driver: str) -> list[Shell]:
        shell = self.namespace(driver, "self")
        self.add_dummy(shell)
        return [shell]


class Veth(InNamespaces):
    title = "two namespaces over veth"

    def build(self, driver: str) -> list[Shell]:
        shells = [self.namespace(driver, role) for role in ("client", "server")]
        shells[0].script(f"""ip link add {NETDEV} mtu {self.mtu} type veth \
            peer {NETDEV} mtu {self.mtu} netns {shells[1].netns}""")
        for shell, address in zip(shells, ADDRESSES, strict=True):
            shell.script(f"""
                ip address add {address}/24 dev {NETDEV}
                ip link set {NETDEV} up
                ip route add default dev {NETDEV}""")
        return shells


class Routed(InNamespaces):
    """A router, not a bridge: packets in a bridge's queue still hold their sender back."""

    title = "two namespaces through a router that sees single packets"

    def __init__(self, mtu: int, plan: Plan):
        super().__init__(mtu, plan)
        self._routers: dict[str, Shell] = {}
        self._qdiscs: dict[str, tuple[str, ...]] = {}

    def build(self, driver: str) -> list[Shell]:
        router = self._routers[driver] = self.namespace(driver, "router")
        shells = [self.namespace(driver, role) for role in ("client", "server")]
        for side, shell in enumerate(shells):
            router.script(f"""
                echo 1 >/proc/sys/net/ipv4/ip_forward
                ip link add port{side} up mtu {self.mtu} type veth \
                    peer {NETDEV} mtu {self.mtu} netns {shell.netns}
                ip address add {GATEWAYS[side]}/25 dev port{side}""")
            shell.script(f"""
                ethtool -K {NETDEV} tso off tx-gso-list off tx-udp-segmentation off
                echo 1 >/proc/sys/net/ipv4/tcp_ecn
                ip address add {ADDRESSES[side]}/25 dev {NETDEV}
                ip link set {NETDEV} up
                ip route add default via {GATEWAYS[side]}""")
            # A lost ARP packet would stall a run for a second.
            self._introduce(shell, NETDEV, ADDRESSES[side], router, f"port{side}")
            self._introduce(router, f"port{side}", GATEWAYS[side], shell, NETDEV)
        return shells

    @staticmethod
    def _introduce(owner: Shell, netdev: str, address: str, to: Shell, on: str) -> None:
        mac = json.loads(owner.run("ip", "-json", "link", "show", netdev))[0]["address"]
        to.run("ip", "neighbour", "replace", address, "lladdr", mac, "dev", on)

    def shape(self, driver: str, qdiscs: tuple[str, ...]) -> None:
        if qdiscs == self._qdiscs.get(driver, ()):
            return
        changes = ["delete dev {} root"] if self._qdiscs.get(driver) else []
        changes += [f"add dev {{}} {qdisc}" for qdisc in qdiscs]
        lines = [f"qdisc {each.format(port)}" for port in ("port0", "port1") for each in changes]
        self._routers[driver].script('tc -batch - <<<"$1"', "\n".join(lines))
        self._qdiscs[driver] = qdiscs


class Host(Path):
    """NVMe works in the initial namespace only, so the drivers take turns there."""

    title = "one device in the initial namespace; srxe's figures are its same-host shortcut"

    @contextlib.contextmanager
    def ends(self, driver: str, qdiscs: tuple[str, ...]):
        with contextlib.ExitStack() as stack:
            self.load(stack, HERE, driver)
            self.add_dummy(HERE)
            HERE.undo_at_exit(stack, "ip", "link", "delete", NETDEV)
            end = self.add_end(stack, HERE, driver, NETDEV, ADDRESSES[0])
            yield end, end


class Peer(Path):
    title = "two machines"

    def __enter__(self):
        self._sides = []
        shells = (HERE, Shell(ssh=tuple(self.plan.ssh)))
        for shell, netdev in zip(shells, self.plan.netdevs, strict=True):
            links = json.loads(shell.run("ip", "-json", "-4", "address", "show", "dev", netdev))
            if not links:
                raise Trouble("error", f"{netdev} has no IPv4 address")
            if links[0]["mtu"] != self.mtu:
                raise Trouble("error", f"{netdev} has MTU {links[0]['mtu']}, not {self.mtu}")
            self._sides.append((shell, netdev, links[0]["addr_info"][0]["local"]))
        return self

    @contextlib.contextmanager
    def ends(self, driver: str, qdiscs: tuple[str, ...]):
        with contextlib.ExitStack() as stack:
            ends = []
            for shell, netdev, address in self._sides:
                self.load(stack, shell, driver)
                ends.append(self.add_end(stack, shell, driver, netdev, address))
            yield tuple(ends)


PATHS = {"veth": Veth, "self": Self, "routed": Routed, "host": Host, "peer": Peer}

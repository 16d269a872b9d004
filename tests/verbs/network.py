# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The networks that the verbs programs and the stock tools run over."""

import shlex
from dataclasses import dataclass, replace

from lab.device import Device

ROCE_PORT = 4791
LEFT, RIGHT = "left", "right"
PRIVATE_ADDRESSES = {4: "198.51.100.{}", 6: "2001:db8:1::{}"}
PATH_MTUS = {1500: 1024, 9000: 4096}
BAD_WIRE = "loss 5% duplicate 5% delay 2ms reorder 10%"


@dataclass(frozen=True)
class Port:
    """A device and one of its addresses."""

    device: Device
    address: str
    gid_index: int
    netns: str | None = None

    @classmethod
    def add(cls, guest, driver, address, netdev="eth0", netns=None):
        device = guest.add_link(driver, netdev, netns)
        return cls(device, address, device.gid_index(address), netns)

    @property
    def guest(self):
        return self.device.guest

    @property
    def is_srxe(self):
        return self.device.name.startswith("srxe")

    def at(self, address):
        return replace(self, address=address, gid_index=self.device.gid_index(address))

    def inside(self, command):
        return f"ip netns exec {shlex.quote(self.netns)} {command}" if self.netns else command

    def packets_received(self):
        return self.device.counters()["rx_packets" if self.is_srxe else "rcvd_pkts"]


def on_eth0(guest, driver, family=4, mtu=1500):
    guest.run(f"ip link set eth0 mtu {mtu}")
    return Port.add(guest, driver, guest.ip4 if family == 4 else guest.ip6)


def between_guests(pair, drivers, family=4, mtu=1500):
    ends = zip(pair, drivers, strict=True)
    return [on_eth0(guest, driver, family, mtu) for guest, driver in ends]


def give_address(guest, netdev, host, family=4, netns=None):
    """Brings the netdev up with an address outside eth0's subnets, and returns that."""
    address = PRIVATE_ADDRESSES[family].format(host)
    ip = f"ip -n {netns}" if netns else "ip"
    prefix = "24" if family == 4 else "64 nodad"
    guest.run(f"{ip} address add {address}/{prefix} dev {netdev} && {ip} link set {netdev} up")
    return address


def on_dummy(guest, driver, netdev="dummy7"):
    guest.run(f"ip link add {netdev} type dummy")
    return Port.add(guest, driver, give_address(guest, netdev, 1), netdev)


def over_veth(guest, drivers, family=4, mtu=1500):
    """Two namespaces, each with a netdev of its own name."""
    guest.run(f"""set -e
        for side in {LEFT} {RIGHT}; do ip netns add $side; ip -n $side link set lo up; done
        ip -n {LEFT} link add {LEFT} mtu {mtu} type veth peer {RIGHT} mtu {mtu} netns {RIGHT}""")
    sides = (LEFT, RIGHT)
    addresses = [give_address(guest, side, n, family, side) for n, side in enumerate(sides, 1)]
    return [
        Port.add(guest, driver, address, side, side)
        for driver, address, side in zip(drivers, addresses, sides, strict=True)
    ]


def set_shortcut(port, enabled):
    """rxe, on which these tests can be tried, has no such switch."""
    if port.is_srxe:
        port.guest.run(f"echo {int(enabled)} >/sys/module/srxe/parameters/local_shortcut")


def impair_arrivals(guest, netem=BAD_WIRE):
    """Applies netem to each RoCE packet that arrives on eth0, where trains are already split."""
    redirect = "action mirred egress redirect dev impaired"
    guest.run(f"""set -e
        ethtool -K eth0 gro off
        ip link add impaired up mtu 9000 type ifb
        tc qdisc add dev impaired root netem limit 10000 {netem}
        tc qdisc add dev eth0 ingress
        tc filter add dev eth0 ingress protocol ip u32 \\
            match ip dport {ROCE_PORT} 0xffff {redirect}
        tc filter add dev eth0 ingress protocol ipv6 u32 \\
            match ip6 dport {ROCE_PORT} 0xffff {redirect}""")


def roce_sockets(guest):
    """The sockets on the RoCE port, in every namespace."""
    query = f"ss -Huan sport {ROCE_PORT}"
    listing = guest.run(f"{query} && ip -all netns exec {query}").stdout
    return [line for line in listing.splitlines() if f":{ROCE_PORT}" in line]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The veth pair between the device under test and the peer, and its addresses."""

from typing import NamedTuple

DEVICE_NETDEV, PEER_NETDEV = "device0", "peer0"
DEVICE_MAC, PEER_MAC = "02:00:00:00:01:01", "02:00:00:00:01:02"


class Path(NamedTuple):
    device: str
    peer: str
    stranger: str
    prefix: int
    vlan: int | None = None


PATHS = {
    "ipv4": Path("198.51.100.1", "198.51.100.2", "198.51.100.3", 25),
    "ipv6": Path("2001:db8:1::1", "2001:db8:1::2", "2001:db8:1::3", 64),
    "vlan": Path("198.51.100.129", "198.51.100.130", "198.51.100.131", 25, vlan=7),
}
FAMILIES = ("ipv4", "ipv6")
HOP_LIMIT = 17  # of the routes: the RDMA core puts theirs in place of the application's

# Linux gives these traffic classes the socket priorities 2 and 6, which the VLAN maps to these.
VLAN_PRIORITY_OF_CLASS = {0x68: 3, 0xB0: 5}
_EGRESS_MAP = "2:3 6:5"


def setup_script():
    """Shell text that builds the network. The peer's end has no address: only we answer there."""
    lines = [
        f"ip link add {DEVICE_NETDEV} address {DEVICE_MAC} mtu 9000 type veth"
        f" peer name {PEER_NETDEV} mtu 9000",
        f"echo 1 > /proc/sys/net/ipv6/conf/{PEER_NETDEV}/disable_ipv6",
        f"ethtool -K {DEVICE_NETDEV} tx-gso-list off tx-udp-segmentation off",
        f"ip link set {PEER_NETDEV} arp off up",
        f"ip link set {DEVICE_NETDEV} up",
    ]
    for path in PATHS.values():
        netdev = DEVICE_NETDEV
        if path.vlan:
            netdev += f".{path.vlan}"
            lines.append(
                f"ip link add link {DEVICE_NETDEV} name {netdev} up"
                f" type vlan id {path.vlan} egress-qos-map {_EGRESS_MAP}"
            )
        flags = "nodad" if ":" in path.device else ""
        lines.append(f"ip address add {path.device}/{path.prefix} dev {netdev} {flags}")
        lines.append(f"ip route add {path.peer} dev {netdev} hoplimit {HOP_LIMIT}")
        for neighbour in path.peer, path.stranger:
            lines.append(f"ip neighbour add {neighbour} lladdr {PEER_MAC} dev {netdev}")
    return "\n".join(lines)

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Put a guest's processes, RDMA devices and network into their initial state.

set -e
shopt -s nullglob

kill -KILL -1 || true

for device in /sys/class/infiniband/*; do
	rdma link delete "${device##*/}" || [ ! -e "$device" ]
done
for namespace in /run/netns/*; do
	ip netns delete "${namespace##*/}"
done
for netdev in /sys/class/net/*/; do
	netdev=${netdev%/}
	case ${netdev##*/} in
	lo | eth0) ;;
	# It may have just gone with its peer, or be a tunnel driver's permanent device.
	*) ip link delete "${netdev##*/}" 2>/dev/null || true ;;
	esac
done
for module in srxe rdma_rxe siw; do
	[ ! -e /sys/module/$module ] || rmmod $module
done
[ ! -e /sys/module/nf_tables ] || nft flush ruleset

# A new eth0 has no qdisc, neighbour, address or changed offload.
driver=/sys/bus/virtio/drivers/virtio_net
for nic in "$driver"/virtio*; do
	echo "${nic##*/}" >$driver/unbind
	echo "${nic##*/}" >$driver/bind
done
ip -batch - <<END
link set lo up mtu 65536
link set eth0 up
address add $ME/24 dev eth0
address add 2001:db8::$NODE/64 dev eth0 nodad
END

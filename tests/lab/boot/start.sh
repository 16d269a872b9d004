#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Set a guest up and become its agent. NODE and GUESTS come from the kernel's command line.

set -e
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
export ME=192.0.2.$NODE PEER=192.0.2.$((NODE % GUESTS + 1))
ulimit -l unlimited
ulimit -n 65536
cd

mkdir /dev/pts /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t sysfs sysfs /sys
modprobe -a virtio_console virtio_net 9pnet_virtio 9p rdma_ucm
# A developer's own kernel may lack these, or have IPv6 as a module.
modprobe -qa configfs ib_umad ipv6 || true
cat >/etc/fstab <<END
devpts /dev/pts devpts gid=5,ptmxmode=666
shm /dev/shm tmpfs
run /run tmpfs mode=755
srxe /srxe 9p trans=virtio,msize=512000,cache=loose,ro
share /share 9p trans=virtio,msize=512000
END
for place in cgroup2:fs/cgroup configfs:kernel/config debugfs:kernel/debug tracefs:kernel/tracing; do
	[ ! -d "/sys/${place#*:}" ] || echo "${place%:*} /sys/${place#*:} ${place%:*}"
done >>/etc/fstab
mount -a
mkdir -m 1777 /run/lock

echo "node$NODE" >/proc/sys/kernel/hostname
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' '192.0.2.1 node1' '192.0.2.2 node2' >/etc/hosts
: >/etc/resolv.conf
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
/usr/lib/lab/reset.sh
exec python3 -IS /usr/lib/lab/agent.py

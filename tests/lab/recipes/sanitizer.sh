#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# sanitizer.sh BASE SERIES SUITE: the source of SERIES in SUITE, built with sanitizer.config.
# The tree stays in /usr/src/linux. The disk holds only the modules.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

series=$2
suite=$3
wanted=$(dirname "$0")/sanitizer.config
tree=/usr/src/linux

clone_root "$1"
sed "s/ trixie / $suite /" root/etc/apt/sources.list >"root/etc/apt/sources.list.d/$suite.list"
apt_in_root update
apt_in_root install bc bison flex libelf-dev
apt_in_root clean
in_root env -C /tmp apt-get -q download "linux-source-$series"
mkdir root$tree
dpkg-deb --fsys-tarfile root/tmp/*.deb | tar -xO "./usr/src/linux-source-$series.tar.xz" |
	tar -xJ -C root$tree --strip-components=1
rm root/tmp/*.deb

# rdma_cm's listeners and connections share a lock class, and nvmet takes its own lock inside the one
# and outside the other. lockdep would report that, and then check nothing more.
cma=root$tree/drivers/infiniband/core/cma.c
sed -i '/id_priv->backlog = backlog;/a lockdep_set_subclass(&id_priv->handler_mutex, 2);' $cma
grep -q lockdep_set_subclass $cma

# When one of its QPs fails, rxe frees the NIC's pages with interrupts off, and the kernel warns.
sed -i 's/\bkfree_skb(/dev_kfree_skb_any(/' root$tree/drivers/infiniband/sw/rxe/rxe_{comp,resp}.c

cp "$wanted" root$tree/wanted.config
in_root make -C $tree KCONFIG_ALLCONFIG=wanted.config allnoconfig
if grep ^CONFIG "$wanted" | grep -vxFf root$tree/.config; then
	echo "Linux $series did not take these settings" >&2
	exit 1
fi

# objtool reads /proc/self. This one shows our own processes and nothing of the host.
mount -t proc -o subset=pid proc root/proc
in_root nice make -j"$(nproc)" -C $tree bzImage modules
in_root make -C $tree modules_install
umount root/proc
cp root$tree/include/config/kernel.release release
cp root$tree/arch/x86/boot/bzImage vmlinuz

mkdir -p changes/usr/lib/modules
cp -al "root/usr/lib/modules/$(<release)" changes/usr/lib/modules/
make_disk changes
rm -r changes

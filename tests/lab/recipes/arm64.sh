#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# arm64.sh BASE MIRROR APT_OPTIONS: a cross compiler, QEMU, and Debian's kernel for arm64.
# The disk is a whole system, which root/arm64 holds too. Nothing of it runs here.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

clone_root "$1"
in_root dpkg --add-architecture arm64
apt_in_root update
apt_in_root install qemu-system-arm gcc-aarch64-linux-gnu libelf1t64 \
	{pkgconf,lib{c6,ibverbs,rdmacm,nl-genl-3,nl-route-3,json-c}-dev}:arm64

release=$(in_root apt-cache depends linux-headers-arm64:arm64 |
	sed -nE 's/.*Depends: linux-headers-(\S+-arm64).*/\1/p')
echo "$release" >release
in_root env -C /tmp apt-get -q download linux-{image,headers}-"$release":arm64 \
	"linux-headers-${release%-*}-common" "linux-kbuild-${release%-*}"
for deb in root/tmp/*.deb; do
	dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C root
	rm "$deb"
done
apt_in_root clean
mv "root/boot/vmlinuz-$release" vmlinuz

mmdebstrap --mode=root --variant=extract --architectures=arm64 --skip=check/qemu,chroot/mount \
	--verbose --aptopt="$3" --include='base-files bash busybox-static coreutils grep sed mount' \
	--include='python3 kmod iproute2 ibverbs-utils rdmacm-utils libjson-c5 libnl-genl-3-200' \
	trixie root/arm64 "$2"
mkdir -p root/arm64/{srxe,share,usr/lib/modules}

modules=usr/lib/modules/$release
mapfile -t needed < <(
	in_root depmod "$release"
	in_root modprobe -S "$release" --show-depends -a virtio_{pci,blk,console,net} ext4 overlay \
		9p 9pnet_virtio rdma_ucm rdma_rxe crc32 | grep -oE 'kernel/\S+' | sort -u)
mkdir "root/arm64/$modules"
env -C "root/$modules" cp --parents -t "$PWD/root/arm64/$modules" "${needed[@]}" \
	modules.{order,builtin,builtin.modinfo}
rm -r "root/$modules/kernel"
find "root/arm64/$modules" -name '*.xz' -exec xz -d {} +
in_root depmod -b /arm64 "$release"
make_disk root/arm64

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# kernel.sh BASE SERIES SUITE: the newest kernel of SERIES in SUITE, its headers,
# siw and checkpatch. Its disk holds only the modules.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

series=$2
suite=$3

clone_root "$1"
sed "s/ trixie / $suite /" root/etc/apt/sources.list | sort -u -o root/etc/apt/sources.list - \
	root/etc/apt/sources.list
apt_in_root update

# A release's headers can reach the mirror days before its signed image.
release=$(in_root apt-cache pkgnames linux- |
	sed -nE "s/^linux-(headers|image)-(${series/./\\.}\..*[0-9]-amd64)$/\2/p" |
	sort -V | uniq -d | tail -n1)
if [ -z "$release" ]; then
	echo "Debian's $suite has no Linux $series" >&2
	exit 1
fi
echo "$release" >release

# Unpacked, not installed: their scripts would build an initramfs and look for a boot loader.
mapfile -t packages < <(
	in_root apt-cache depends --important "linux-headers-$release" "linux-image-$release" |
		grep -oE "linux-[a-z]+-$series\S*" | grep -v unsigned | sort -u)
in_root env -C /tmp apt-get -q download "${packages[@]}" "linux-source-$series"
for deb in root/tmp/*.deb; do
	dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C root
	rm "$deb"
done
modules=/usr/lib/modules/$release
find root/boot "root$modules" -maxdepth 1 -name 'vmlinuz*' -type f -exec mv {} vmlinuz \;
compiler=$(in_root grep ^CONFIG_CC_VERSION_TEXT "$modules/build/.config" | grep -oE 'gcc-[0-9]+')
apt_in_root install "$compiler" libelf1t64 pahole sparse
apt_in_root clean

source=root/usr/src/linux-source-$series
mkdir root/usr/src/linux
xz -dc -T0 "$source.tar.xz" | tar -x -C root/usr/src/linux --strip-components=1 --wildcards \
	'*/drivers/infiniband/sw/siw' '*/scripts/checkpatch.pl' '*/scripts/spelling.txt' \
	'*/scripts/const_structs.checkpatch'
rm "$source.tar.xz"

siw=/usr/src/linux/drivers/infiniband/sw/siw
# objtool reads /proc/self. This one shows our own processes and nothing of the host.
mount -t proc -o subset=pid proc root/proc
in_root make -j"$(nproc)" -C "$modules/build" M=$siw CONFIG_RDMA_SIW=m modules
umount root/proc
install -D -t "root$modules/kernel/drivers/infiniband/sw/siw" "root$siw/siw.ko"
in_root strip --strip-debug "$modules/kernel/drivers/infiniband/sw/siw/siw.ko"

# Emulated guests load plain modules much faster. Hardware they never have is left out.
(
	cd "root$modules/kernel"
	rm -rf sound drivers/{comedi,gpu,hwmon,iio,infiniband/hw,media,staging} \
		drivers/net/{ethernet,usb,wireless}
	find . -name '*.ko.xz' -print0 | xargs -0 -r -n 100 -P "$(nproc)" xz -d
)
in_root depmod "$release"

mkdir -p changes/usr/lib/modules
cp -al "root$modules" changes/usr/lib/modules/
make_disk changes
rm -r changes

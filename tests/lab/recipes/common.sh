# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Shared by the recipes. Each runs as root in the folder of the layer it makes,
# and leaves there root/, a whole Debian tree, and disk.img, its part of a guest.
# Nothing of the host is mounted in root/ and no service starts from it.

set -euo pipefail
umask 022
export LC_ALL=C.UTF-8 DEBIAN_FRONTEND=noninteractive
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

in_root() {
	HOME=/root TMPDIR=/tmp chroot root "$@"
}

apt_in_root() {
	cp -L --remove-destination /etc/hosts /etc/resolv.conf root/etc/
	in_root apt-get -q -y "$@"
}

# Hard links are safe for /usr, where dpkg replaces files and never edits them.
clone_root() {
	mkdir root
	find "$1/root" -mindepth 1 -maxdepth 1 ! -name usr -exec cp -a -t root {} +
	cp -al "$1/root/usr" root/
}

make_disk() {
	local kib files

	kib=$(du -sk "$1" | cut -f1)
	files=$(find "$1" | wc -l)
	mke2fs -q -t ext4 -b 4096 -O ^has_journal -N $((files + 1000)) -d "$1" disk.img \
		$((kib * 5 / 4 + 65536))k
}

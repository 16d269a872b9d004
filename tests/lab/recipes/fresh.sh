#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# fresh.sh MIRROR APT_OPTIONS SUITE CONTROL: a newly installed Debian that boots with systemd.
# In place of a network it has two folders of packages: /srv/packages, with all that srxe needs,
# and /srv/upgrade, with the kernel of SUITE-backports. root/ is that system with both folders
# installed and the mirror within reach, to build on.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

mirror=$1
suite=$3
control=$4

# Emulated guests unpack and index every module, so they get only those that they use.
modules=('crypto/*' 'arch/*' 'lib/*' 'fs/'{9p,configfs,ext4,fscache,jbd2,mbcache,netfs}'*'
	'net/'{9p,core,ipv4,ipv6}'/*' 'drivers/'{virtio,infiniband/core}'/*' 'drivers/*/virtio_*'
	'drivers/net/net_failover*')
filters=('path-exclude=*/lib/modules/*.ko*' "${modules[@]/#/path-include=*/lib/modules/*/kernel/}")

mmdebstrap --mode=root --variant=apt --skip=chroot/mount --verbose \
	--aptopt="$2" --aptopt='Acquire::Languages "none"' --aptopt='Acquire::Retries "3"' \
	--dpkgopt=force-unsafe-io "${filters[@]/#/--dpkgopt=}" \
	--include='systemd-sysv udev kmod sudo python3 gcc make ccache dpkg-dev xz-utils tiny-initramfs' \
	"$suite" root "$mirror"
printf '#!/bin/sh\nexit 101\n' >root/usr/sbin/policy-rc.d
chmod +x root/usr/sbin/policy-rc.d
mkdir -p root/{srxe,share,etc/tiny-initramfs}
printf '%s\n' AUTO_MODULES=no MICROCODE=no INCLUDE_MODULES=virtio_pci,virtio_blk,ext4 \
	>root/etc/tiny-initramfs/tiny-initramfs.conf
cp "$control" root/tmp/control

echo "deb $mirror $suite main" >root/etc/apt/sources.list
apt_in_root update
apt_in_root install --no-install-recommends linux-image-amd64
apt_in_root clean
cp root/boot/vmlinuz-* vmlinuz
install -m 644 root/boot/initrd.img-* initrd
cp -a root system

# keep FOLDER: move what apt has just fetched to a folder of the system.
keep() {
	mkdir "system/srv/$1"
	mv root/var/cache/apt/archives/*.deb "system/srv/$1"
	chroot system env -C "/srv/$1" dpkg-scanpackages . >"system/srv/$1/Packages"
}

# DKMS reads /proc/self. This one shows our own processes and nothing of the host.
mount -t proc -o subset=pid proc root/proc
install=(-o APT::Keep-Downloaded-Packages=true --no-install-recommends)
apt_in_root "${install[@]}" install dkms linux-headers-amd64 iproute2 ibverbs-utils rdmacm-utils
mkdir root/tmp/debian
mv root/tmp/control root/tmp/debian/
apt_in_root "${install[@]}" build-dep /tmp
keep packages
echo "deb $mirror $suite-backports main" >>root/etc/apt/sources.list
apt_in_root update
apt_in_root "${install[@]}" install linux-{image,headers}-amd64/"$suite-backports"
keep upgrade
apt_in_root install --no-install-recommends lintian
apt_in_root clean
umount root/proc

# The host compiles in root/ first, and the guest finds the results in its cache.
for tree in root system; do
	cp -P "$tree"/usr/lib/ccache/* "$tree/usr/local/bin/"
	echo 'DPkg::Path "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";' \
		>"$tree/etc/apt/apt.conf.d/ccache"
	printf '%s\n' cache_dir=/var/cache/ccache \
		sloppiness=include_file_mtime,include_file_ctime,locale >"$tree/etc/ccache.conf"
	mkdir -p "$tree/var/cache/ccache"
done

rm -r system/{usr/sbin/policy-rc.d,tmp/control,var/lib/apt/lists/*}
echo 'deb [trusted=yes] file:/srv/packages ./' >system/etc/apt/sources.list
: >system/etc/resolv.conf
echo node1 >system/etc/hostname
echo '127.0.0.1 localhost node1' >system/etc/hosts
cat >system/etc/fstab <<END
srxe /srxe 9p trans=virtio,msize=512000,ro
share /share 9p trans=virtio,msize=512000
END
cat >system/etc/systemd/network/eth0.network <<END
[Match]
Name=eth0
[Network]
Address=192.0.2.1/24
END
cat >system/etc/systemd/system/lab-agent.service <<END
[Unit]
After=multi-user.target
RequiresMountsFor=/srxe /share
[Service]
Environment=HOME=/root LANG=C.UTF-8
ExecStart=/usr/bin/python3 -IS /srxe/tests/lab/boot/agent.py
[Install]
WantedBy=graphical.target
END
chroot system systemctl enable systemd-networkd lab-agent
mke2fs -q -t ext4 -O ^has_journal -d system disk.img 6G
rm -r system

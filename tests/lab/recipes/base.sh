#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# base.sh MIRROR APT_OPTIONS: Debian with QEMU, a compiler and the stock RDMA programs.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

packages=(
	qemu-system-x86 busybox-static cpio xz-utils ca-certificates
	gcc libc6-dev make cmake pkgconf dpkg-dev
	libnl-3-dev libnl-genl-3-dev libnl-route-3-dev libjson-c-dev
	python3 kmod procps iproute2 iputils-ping ethtool nftables netbase
	rdma-core ibverbs-utils ibverbs-providers rdmacm-utils perftest
	libibverbs-dev librdmacm-dev
)

mmdebstrap --mode=root --variant=apt --skip=chroot/mount --verbose \
	--aptopt="$2" --aptopt='APT::Install-Recommends "false"' \
	--aptopt='Acquire::Languages "none"' --aptopt='Acquire::Retries "3"' \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/man/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--include="${packages[*]}" trixie root "$1"

printf '#!/bin/sh\nexit 101\n' >root/usr/sbin/policy-rc.d
chmod +x root/usr/sbin/policy-rc.d
printf '%s %s trixie main\n' deb "$1" deb-src "$1" >root/etc/apt/sources.list
mkdir root/srxe root/share

apt_in_root update
in_root sh -ec 'cd /tmp
	apt-get -q source --download-only rdma-core
	dpkg-source -x rdma-core_*.dsc /usr/src/rdma-core
	rm rdma-core_*'
sed -i /^deb-src/d root/etc/apt/sources.list
apt_in_root update
apt_in_root clean
make_disk root

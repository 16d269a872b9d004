#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# install-host-packages.sh [--tests]: install what the lab, and the tests, need on the host.
# QEMU and the guests' compiler come with the root.

set -euo pipefail
packages=(debian-archive-keyring e2fsprogs make mmdebstrap mount python3 util-linux xz-utils)

# require PROGRAM VERSION, for what Debian does not have yet.
require() {
	local found

	found=$("$1" --version | sed -nE '1s/^[^(]*(\(.*\)|version) ([0-9.]+).*/\2/p') || true
	dpkg --compare-versions "$found" ge "$2" && return
	echo "The tests need $1 $2 or later as \`$1\` on the PATH; found: ${found:-none}" >&2
	exit 1
}

if [ "${1-}" = --tests ]; then
	require gcc 16
	require cmake 4.4
	packages+=(clang-22 gcc libc6-dev libclang-rt-22-dev libelf-dev llvm-22 zlib1g-dev
		python3-pytest python3-pytest-xdist
		libibverbs-dev libjson-c-dev libnl-genl-3-dev libnl-route-3-dev librdmacm-dev pkgconf)
fi

if [ "$(dpkg --print-architecture)" != amd64 ]; then
	echo "The lab needs Debian 12 or later on amd64" >&2
	exit 1
fi

missing=()
for package in "${packages[@]}"; do
	[ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1)" = installed ] ||
		missing+=("$package")
done
# The root comes from the mirror that apt's lists name.
if [ ${#missing[@]} = 0 ] && [ -n "$(apt-get indextargets 'Label: Debian')" ]; then
	exit
fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300)
[ $UID = 0 ] || apt=(sudo "${apt[@]}")
echo "lab: updating apt's lists and installing: ${missing[*]}" >&2
# One broken third-party source must not stop us. If Debian's is broken, install says so.
"${apt[@]}" update >&2 || true
"${apt[@]}" install --no-install-recommends "${missing[@]}" >&2

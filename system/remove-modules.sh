#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Remove every module that `make install` has left under $DESTDIR: of any version, for any kernel.

set -euo pipefail
shopt -s nullglob
root=${DESTDIR-}

# A checkout in /usr/src has no dkms.conf at its top.
for settings in "$root"/usr/src/srxe-*/dkms.conf; do
	source=${settings%/*}
	version=${source##*/srxe-}
	if [ -z "$root" ] && [ -d "/var/lib/dkms/srxe/$version" ]; then
		dkms remove "srxe/$version" --all
	fi
	rm -r "$source"
done

for module in "$root"/lib/modules/*/updates/srxe.ko; do
	kernel=${module%/updates/*}
	rm "$module"
	rmdir --ignore-fail-on-non-empty "$kernel/updates"
	[ -n "$root" ] || depmod "${kernel##*/}"
done

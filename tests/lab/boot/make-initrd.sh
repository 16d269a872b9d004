#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make-initrd.sh RELEASE SCRATCH TREE...: print an initramfs for that kernel.
# It lays the TREEs over the guest's root. The kernel's modules are under $MODULE_ROOT.

set -euo pipefail
release=$1
scratch=$2
shift 2
here=$(dirname "$0")
modules=/usr/lib/modules/$release
stage=$scratch/stage

rm -rf "$scratch"
mkdir -p "$scratch"/{bin,dev,modules,proc} "$stage$modules"
cp "${BUSYBOX-/usr/bin/busybox}" "$scratch/bin/"
install "$here/init.sh" "$scratch/init"
install -D -t "$stage/usr/lib/lab" "$here"/{agent.py,start.sh,reset.sh}

modprobe -d "$MODULE_ROOT" -S "$release" --show-depends -a virtio_pci virtio_blk ext4 overlay |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | tee "$scratch/modules/order" |
	xargs -r cp -t "$scratch/modules"

ln -s usr/lib "$stage/lib"
for tree; do
	tar -c -C "$tree" . | tar -x --keep-directory-symlink --no-same-owner -C "$stage"
done
find "$stage" -name '*.ko' -exec "${STRIP-strip}" --strip-debug {} +

# depmod is slow under emulation, so run it here, on the kernel's modules and ours.
ln -s "$MODULE_ROOT$modules"/{kernel,modules.{order,builtin,builtin.modinfo}} "$stage$modules/"
depmod -b "$stage" "$release"
find "$stage/lib" "$stage$modules" -maxdepth 1 -type l -delete

cd "$scratch"
chmod -R go+rX .
find . | cpio --quiet -o -H newc -R 0:0

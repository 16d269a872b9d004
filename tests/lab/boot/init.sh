#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=dash
#
# Stack the layers under a scratch disk, which is the first one, and enter the result.

set -e
/bin/busybox mount -t proc proc /proc
mount -t devtmpfs dev /dev
while read -r module; do
	# The accelerated checksum modules refuse a processor that lacks their instructions.
	insmod "/modules/${module##*/}" || true
done </modules/order

mkdir /scratch /system
mount -t ext4 /dev/vda /scratch
layers=
for disk in /dev/vd[b-z]; do
	mkdir -p "/layers$disk"
	mount -t ext4 -o ro "$disk" "/layers$disk"
	layers=$layers:/layers$disk
done
cp -a /stage /scratch/upper
mkdir -m 1777 /scratch/work /scratch/tmp
mount -t overlay -o "lowerdir=${layers#:},upperdir=/scratch/upper,workdir=/scratch/work" root /system
mount --bind /scratch/tmp /system/tmp
mount --move /dev /system/dev
mount --move /proc /system/proc
exec /bin/busybox switch_root /system /usr/lib/lab/start.sh

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# packages.sh PARENT PACKAGE...: another layer with more packages.
# Its disk holds only what differs from PARENT.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

parent=$1
shift

clone_root "$parent"
apt_in_root update
apt_in_root install -- "$@"
apt_in_root clean

# A file that still shares its inode with the parent's is unchanged.
inodes() {
	find "$1/root/usr" ! -type d -printf '%i usr/%P\0' | sort -z
}
mkdir changes
comm -z -13 <(inodes "$parent") <(inodes .) | cut -z -d' ' -f2- |
	(cd root && xargs -0 -r cp -al --parents -t ../changes)
cp -al root/etc root/var root/opt root/srv changes/
make_disk changes
rm -r changes

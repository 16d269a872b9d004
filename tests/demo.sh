#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What `make demo` runs in both guests. Node 1 serves and node 2 connects.

set -euo pipefail

show() {
	echo "\$ $*"
	"$@" 2>&1 | tee -a /tmp/output
}

# serve PATTERN COMMAND...: tell node 2, through the shared folder, once PATTERN listens.
serve() {
	show "${@:2}" &
	until { ss -ltn && rdma resource show cm_id; } | grep "LISTEN.*$1" >/dev/null; do
		sleep 0.1
	done
	touch "$2.ready"
	wait $!
}

connect() {
	until [ -e "$1.ready" ]; do
		sleep 0.1
	done
	show "$@"
}

show rdma link add srxe0 type srxe netdev eth0
show rdma link show srxe0/1
gid=$(ibv_devinfo -v -d srxe0 | sed -nE "s/.*GID\[ *([0-9]+)\].*::ffff:$ME,.*/\1/p")

if [ "$NODE" = 1 ]; then
	serve 18515 ibv_rc_pingpong -d srxe0 -g "$gid" -c
	serve rping rping -s -a "$ME" -C 3 -V
else
	connect ibv_rc_pingpong -d srxe0 -g "$gid" -c "$PEER"
	connect rping -c -a "$PEER" -C 3 -V -v
fi

# These programs can report wrong data and still exit with 0.
if grep -E 'invalid data|data mismatch' /tmp/output; then
	exit 1
fi

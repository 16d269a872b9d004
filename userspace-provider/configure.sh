#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# configure.sh OUT [CMAKE_FLAG...]: set OUT/cmake up to build this folder as a part
# of rdma-core. The tree, $RDMA_CORE or else apt's, is only read.

set -euo pipefail
here=$(dirname "$(realpath "$0")")
out=$(realpath -m "$1")
shift

fail() {
	echo "$*" >&2
	exit 1
}

# fetch VERSION FOLDER. A private apt state needs neither root nor a deb-src line.
fetch() {
	local apt=$out/apt
	local options=(-qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt"
		-o APT::Sandbox::User="$(id -un)")

	echo "Fetching the source of rdma-core $1"
	rm -rf "$apt"
	mkdir -p "$apt/lists/partial"
	apt-cache madison libibverbs1 |
		sed -nE 's,.*\| (\S+) (\S+)/(\S+) \S+ Packages$,deb-src \1 \2 \3,p' |
		sort -u >"$apt/sources.list"
	apt-get "${options[@]}" update
	env -C "$apt" apt-get "${options[@]}" source --download-only "rdma-core=$1" ||
		fail "apt has no source for rdma-core $1." \
			"Run apt-get update and upgrade libibverbs1, or set RDMA_CORE="
	dpkg-source -q --no-check -x "$apt"/rdma-core_*.dsc "$apt/tree"
	mv "$apt/tree" "$2"
	rm -r "$apt"
}

hash cmake python3 pkg-config || fail "The provider's build needs cmake, python3 and pkg-config"

if [ -n "${RDMA_CORE-}" ]; then
	tree=$(realpath -m -- "$RDMA_CORE")
else
	version=$(dpkg-query -Wf '${source:Version}\n' libibverbs1 | head -n1 | grep .) ||
		fail "Install libibverbs1, or set RDMA_CORE= to the source of your libibverbs"
	tree=$out/rdma-core-$version
	[ -d "$tree" ] || fetch "$version" "$tree"
fi
[ -f "$tree/libibverbs/driver.h" ] || fail "RDMA_CORE: $tree is not an rdma-core source tree"

inputs="$tree $here $* $(cksum <"$tree/CMakeLists.txt")"
if [ -f "$out/inputs" ] && [ "$(<"$out/inputs")" = "$inputs" ]; then
	exit
fi

rm -rf "$out"/{inputs,source,cmake}
mkdir -p "$out/source"
ln -s "$tree"/* "$out/source/"
rm -f "$out/source"/{CMakeLists.txt,srxe}
ln -s "$here" "$out/source/srxe"
{
	grep -v providers/srxe "$tree/CMakeLists.txt"
	echo 'add_subdirectory(srxe)'
} >"$out/source/CMakeLists.txt"

# Only libibverbs is built, to link against, so its optional parts are left out.
MAKEFLAGS='' cmake -G 'Unix Makefiles' -S "$out/source" -B "$out/cmake" \
	-DNO_MAN_PAGES=1 -DNO_PYVERBS=1 -DENABLE_RESOLVE_NEIGH=0 -DENABLE_VALGRIND=0 \
	-DCMAKE_SKIP_RPATH=1 -DCMAKE_RULE_MESSAGES=0 -DCMAKE_TARGET_MESSAGES=0 "$@" \
	>"$out/cmake.log" 2>&1 || fail "$(tail -n 30 "$out/cmake.log")"
echo "$inputs" >"$out/inputs"

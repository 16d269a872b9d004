#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# linters.sh BASE: the tools of `make lint`. No guest boots this layer, so it has no disk.

# shellcheck source=tests/lab/recipes/common.sh
. "$(dirname "$0")/common.sh"

clone_root "$1"
sed 's/ trixie / sid /' root/etc/apt/sources.list >root/etc/apt/sources.list.d/sid.list
apt_in_root update
# Debian has ruff only in sid.
apt_in_root -o APT::Default-Release=trixie install mypy shellcheck ruff/sid
apt_in_root clean

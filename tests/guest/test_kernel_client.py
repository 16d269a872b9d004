# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Verbs that only kernel clients can reach, through the module in tests/kclient."""

import re
import shutil

import pytest

from lab import build, kernels
from lab.host import REPO, locked
from verbs.network import on_eth0, set_shortcut

SOURCE = REPO / "tests/kclient"
CASES = re.findall(r'\{ "(\w+)",', (SOURCE / "main.c").read_text())
MR_PAGE_SIZES = [512, 4 << 10, 64 << 10, 2 << 20]


@pytest.fixture(scope="module")
def module_path(request):
    """Builds in a copy, since kernels before 6.13 write their output beside the source."""
    kernel = kernels.get(request.config.option.kernel)
    folder = build.BUILD / f"kclient-{kernel.release}"
    with locked(build.LOCK):
        shutil.copytree(SOURCE, REPO / folder, dirs_exist_ok=True)
        build.other_module(kernel, folder, "KCFLAGS=-Werror")
    return f"/srxe/{folder}/kclient.ko"


@pytest.fixture(params=[True, False], ids=["shortcut", "packets"])
def port(request, guest, driver):
    port = on_eth0(guest, driver)
    set_shortcut(port, request.param)
    return port


def check_cases(module_path, port, cases):
    load = f"insmod {module_path} device={port.device.name} gid_index={port.gid_index}"
    failures = []
    for case in cases:
        script = f"{load} case={case} && rmmod kclient || ! dmesg | tail -n 3"
        result = port.guest.run(script, timeout=300, check=False)
        if result.returncode:
            failures.append(f"{case}: {result.stderr}{result.stdout}")
    assert not failures, "\n".join(failures)


def test_kernel_verbs(module_path, port):
    assert CASES
    check_cases(module_path, port, CASES)


def test_fast_registration_page_sizes(module_path, port):
    attributes = port.guest.run(f"ibv_devinfo -v -d {port.device.name}").stdout
    supported = int(re.search(r"page_size_cap:\s*(\w+)", attributes)[1], 16)
    assert all(size & supported for size in MR_PAGE_SIZES if size >= 4096)
    sizes = [size for size in MR_PAGE_SIZES if size & supported]
    check_cases(module_path, port, [f"fast_registration mr_page_size={size}" for size in sizes])

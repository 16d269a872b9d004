# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Allocations that fail: at each step of each verb, and at random under traffic."""

import re

import pytest
from test_kernel_client import module_path  # noqa: F401

from lab import KernelWarning
from lab.leaks import check_for_leaks
from verbs.network import on_dummy, on_eth0, over_veth, set_shortcut
from verbs.programs import TIMEOUT, cases_in, check_safety_case, check_traffic

pytestmark = [pytest.mark.soak, pytest.mark.sanitizer]

DEBUGFS = "/sys/kernel/debug"
INJECT_SETUP = "python3 /srxe/tests/verbs/inject_setup.py"
MISTAKES = {
    "lock_inversion": "circular locking",
    "atomic_sleep": "sleeping function called",
    "use_after_free": "KASAN: slab-use-after-free",
}


@pytest.fixture
def guest(guest):
    """By default the kernel spares allocations that may sleep, and logs each failure as a bug."""
    guest.run(f"""set -e
        cd {DEBUGFS}
        echo 0 | tee fail*/verbose fail_page_alloc/min-order
        echo N | tee fail*/ignore-gfp-*""")
    return guest


@pytest.fixture
def spacing(scaled):
    return 1 / scaled(200)


@pytest.mark.parametrize("case", cases_in("safety/injection.c"))
def test_each_step_of_a_verb(guest, case):
    print(check_safety_case(case, on_eth0(guest, "srxe")))


@pytest.mark.parametrize("case", ["fast_registration", "shared_receives", "address_handles"])
def test_each_step_of_a_kernel_client(module_path, guest, case):  # noqa: F811
    port = on_eth0(guest, "srxe")
    load = f"insmod {module_path} device={port.device.name} gid_index={port.gid_index} case={case}"
    errors = []
    while not errors or "out of range" not in errors[-1]:
        script = f"{load} fail_nth={len(errors) + 1} && rmmod kclient"
        errors.append(guest.run(script, TIMEOUT, check=False).stderr)
        assert len(errors) < 1000, errors[-1]
    refusals = sum("Input/output error" in error for error in errors)
    print(f"{len(errors) - 1} steps, {refusals} refusals")
    assert refusals > 10


def test_each_step_of_adding_a_link(guest, spacing):
    guest.run("modprobe srxe && ip link add dummy8 up type dummy")
    print(guest.run(f"{INJECT_SETUP} {spacing} link dummy8", 4 * TIMEOUT).stdout)
    # The RDMA core loses the empty nodes of a failed insertion into its table of verbs.
    check_for_leaks([guest], excused=r"radix_tree_insert\+.*\n *uapi_\w+\+.*\[ib_uverbs\]")
    guest.wait_until("! ss -Huan sport 4791 | grep .")
    check_safety_case("isolation.completions_*", on_dummy(guest, "srxe"))


def test_each_step_of_loading_the_module(guest, spacing):
    guest.run("modprobe srxe && rmmod srxe")
    print(guest.run(f"{INJECT_SETUP} {spacing} module $(modinfo -n srxe)", TIMEOUT).stdout)
    # The kernel warns of its own failed allocations for static keys and tracepoints.
    log = guest.ask("kernel_log").stdout.decode(errors="replace")
    expected = "kernel/(jump_label|trace/trace_events)"
    trouble = rf"(?m)^(BUG|kernel BUG|Oops|UBSAN|WARNING:(?! {expected}))"
    assert not re.search(trouble, log), log
    check_safety_case("isolation.completions_*", on_dummy(guest, "srxe"))


@pytest.mark.parametrize("path", ["shortcut", "veth"])
def test_atomic_allocations_fail_under_traffic(guest, scaled, path):
    ports = over_veth(guest, ["srxe"] * 2) if path == "veth" else [on_eth0(guest, "srxe")] * 2
    set_shortcut(ports[0], True)
    guest.run(f"""set -e
        cd {DEBUGFS}/failslab
        echo Y >ignore-gfp-wait
        echo 1000000000 >times
        echo 5 >probability""")
    try:
        check_traffic(*ports, rounds=scaled(100))
    finally:
        guest.run(f"echo 0 >{DEBUGFS}/failslab/probability")
    assert int(guest.run(f"cat {DEBUGFS}/failslab/times").stdout) < 1000000000


def test_the_sanitizers_notice_mistakes(module_path, shared_clusters):  # noqa: F811
    guest = shared_clusters.get().guests[0]
    check_for_leaks([guest])
    try:
        guest.run(f"insmod {module_path} mistake=leak && rmmod kclient")
        with pytest.raises(KernelWarning, match="objects leaked"):
            check_for_leaks([guest])
        for mistake, report in MISTAKES.items():
            guest.run(f"insmod {module_path} mistake={mistake} && rmmod kclient")
            with pytest.raises(KernelWarning, match=report):
                guest.check_kernel_log()
    finally:
        # The checks that have fired are now off.
        shared_clusters.discard()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""First steps with an installed srxe. test_install.py has the installation."""

import manual
import stock_tools

from lab.device import Device
from verbs.network import Port

NO_SUDO = 'sudo() { "$@"; }; '


def test_readme_gets_to_rping(guest):
    _, _, use = manual.quick_start()
    manual.check_pings(manual.type_in(guest, use, before=NO_SUDO))


def test_provider_refuses_another_release_of_libibverbs(guest):
    guest.add_link()
    result = guest.run("""set -e; cd "$(mktemp -d)"
        cp /usr/lib/*/libibverbs.so.1 libibverbs.so.1.14.99.0
        ln -s libibverbs.so.1.14.99.0 libibverbs.so.1
        LD_LIBRARY_PATH=$PWD ibv_devinfo""", check=False)
    release = guest.run("dpkg-query -Wf '${source:Upstream-Version}' libibverbs1").stdout
    assert result.returncode and "hca_id" not in result.stdout
    assert f"built for rdma-core {release}, but libibverbs is 99.0" in result.stderr
    assert "hca_id:\tsrxe0" in guest.run("ibv_devinfo").stdout


def test_moving_from_rxe(guest):
    guest.add_link("rxe")
    moving = manual.commands("Documentation/rxe.md", "Moving from rxe")
    manual.type_in(guest, moving, before=NO_SUDO)
    device = Device(guest, "rxe0")
    port = Port(device, guest.ip4, device.gid_index(guest.ip4))
    stock_tools.rping(port, port)
    assert device.counters()["local_bytes"]

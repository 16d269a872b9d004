# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A container with its own root and a macvlan child of eth0, made as the manual says."""

import manual
import pytest
import stock_tools

from lab.device import Device
from verbs.network import Port, on_eth0
from verbs.programs import check_traffic

*SET_UP, ENTER = manual.commands("Documentation/setup.md", "Containers")
ADDRESS = "192.0.2.10"
MAKE_ROOT = r"""set -e
    root=/srv/box
    [ ! -e $root ] || exit 0
    mkdir -p $root/{dev/infiniband,sys,usr/lib,usr/lib64}
    ln -s usr/lib usr/lib64 $root
    files=($(which rping verbs_traffic ls) /usr/lib/*/libibverbs/libsrxe-*.so /usr/lib/*/libgcc_s.*)
    libraries=$(ldd "${files[@]}" | grep -oP '\s\K/lib\S+' | sed s,^,/usr, | sort -u)
    cp -L --parents -t $root "${files[@]}" $libraries /etc/libibverbs.d/srxe.driver"""


class Contained(Port):
    def inside(self, command):
        # The lab's own view of listeners has to come from outside.
        if command == stock_tools.CM_LISTENER:
            return super().inside(command)
        return f"{ENTER.partition(' rping ')[0]} {command}"


@pytest.mark.parametrize("link", ["own", "host's"])
def test_container(pair, driver, link):
    host, far = pair
    host.run(MAKE_ROOT)
    peer = on_eth0(far, driver)
    shared = link == "host's" and host.add_link(driver)
    try:
        manual.type_in(host, [line for line in SET_UP if not (shared and "rdma link" in line)])
        device = shared or Device(host, "srxe_box")
        box = Contained(device, ADDRESS, device.gid_index(ADDRESS), "box")
        assert host.run(box.inside("ls /")).stdout == "dev\netc\nlib\nlib64\nsys\nusr\n"

        server = far.start("rping -s -C 3 -V")
        far.wait_until(stock_tools.CM_LISTENER)
        manual.check_pings(host.run(ENTER).stdout)
        server.wait()
        stock_tools.rping(peer, box)
        check_traffic(box, peer, rounds=2)
    finally:
        host.run("umount /srv/box/sys /srv/box/dev/infiniband", check=False)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`srxe status` and `srxe check` on one host: each fault is staged, named and mended."""

import contextlib
import shlex

import pytest
from srxe_tool import (
    TIMEOUT,
    apply_fix,
    check_documented,
    check_host,
    check_recipe,
    commands,
    mac_address,
    settled_links,  # noqa: F401
    srxe,
    start_pair,
    wait_until_well,
)

from lab import build, image
from lab.host import locked

soak = pytest.mark.soak
PROVIDERS = "/usr/lib/x86_64-linux-gnu/libibverbs"
NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"
CARD = "0000:3b:00.0"
OTHER_RELEASE = rf"sed -i 's/56\.[0-9]/44.0/g' {PROVIDERS}/libsrxe-*"
BUILD_SECONDS = 1800


@contextlib.contextmanager
def mounts(guest, script):
    """Yields a prefix that runs a command among the mounts that the script has made."""
    guest.run("rm -rf /run/staged; mkdir /run/staged")
    holder = guest.start("unshare --mount bash -ec " + shlex.quote(f"""
        overlay() {{
            local own=/run/staged/$1
            mkdir -p $own/{{upper,work}}
            mount -t overlay -o lowerdir=$1,upperdir=$own/upper,workdir=$own/work staged $1
        }}
        {script}
        echo $$ >/run/staged/pid
        exec sleep infinity"""))
    yield f"nsenter --mount --target {guest.wait_until('grep . /run/staged/pid').stdout.strip()}"
    holder.kill()


@pytest.fixture
def device(guest):
    device = guest.add_link()
    device.gid_index(guest.ip4)
    device.gid_index(guest.ip6)
    return device


def test_status_shows_each_gid_and_ends_with_a_pingpong_that_works(guest, device):
    guest.run("ip link set eth0 mtu 9000")
    status = srxe(guest, "status").passed()
    (port,) = status.json["ports"]
    facts = [port[key] for key in ("device", "driver", "state", "netdev", "netdev_mtu", "mtu")]
    assert facts == [device.name, "srxe", "active", "eth0", 9000, 4096]
    gids = [
        (0, "link-local IPv6", mac_address(guest)), (1, "IPv4", guest.ip4), (2, "IPv6", guest.ip6)
    ]
    assert [(gid["index"], gid["kind"], gid["address"]) for gid in port["gids"]] == gids

    lines = [" ".join(line.split()) for line in guest.run("srxe status").stdout.splitlines()]
    for index, kind, address in gids:
        assert lines[1 + index].startswith(f"GID {index} RoCEv2 {kind} {address}")
    shown = {name: "{server} & sleep 1; {client}".format(**recipe)
             for name, recipe in status.json["recipes"].items()}
    assert lines[-1] == shown["pingpong"] and set(shown.values()) <= set(lines)
    for name in shown:
        check_recipe(status, name, guest)


def test_pingpong_line_suits_a_small_mtu_and_an_odd_name(guest, device):
    guest.run(f"ip link set eth0 mtu 700; rdma dev set {device.name} name \"it's \\$(exit)\"")
    check_recipe(srxe(guest, "status"), "pingpong", guest)


def test_check_moves_data_without_privilege(guest, device):
    report = check_host(guest, prefix=NOBODY).passed()
    assert report.ids("ok") == ["host", "packets", "transfer", "rdma_cm"]
    assert device.counters()["local_bytes"] >= 6 * 65537
    assert "can be trusted" in guest.run("srxe check -t 60", TIMEOUT).stdout
    assert "pid" not in guest.run("rdma resource show qp; rdma resource show mr").stdout


def test_no_device_yet(guest):
    apply_fix(check_host(guest).problem("no_device"), guest)
    wait_until_well(guest, guest.ip4)
    check_host(guest).passed()
    assert "srxe0" in check_host(guest, "-d srxe1").problem("no_device", "srxe1")["fix"]
    check_host(guest, "-g 9").problem("no_such_gid", "index 9")


def test_no_device_yet_on_a_host_whose_address_is_on_a_vlan(guest):
    guest.run("""set -e
        ip address flush dev eth0 scope global
        ip link add outer up link eth0 type vlan id 100
        ip link add inner up link outer type vlan id 7
        ip address add 198.51.100.1/24 dev inner""")
    problem = check_host(guest).problem("no_device")
    assert commands(problem) == ["rdma link add srxe0 type srxe netdev eth0"]
    apply_fix(problem, guest)
    wait_until_well(guest, "198.51.100.1")


def test_self_test_with_no_network(guest):
    guest.run("ip address flush dev eth0; ip link set eth0 down")
    problem = srxe(guest, "status").problem("no_device")
    check_documented(*commands(problem))
    apply_fix(problem, guest)
    wait_until_well(guest, "198.51.100.1")
    check_host(guest).passed()
    status = srxe(guest, "status").passed()
    check_documented(*status.json["recipes"]["rping"].values())
    check_recipe(status, "rping", guest)
    check_recipe(status, "pingpong", guest)


def test_the_kernel_refuses_rdma_cm_on_loopback(guest):
    guest.add_link(netdev="lo").gid_index("127.0.0.1")
    server, client = start_pair(guest, "rping -s -a 0.0.0.0", guest, "rping -c -a 127.0.0.1 -C 1")
    assert "rdma_resolve_route: No such device" in client.wait(check=False).stderr
    server.kill()

    report = check_host(guest)
    check_recipe(report, "pingpong", guest)
    apply_fix(report.warning("loopback", "127.0.0.1"), guest)
    wait_until_well(guest, "198.51.100.1")
    check_recipe(srxe(guest, "status").passed(), "rping", guest)


def test_link_is_down(guest, device):
    guest.run("ip link set eth0 down")
    apply_fix(check_host(guest).problem("link_down", "eth0 is switched off"), guest)
    wait_until_well(guest)
    check_host(guest).passed()


def test_link_has_no_carrier(guest):
    guest.run("""ip link add near type veth peer name far && ip link set near up &&
        ip address add 198.51.100.1/24 dev near && rdma link add srxe0 type srxe netdev near""")
    assert "other end" in check_host(guest).problem("link_down", "near has no carrier")["fix"]
    guest.run("ip link set far up")
    wait_until_well(guest)
    check_host(guest).passed()


def test_rxe_holds_the_port(guest):
    guest.add_link("rxe").gid_index(guest.ip4)
    assert guest.run("rdma link add srxe0 type srxe netdev eth0", check=False).returncode
    apply_fix(check_host(guest).warning("udp_port_taken", "rxe holds UDP port 4791"), guest)
    wait_until_well(guest, guest.ip4)
    assert "(srxe) on eth0" in check_host(guest).passed().json["steps"][0]["text"]


def test_memory_lock_limit_is_too_low(guest, device):
    def in_limited_shell(kib, fix="true"):
        """The guests have no sudo, so the shell is root's and only srxe runs as a user."""
        script = f'sudo() {{ "$@"; }}; ulimit -l {kib}; {fix} && {NOBODY} "$@"; exit'
        return f"bash -c {shlex.quote(script)} -"

    (fix,) = commands(check_host(guest, prefix=in_limited_shell(64)).problem("memlock", "64 KiB"))
    assert fix.startswith("sudo ")
    check_host(guest, prefix=in_limited_shell(64, fix)).passed()
    check_host(guest, prefix=in_limited_shell(8192)).warning("memlock", "8192 KiB")
    srxe(guest, "status", "ulimit -l 64;").passed()


@contextlib.contextmanager
def in_source_folder(enter, layer):
    """The folder has been built in before, as a user's has. The host must not build meanwhile."""
    variables = f"BUILD={build.BUILD / layer.path.name} RDMA_CORE={build.RDMA_CORE}"
    with locked(build.LOCK):
        yield f"{enter} env -C /srxe {variables}"


@pytest.mark.parametrize(
    ("staging", "finding"),
    [
        pytest.param(f"rm {PROVIDERS}/libsrxe-*", "no_provider", id="missing"),
        pytest.param("rm /etc/libibverbs.d/srxe.driver", "no_provider", id="unlisted",
                     marks=soak),
        pytest.param(f"mv {PROVIDERS}/libsrxe-rdmav{{34,25}}.so", "wrong_provider", id="other_abi",
                     marks=soak),
        pytest.param(OTHER_RELEASE, "wrong_provider", id="other_release"),
    ],
)
def test_provider_is_missing_or_stale(guest, device, staging, finding):
    folders = f"{PROVIDERS} /etc/libibverbs.d"
    script = f"for folder in {folders} /srxe; do overlay $folder; done; {staging}"
    with mounts(guest, script) as enter:
        assert guest.run(f"{enter} ibv_devinfo", check=False).returncode
        problem = check_host(guest, prefix=enter).problem(finding, device.name)
        with in_source_folder(enter, image.base()) as folder:
            apply_fix(problem, guest, prefix=folder, timeout=BUILD_SECONDS)
        check_host(guest, prefix=enter).passed()


def test_the_packages_provider_is_mended_by_packages(guest, device):
    script = f"""overlay {PROVIDERS}; overlay /usr/share
        rm {PROVIDERS}/libsrxe-*; install -D /dev/null /usr/share/doc/srxe/copyright"""
    with mounts(guest, script) as enter:
        problem = check_host(guest, prefix=enter).problem("no_provider")
    assert commands(problem) == ["make deb", "apt install --reinstall ./build/deb/*.deb"]


@pytest.mark.parametrize("mend", ["by_copy", pytest.param("by_make", marks=soak)])
def test_module_is_missing_for_this_kernel(cluster, guest, mend):
    script = """overlay /srxe; overlay /usr/lib/modules; cd /lib/modules/$(uname -r)
        rm updates/srxe.ko; sed -i /srxe/d modules.dep"""
    with mounts(guest, script) as enter:
        release = guest.run("uname -r").stdout.strip()
        problem = check_host(guest, prefix=enter).problem("no_module", release)
        headers, make, add_link = commands(problem)
        assert (headers, make) == (f"apt install linux-headers-{release}", "make install-module")
        if mend == "by_make":
            # A guest can fetch no headers, so it installs the module that the host has compiled.
            with in_source_folder(enter, image.kernel(cluster.kernel)) as folder:
                guest.run(f"{folder} {make} --old-file=module", BUILD_SECONDS)
        else:
            guest.run(f"tar -cP /lib/modules/{release}/{{updates,modules.dep}} | {enter} tar -xP")
        guest.run(f"{enter} modprobe srxe && {add_link}")
        wait_until_well(guest, guest.ip4)
        check_host(guest, prefix=enter).passed()


def test_container_lacks_the_device_files(guest, device):
    with mounts(guest, "mount -t tmpfs none /dev/infiniband") as enter:
        problem = check_host(guest, prefix=enter).problem("no_uverbs", "/dev/infiniband/uverbs")
        assert "--device /dev/infiniband" in problem["fix"]
        guest.run(f"{enter} umount /dev/infiniband")
        check_host(guest, prefix=enter).passed()


def test_device_files_are_for_root_only(guest, device):
    guest.run("chmod 600 /dev/infiniband/{rdma_cm,uverbs*}")
    try:
        for finding in "cannot_open", "no_rdma_cm":
            (fix,) = commands(check_host(guest, prefix=NOBODY).problem(finding, "cannot be opened"))
            guest.run(fix.removeprefix("sudo "))
        check_host(guest, prefix=NOBODY).passed()
    finally:
        guest.run("chmod 666 /dev/infiniband/rdma_cm")


def mock_program(name, body):
    script = shlex.quote(f"#!/bin/bash\n{body}")
    return f"overlay /usr/local/sbin; echo {script} | install /dev/stdin /usr/local/sbin/{name}"


def test_a_card_owns_the_netdev(guest, device):
    """The card is a mock of sysfs, and of the devlink that removes it."""
    devlink = f"""case $* in
        'dev param set pci/{CARD} name enable_roce value false cmode driverinit')
            touch /run/staged/off ;;
        'dev reload pci/{CARD}') rm /run/staged/off && rm -r /sys/class/infiniband/mlx5_0 ;;
        *) exit 1 ;;
        esac"""
    script = f"""real=$(realpath /sys/class/infiniband/{device.name})
        mount -t tmpfs none /sys/class/infiniband
        cd /sys/class/infiniband
        ln -s $real .
        mkdir -p mlx5_0/ports/1/{{gids,gid_attrs/{{types,ndevs}}}} /run/staged/{CARD}
        ln -s /run/staged/{CARD} mlx5_0/device
        ln -s ../../bus/pci/drivers/mlx5_core mlx5_0/device/driver
        for file in node_type ports/1/{{state,link_layer,gids/0,gid_attrs/{{types,ndevs}}/0}}; do
            echo "$(<$real/$file)" >mlx5_0/$file
        done
        {mock_program("devlink", devlink)}"""
    with mounts(guest, script) as enter:
        problem = check_host(guest, prefix=enter).problem("hardware_owns_netdev", "mlx5_0")
        apply_fix(problem, guest, prefix=enter)
        check_host(guest, prefix=enter).passed()


def test_an_ofed_has_replaced_ib_core(guest):
    """The OFED is a mock of the module list, and of the script that removes it."""
    modules = "/lib/modules/$(uname -r)/modules.dep"
    script = f"""sed 's,kernel/drivers/infiniband/core/,updates/dkms/,g' {modules} >/run/staged/list
        mount --bind /run/staged/list {modules}
        {mock_program("ofed_uninstall.sh", f"umount {modules}")}"""
    with mounts(guest, script) as enter:
        problem = check_host(guest, prefix=enter).problem("foreign_ib_core", "updates/dkms/ib_core")
        apply_fix(problem, guest, prefix=enter)
        apply_fix(check_host(guest, prefix=enter).problem("no_device"), guest)
        wait_until_well(guest, guest.ip4)
        check_host(guest, prefix=enter).passed()


def test_a_forgotten_fault_is_named(guest, device):
    guest.run("srxe fault add drop")
    srxe(guest, "status").problem("fault_set", "drop")
    apply_fix(check_host(guest).problem("fault_set", "drop"), guest)
    check_host(guest).passed()


def test_another_namespaces_device_is_not_offered(guest, device):
    guest.run("ip netns add other && ip -n other link add eth0 up type dummy")
    enter = "ip netns exec other"
    status = srxe(guest, "status", enter)
    assert status.json["ports"][0]["netdev"] is None
    apply_fix(status.problem("no_device", "this network namespace"), guest, prefix=enter)
    wait_until_well(guest, prefix=enter)
    report = check_host(guest, prefix=enter).passed()
    assert commands(report.json) == ["ip link set lo up"]
    apply_fix(report.json, guest, prefix=enter)
    server, client = (report.json["recipes"]["pingpong"][end] for end in ("server", "client"))
    serving = guest.start(f"{enter} {server} -n 5")
    guest.wait_until(f"{enter} {client} -n 5")
    assert "5 iters in" in serving.wait(TIMEOUT).stdout

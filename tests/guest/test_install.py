# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The life of srxe on a newly installed Debian, from packages and from a clone.

The tests of one release share a guest, and each goes on where the last one stopped. Compiling under
emulation would take an hour, so the host compiles first and the guest's ccache has the results.
"""

import contextlib
import shutil
import subprocess
from pathlib import Path

import manual
import pytest
from srxe_tool import apply_fix, check_host, commands
from test_build import shell

from lab import image
from lab.fresh import FreshSystem
from lab.host import REPO

pytestmark = [pytest.mark.soak, pytest.mark.no_sanitizer]

BUILD, INSTALL, USE = manual.quick_start()
RPING = USE[1:]
PATIENCE = 3600
# The clone has one path on the host and in the guest, so that what was built stays up to date.
CLONE = "/mnt"


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def debian(request):
    return image.fresh(request.param)


@pytest.fixture(scope="module")
def clone(debian):
    folder = Path("build") / debian.path.name
    shutil.rmtree(REPO / folder, ignore_errors=True)
    shutil.copytree(REPO, REPO / folder, True, shutil.ignore_patterns("build", ".git"))
    yield folder
    shutil.rmtree(REPO / folder)


def on_host(debian, clone, script):
    return shell(debian, f"""mkdir -p {clone}-ccache; mount --bind {clone}-ccache /var/cache/ccache
        mount --bind {clone} {CLONE}; cd {CLONE}
        PATH=/usr/local/bin:$PATH
        {script}""")


@pytest.fixture(scope="module")
def built(debian, clone):
    """The builder has the README's packages already, and not the host's kernel."""
    script = "\n".join(BUILD).replace("$(uname -r)", "amd64")
    if "apt has no source" in (output := on_host(debian, clone, "make provider 2>&1 || true")):
        pytest.skip(f"the mirror lacks this release's rdma-core: {output}")
    on_host(debian, clone, f"""sudo() {{ "$@" --simulate | (! grep ^Inst); }}
        {script}
        make -j$(nproc) provider tools""")
    return clone


@pytest.fixture(scope="module")
def compiled(debian, built):
    """Fills the ccache. Returns who signed each kernel's module."""
    return on_host(debian, built, """mount -t tmpfs dkms /var/lib/dkms
        make -s install-source DESTDIR=build/source
        sources=$PWD/build/source/usr/src
        for kernel in $(ls /lib/modules); do
            dkms build --sourcetree $sources "$(ls $sources | sed s,-,/,)" -k $kernel \
                >/dev/null 2>&1 || { find /var/lib/dkms -name make.log | xargs tail -n 30; exit 1; }
        done
        find /var/lib/dkms -name 'srxe.ko*' -path '*/module/*' -exec modinfo -F signer {} +""")


@pytest.fixture(scope="module")
def system(debian, built, compiled, shared_clusters, tmp_path_factory):
    shared_clusters.discard()
    with contextlib.closing(FreshSystem(debian, tmp_path_factory.mktemp("fresh"))) as system:
        archive = system.share / "clone.tar"
        leave_out = ["--exclude=./build/deb/srxe", "--exclude=./build/source"]
        subprocess.run(["tar", "-cf", archive, "-C", REPO / built, *leave_out, "."], check=True)
        run(system, f"""tar -xf /share/clone.tar --no-same-owner
            cp -r /srxe/{built}-ccache/. /var/cache/ccache
            echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
            apt-get update""")
        archive.unlink()
        yield system
        system.guest.check_kernel_log()


def run(system, script):
    return system.guest.run(f"set -e; cd {CLONE}\n{script}", PATIENCE).stdout


def check_rping(system, lines=RPING):
    """Only sudo's commands run as root."""
    lines = [line.replace("rping", "runuser -u nobody -- rping") for line in lines]
    manual.check_pings(manual.type_in(system.guest, lines))


def check_no_trace(system):
    assert run(system, rf"""
        find / -xdev \( -path /srxe -o -path {CLONE} \) -prune -o -iname '*srxe*' -print
        grep -rls srxe /etc /lib/modules/*/modules.* /var/lib/{{dkms,systemd,dpkg/status}} |
            grep -vxe /etc/fstab -e /etc/systemd/system/lab-agent.service || true
        grep srxe /proc/modules || true
        systemctl list-units --no-legend 'srxe@*'
        rdma link""") == ""


def test_packages_are_clean_under_lintian(debian, built):
    names = sorted(path.name.split("_")[0] for path in (REPO / built).glob("build/deb/*.deb"))
    assert names == ["srxe", "srxe-dkms"]
    script = "lintian --allow-root --fail-on error,warning build/deb/*.changes"
    assert on_host(debian, built, script) == ""


def test_dkms_signs_the_module(compiled):
    assert compiled == "DKMS module signing key\n" * 2


def test_readme_gets_to_rping(system):
    run(system, f"{BUILD[0]}\n{INSTALL}")
    check_rping(system, USE)
    assert "srxe0" in run(system, "srxe status; rdma link delete srxe0")


def test_apt_takes_fixes_to_libibverbs_and_no_other_release(system):
    def upgrade(version):
        return system.guest.run(f"""cd /tmp && rm -rf newer && mkdir -p newer/DEBIAN
            dpkg-query -s libibverbs1 | grep -v ^Status | sed -E '/^Version/{version}' \
                >newer/DEBIAN/control
            dpkg-deb -b newer && apt-get --simulate install ./newer.deb""", PATIENCE).stdout

    fix, release = upgrade("s/$/+deb99u1/"), upgrade("s/-.*/1-1/")
    assert "Inst libibverbs1" in fix and "Remv srxe " not in fix, fix
    assert "Remv srxe " in release, release


def test_link_outlasts_a_kernel_upgrade_and_a_reboot(system):
    old = run(system, "uname -r")
    run(system, manual.commands("Documentation/setup.md", "Keeping a link")[0])
    check_rping(system)
    run(system, """echo 'deb [trusted=yes] file:/srv/upgrade ./' >>/etc/apt/sources.list
        apt-get update && apt-get dist-upgrade""")
    system.reboot()
    assert run(system, "uname -r") != old
    assert "link srxe_eth0/1 state ACTIVE" in run(system, "rdma link")
    check_rping(system)


def test_check_has_dkms_build_a_missing_module(system):
    run(system, """systemctl stop srxe@eth0 && rmmod srxe
        dkms remove "$(basename /usr/src/srxe-* | sed s,-,/,)" -k "$(uname -r)" """)
    problem = check_host(system.guest).problem("no_module", "no srxe module")
    assert "dkms autoinstall" in commands(problem)
    apply_fix(problem, system.guest, timeout=PATIENCE)
    check_rping(system)


def test_make_leaves_the_packages_files_alone(system):
    for target in ("install", "install-provider", "install-dkms", "uninstall"):
        result = system.guest.run(f"make -C {CLONE} {target}", PATIENCE, check=False)
        assert result.returncode and "apt purge srxe srxe-dkms" in result.stderr


def test_purge_leaves_no_trace(system):
    run(system, "apt-get purge srxe srxe-dkms")
    check_no_trace(system)


def test_make_install_works_the_same(system):
    run(system, "\n".join(manual.commands("Documentation/setup.md", "From a clone")))
    check_rping(system, USE)
    run(system, "rdma link delete srxe0; systemctl enable --now srxe@eth0")
    check_rping(system)
    other = run(system, "ls /lib/modules | grep -vxF $(uname -r)").strip()
    assert run(system, f"modinfo -k {other} -F vermagic srxe").split()[0] == other


def test_make_uninstall_leaves_no_trace(system):
    run(system, "make uninstall")
    check_no_trace(system)

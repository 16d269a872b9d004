# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""KERNEL= with the path of a developer's own tree."""

import re
import shutil
import subprocess

import pytest
from test_runner import make

from lab import LabError, image, kernel_config, kernels
from lab.host import REPO

pytestmark = pytest.mark.no_sanitizer

MODULES = """virtio_pci virtio_blk virtio_console virtio_net ext4 overlay 9p 9pnet_virtio rdma_ucm
    crc32 rdma_rxe""".split()


@pytest.fixture(scope="module")
def debian():
    """The kernel that Debian built with this host's compiler."""
    return image.kernel("6.1" if shutil.which("gcc-12") else "6.12")


@pytest.fixture
def configured(debian, tmp_path):
    """A tree that has only been configured."""
    tree = tmp_path / "linux"
    tree.mkdir()
    shutil.copy(debian.root / f"usr/src/linux-headers-{debian.release}/.config", tree)
    return tree


@pytest.fixture
def built(debian, configured):
    """Debian's packages, laid out as the build left them. Compiling a kernel takes too long."""
    tree = configured
    common = next(debian.root.glob("usr/src/linux-headers-*-common"))
    kbuild = next(debian.root.glob("usr/lib/linux-kbuild-*"))
    for part in common, debian.root / f"usr/src/linux-headers-{debian.release}", kbuild:
        for entry in part.iterdir():
            if not entry.is_symlink():
                subprocess.run(["cp", "-r", entry, tree], check=True)
    shutil.copy(common / "Makefile", tree)
    (tree / kernels.IMAGE).parent.mkdir(exist_ok=True)
    shutil.copy(debian.path / "vmlinuz", tree / kernels.IMAGE)
    installed = debian.root / "usr/lib/modules" / debian.release
    for name in kernels.MODULE_LISTS:
        shutil.copy(installed / name, tree)
    query = debian.command("modprobe", "-S", debian.release, "--show-depends", "-a", *MODULES)
    modules = set(re.findall(r"/kernel/(\S+)", subprocess.check_output(query, text=True)))
    for name in modules:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(installed / "kernel" / name, tree / name)
    (tree / "modules.order").write_text("\n".join(modules))
    yield tree
    shutil.rmtree(REPO / f"build/lab/tree-{image.digest(str(tree))}", ignore_errors=True)


def edit_config(tree, off=(), on=()):
    text = (tree / ".config").read_text()
    for option in off:
        text = re.sub(rf"(?m)^CONFIG_{option}=.*", f"# CONFIG_{option} is not set", text)
    (tree / ".config").write_text(text + "".join(f"CONFIG_{option}=y\n" for option in on))


def refusal(name):
    with pytest.raises(LabError) as error:
        kernels.checked(str(name))
    return str(error.value)


def name_compiler(tree, version):
    file = tree / "include/config/auto.conf"
    file.write_text(re.sub(r"(?<=CONFIG_CC_VERSION_TEXT=).*", version, file.read_text()))


@pytest.mark.parametrize("compiler", ["debian's", "default"])
def test_guests_run_srxe_on_the_tree_and_leave_it_alone(debian, built, tmp_path, compiler):
    def state():
        return {path: path.lstat().st_mtime_ns for path in built.rglob("*")}

    if compiler == "default":
        name_compiler(built, subprocess.getoutput("gcc --version").splitlines()[0])
    before = state()
    script = tmp_path / "script"
    script.write_text("""set -e
        uname -r; modinfo -F name bonding || echo "only the tree's modules"
        rdma link add srxe0 type srxe netdev eth0
        rping -s -C 3 -V &
        until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
        until rping -c -a $ME -C 3 -Vv; do sleep 0.1; done""")
    result = make("run", "GUESTS=1", f"SCRIPT={script}", f"KERNEL={built}/")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(f"{debian.release}\nonly the tree's modules\n")
    assert result.stdout.count("ping data: rdma-ping-") == 3
    assert state() == before


def test_every_wrong_option_is_named_at_once(configured):
    missing = ["MMU_NOTIFIER", "INFINIBAND_USER_ACCESS", "CRYPTO_CRC32", "9P_FS", "VIRTIO_NET"]
    edit_config(configured, off=missing, on=["MODULE_SIG_FORCE"])
    result = make("run", "SCRIPT=tests/demo.sh", f"KERNEL={configured}")
    assert result.returncode and "booting" not in result.stderr
    assert set(re.findall(r"(\w+) is missing", result.stderr)) == {f"CONFIG_{it}" for it in missing}
    assert "CONFIG_INFINIBAND_ON_DEMAND_PAGING selects it" in result.stderr
    assert "CONFIG_MODULE_SIG_FORCE must be off" in result.stderr


@pytest.mark.parametrize("series", image.KERNEL_SUITES)
def test_debians_options_are_enough(series, tmp_path):
    kernel = image.kernel(series)
    shutil.copy(kernel.root / f"usr/src/linux-headers-{kernel.release}/.config", tmp_path)
    (tmp_path / "source").symlink_to(next(kernel.root.glob("usr/src/linux-headers-*-common")))
    kernel_config.check(tmp_path)


def test_options_count_once_they_are_built(configured):
    (configured / "include/config").mkdir(parents=True)
    edit_config(configured, off=["OVERLAY_FS"])
    shutil.copy(configured / ".config", configured / "include/config/auto.conf")
    edit_config(configured, on=["OVERLAY_FS"])
    assert "CONFIG_OVERLAY_FS is missing" in refusal(configured)


def test_what_is_not_a_built_tree_is_named(configured):
    assert "has no arch/x86/boot/bzImage: run `make bzImage modules`" in refusal(configured)
    assert "has no .config" in refusal(configured.parent)
    assert "the top folder of a built kernel tree" in refusal(configured / ".config")


def test_paths_as_people_type_them(configured, monkeypatch):
    for name in kernels.PRODUCTS:
        (configured / name).parent.mkdir(parents=True, exist_ok=True)
        (configured / name).touch()
    monkeypatch.setenv("HOME", str(configured.parent))
    monkeypatch.chdir(configured.parent)
    for name in ("linux", "./linux/", "~/linux", f"{configured} "):
        assert kernels.checked(name) == str(configured)
    assert "cannot use a path with ' '" in refusal(configured.rename("my linux"))

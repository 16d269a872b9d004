# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`make`, `make install` and the provider's place in rdma-core, on the guests' Debian."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from lab import build, image
from lab.host import REPO, locked, tail

pytestmark = pytest.mark.no_sanitizer

PROVIDER = "libsrxe-rdmav34.so"


@pytest.fixture
def scratch():
    """A folder that the host and the layers both see, relative to the checkout."""
    (REPO / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=REPO / "build") as folder:
        yield Path(folder).relative_to(REPO)


def shell(layer, script, status=0):
    result = subprocess.run(
        layer.command("bash", "-ec", script), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True, check=False,
    )
    assert result.returncode == status, tail(result.stdout)
    return result.stdout


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def check_provider(layer, library):
    details = shell(layer, f"readelf -dV '{library}'")
    assert "libibverbs.so.1" in details and "IBVERBS_PRIVATE_34" in details
    assert "RUNPATH" not in details and "RPATH" not in details


def test_install_fetches_rdma_core_and_honours_kdir_and_destdir(scratch):
    kernel = image.kernel("6.1")
    assert "deb-src" not in (kernel.root / "etc/apt/sources.list").read_text()
    sources = [REPO / name for name in ("drivers", "uapi", "userspace-provider")]
    before = [files(folder) for folder in sources]
    target = scratch / "a root"
    shell(kernel, f"""make -j$(nproc) install BUILD={scratch} DESTDIR='{target}' \
        KDIR=/usr/src/linux-headers-{kernel.release}""")

    module = f"lib/modules/{kernel.release}/updates/srxe.ko"
    library = f"usr/lib/x86_64-linux-gnu/libibverbs/{PROVIDER}"
    configuration = "etc/libibverbs.d/srxe.driver"
    tools = {"usr/local/bin/srxe", "usr/local/bin/srxe-interop"}
    tools |= {f"usr/local/share/man/man1/{page.name}" for page in REPO.glob("tools/*.1")}
    unit = "usr/local/lib/systemd/system/srxe@.service"
    assert files(REPO / target) == {module, library, configuration, unit, *tools}
    assert (REPO / target / configuration).read_text() == "driver srxe\n"
    assert shell(kernel, f"modinfo -F vermagic '{target}/{module}'").split()[0] == kernel.release
    check_provider(kernel, target / library)
    assert [files(folder) for folder in sources] == before

    shell(kernel, f"make uninstall DESTDIR='{target}'")
    assert not files(REPO / target)


def test_provider_drops_into_rdma_core(scratch):
    shell(image.base(), f"""cd {scratch}
        cp -r {build.RDMA_CORE}/. .
        cp -r /srxe/userspace-provider providers/srxe
        cp /srxe/uapi/rdma/srxe-abi.h kernel-headers/rdma/
        echo 'add_subdirectory(providers/srxe)' >>CMakeLists.txt
        cmake -B build -DNO_MAN_PAGES=1 -DNO_PYVERBS=1 -DCMAKE_SKIP_RPATH=1 -DENABLE_WERROR=1
        make -j$(nproc) -C build srxe-provider""")
    check_provider(image.base(), scratch / "build/lib" / PROVIDER)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("module KVER=0.0", "No kernel headers in /lib/modules/0.0/build"),
        ("module KDIR=/usr/share", "No kernel headers in /usr/share"),
        ("install DKMS=yes", "DKMS must be 0 or 1"),
        ("provider RDMA_CORE=/usr/share", "/usr/share is not an rdma-core source tree"),
    ],
)
def test_a_wrong_path_is_named(scratch, arguments, message):
    assert message in shell(image.base(), f"make BUILD={scratch} {arguments}", status=2)


def test_every_test_program_builds():
    with locked(build.LOCK):
        failures = build.programs(image.with_packages(image.standard_packages()))
    assert not failures, failures[0]

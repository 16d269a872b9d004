# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The cached Debian system that guests boot and builds run in.

It is a stack of layers. A finished layer never changes, so checkouts and
running guests can share it.
"""

import hashlib
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import LabError
from .host import CACHE, LAB, REPO, locked, progress, tail

KERNEL_SUITES = {"6.1": "bookworm", "6.12": "trixie", "7.3": "trixie-backports"}
DEFAULT_KERNEL = "7.3"
SANITIZER = "sanitizer"
RECIPES = LAB / "recipes"
PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Layer:
    path: Path

    @property
    def root(self) -> Path:
        return self.path / "root"

    @property
    def manifest(self) -> Path:
        """Written last: a layer without it is unfinished."""
        return self.path / "layer.json"

    @property
    def disks(self) -> list[Path]:
        """This layer's disk, then those of the package layers under it."""
        below = json.loads(self.manifest.read_text()).get("below")
        return [self.path / "disk.img", *(Layer(CACHE / below).disks if below else [])]

    @property
    def packages(self) -> set[str]:
        return set(json.loads(self.manifest.read_text()).get("packages", []))

    @property
    def release(self) -> str:
        """`uname -r` of a kernel layer."""
        return (self.path / "release").read_text().strip()

    @property
    def headers(self) -> Path:
        """KDIR of a kernel layer, as command() sees it."""
        return Path("/usr/lib/modules", self.release, "build")

    @property
    def toolchain(self) -> list[str]:
        """The variables that make needs to choose the compiler."""
        return []

    @property
    def checkout(self) -> Path:
        """The checkout, as command() sees it."""
        return Path("/srxe")

    def module_tools(self, *argv: str | Path) -> list[str | Path]:
        """Like command(), where kmod is installed and a kernel's modules are in $MODULE_ROOT."""
        return self.command("env", "MODULE_ROOT=/", *argv)

    def command(self, *argv: str | Path) -> list[str | Path]:
        """A command line that runs argv in this root, in the checkout at /srxe."""
        # objtool needs a /proc. This one shows the command's processes and nothing of the host.
        # make names files in /tmp after its process id, which is the same in every command.
        script = """mount --rbind "$1" "$2/srxe" && mount -t proc -o subset=pid proc "$2/proc" &&
            mount -t tmpfs tmp "$2/tmp" && shift && exec /usr/sbin/chroot "$@"
        """
        return [
            "unshare", "--map-root-user", "--mount", "--pid", "--kill-child",
            "sh", "-c", script, "sh", REPO, self.root,
            "env", "-i", "-C", "/srxe", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "LC_ALL=C.UTF-8",
            *argv,
        ]


class Host(Layer):
    """In place of a layer, for what is built with the host's own programs."""

    @property
    def root(self) -> Path:
        return self.path

    @property
    def checkout(self) -> Path:
        return REPO

    def command(self, *argv: str | Path) -> list[str | Path]:
        return ["env", "-C", REPO, "-u", "MAKEFLAGS", "-u", "MAKELEVEL", *argv]


HOST = Host(Path("/"))


def base() -> Layer:
    layer = Layer(CACHE / f"base-{digest(_recipe_text('common'), _recipe_text('base'))}")
    return _ensure(layer, "the Debian root", "base", lambda: [_mirror(), _apt_options()], {})


def checked_packages(names: Iterable[str]) -> list[str]:
    names = list(names)
    for name in names:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", name):
            raise LabError(f"PACKAGES: {name!r} is not the name of a Debian package")
    return names


def kernel(series: str) -> Layer:
    if series == SANITIZER:
        return sanitizer_kernel()
    below = base()
    layer = Layer(CACHE / f"linux-{series}-{digest(below.path.name, _recipe_text('kernel'))}")
    arguments = [str(below.path), series, KERNEL_SUITES[series]]
    return _ensure(layer, f"Linux {series}", "kernel", lambda: arguments, {})


def sanitizer_kernel() -> Layer:
    below = base()
    config = re.findall(r"(?m)^CONFIG.*", (RECIPES / "sanitizer.config").read_text())
    inputs = digest(below.path.name, _recipe_text("sanitizer"), *config)
    layer = Layer(CACHE / f"sanitizer-{inputs}")
    arguments = [str(below.path), DEFAULT_KERNEL, KERNEL_SUITES[DEFAULT_KERNEL]]
    return _ensure(layer, "the sanitizer kernel", "sanitizer", lambda: arguments, {})


def arm64() -> Layer:
    below = base()
    layer = Layer(CACHE / f"arm64-{digest(below.path.name, _recipe_text('arm64'))}")
    return _ensure(
        layer, "Debian for arm64", "arm64", lambda: [str(below.path), _mirror(), _apt_options()], {}
    )


def fresh(suite: str) -> Layer:
    """A whole system, not a layer on the base: its disk boots by itself."""
    control = REPO / "debian/control"
    needs = re.findall(r"(?m)^Build-Depends:.*(?:\n .*)*", control.read_text())
    inputs = digest(_recipe_text("common"), _recipe_text("fresh"), *needs)
    layer = Layer(CACHE / f"{suite}-{inputs}")
    return _ensure(
        layer, f"a fresh Debian {suite}", "fresh",
        lambda: [_mirror(), _apt_options(), suite, str(control)], {},
    )


def linters() -> Layer:
    below = base()
    layer = Layer(CACHE / f"linters-{digest(below.path.name, _recipe_text('linters'))}")
    return _ensure(layer, "the linters", "linters", lambda: [str(below.path)], {})


def with_packages(names: Iterable[str]) -> Layer:
    """The base plus these packages, built on the largest cached subset of them."""
    wanted = set(names)
    bottom = base()
    if not wanted:
        return bottom
    family = f"packages-{digest(bottom.path.name, _recipe_text('packages'))}"
    cached = [Layer(path.parent) for path in CACHE.glob(f"{family}-*/layer.json")]
    subsets = [layer for layer in [bottom, *cached] if layer.packages <= wanted]
    below = max(subsets, key=lambda layer: len(layer.packages))
    missing = sorted(wanted - below.packages)
    return _ensure(
        Layer(CACHE / f"{family}-{digest(*sorted(wanted))}"),
        f"packages ({' '.join(missing)})",
        "packages",
        lambda: [str(below.path), *missing],
        {"below": below.path.name, "packages": sorted(wanted)},
    )


def standard_packages() -> list[str]:
    return re.sub(r"#.*", "", (LAB / "packages.txt").read_text()).split()


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]


def _recipe_text(name: str) -> str:
    """The recipe without its comments, which do not change what it makes."""
    return re.sub(r"(?m)^\s*#.*\n", "", (RECIPES / f"{name}.sh").read_text())


def _mirror() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    uris = subprocess.check_output(query, text=True).split()
    if not uris:
        raise LabError("apt knows no Debian mirror: run `apt-get update` on a Debian host")
    # Debian's cloud images name their mirror in a file, which the new root cannot see.
    if uris[0].startswith("mirror+file:"):
        listing = Path(uris[0].removeprefix("mirror+file:")).read_text()
        return re.findall(r"(?m)^\w\S+", listing)[0]
    return uris[0]


def _apt_options() -> str:
    """The host's settings for reaching its mirror."""
    settings = subprocess.check_output(["apt-config", "dump"], text=True)
    wanted = re.findall(r"(?mi)^Acquire::(?:Check-|https?::Proxy[ :]).*", settings)
    return "\n".join(wanted) + "\n"


def _as_root(*argv: str | Path) -> list[str | Path]:
    sudo = ["sudo", "--preserve-env=http_proxy,https_proxy,no_proxy"]
    return [*(sudo if os.geteuid() else []), *argv]


def _ensure(
    layer: Layer, title: str, recipe: str, arguments: Callable[[], list[str]], manifest: dict
) -> Layer:
    if layer.manifest.exists():
        return layer
    with locked(CACHE / f"{layer.path.name}.lock") as lock:
        if not layer.manifest.exists():
            progress(f"setting up {title}, once, in {layer.path}")
            _run_recipe(layer, title, [str(RECIPES / f"{recipe}.sh"), *arguments()], lock)
            draft = layer.path / "layer.tmp"
            draft.write_text(json.dumps(manifest))
            draft.rename(layer.manifest)
    return layer


def _run_recipe(layer: Layer, title: str, argv: list[str], lock: IO[str]) -> None:
    """The recipe gets the lock as its input, and so keeps holding it if we are killed."""
    remove = _as_root("rm", "-rf", "--one-file-system", layer.path)
    if subprocess.run(remove, check=False).returncode:
        raise LabError(f"setting up {title} needs root, through sudo")
    layer.path.mkdir()
    log = layer.path / "log"
    start = time.monotonic()
    # In a PID namespace, nothing that a package starts outlives the recipe.
    isolated = _as_root("unshare", "--mount", "--pid", "--kill-child", "bash", *argv)
    with log.open("w") as output, subprocess.Popen(
        isolated, cwd=layer.path, stdin=lock, stdout=output, stderr=output
    ) as recipe:
        while recipe.returncode is None:
            try:
                recipe.wait(PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                latest = tail(log.read_text(errors="replace"), 1)
                progress(f"{time.monotonic() - start:5.0f} s  {latest[:80]}")
    if recipe.returncode:
        ending = tail(log.read_text(errors="replace"), 15)
        subprocess.run(remove, check=True)
        raise LabError(f"setting up {title} failed:\n{ending}")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What KERNEL= can name: a kernel of the cache, or a developer's own built tree."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import image, kernel_config
from .errors import LabError
from .host import BUILD, BUILD_LOCK, CACHE, REPO, locked, progress

NAMES = [*image.KERNEL_SUITES, image.SANITIZER]
IMAGE = "arch/x86/boot/bzImage"
MODULE_LISTS = ("modules.builtin", "modules.builtin.modinfo")
PRODUCTS = (IMAGE, "Module.symvers", "modules.order", *MODULE_LISTS)


@dataclass(frozen=True)
class Tree(image.Layer):
    """A built tree, which is only read. `path` holds what a kernel's layer would."""

    source: Path

    @property
    def _builder(self) -> image.Layer:
        """A tree's own programs run only where it was built: on the host, or in a layer."""
        roots = [path for path in self.source.parents if path.parent.parent == CACHE.resolve()]
        return image.Layer(roots[0].parent) if roots else image.HOST

    @property
    def checkout(self) -> Path:
        return self._builder.checkout

    @property
    def headers(self) -> Path:
        return "/" / self.source.relative_to(self._builder.root)

    @property
    def toolchain(self) -> list[str]:
        return [] if "LLVM" in os.environ else kernel_config.toolchain(self.source)

    def command(self, *argv: str | Path) -> list[str | Path]:
        return self._builder.command(*argv)

    def module_tools(self, *argv: str | Path) -> list[str | Path]:
        root = super().checkout / self.root.relative_to(REPO)
        return image.base().command("env", f"MODULE_ROOT={root}", *argv)


def checked(name: str) -> str:
    """One of NAMES, or the absolute path of a tree that srxe and the guests can run on."""
    name = name.strip()
    if name in NAMES:
        return name
    tree = Path(os.path.expanduser(name)).resolve()
    if not (name and tree.is_dir()):
        raise LabError(
            f"KERNEL must be one of {', '.join(NAMES)} or the top folder of a built kernel tree, "
            f"not {name!r}"
        )
    if not (tree / ".config").is_file():
        raise LabError(
            f"KERNEL: {tree} has no .config. Name the top folder of a built tree; "
            "if it was built with O=, name that folder"
        )
    kernel_config.check(tree)
    if missing := [file for file in PRODUCTS if not (tree / file).is_file()] or [
        str(module) for module in _modules(tree) if not (tree / module).is_file()
    ]:
        raise LabError(f"KERNEL: {tree} has no {missing[0]}: run `make bzImage modules` there")
    if odd := set(str(tree)) & set(" \t\n:'\"$#%\\"):
        raise LabError(f"KERNEL: Kbuild cannot use a path with {min(odd)!r} in it: {tree}")
    return str(tree)


def get(name: str) -> image.Layer:
    name = checked(name)
    if name in NAMES:
        return image.kernel(name)
    tree = Tree(REPO / BUILD / f"tree-{image.digest(name)}", Path(name))
    files = [*map(Path, PRODUCTS), *_modules(tree.source)]
    state = image.digest(*(str((tree.source / file).stat().st_mtime_ns) for file in files))
    stamp = tree.path / "state"
    with locked(BUILD_LOCK):
        if not stamp.exists() or stamp.read_text() != state:
            progress(f"collecting the kernel and modules of {name}")
            shutil.rmtree(tree.path, ignore_errors=True)
            _collect(tree)
            stamp.write_text(state)
    return tree


def _modules(tree: Path) -> list[Path]:
    """Since Linux 6.2 the list names objects."""
    return [Path(name).with_suffix(".ko") for name in (tree / "modules.order").read_text().split()]


def _collect(tree: Tree) -> None:
    """Unlike `make modules_install`, this neither writes to the tree nor compresses."""
    release = (tree.source / "include/generated/utsrelease.h").read_text().split('"')[1]
    installed = tree.root / "usr/lib/modules" / release
    (installed / "kernel").mkdir(parents=True)
    (tree.root / "lib").symlink_to("usr/lib")
    (tree.path / "release").write_text(release)
    shutil.copy(tree.source / IMAGE, tree.path / "vmlinuz")
    for name in MODULE_LISTS:
        shutil.copy(tree.source / name, installed)
    modules = _modules(tree.source)
    (installed / "modules.order").write_text("".join(f"kernel/{name}\n" for name in modules))
    for module in modules:
        target = installed / "kernel" / module
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["strip", "--strip-debug", "-o", target, tree.source / module], check=True)
    depmod = tree.module_tools("sh", "-c", 'depmod -b "$MODULE_ROOT" "$0"', release)
    subprocess.run(depmod, check=True)
    pack = '. "$0" && chmod -R go+rX root && make_disk root >/dev/null'
    subprocess.run(["bash", "-c", pack, image.RECIPES / "common.sh"], cwd=tree.path, check=True)

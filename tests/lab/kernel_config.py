# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What srxe and the guests need of a kernel's configuration."""

import re
import shutil
from pathlib import Path

from .errors import LabError

# Each may be built in or a module.
NEEDED = {
    "srxe": """MODULES INET IPV6 INFINIBAND INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS
        NET_UDP_TUNNEL MMU_NOTIFIER CRC32""",
    "the guests": """X86_64 PCI BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT MULTIUSER FUTEX EPOLL
        FILE_LOCKING PRINTK MODULE_UNLOAD DEVTMPFS PROC_FS SYSCTL SYSFS TMPFS UNIX UNIX98_PTYS
        SERIAL_8250_CONSOLE VIRTIO_PCI VIRTIO_BLK VIRTIO_NET VIRTIO_CONSOLE EXT4_FS OVERLAY_FS
        NET_9P NET_9P_VIRTIO 9P_FS""",
}
# These have no prompt, so setting them in .config does nothing.
SELECTED_BY = {
    "NET_UDP_TUNNEL": "RDMA_RXE",
    "MMU_NOTIFIER": "INFINIBAND_ON_DEMAND_PAGING",
    "X86_64": "64BIT",
}
HARMFUL = {
    "MODULE_SIG_FORCE": "the guests' modules are not signed",
    "TRIM_UNUSED_KSYMS": "it removes symbols that srxe uses",
}


def read(tree: Path) -> dict[str, str]:
    """What the tree was built with, which a later edit of .config does not change."""
    built = tree / "include/config/auto.conf"
    text = (built if built.exists() else tree / ".config").read_text(errors="replace")
    return dict(re.findall(r'(?m)^CONFIG_(\w+)="?(?!n$)(.*?)"?\s*$', text))


def check(tree: Path) -> None:
    config = read(tree)
    needed = {option: user for user, options in NEEDED.items() for option in options.split()}
    # compat.h takes the CRC from the crypto API until the library's is as fast.
    if not _has_fast_crc32(tree):
        needed["CRYPTO_CRC32"] = "srxe"
    faults = [
        f"CONFIG_{option} is missing, for {user}"
        + (f" (CONFIG_{SELECTED_BY[option]} selects it)" if option in SELECTED_BY else "")
        for option, user in needed.items() if option not in config
    ]
    faults += [f"CONFIG_{name} must be off: {HARMFUL[name]}" for name in HARMFUL if name in config]
    if faults:
        heading = f"KERNEL: change these options in {tree}, and build it again:"
        raise LabError("\n  ".join([heading, *faults]))


def toolchain(tree: Path) -> list[str]:
    """The variables that make Kbuild use the tree's compiler and linker."""
    config = read(tree)
    if "CC_IS_CLANG" in config:
        return ["LLVM=1" if "LD_IS_LLD" in config else "CC=clang"]
    # Behind a wrapper, a compiler can give itself a name that is not on the PATH.
    name = config.get("CC_VERSION_TEXT", "gcc").split()[0]
    return [f"CC={name if shutil.which(name) else 'gcc'}"]


def _has_fast_crc32(tree: Path) -> bool:
    """A tree built with O= has a link to its source."""
    headers = [folder / "include/linux/crc32.h" for folder in (tree, tree / "source")]
    return any(path.exists() and b"crc32_optimizations" in path.read_bytes() for path in headers)

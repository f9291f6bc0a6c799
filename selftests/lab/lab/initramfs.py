# SPDX-License-Identifier: GPL-2.0-only
"""The guest's root file system: an init, and the scripts that tell it what to do."""

import gzip
import lzma
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Optional, Sequence

from . import build, tools
from .cache import LAB
from .kernel import SUITES, Kernel
from .process import LabError, call

MODULE = "lab/unskew.ko"


@dataclass(frozen=True)
class Share:
    """A host directory that the guest sees at the same path."""
    path: Path
    writable: bool
    tag: str

    def mount_command(self) -> str:
        access = "rw,cache=mmap" if self.writable else "ro,cache=loose"
        path = shlex.quote(str(self.path))
        return (f"mkdir -p {path}\nmount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,"
                f"{access} {self.tag} {path}\n")


def _read_module(path: Path) -> bytes:
    if path.suffix == ".xz":
        return lzma.decompress(path.read_bytes())
    if path.suffix == ".gz":
        return gzip.decompress(path.read_bytes())
    if path.suffix != ".ko":
        raise LabError(f"cannot unpack {path}; build that driver into the kernel")
    return path.read_bytes()


def _unsigned(module: bytes) -> bytes:
    """Hides the signature, which the guest would take a tenth of a second to verify."""
    return module.removesuffix(b"~Module signature appended~\n")


def _lay_out(root: Path) -> None:
    for name in ("lab/bin", "lab/applets", "proc", "sys", "dev", "root", "run", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    for name in ("tmp", "var/tmp"):
        (root / name).chmod(0o1777)
    for name in ("bin", "sbin", "lib", "lib32", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy(LAB / "guest/init", root / "init")
    shutil.copy(tools.program("busybox"), root / "lab")
    shutil.copy(build.LABCTL, root / "lab/bin")
    (root / "lab/bin/perf").symlink_to(tools.program("perf"))
    (root / "lab/bin/unskew").symlink_to(build.UNSKEW)


def write(scratch: Path, kernel: Kernel, shares: Sequence[Share], module: Optional[bytes],
          variables: Mapping[str, str], command: Sequence[str]) -> Path:
    root = scratch / "root"
    _lay_out(root)

    setup = ""
    for driver in kernel.boot_modules():
        name = f"lab/{driver.name.partition('.')[0]}.ko"
        code = _read_module(driver)
        (root / name).write_bytes(_unsigned(code) if kernel.name in SUITES else code)
        setup += f"insmod /{name}\n"
    setup += "".join(share.mount_command() for share in shares)
    if module:
        (root / MODULE).write_bytes(module)
        setup += f"insmod /{MODULE}\n"
        variables = {**variables, "UNSKEW_MODULE": f"/{MODULE}"}
    (root / "lab/setup").write_text(setup)

    exports = "".join(f"export {shlex.quote(f'{k}={v}')}\n" for k, v in variables.items())
    (root / "lab/command").write_text(
        f"{exports}cd {shlex.quote(str(Path.cwd()))} || exit\nexec {shlex.join(command)}\n")

    call(["sh", "-c", "find . | lab/busybox cpio -o -H newc -R 0:0 > ../initramfs"],
         f"cannot write the initramfs; is there room in {scratch}?", cwd=root)
    return scratch / "initramfs"

# SPDX-License-Identifier: GPL-2.0-only
"""Unpacked Debian packages whose programs run in place, with no chroot and no privilege."""

import os
import shlex
from pathlib import Path
from typing import Iterator, Sequence

from . import apt
from .process import call

LIBRARIES = "usr/lib/x86_64-linux-gnu"
UNWANTED = ("./usr/share/doc", "./usr/share/man", "./usr/share/locale", "*/kernel/drivers/gpu",
            "*/kernel/drivers/net", "*/kernel/drivers/media", "*/kernel/sound", "./dev")


def unpack(package: Path, root: Path) -> None:
    archive = package.with_suffix(".tar")
    failure = f"cannot unpack {package.name}; is there room in {root}?"
    call(["sh", "-c", 'dpkg-deb --fsys-tarfile "$0" > "$1"', package, archive], failure)
    call(["tar", "-xf", archive, "-C", root, "--keep-directory-symlink", "--no-same-owner",
          "--no-same-permissions", *(f"--exclude={pattern}" for pattern in UNWANTED)], failure)
    archive.unlink()


def _walk(root: Path) -> Iterator[Path]:
    for parent, directories, files in os.walk(root):
        yield from (Path(parent, name) for name in directories + files)


def _is_dynamic_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or ".so" in path.name:
        return False
    if not os.access(path, os.X_OK):
        return False
    with open(path, "rb") as file:
        head = file.read(4096)
    return head.startswith(b"\x7fELF") and b"/ld-linux-x86-64.so.2\0" in head


def _wrap(program: Path, root: Path) -> None:
    """Replaces a program with a script that starts it on the root's own C library."""
    real = program.rename(f"{program}.elf")
    # gcc finds its parts from argv[0]; perf would put that directory on its child's PATH.
    argv0 = "perf" if program.name == "perf" else program
    words = (root / LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", root / LIBRARIES,
             "--argv0", argv0, real)
    program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    program.chmod(0o755)


def populate(root: Path, suites: Sequence[str], packages: Sequence[str]) -> None:
    """Fills `root` with packages and all that they depend on."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with apt.session(suites) as source:
        for package in source.download("install", "--download-only", *packages):
            unpack(package, root)
    for path in list(_walk(root)):
        if path.is_symlink() and (target := os.readlink(path)).startswith("/"):
            path.unlink()
            path.symlink_to(os.path.relpath(f"{root}{target}", path.parent))
        elif _is_dynamic_program(path):
            _wrap(path, root)

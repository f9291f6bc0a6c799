# SPDX-License-Identifier: GPL-2.0-only
"""Brings what a guest needs from this checkout up to date, in its build directory."""

import hashlib
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from . import tools
from .cache import BUILD, INSTALLED, LAB, TOP, locked
from .kernel import Kernel
from .process import LabError, call, environment

OUTPUT = BUILD / "lab"
PLUGIN = OUTPUT / "softpmu.so"
LABCTL = OUTPUT / "labctl"
LOAD = OUTPUT / "load"
UNSKEW = TOP.parents[1] / "bin/unskew" if INSTALLED else BUILD / "unskew"
JOBS = f"-j{len(os.sched_getaffinity(0))}"
STAMP = "digest"
# A module that lint has built with these has the same code, and so serves the guests too.
ONLY_WARNINGS = {"W=1", "C=2", "KCFLAGS=-Werror"}


def lab() -> None:
    include = tools.plugin_include()
    with locked(OUTPUT):
        call(["make", JOBS, "-sC", LAB, f"OUTPUT={OUTPUT}", f"QEMU_INCLUDE={include}"],
             "cannot build the software PMU; see above, or run selftests/install-packages test")


def unskew() -> None:
    if INSTALLED:
        return
    with locked(UNSKEW):
        call(["make", JOBS, "-sC", TOP], "cannot build unskew; fix that, or pass --no-build")


def _sources() -> list[Path]:
    return sorted(path for path in (TOP / "Kbuild", *TOP.glob("kmod/**/*"),
                                    *TOP.glob("include/**/*")) if path.is_file())


def _digest(kernel: Kernel) -> str:
    """A digest of the module's inputs. Kbuild takes a second to find that nothing has changed."""
    files = [(path, path.stat().st_size, path.stat().st_mtime_ns)
             for path in (*_sources(), kernel.image, kernel.headers / "Module.symvers")
             if path.exists()]
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _is_current(farm: Path, digest: str) -> bool:
    try:
        return (farm / STAMP).read_text() == digest
    except FileNotFoundError:
        return False


def _mirror_sources(farm: Path) -> None:
    """Kernels before 6.13 write a module's objects beside its sources, so give them links."""
    for link in list(farm.rglob("*")):
        if link.is_symlink() and not (link.exists() and link.readlink().is_relative_to(TOP)):
            link.unlink()
    for source in _sources():
        link = farm / source.relative_to(TOP)
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)


@contextmanager
def module(kernel: Kernel, make_arguments: Sequence[str] = (),
           show: bool = False) -> Iterator[Path]:
    """Yields the module's path, and keeps other builds away from it meanwhile."""
    if not (TOP / "Kbuild").exists():
        raise LabError(f"{TOP} has no Kbuild; restore it, or pass --no-module")
    digest = _digest(kernel)
    # Other arguments mean other objects, which must not replace those of a run in progress.
    plain, linted, custom = (BUILD / "kmod" / f"{kernel.name}{suffix}"
                             for suffix in ("", "-linted", "-custom"))
    if make_arguments:
        farm = linted if set(make_arguments) <= ONLY_WARNINGS else custom
    else:
        farm = linted if not show and _is_current(linted, digest) else plain
    with locked(farm):
        # Whoever asks to see the build wants its warnings, so that one is never skipped.
        if show or not _is_current(farm, digest):
            (farm / STAMP).unlink(missing_ok=True)
            _mirror_sources(farm)
            # BTF would need pahole and is of no use here.
            call(["make", JOBS, "-sC", kernel.headers, f"M={farm}",
                  "CONFIG_DEBUG_INFO_BTF_MODULES=", *make_arguments],
                 f"cannot build the module for kernel {kernel.name}; fix that, or pass --no-module",
                 env=environment(PATH=kernel.path), show=show)
            (farm / STAMP).write_text(digest)
        yield next(farm.rglob("unskew.ko"), farm)

# SPDX-License-Identifier: GPL-2.0-only
"""Where things live, and the cache that every checkout and every run shares."""

import fcntl
import hashlib
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

LAB = Path(__file__).resolve().parents[1]
TOP = LAB.parents[1]
# make install leaves the sources of the lab and the module in PREFIX/share/unskew.
INSTALLED = not (TOP / "Makefile").exists()


def directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("UNSKEW_CACHE") or Path(base, "unskew")).resolve()


def _installed_build() -> Path:
    """Named by the sources, whose times say nothing once a package has been unpacked."""
    files = sorted(path for path in TOP.rglob("*") if path.is_file() and path.suffix != ".pyc")
    digest = hashlib.sha256(b"\0".join([bytes(TOP), *map(Path.read_bytes, files)]))
    return directory() / f"build-{digest.hexdigest()[:12]}"


BUILD = (_installed_build() if INSTALLED else
         Path(os.path.abspath(os.environ.get("UNSKEW_BUILD") or TOP / "build")))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Excludes other processes from `path`, through a file beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns a cache entry, filled on first use.

    A complete entry never changes, so its readers need no lock.
    """
    path = directory() / name
    complete = path / ".complete"
    if not complete.exists():
        with locked(path):
            if not complete.exists():
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                fill(path)
                complete.touch()
    return path

# SPDX-License-Identifier: GPL-2.0-only
"""Where things live, and the cache that every checkout and every run shares."""

import fcntl
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

LAB = Path(__file__).resolve().parents[1]
TOP = LAB.parents[1]
BUILD = TOP / "build"


def directory() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("UNSKEW_CACHE") or Path(base, "unskew")).resolve()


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

# SPDX-License-Identifier: GPL-2.0-only
"""Holds the stacks that perf prints against unskew's, for the same file."""

import re
from collections import Counter
from pathlib import Path
from typing import Iterator

ROOTS = ("_start", "clone", "clone3", "__clone", "__clone3", "_dl_start_user")

Frames = list[tuple[int, str]]


def read(path: Path) -> Iterator[tuple[str, Frames]]:
    """Yields each sample's first line, and its user frames as address and symbol."""
    header, frames = "", Frames()
    with path.open(errors="replace") as file:
        for line in file:
            if line.startswith("\t"):
                address, symbol = line.split(None, 2)[:2]
                if not address.startswith("ffff"):
                    frames.append((int(address, 16), symbol))
            elif line.strip():
                header, frames = line, []
            else:
                yield header, frames


def same(ours: Frames, perfs: Frames) -> bool:
    """perf prints file offsets, and a caller's less one."""
    return len(ours) == len(perfs) and all((mine - theirs) % 4096 <= 1
                                           for (mine, _), (theirs, _) in zip(ours, perfs))


def compare(ours: Path, perfs: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for (header, mine), (_, theirs) in zip(read(ours), read(perfs), strict=True):
        end = header.rsplit(" ", 1)[1].strip("]\n")
        counts["samples"] += 1
        counts["enough stack"] += end not in ("stack-cut", "no-stack")
        counts["root"] += end == "root"
        if theirs and re.sub(r"\+0x\w+$|^__GI_", "", theirs[-1][1]) in ROOTS:
            counts["perf root"] += 1
            if not same(mine, theirs):
                counts["differ"] += 1
                with ours.with_suffix(".differences").open("a") as log:
                    print(header, mine, theirs, sep="\n", end="\n\n", file=log)
    return counts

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
                if int(address, 16) < 2**63:
                    frames.append((int(address, 16), symbol))
            elif line.strip():
                header, frames = line, []
            else:
                yield header, frames


def difference(ours: Frames, perfs: Frames) -> str:
    """perf prints offsets into files, and for a caller one less than the return address."""
    rest = iter(ours)
    if not all(any((mine - theirs) % 4096 <= 1 for mine, _ in rest) for theirs, _ in perfs):
        return "other"
    return "same" if len(ours) == len(perfs) else "skips"


def compare(ours: Path, perfs: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for (header, mine), (_, theirs) in zip(read(ours), read(perfs), strict=True):
        end = header.rsplit(" ", 1)[1].strip("]\n")
        counts["samples"] += 1
        counts["enough stack"] += end not in ("stack-cut", "no-stack")
        counts["root"] += end == "root"
        if theirs and re.sub(r"\+0x\w+$|^__GI_", "", theirs[-1][1]) in ROOTS:
            counts["perf root"] += 1
            counts[kind := difference(mine, theirs)] += 1
            if kind != "same":
                with ours.with_suffix(".differences").open("a") as log:
                    print(kind, header, mine, theirs, sep="\n", end="\n\n", file=log)
    return counts

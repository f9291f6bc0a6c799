# SPDX-License-Identifier: GPL-2.0-only
"""Short files, where start-up is most of the time, beside perf script."""

import argparse
import os
from contextlib import suppress
from pathlib import Path

import lab_files
import recordings
import targets
from measure import RATIOS, Cost, Failed, best, heading, ratios, row, run
from tool import UNSKEW

SAMPLES = 300


def perfs_that_read(capture: Path, samples: int) -> list[tuple[Cost, str]]:
    """Those that print every sample, the faster first. Neither tool synthesizes any here."""
    costs = []
    for perf in ("perf", recordings.lab_perf()):
        command = (perf, "script", "-f", "--no-inline", "--no-itrace", "-i", capture)
        with suppress(Failed):
            run(*command, "-G", "-F", "ip", output="perf.txt")
            if len(Path("perf.txt").read_bytes().split()) >= samples:
                costs.append((best(*command), recordings.version(perf)))
    return sorted(costs, key=lambda each: each[0].wall)


def bench(args: argparse.Namespace) -> None:
    files = [recordings.on_host(name, SAMPLES) for name in args.program or recordings.PROGRAMS]
    files += [levels[2] for levels in lab_files.precise_files(args).values()
              if levels[2].suffix == ".data"]
    if args.corpus:
        files += sorted(path for path in args.corpus.glob("*/*") if path.is_file())
    else:
        targets.SHORT.skip("the public captures, since UNSKEW_CORPUS is not set")
    heading("script on short files: unskew / perf", "file", "KB", "samples", "perf", *RATIOS)
    for path in files:
        samples = recordings.count_samples(path)
        ours, perfs = best(UNSKEW, "script", "-i", path), perfs_that_read(path, samples)
        start = (path.name, os.path.getsize(path) // 1000, samples)
        if perfs:
            theirs, version = perfs[0]
            row(*start, version, *ratios(ours, theirs))
            targets.SHORT.hold("wall", path.name, ours.wall / theirs.wall, 1)
        else:
            row(*start, "neither reads it all", f"{ours.seconds:.4f}", f"{ours.wall:.4f}",
                f"{ours.megabytes:.1f}")

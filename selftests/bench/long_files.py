# SPDX-License-Identifier: GPL-2.0-only
"""Long DWARF recordings of this machine's cpu-clock, beside samply and perf."""

import argparse
import shutil
import unittest
from collections import Counter
from pathlib import Path

import agreement
import recordings
import runtimes
import targets
from measure import RATIOS, Cost, best, fold, heading, ratio, ratios, row, run
from tool import UNSKEW

# With fewer samples, the time is mostly start-up.
LONG = 100000
# The shares of perf's CPU time, for folded stacks and for script, that are not to get worse.
OF_PERF = {"cpython": (0.08, 0.10), "cc1plus": (0.07, 0.12), "threaded": (0.06, 0.11),
           "threaded, a tenth": (0.12, 0.14)}


def beside_samply(args: argparse.Namespace) -> None:
    try:
        samply = shutil.which("samply") or runtimes.from_conda("samply=0.13") / "bin/samply"
    except unittest.SkipTest as reason:
        targets.SAMPLY.skip(reason)
        return
    heading("Folded stacks of DWARF files: unskew / samply import", "program", "samples", *RATIOS,
            "CPU nanoseconds a frame")
    too_short = []
    for name in args.program or recordings.PROGRAMS:
        capture = recordings.on_host(name, args.samples)
        ours, samples, frames = fold(capture)
        theirs = best(samply, "import", "--save-only", "-o", "profile.json", capture)
        row(name, f"{samples:,}", *ratios(ours, theirs), f"{1e9 * ours.seconds / frames:.0f}")
        if samples >= LONG:
            targets.SAMPLY.hold("CPU", name, ours.seconds / theirs.seconds, 1 / 2)
            targets.SAMPLY.hold("wall", name, ours.wall / theirs.wall, 1 / 3)
        else:
            too_short.append(name)
    if too_short:
        targets.SAMPLY.skip(f"too few samples of {', '.join(too_short)}")


def perf_script(perf: str, capture: Path) -> tuple[Cost, Counter[str]]:
    """Its cost, and how its stacks compare with unskew's."""
    ours, theirs = capture.with_suffix(".txt"), Path("perf.txt")
    ours.with_suffix(".differences").unlink(missing_ok=True)
    run(UNSKEW, "script", "-i", capture, output=ours)
    cost = run(perf, "script", "--no-inline", "-i", capture, output=theirs)
    counts = agreement.compare(ours, theirs)
    ours.unlink()
    theirs.unlink()
    return cost, counts


def better_perf(capture: Path) -> str:
    """The faster of those that take nearly as many stacks to the root as the best."""
    trials = {perf: perf_script(perf, capture) for perf in ("perf", recordings.lab_perf())}
    most = max(counts["perf root"] for _, counts in trials.values())
    return min((cost, perf) for perf, (cost, counts) in trials.items()
               if counts["perf root"] >= most * 0.99)[1]


def compare_with(perf: str, name: str, capture: Path) -> None:
    their_script, counts = perf_script(perf, capture)
    their_folded = run(perf, "report", "--stdio", "-g", "folded", "--no-inline", "-i", capture)
    folded = best(UNSKEW, "export", "--to", "folded", "-i", capture)
    # Like perf's, this text goes to a file.
    script = min(run(UNSKEW, "script", "-i", capture, output="script.txt") for _ in range(2))
    Path("script.txt").unlink()
    row(name, f"{counts['samples']:,}", recordings.version(perf),
        ratio(folded.seconds, their_folded.seconds), ratio(script.seconds, their_script.seconds),
        f"{folded.wall:.2f}, {script.wall:.2f}", f"{folded.megabytes:.0f}, {script.megabytes:.0f}",
        f"{100 * counts['root'] / counts['enough stack']:.2f}%",
        *(counts[kind] for kind in ("same", "skips", "other")))
    targets.PERF.hold("folded", name, folded.seconds / their_folded.seconds, OF_PERF[name][0])
    targets.PERF.hold("script", name, script.seconds / their_script.seconds, OF_PERF[name][1])


def beside_perf(args: argparse.Namespace) -> None:
    heading("DWARF files: unskew / perf", "program", "samples", "perf", "folded, CPU seconds",
            "script, CPU seconds", "wall seconds", "MB", "root, given enough stack",
            "perf's whole stacks: the same", "perf leaves frames out", "other")
    for name in filter(OF_PERF.__contains__, args.program or recordings.PROGRAMS):
        tenth = recordings.on_host(name, args.samples // 10)
        perf = better_perf(tenth)
        compare_with(perf, name, recordings.on_host(name, args.samples))
        if f"{name}, a tenth" in OF_PERF:
            compare_with(perf, f"{name}, a tenth", tenth)

# SPDX-License-Identifier: GPL-2.0-only
"""Precise samples and traces, which the lab records and this machine decodes."""

import argparse
import os
from pathlib import Path

import recordings
import targets
from measure import HERE, RATIOS, best, fold, heading, ratio, ratios, row, run
from recordings import LAB_PERF_RECORD, cc1plus, clang, in_lab, words
from tool import UNSKEW, WORKLOADS

RECORDERS = {"data": LAB_PERF_RECORD, "usk": "unskew record -q"}
EVENTS = {0: "cycles:u", 2: "cycles:upp"}


def precise_files(args: argparse.Namespace) -> dict[str, dict[int, Path]]:
    """Each program's recordings by each recorder, at each precise level."""
    programs = {"cpython": f"-c 20011 -- {WORKLOADS}/cpython 1000",
                "clang": f"-c 200003 -- {words(clang('-DLINKS=2', HERE / 'compiled.cpp'))}"}
    files: dict[str, dict[int, Path]] = {}
    commands = {}
    for program in filter(programs.__contains__, args.program or programs):
        for suffix, recorder in RECORDERS.items():
            for level, event in EVENTS.items():
                name = f"{program}-precise-{level}.{suffix}"
                files.setdefault(f"{program}.{suffix}", {})[level] = Path(name)
                commands[name] = f"{recorder} -e {event} -o /tmp/{name} {programs[program]}"
    in_lab(commands, "--quick")
    return files


def precise(args: argparse.Namespace) -> None:
    files = precise_files(args)
    heading("Folded stacks of files from the lab: precise 2 / precise 0", "file", "samples",
            *RATIOS, "CPU nanoseconds a frame")
    for name, levels in files.items():
        (ours, samples, frames), (plain, plain_samples, plain_frames) = map(
            fold, (levels[2], levels[0]))
        row(name, f"{samples:,} / {plain_samples:,}", *ratios(ours, plain),
            ratio(1e9 * ours.seconds / frames, 1e9 * plain.seconds / plain_frames))
        targets.PRECISE.hold("CPU", name, ours.seconds / plain.seconds, 1.5)
        targets.PRECISE.hold("wall", name, ours.wall / plain.wall, 1.5)
        targets.PRECISE.hold("memory", name, ours.megabytes / plain.megabytes, 1.5)


def size(_: argparse.Namespace) -> None:
    programs = {"cpython": f"-c 10007 -- {WORKLOADS}/cpython 500",
                "tree": f"-c 1009 -- {WORKLOADS}/tree 10000"}
    recorders = {"usk": RECORDERS["usk"], "z": f"{LAB_PERF_RECORD} -z"}
    in_lab({f"{name}.{suffix}": f"{recorder} -e cycles:upp -o /tmp/{name}.{suffix} {command}"
            for name, command in programs.items() for suffix, recorder in recorders.items()},
           "--quick")
    heading("Bytes a sample, in the lab", "program", "unskew / perf record -z")
    for name in programs:
        row(name, ratio(*(path.stat().st_size / recordings.count_samples(path)
                          for path in (Path(f"{name}.usk"), Path(f"{name}.z")))))


def trace(_: argparse.Namespace) -> None:
    programs = {"cpython": f"{WORKLOADS}/cpython 2000",
                "cpython-start": f"{WORKLOADS}/cpython 1",
                "cc1plus": words(cc1plus("-DLINKS=2", HERE / "compiled.cpp"))}
    os.environ["PERF_BUILDID_DIR"] = str(Path("build-ids").resolve())
    in_lab({f"{name}.trace": "perf --buildid-dir build-ids record --no-bpf-event -m 512,64M "
            f"-e intel_pt//u -o /tmp/{name}.trace {command}" for name, command in programs.items()})
    heading("Intel PT from the lab: unskew / perf", "program", "MB of trace",
            "timeline / --itrace=cr, CPU seconds", "stacks / --itrace=e, CPU seconds",
            "the same, wall seconds", "MB")
    for name in programs:
        capture = Path(f"{name}.trace")
        perf = [recordings.lab_perf(), "--buildid-dir", "build-ids", "script", "-i", capture]
        timeline = best(UNSKEW, "export", "--to", "timeline", "-i", capture)
        stacks = best(UNSKEW, "export", "--to", "folded", "--itrace=i1000", "-i", capture)
        calls, errors = run(*perf, "--itrace=cr"), best(*perf, "--itrace=e")
        row(name, f"{capture.stat().st_size / 1e6:.1f}", ratio(timeline.seconds, calls.seconds),
            ratio(stacks.seconds, errors.seconds), ratio(stacks.wall, errors.wall),
            f"{timeline.megabytes:.0f}, {stacks.megabytes:.0f}")
        targets.TRACE.hold("CPU", name, stacks.seconds / errors.seconds, 1 / 2)
        targets.TRACE.hold("wall", name, stacks.wall / errors.wall, 1 / 2)
    del os.environ["PERF_BUILDID_DIR"]

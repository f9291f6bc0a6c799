# SPDX-License-Identifier: GPL-2.0-only
"""Loads for a trace of the kernel, and its score against the lab's truth."""

import json
import re
from pathlib import Path

import tool
from lab import build

LAB_OPTIONS: list[object] = ["--smp", "2", "--truth", "truth", "--trace-truth", "trace-truth"]
SYSCALLS = tool.WORKLOADS / "syscalls"
LOAD = build.LOAD


def record(name: str, command: str, options: str = "") -> str:
    """The guest's shell command. It writes to /tmp, as a write to the host switches tasks."""
    return (f"unskew record -q -e instructions:pp -c 20011 --pt --pt-kernel {options} "
            f"-o /tmp/{name}.usk -- {command} >/dev/null\nmv /tmp/{name}.usk .\n")


def on_two_cpus(rounds: int) -> str:
    return f"sh -c '{SYSCALLS} {rounds} & {SYSCALLS} {rounds}; wait'"


def score(capture: Path, period: int) -> tool.Json:
    """What check --truth gives, with the trace's `overflows` and decoding `errors`."""
    done = tool.unskew("check", "--json", "-i", capture, f"--itrace=i{period}",
                       "--truth", capture.with_name("truth"),
                       "--trace-truth", capture.with_name("trace-truth"), status=None)
    assert done.returncode in (0, 3), done.stderr
    counts = re.search(r"(\d+) overflows and (\d+) decoding errors", done.stderr) or "000"
    return {**json.loads(done.stdout), "overflows": int(counts[1]), "errors": int(counts[2])}


def share(row: tool.Json, grade: str = "right") -> float:
    return float(100 * row[grade] / row["samples"])

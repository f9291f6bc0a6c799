# SPDX-License-Identifier: GPL-2.0-only
"""Runs a command for its cost."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

SELFTESTS = Path(__file__).resolve().parent.parent
BUILD = SELFTESTS.parent / "build"
UNSKEW = BUILD / "unskew"
WORKLOADS = BUILD / "selftests/workloads"
LAB_PERF = SELFTESTS / "lab/perf"


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float  # of CPU, user and system: other work on the machine changes it least
    megabytes: float  # the peak of resident memory


def run(*command: object, output: object = os.devnull) -> Cost:
    """GNU time stands between, so that the peak is not this interpreter's, from before the exec."""
    with open(str(output), "wb") as file:
        done = subprocess.run(["time", "-f", "\n%U %S %M", *map(str, command)], stdout=file,
                              stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Cost(max(user + system, 0.01), kilobytes / 1000)


def best(*command: object) -> Cost:
    return min(run(*command) for _ in range(3))


def text(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          check=True).stdout


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))

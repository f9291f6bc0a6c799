# SPDX-License-Identifier: GPL-2.0-only
"""Runs a command for its cost, and prints tables of costs."""

import os
import subprocess
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

import tool

HERE = Path(__file__).resolve().parent
DIRECTORY = tool.BUILD / "bench"


class Failed(Exception):
    """A command that was to be measured has failed."""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float  # of CPU, user and system: other work on the machine changes it least
    megabytes: float  # the peak of resident memory
    wall: float  # seconds from start to end


@cache
def stopwatch() -> Path:
    tool.run("gcc", "-O2", "-o", DIRECTORY / "stopwatch", HERE / "stopwatch.c")
    return DIRECTORY / "stopwatch"


def run(*command: object, output: object = os.devnull) -> Cost:
    with open(str(output), "wb") as file:
        done = subprocess.run([stopwatch(), *map(str, command)], stdin=subprocess.DEVNULL,
                              stdout=file, stderr=subprocess.PIPE, text=True, errors="replace",
                              check=False)
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    seconds, kilobytes, wall = map(float, done.stderr.split()[-3:])
    return Cost(seconds, kilobytes / 1000, wall)


def best(*command: object) -> Cost:
    """The least of each measure. Short runs vary most, so they are repeated most often."""
    costs = [run(*command)]
    repeats = 1 if costs[0].seconds > 3 else 2 if costs[0].seconds > 0.2 else 8
    costs += [run(*command) for _ in range(repeats)]
    return Cost(*(min(values) for values in zip(*map(astuple, costs))))


def text(*command: object) -> str:
    return tool.run(*command).stdout


def fold(capture: Path) -> tuple[Cost, int, int]:
    """The cost of a capture's folded stacks, and how many samples and frames they have."""
    command = (tool.UNSKEW, "export", "--to", "folded", "-i", capture)
    samples = frames = 0
    for line in text(*command, "--count").splitlines():
        # The first name on a line is the thread's.
        count = int(line.rpartition(" ")[2])
        samples += count
        frames += count * line.count(";")
    if not frames:
        raise Failed(f"{capture} has no stacks, so there is nothing to measure")
    return best(*command), samples, frames


def figure(value: float) -> str:
    """With three digits, or all that it has before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def ratio(ours: float, theirs: float) -> str:
    return f"{figure(ours)} / {figure(theirs)} = {ours / theirs:.2f}"


RATIOS = ("CPU seconds", "wall seconds", "MB")


def ratios(ours: Cost, theirs: Cost) -> list[str]:
    """The cells of the columns in RATIOS."""
    return [ratio(ours.seconds, theirs.seconds), ratio(ours.wall, theirs.wall),
            ratio(ours.megabytes, theirs.megabytes)]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))

# SPDX-License-Identifier: GPL-2.0-only
"""Child processes, progress messages and the lab's one error type."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Callable, Mapping, NoReturn, Optional, Sequence, Union

Argument = Union[str, Path]

# No test is likely to exit with this status. timeout(1) and env(1) use it in the same way.
LAB_FAILED = 125


class LabError(Exception):
    """A failure whose message names the cause and the cure."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def environment(**extra: str) -> dict[str, str]:
    """Our environment without a parent make's state, which would leak into our own builds."""
    hidden = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")
    return {**{k: v for k, v in os.environ.items() if k not in hidden}, **extra}


def call(command: Sequence[Argument], failure: str, cwd: Optional[Path] = None,
         env: Optional[Mapping[str, str]] = None, show: bool = False) -> str:
    """Runs a command and returns its output, or with `show` sends that to stderr."""
    try:
        done = subprocess.run(command, cwd=cwd, env=env or environment(), text=True,
                              errors="replace", stdin=subprocess.DEVNULL,
                              stdout=sys.stderr if show else subprocess.PIPE,
                              stderr=subprocess.STDOUT)
    except FileNotFoundError as error:
        raise LabError(f"{command[0]} is missing; run selftests/install-packages test") from error
    if done.returncode:
        sys.stderr.write(done.stdout or "")
        raise LabError(failure)
    return done.stdout or ""


def main(body: Callable[[], int]) -> NoReturn:
    """Runs a command's body so that errors and signals unwind it and clean up."""
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        sys.exit(body())
    except (LabError, OSError) as error:
        say(str(error))
        sys.exit(LAB_FAILED)

# SPDX-License-Identifier: GPL-2.0-only
"""Sweeps of a kernel under the stock load: the guest that runs them, and how each is judged."""

import shlex
from pathlib import Path
from typing import Sequence

from . import build
from .cache import LAB
from .process import Argument, call

# Without PEBS the PMI lands on the instruction itself, and the kernel's unwinder starts there.
EVENT = "instructions:k"
# What the kernel's unwinders say when they go astray. check names the place, so the run goes on.
UNWINDER_WARNING = (r"WARNING: (can't (access|dereference) |missing \w+ value |stack going |"
                    r"stack recursion |unknown (\w+ base reg|\.orc_unwind)|kernel stack )")


def record(capture: str, event: str = EVENT, parts: Sequence[str] = ()) -> str:
    """The guest's shell command for one sweep.

    It takes all that runs on CPU 0: the load, idle and kernel threads. The recorder keeps to CPU 1,
    where it adds no samples of its own, and can empty the ring while the kernel is busy.
    """
    command = ["taskset", "-c", "1", "unskew", "record", "-q", "-C", "0", "-e", event, "-c",
               "100003", "-m", "256M", "-o", "/tmp/sweep.usk", "--", str(build.LOAD), *parts]
    return f"{shlex.join(command)}\ncp /tmp/sweep.usk {shlex.quote(capture)}\n"


def boot(directory: Path, script: str, options: Sequence[Argument]) -> None:
    """Runs a script of sweeps, which leaves its captures and the kernel's log in `directory`."""
    build.lab()
    call([LAB / "run", "--sweep", "1", "--smp", "2", "--console", "console.log",
          "--share", build.OUTPUT, "--allow-warning", UNWINDER_WARNING, *options,
          "--", "sh", "-ec", script],
         f"the sweep failed; see above, and {directory / 'console.log'}", cwd=directory, show=True)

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
PARTS = sorted(path.stem for path in LAB.glob("load/*.c") if path.stem != "main")
# What the kernel's unwinders say when they go astray. check names the place, so the run goes on.
UNWINDER_WARNING = (r"WARNING: (can't (access|dereference) |missing \w+ value |stack going |"
                    r"stack recursion |unknown (\w+ base reg|\.orc_unwind)|kernel stack )")
# A sweep holds up the kernel's threads for as long as the host takes, which is no fault of theirs.
PATIENCE = """for knob in /sys/module/rcupdate/parameters/rcu_cpu_stall_suppress=1 \\
    /proc/sys/kernel/soft_watchdog=0 /proc/sys/kernel/hung_task_timeout_secs=0
do [ ! -e "${knob%=*}" ] || echo "${knob#*=}" >"${knob%=*}"; done
"""


def record(capture: str, event: str = EVENT, parts: Sequence[str] = ()) -> str:
    """The guest's shell command for one sweep.

    Each new instruction is a sample, so the ring fills fast. The recorder therefore has a real-time
    priority, to run before the load does. It cannot drain the ring while it starts, so the sweep
    begins only after that. It writes to memory, because a write to the host would sleep.
    """
    load = (f"{shlex.quote(str(build.LABCTL))} sweep 1 && "
            f"exec {shlex.join([str(build.LOAD), *parts])}")
    command = ["chrt", "--reset-on-fork", "--fifo", "2", "unskew", "record", "-q", "-a",
               "-e", event, "-c", str(2**31 - 1), "-m", "256M", "--stack-size", "8k",
               "-o", "/tmp/sweep.usk", "--", "sh", "-c", load]
    return (f"{PATIENCE}{shlex.join(command)}\nlabctl sweep 0\n"
            f"cp /tmp/sweep.usk {shlex.quote(capture)}\n")


def boot(directory: Path, script: str, options: Sequence[Argument]) -> None:
    """Runs a script of sweeps, which leaves its captures and the kernel's log in `directory`."""
    build.lab()
    call([LAB / "run", "--console", "console.log", "--share", build.OUTPUT,
          "--allow-warning", UNWINDER_WARNING, *options, "--", "sh", "-ec", script],
         f"the sweep failed; see above, and {directory / 'console.log'}", cwd=directory, show=True)

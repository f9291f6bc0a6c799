# SPDX-License-Identifier: GPL-2.0-only
"""The programs that the benchmarks sample, and their recordings on this machine and in the lab."""

import os
import shlex
import subprocess
from functools import cache
from pathlib import Path

import tool
from measure import HERE, Failed, run, text

PROGRAMS = ("cpython", "cc1plus", "threaded", "clang")
HERTZ = 25000
SAMPLE_BYTES = 8600
LAB_PERF_RECORD = "perf record -q -N -B --no-bpf-event -m 4096 --call-graph dwarf"


def cc1plus(*arguments: object) -> list[object]:
    return [text("g++", "-print-prog-name=cc1plus").strip(), "-quiet", "-O2", "-o", os.devnull,
            *arguments]


def clang(*arguments: object) -> list[object]:
    """It maps libLLVM and libclang-cpp, which hold some 100 MB of code."""
    return ["clang++", "-O2", "-S", "-w", "-o", os.devnull, *arguments]


@cache
def long_running(name: str) -> list[object]:
    """One of PROGRAMS, with work for 200,000 samples or more."""
    source, heavy = HERE / "threaded.cpp", ("-O3", "-g", "-fsanitize=undefined")
    if name == "cpython":
        return [tool.WORKLOADS / "cpython", 10**7]
    if name == "threaded":
        run("g++", "-O2", "-g", "-pthread", "-o", "threaded", source)
        return ["./threaded", 10**8]
    if name == "cc1plus":
        run("g++", "-E", "-o", "threaded.ii", source)
        return cc1plus(*heavy, "threaded.ii")
    return clang(*heavy, source)


def on_host(name: str, samples: int) -> Path:
    """perf starts the command itself: behind a shell's exec, it cannot unwind through libc."""
    capture = Path(f"{name}-{samples}.data")
    command = long_running(name)
    if not capture.exists():
        # At the size limit perf ends the command, and passes its signal on.
        done = subprocess.run(
            ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", str(HERTZ),
             "--call-graph", "dwarf", "-m", "8M", f"--max-size={samples * SAMPLE_BYTES}B",
             "-o", "unfinished", "--", *map(str, command)], capture_output=True, check=False)
        if not Path("unfinished").exists():
            raise Failed(f"perf cannot record {name}:\n{done.stderr.decode(errors='replace')}")
        Path("unfinished").rename(capture)
    return capture


def in_lab(commands: dict[str, str], *options: str) -> None:
    """Runs, in one boot, each command whose file is not here yet. It is to write that in /tmp."""
    script = "".join(f"{command}\ncp /tmp/{name} unfinished; rm /tmp/{name}; mv unfinished {name}\n"
                     for name, command in commands.items() if not Path(name).exists())
    if script:
        run(tool.SELFTESTS / "lab/run", *options, "--", "sh", "-ec",
            "echo 2 >/proc/sys/kernel/kptr_restrict; export PYTHONHASHSEED=0\n" + script)


def words(command: list[object]) -> str:
    return shlex.join(map(str, command))


@cache
def lab_perf() -> str:
    """Not lab/perf, whose interpreter would take longer to start than perf does."""
    return text(tool.SELFTESTS / "lab/setup", "tools").strip() + "/usr/bin/perf"


def version(perf: str) -> str:
    return text(perf, "--version").split()[-1]


def count_samples(capture: Path) -> int:
    return text(tool.UNSKEW, "script", "--json", "-i", capture).count("\n")

# SPDX-License-Identifier: GPL-2.0-only
"""The guest instructions that a sample costs, with unskew and with perf record -z."""

import argparse
from pathlib import Path

import targets
from measure import heading, ratio, row, run
from recordings import count_samples
from tool import SELFTESTS, WORKLOADS

STACK_SIZE = 8192
PROGRAMS = {"calls": (2003, 50000), "cpython": (20011, 200)}  # period, iterations
# Instructions in the NMI and the recorder, not to be exceeded. The rest grows with the host's load.
LIMITS = {"calls": 3167 + 11853, "cpython": 3449 + 24201}
RECORDERS = {
    "unskew": f"unskew record -q --stack-size {STACK_SIZE}",
    "perf": f"perf record -q -N -B --no-bpf-event -z -m 256 --call-graph dwarf,{STACK_SIZE}",
}


def metered(name: str, program: str, iterations: int) -> str:
    """The recorder's start and end stay outside; the sleep lets it store what it has."""
    return (f"sh -c 'labctl meter >/tmp/{name}.meter; {WORKLOADS / program} {iterations}; "
            f"sleep 2; labctl meter >>/tmp/{name}.meter' >/dev/null")


def guest_script() -> str:
    lines = ["echo 2 >/proc/sys/kernel/kptr_restrict", "export PYTHONHASHSEED=0"]
    for program, (period, iterations) in PROGRAMS.items():
        lines += [metered("warm", program, 1), metered(program, program, iterations)]
        lines += [f"{command} -e cycles:upp -c {period} -o /tmp/{program}-{tool}.capture -- "
                  f"{metered(f'{program}-{tool}', program, iterations)}"
                  for tool, command in RECORDERS.items()]
    return "\n".join([*lines, "cp /tmp/*.meter /tmp/*.capture ."])


def instructions(name: str) -> list[int]:
    """In the PMI handler, in user mode, and in the rest of the kernel."""
    before, after = (line.split()[1::2] for line in Path(f"{name}.meter").read_text().splitlines())
    return [int(end) - int(start) for start, end in zip(before, after)]


def cost(program: str, tool: str) -> tuple[int, list[float]]:
    samples = count_samples(Path(f"{program}-{tool}.capture"))
    parts = [(recorded - alone) / samples for recorded, alone
             in zip(instructions(f"{program}-{tool}"), instructions(program))]
    return samples, [*parts, sum(parts)]


def bench(_: argparse.Namespace) -> None:
    run(SELFTESTS / "lab/run", "--", "sh", "-ec", guest_script())
    heading("Guest instructions a sample, in the lab (a REP string counts once): unskew / perf",
            "program", "samples", "NMI", "recorder", "rest of the kernel", "all")
    for program in PROGRAMS:
        (samples, ours), (perf_samples, perfs) = (cost(program, tool) for tool in RECORDERS)
        row(program, f"{samples} / {perf_samples}", *map(ratio, ours, perfs))
        targets.RECORDER.hold("NMI and recorder", program, sum(ours[:2]), LIMITS[program])

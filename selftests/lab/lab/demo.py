# SPDX-License-Identifier: GPL-2.0-only
"""Records one program with stock perf and with unskew, and scores both against the truth."""

import json
import shlex
import shutil

from . import build, process, tools
from .cache import BUILD, LAB
from .process import call

OUTPUT = BUILD / "demo"
WORKLOAD = shlex.join([str(BUILD / "selftests/workloads/calls"), "120000"])
PERIOD = 5003
EVENTS = [f"cycles:u{'p' * precise}" for precise in range(4)]


def record() -> None:
    # Reading the kernel's symbols would take perf longer than the recording does.
    script = ["echo 2 >/proc/sys/kernel/kptr_restrict"]
    for precise, event in enumerate(EVENTS):
        sampling = f"-q -e {event} -c {PERIOD}"
        script += [f"perf record {sampling} --call-graph dwarf -N --no-bpf-event -m 32M "
                   f"-o {precise}.data {WORKLOAD} >/dev/null",
                   f"unskew record {sampling} -o {precise}.usk -- {WORKLOAD} >/dev/null"]
    process.say(f"recording {WORKLOAD} with perf and with unskew; this takes about a minute")
    call([LAB / "run", "--truth", "truth.jsonl", "--", "sh", "-ec", "\n".join(script)],
         "the recordings failed; see above", cwd=OUTPUT, show=True)


def save(name: str, *command: process.Argument) -> None:
    """Keeps a command's standard output. Status 3 is a result, which the table shows."""
    call(["sh", "-c", '"$@" >"$0" || [ $? = 3 ]', name, *command],
         f"cannot write {OUTPUT / name}; see above", cwd=OUTPUT)


def score(capture: str, method: str, *options: str) -> str:
    save(f"{capture}.json", build.UNSKEW, "check", "-i", capture, "--truth", "truth.jsonl",
         "--json", *options)
    counts = json.loads((OUTPUT / f"{capture}.json").read_text())["methods"][method]
    total = counts["right"] + counts["short"] + counts["wrong"]
    if not total:
        raise process.LabError(f"no sample in {OUTPUT / capture} is in the truth")
    return f"{total:8} {counts['short']:6} {counts['wrong']:6} {counts['wrong'] / total:7.1%}"


def main() -> int:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    record()

    columns = f"{'samples':>8} {'short':>6} {'wrong':>6} {'':7}"
    table = [f"{'':20}{'stock perf':^30}  {'unskew':^30}",
             f"{'precise  event':20}{columns}  {columns}"]
    for precise, event in enumerate(EVENTS):
        save(f"{precise}.txt", tools.program("perf"), "script", "-i", f"{precise}.data",
             "-F", "tid,time,ip", "--ns", "--no-inline")
        perf = score(f"{precise}.data", "perf", "--perf-script", f"{precise}.txt")
        table.append(f"{precise:7}  {event:11}{perf}  {score(f'{precise}.usk', 'best')}")
    print(*(row.rstrip() for row in table), sep="\n")
    print(f"\nStacks against the truth, on an emulated Skylake PMU. The captures are in {OUTPUT}.")
    return 0


process.main(main)

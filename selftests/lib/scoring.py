# SPDX-License-Identifier: GPL-2.0-only
"""Makes many recordings in one boot of the lab, and scores each against the truth.

UNSKEW_SAMPLES sets the least number of samples in a recording: the manual's figures use 10000.
"""

import json
import math
import os
import re
import shlex
import unittest
from functools import cached_property
from pathlib import Path
from typing import Optional

import guest
import tap
import tool

SAMPLES = int(os.environ.get("UNSKEW_SAMPLES", "500"))
FULL_SIZE = SAMPLES >= 10000
REGISTERS = "ax bx cx dx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15".split()

# A workload's period, and a lower bound on the cycles of one iteration.
PACE = {"calls": (1009, 66), "fibonacci": (1009, 5000), "hypot": (1009, 190), "tree": (1009, 480),
        "cpython": (10007, 80000),
        "syscalls": (20011 * guest.KERNEL_COST, 60000 * guest.KERNEL_COST)}


def paced(workload: str, period: int = 0, samples: int = SAMPLES) -> str:
    """The period and the command that give at least so many samples."""
    usual, cycles = PACE[workload.split("-")[0]]
    period = period or usual
    return f"-c {period} -- {tool.WORKLOADS / workload} {samples * period // cycles + 1}"


def allowed_misses(total: int, percent: float) -> float:
    """A small run may miss by chance, so it is allowed four standard deviations and two samples."""
    allowed = total * (1 - percent / 100)
    return allowed if FULL_SIZE or not allowed else allowed + 4 * math.sqrt(allowed) + 2


def place(registers: tool.Json) -> tuple[str, ...]:
    return tuple(registers[name] for name in ("ip", *REGISTERS))


def against_truth(capture: Path, truth: Path, *options: object) -> tool.Json:
    """The output of check --truth, even if an exact stack is wrong."""
    done = tool.unskew("check", "--json", "-i", capture, "--truth", truth, *options, status=None)
    assert done.returncode in (0, 3), done.stderr
    score: tool.Json = json.loads(done.stdout)
    return score


class Recording:
    def __init__(self, name: str, capture: Path) -> None:
        self.name = name
        self.capture = capture
        self.truth = capture.with_suffix(".truth")
        self.perf_script: Optional[Path] = None

    @cached_property
    def samples(self) -> list[tool.Json]:
        return tool.samples(self.capture)

    @cached_property
    def score(self) -> tool.Json:
        extra = ["--perf-script", self.perf_script] if self.perf_script else []
        score = against_truth(self.capture, self.truth, *extra)
        shares = [f"{name} {100 * method['right'] / score['samples']:.2f}%"
                  for name, method in score["methods"].items() if method["right"]]
        best = score["methods"]["best"]
        tap.note(f"{self.name}: {score['samples']} samples; right: {', '.join(shares)}; "
                 f"exact {100 * best['exact'] / score['samples']:.2f}%, "
                 f"{best['exact_wrong']} exact but wrong")
        return score

    def method(self, name: str = "best") -> tool.Json:
        result: tool.Json = self.score["methods"][name]
        return result

    def inside(self, function: str) -> list[tool.Json]:
        """The samples that have a frame of this function."""
        return [sample for sample in self.samples if function in tool.symbols(sample)]

    def recurring_windows(self) -> set[tuple[str, ...]]:
        """The registers of each window that comes back to them under other callers."""
        def user_part(stack: list[str]) -> list[str]:
            return [address for address in stack if not int(address, 16) >> 63]

        found = set()
        for line in map(json.loads, self.truth.read_text().splitlines()):
            before, after = line["pebs"], line["user"] or line["pmi"]
            if (before and user_part(before["stack"]) != user_part(line["pmi"]["stack"])
                    and place(before) == place(after)):
                found.add(place(before))
        return found

    def falsely_exact(self) -> list[int]:
        """The numbers of the wrong `exact` samples, but for those whose own registers recurred.

        A count of cycles cannot tell such a window from an empty one.
        """
        if not self.method()["exact_wrong"]:
            return []
        text = tool.unskew("check", "-v", "-i", self.capture, "--truth", self.truth,
                           status=3).stdout
        wrong = [self.samples[int(number) - 1]
                 for number in re.findall(r"(?m)sample (\d+) is wrong:$", text)]
        exact = [sample for sample in wrong if sample["verdict"] == "exact"]
        assert len(exact) == self.method()["exact_wrong"]
        recurring = self.recurring_windows()
        return [sample["sample"] for sample in exact
                if sample["proof"] != "empty-window" or place(sample["pebs"]) not in recurring]

    def misses(self) -> str:
        return tool.unskew("check", "-v", "-i", self.capture, "--truth", self.truth,
                           status=None).stdout[:6000]


class Boot:
    def __init__(self, name: str, *lab_options: str) -> None:
        self.directory = Path(name).resolve()
        self.lab_options = lab_options
        self.script = ["set -e"]
        self.messages = ""
        self.recordings: dict[str, Recording] = {}

    def __getitem__(self, name: str) -> Recording:
        return self.recordings[name]

    def shell(self, line: str) -> None:
        self.script.append(line)

    def add(self, name: str, suffix: str, command: str) -> None:
        capture = self.directory / (re.sub(r"[^\w-]", "_", name) + suffix)
        self.recordings[name] = Recording(name, capture)
        self.shell(command.replace("CAPTURE", shlex.quote(capture.name)) + " >/dev/null")

    def record(self, name: str, arguments: str, prefix: str = "") -> None:
        self.add(name, ".usk", f"{prefix} unskew record -q -o CAPTURE {arguments}")

    def perf_record(self, name: str, arguments: str) -> None:
        # With the kernel's symbols hidden, perf starts seconds sooner.
        self.shell("echo 2 >/proc/sys/kernel/kptr_restrict")
        self.add(name, ".data", "perf record -q --no-bpf-event -N --buildid-mmap -m 2048 "
                 f"-o CAPTURE {arguments}")

    def run(self) -> "Boot":
        self.directory.mkdir()
        (self.directory / "guest.sh").write_text("\n".join(self.script) + "\n")
        self.messages = guest.run(["--truth", "truth", "--share", tool.WORKLOADS,
                                   *self.lab_options], "sh", "guest.sh", cwd=self.directory).stderr
        self._split_truth()
        for recording in self.recordings.values():
            if recording.capture.suffix == ".data":
                recording.perf_script = recording.capture.with_suffix(".txt")
                recording.perf_script.write_text(tool.run(
                    tool.SELFTESTS / "lab/perf", "script", "-i", recording.capture, "-F",
                    "tid,time,ip", "--ns", "--no-inline", "--max-stack", 4096).stdout)
        return self

    def _split_truth(self) -> None:
        """Gives each recording the part of the truth around its own, which is quicker to read."""
        counts = [tool.unskew("script", "--stacks", "kernel", "-i", recording.capture)
                  .stdout.count("\n\n") for recording in self.recordings.values()]
        lines = (self.directory / "truth").read_bytes().splitlines(keepends=True)
        slack, start = max(len(lines) - sum(counts), 0), 0
        for recording, count in zip(self.recordings.values(), counts):
            recording.truth.write_bytes(b"".join(lines[start:start + count + slack]))
            start += count


class ScoredCase(unittest.TestCase):
    def assert_share(self, count: int, recording: Recording, percent: float) -> None:
        total = recording.score["samples"]
        needed = math.ceil(total - allowed_misses(total, percent))
        if count < needed:
            self.fail(f"{recording.misses()}\n{recording.name}: {count} of {total} is below "
                      f"{needed}, which is {percent}% less the allowance for chance")

    def assert_honest(self, recording: Recording) -> None:
        """Every sample has the true registers, and no wrong stack is called exact."""
        score = recording.score
        self.assertGreater(score["samples"], 0)
        wrong = recording.falsely_exact()
        if score["unmatched"] or score["wrong_registers"] or wrong:
            self.fail(f"{recording.misses()}\n{recording.name}: {score['unmatched']} unmatched, "
                      f"{score['wrong_registers']} with a wrong register; exact but wrong: {wrong}")

    def assert_right(self, recording: Recording, percent: float, method: str = "best") -> None:
        self.assert_honest(recording)
        self.assert_share(recording.method(method)["right"], recording, percent)

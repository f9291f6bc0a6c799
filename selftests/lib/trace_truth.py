# SPDX-License-Identifier: GPL-2.0-only
"""Scores synthesized samples against the lab's --trace-truth."""

import bisect
import json
import re
import subprocess
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Iterable, Iterator

import tool

Span = tuple[int, int]  # a CPU and a span_id

LEAF_END = '"source":"sample"}'
CPU = re.compile(r'"cpu":(\d+)')
PLACE = re.compile(r'"span_id":(\d+),"branch":(\d+)')
END = re.compile(r'"end":"([^"]+)"')


def digest(callers: Iterable[int]) -> int:
    total = 0
    for address in callers:
        total = (total * 1000003 + address % 4096 + 1) % 2**52
    return total


@lru_cache(maxsize=1 << 12)
def _callers(text: str) -> tuple[list[tool.Json], int]:
    """The frames after the first, and their digest. They are most of a line, and seldom change."""
    frames = json.loads(f"[{text.removeprefix(',').rstrip().removesuffix('}')}")
    return frames, digest(int(frame["ip"], 16) for frame in frames)


def _lines(capture: Path, *options: str) -> Iterator[tuple[str, str]]:
    """Each synthesized sample's JSON, up to the end of its first frame and from there on."""
    with subprocess.Popen([tool.UNSKEW, "script", "-q", "--json", "-i", capture, *options],
                          stdout=subprocess.PIPE, text=True, pipesize=1 << 20) as child:
        assert child.stdout
        for line in child.stdout:
            if '"synthesized":' in line:
                middle = line.index(LEAF_END) + len(LEAF_END)
                yield line[:middle], line[middle:]
    assert child.returncode == 0


def synthesized(capture: Path, *options: str, comm: str = "") -> Iterator[tool.Json]:
    """The synthesized samples of one command, or of all. Each gains `callers`, a digest."""
    for head, tail in _lines(capture, *options):
        if comm and f'"comm":"{comm}"' not in head:
            continue
        sample = json.loads(head + "]}")
        frames, sample["callers"] = _callers(tail)
        sample["stack"] += frames
        yield sample


def _place(head: str, tail: str) -> tool.Json:
    """Only what a grade needs, in a fraction of the time that json.loads() takes."""
    cpu, place, end = CPU.search(head), PLACE.search(head), END.search(head)
    assert cpu and place and end, head
    return {"cpu": int(cpu[1]), "span_id": int(place[1]), "branch": int(place[2]), "end": end[1],
            "callers": _callers(tail)[1]}


class TraceTruth:
    """Most of its millions of lines are never asked for, so a span is parsed on first use."""

    def __init__(self, path: Path) -> None:
        self.text = path.read_bytes()
        self.extents: dict[Span, tuple[int, int]] = {}
        self.parsed: dict[Span, tuple[list[int], list[int]]] = {}
        last: dict[int, tuple[Span, int]] = {}
        for first_line in re.finditer(rb',"branch":0,', self.text):
            start = self.text.rfind(b"\n", 0, first_line.start()) + 1
            cpu, span_id = map(int, re.findall(rb"\d+", self.text[start:first_line.start()]))
            if cpu in last:
                previous, its_start = last[cpu]
                self.extents[previous] = its_start, start
            last[cpu] = (cpu, span_id), start
        self.extents.update((span, (start, len(self.text))) for span, start in last.values())

    def _lines_of(self, span: Span) -> list[bytes]:
        start, end = self.extents[span]
        prefix = b'{"cpu":%d,"span_id":%d,' % span
        return [line for line in self.text[start:end].splitlines(True) if line.startswith(prefix)]

    def write_part(self, path: Path, spans: Iterable[Span]) -> None:
        path.write_bytes(b"".join(line for span in sorted(spans) for line in self._lines_of(span)))

    def grade(self, sample: tool.Json) -> str:
        """right or wrong; unknown if it ends early, and unplaced if the truth lacks its span."""
        span = sample["cpu"], sample["span_id"]
        if sample["end"] != "root":
            return "unknown"
        if span not in self.extents:
            return "unplaced"
        if span not in self.parsed:
            found = re.findall(rb'"branch":(\d+),"callers":(\d+)', b"".join(self._lines_of(span)))
            self.parsed[span] = [int(each[0]) for each in found], [int(each[1]) for each in found]
        branches, callers = self.parsed[span]
        true = callers[bisect.bisect_right(branches, sample["branch"]) - 1]
        return "right" if sample["callers"] == true else "wrong"

    def score(self, capture: Path, *options: str) -> Counter[str]:
        return Counter(self.grade(_place(*line)) for line in _lines(capture, *options))

    def score_perf(self, text: str) -> Counter[str]:
        """perf does not say where in the trace a sample is, so any stack that occurred passes."""
        occurred = set(map(int, set(re.findall(rb'"callers":(\d+)', self.text))))
        stacks = [[int(line.split()[0], 16) for line in block.splitlines() if line.strip()]
                  for block in text.split("\n\n")]
        return Counter("right" if digest(stack[1:]) in occurred and len(stack) > 1 else "wrong"
                       for stack in stacks if stack)

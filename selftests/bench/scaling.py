# SPDX-License-Identifier: GPL-2.0-only
"""Files that are large in one way each, at two sizes, to show that no cost outgrows its input."""

import argparse
import random
import shutil
from pathlib import Path
from typing import Callable

import targets
from measure import RATIOS, best, heading, ratios, row, run
from perf_data import BASE, PID, PerfData, after_calls, code_segments, symbol_addresses
from tool import UNSKEW, WORKLOADS

ARENA = 0x10000000
PAGE = 4096


def mappings(count: int) -> PerfData:
    """Each lies below the last, as mmap() hands them out."""
    data = PerfData()
    for index in range(count):
        address = ARENA + 2 * PAGE * (count - index)
        data.mapping(b"//anon", address, PAGE)
        if index % 10 == 0:
            data.sample(address)
    return data


def forks(count: int) -> PerfData:
    data = mappings(10000)
    for child in range(PID + 1, PID + 1 + count):
        data.fork(child)
        data.sample(ARENA + 2 * PAGE, pid=child)
        data.exit(child)
    return data


def libraries(count: int) -> PerfData:
    """Each is a file of its own, is sampled, and is called from the one before through its PLT."""
    Path("library.c").write_text("int step(int); int work(int x) { return step(x) + 1; }\n"
                                 "int step(int x) { return x * x; }\n")
    run("gcc", "-O2", "-shared", "-fPIC", "-Wl,--build-id=none", "-o", "library.so", "library.c")
    [(start, size, offset)] = code_segments("library.so")
    step, [back] = symbol_addresses("library.so")["step"], after_calls("library.so", "work")
    shutil.rmtree("libraries", ignore_errors=True)
    Path("libraries").mkdir()
    data = PerfData()
    for index in range(count):
        path = Path(shutil.copy("library.so", f"libraries/{index}.so")).resolve()
        data.mapping(bytes(path), BASE + (index << 20) + start, size, offset)
    for index in range(count):
        data.sample(step + (index << 20), [back + (max(index - 1, 0) << 20)])
    return data


def map_lines(count: int) -> PerfData:
    Path(f"perf-{PID}.map").write_text("".join(
        f"{ARENA + 64 * index:x} 40 function_{index}\n" for index in range(count)))
    data = PerfData()
    data.mapping(b"//anon", ARENA, 64 * count)
    for index in range(0, count, 10):
        data.sample(ARENA + 64 * index)
    return data


def stacks(count: int) -> PerfData:
    """Each is 60 frames deep, drawn at random, so that only their outermost few are shared."""
    program, chance = WORKLOADS / "tree-fp", random.Random(1)
    places = [address + 1 for name, address in symbol_addresses(program).items()
              if BASE + 0x1000 <= address < BASE + sum(code_segments(program)[0][:2])]
    data = PerfData()
    data.map(program)
    for index in range(count):
        chain = chance.choices(places, k=60)
        data.sample(chain[0], chain=chain)
        if index % 10000 == 0:
            data.end_round()
    return data


CASES: dict[str, tuple[Callable[[int], PerfData], int, tuple[str, ...]]] = {
    "mappings": (mappings, 500000, ()),
    "forks, with 10,000 mappings": (forks, 100000, ()),
    "libraries": (libraries, 10000, ()),
    "lines of a perf map": (map_lines, 1000000, ("--binaries", ".")),
    "distinct stacks": (stacks, 1000000, ("--stacks", "naive")),
}


def bench(_: argparse.Namespace) -> None:
    heading("Folded stacks of made-up files / of ones a tenth as large", "what there is much of",
            "how many", *RATIOS)
    for name, (make, count, options) in CASES.items():
        small, large = (best(UNSKEW, "export", "--to", "folded", *options, "-i",
                             make(size).write("scaling.data")) for size in (count // 10, count))
        row(name, f"{count:,}", *ratios(large, small))
        targets.SCALING.hold("CPU", name, large.seconds / small.seconds, 12)
        targets.SCALING.hold("memory", name, large.megabytes / small.megabytes, 12)
    # The last file has the most stacks.
    targets.SCALING.hold("MB", name, large.megabytes, 1000)
    page = run(UNSKEW, "report", "--html", "page.html", *options, "-i", "scaling.data")
    size = Path("page.html").stat().st_size / 1e6
    print(f"\nThe flame page of the last has {size:.1f} MB, and takes {page.seconds:.1f} s and "
          f"{page.megabytes:.0f} MB.")
    targets.SCALING.hold("MB of the page", name, size, 10)
    Path("scaling.data").unlink()
    shutil.rmtree("libraries")

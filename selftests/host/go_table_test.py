# SPDX-License-Identifier: GPL-2.0-only
"""Go's table of functions, held against the runtime's own traceback and the linker's CFI.

$UNSKEW_GO names another toolchain than the one on the PATH.
"""

import os
import random
import re
import shutil
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData, code_segments

GO = os.environ.get("UNSKEW_GO", "go")
SOURCE = """package main

import "runtime"

//go:noinline
func leaf() int {
    var pcs [16]uintptr
    frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
    for frame, _ := frames.Next(); frame.Function != "runtime.goexit"; frame, _ = frames.Next() {
        println(frame.PC+1-frame.Entry, frame.Func == nil, frame.Function, frame.File, frame.Line)
    }
    return len(pcs)
}

func inner() int  { return leaf() + 1 }
func middle() int { return inner() * 3 }

//go:noinline
func coldStart() int { return middle() + 1 }
func main()          { coldStart() }
"""
EXTERNAL = "-ldflags=-linkmode=external"
BUILDS = {"plain": [], "pie": ["-buildmode=pie"], "external": [EXTERNAL],
          "lld": ["-buildmode=pie", f"{EXTERNAL} -extldflags=-fuse-ld=lld"]}


def setUpModule():
    if not shutil.which(GO):
        raise unittest.SkipTest("Go is not installed")
    Path("main.go").write_text(SOURCE)
    Path("cgo.go").write_text('package main\nimport "C"\n')
    environment = {"HOME": str(Path.cwd()), **os.environ, "CGO_ENABLED": "1", "CC": "gcc"}
    for name, options in BUILDS.items():
        tool.run(GO, "build", *options, "-o", name, "main.go",
                 *(["cgo.go"] if "external" in str(options) else []), env=environment)
        tool.run("strip", "-o", f"{name}-stripped", name)


def traceback(program):
    """The runtime's frames, and the return addresses of those that are not inlined."""
    starts = {line.split()[-1]: int(line.split()[0], 16)
              for line in tool.run("nm", "--defined-only", program).stdout.splitlines()}
    frames, addresses, offset = [], [], None
    for line in tool.run(f"./{program}").stderr.splitlines():
        at, inlined, name, file, number = line.split()
        frames.append((name, file, int(number), inlined == "true"))
        offset = offset or int(at)
        if inlined == "false":
            addresses.append(starts[name] + offset)
            offset = None
    return frames, addresses


def stack_of(program, addresses):
    """The words from SP up, at the first of these return addresses, by .debug_frame."""
    text = tool.run("readelf", "--debug-dump=frames-interp", program).stdout
    rows = sorted((int(at, 16), int(size)) for at, size in
                  re.findall(r"^(\w{16}) rsp\+(\d+)", text, re.MULTILINE))
    words = []
    for address, caller in zip(addresses, addresses[1:]):
        size = [size for at, size in rows if at < address][-1]
        words += [0] * (size // 8 - 1) + [caller]
    return words


def decode(program, ip, stack):
    data = PerfData()
    for address, size, offset in code_segments(program):
        data.mapping(bytes(Path(program).resolve()), address, size, offset)
    data.sample(ip, stack)
    return tool.samples(data.write(), "--inline")[0]


class GoTable(unittest.TestCase):
    def test_names_lines_and_frame_sizes_stripped_or_not(self):
        for build in BUILDS:
            frames, addresses = traceback(build)
            self.assertEqual([frame[0] for frame in frames if frame[3]],
                             ["runtime.Callers", "main.inner", "main.middle"])
            stack = stack_of(build, addresses)
            for program in (build, f"{build}-stripped"):
                with self.subTest(program):
                    found = decode(program, addresses[0] - 5, stack)["stack"]
                    self.assertEqual([(frame["symbol"], frame["file"], frame["line"],
                                       "inline" in frame) for frame in found], frames)
                    self.assertEqual({frame["source"] for frame in found}, {"sample", "cfi"})

    def test_assembly_has_one_name(self):
        start = next(iter(tool.instructions("plain", "runtime.memmove")))
        goexit = next(iter(tool.instructions("plain", "runtime.goexit.abi0")))
        for program in ("plain", "plain-stripped"):
            self.assertEqual([tool.symbols(decode(program, ip, []))[0] for ip in (start, goexit)],
                             ["runtime.memmove", "runtime.goexit"])

    def test_a_damaged_table_does_no_harm(self):
        _, addresses = traceback("plain")
        offset, size = (int(number, 16) for number in re.findall(
            r"\.gopclntab +\w+ +\w+ (\w+) (\w+)",
            tool.run("readelf", "-SW", "plain-stripped").stdout)[0])
        for seed in range(8):
            image, chance = bytearray(Path("plain-stripped").read_bytes()), random.Random(seed)
            for _ in range(size >> seed + 2):
                image[offset + chance.randrange(72, size)] = chance.randrange(256)
            Path("damaged").write_bytes(image)
            self.assertEqual(decode("damaged", addresses[0] - 5, [0] * 64)["stack"][0]["ip"],
                             hex(addresses[0] - 5))


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""hotspot's parser and samply show the stacks of export --to perf as unskew gave them."""

import json
import shutil
import struct
import unittest
from pathlib import Path

import host_perf
import runtimes
import tap
import tool

KERNEL = tool.SELFTESTS / "formats/version-1-kernel.usk"
PROGRAM = tool.WORKLOADS / "everyday"
# What hotspot's parser calls its records.
LOCATION, SYMBOL, STRING, SAMPLE = 3, 4, 5, 13


def exported(capture):
    tool.unskew("export", "-i", capture, "--to", "perf", "-o", "exported.data")
    return tool.samples(capture)


def recorded(*command):
    return host_perf.record("perf.data", "-e", "cpu-clock:u", "-F", 4000, "--call-graph", "dwarf",
                            *command)


def captures():
    yield recorded(PROGRAM, 30)
    yield recorded("/usr/bin/python3", "-c", "import json; [json.dumps([n]) for n in range(40000)]")
    yield KERNEL


def hotspot_records():
    found = [*Path("/usr/lib").glob("*/libexec/hotspot-perfparser"),
             *filter(None, [shutil.which("hotspot-perfparser")])]
    if not found:
        raise unittest.SkipTest("hotspot is not installed")
    tool.run(found[0], "--input", "exported.data", "--output", "stream", "--max-frames", -1,
             env=host_perf.ENVIRONMENT)
    stream, at = Path("stream").read_bytes(), len("QPERFSTREAM") + 5
    while at < len(stream):
        [size] = struct.unpack_from("<I", stream, at)
        yield stream[at + 4], stream[at + 5:at + 4 + size]
        at += 4 + size


def hotspot_samples():
    """Each frame's address and binary. A frame's parents are its function and what inlined that."""
    locations, binaries, strings, samples = {}, {}, {-1: None}, []
    for kind, body in hotspot_records():
        [number] = struct.unpack_from(">i", body) if len(body) >= 4 else [None]
        if kind == STRING:
            strings[number] = body[8:].decode()
        elif kind == LOCATION:
            locations[number] = struct.unpack_from(">Q", body, 4)[0], \
                struct.unpack_from(">i", body, len(body) - 4)[0]
        elif kind == SYMBOL:
            binaries[number] = struct.unpack_from(">i", body, 8)[0]
        elif kind == SAMPLE:
            tid, time, count = struct.unpack_from(">4xIQ4xI", body)
            samples.append((tid, time, struct.unpack_from(f">{count}i", body, 24)))

    def binary(number):
        while number not in binaries and locations[number][1] >= 0:
            number = locations[number][1]
        return strings[binaries.get(number, -1)]

    def less_echo(frames):
        """Version 1.3 repeats a kernel sample's IP ahead of the user frames, for perf too."""
        first_user = next((n for n, (ip, _) in enumerate(frames) if not ip >> 63), 0)
        if first_user > 1 and frames[first_user - 1] == frames[0]:
            del frames[first_user - 1]
        return frames

    return sorted((tid, time, less_echo([(locations[each][0], binary(each)) for each in frames]))
                  for tid, time, frames in samples)


def samply_threads():
    """Each frame's offset in its page and its binary, by thread. A caller's is one byte back."""
    samply = shutil.which("samply") or runtimes.from_conda("samply=0.13") / "bin/samply"
    tool.run(samply, "import", "--save-only", "-o", "profile.json", "exported.data")
    profile = json.loads(Path("profile.json").read_text())

    def frames(thread, stack):
        while stack is not None:
            frame = thread["stackTable"]["frame"][stack]
            resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
            library = (profile["libs"][thread["resourceTable"]["lib"][resource]]
                       if resource >= 0 else {"name": None})
            yield thread["frameTable"]["address"][frame] % 4096, library["name"]
            stack = thread["stackTable"]["prefix"][stack]

    return {int(thread["tid"]): [list(frames(thread, top)) for top in thread["samples"]["stack"]]
            for thread in profile["threads"] if thread["samples"]["length"]}


def is_here(frame):
    """Whether the readers can know its binary: the kept capture's are of another machine."""
    return frame["dso"] and Path(frame["dso"]).is_absolute() and Path(frame["dso"]).exists()


class Readers(unittest.TestCase):
    def test_hotspot_finds_each_frame_in_its_binary(self):
        for capture in captures():
            ours = sorted(exported(capture), key=lambda sample: (sample["tid"], sample["time"]))
            theirs = hotspot_samples()
            self.assertGreater(len(ours), 20)
            self.assertEqual(
                [(tid, time, [ip for ip, _ in frames]) for tid, time, frames in theirs],
                [(sample["tid"], sample["time"],
                  [int(frame.get("ip", "800"), 16) for frame in sample["stack"]])
                 for sample in ours])
            for (_, _, frames), sample in zip(theirs, ours) if capture != KERNEL else ():
                for (_, binary), frame in zip(frames, sample["stack"]):
                    if is_here(frame):
                        self.assertEqual(binary, Path(frame["dso"]).name)

    def test_samply_finds_each_frame_in_its_binary(self):
        for capture in captures():
            ours = exported(capture)
            theirs = samply_threads()
            self.assertGreater(len(ours), 20)
            self.assertEqual(sum(map(len, theirs.values())), len(ours))
            for sample in ours:
                frames = theirs[sample["tid"]].pop(0)
                self.assertEqual(len(frames), len(sample["stack"]))
                for depth, ((offset, binary), frame) in enumerate(zip(frames, sample["stack"])):
                    if frame.get("dso") == "[kernel.kallsyms]" or (
                            capture != KERNEL and is_here(frame)):
                        self.assertEqual((offset, binary), (
                            (int(frame["ip"], 16) - bool(depth)) % 4096, Path(frame["dso"]).name))

    def test_perf_is_told_where_the_kernel_was(self):
        samples = exported(KERNEL)
        [line] = [line for line in host_perf.perf("script", "-i", "exported.data", "-G",
                                                  "--show-mmap-events").splitlines()
                  if "MMAP" in line and "kallsyms" in line][:1]
        self.assertRegex(line, r"\[(0xffffffff\w{8})\(\w+\) @ \1\]: x \[kernel.kallsyms\]_stext$")
        self.assertIn("[kernel.kallsyms]", {sample["stack"][0]["dso"] for sample in samples})


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""What an export holds, as a reader of it finds that."""

import random
import unittest
from collections import Counter
from pathlib import Path

import host_perf
import tap
import tool
from perf_data import PID, PerfData

CAPTURE = tool.SELFTESTS / "formats/version-1.usk"
PAGE, MODULES = 4096, 0xffffffffc0000000


def places(samples):
    return Counter((sample["comm"], *((frame["ip"], frame["dso"]) for frame in sample["stack"]))
                   for sample in samples)


def exported(capture, *options):
    done = tool.unskew("export", "-i", capture, "--to", "perf", "-o", "exported.data", *options)
    return tool.samples("exported.data", "--stacks", "fp"), done.stderr


class PerfExport(unittest.TestCase):
    def test_samples_made_from_the_trace_keep_their_thread_and_mappings(self):
        samples = tool.samples(CAPTURE, "--itrace=i10")
        self.assertGreater(sum("synthesized" in sample for sample in samples), 1000)
        self.assertEqual(places(exported(CAPTURE, "--itrace=i10")[0]), places(samples))

    def test_they_keep_their_mappings_in_the_raw_output_too(self):
        samples = tool.samples(CAPTURE, "--itrace=i1000", "--raw")
        self.assertTrue(any("synthesized" in sample for sample in samples))
        for sample in samples:
            self.assertIn(sample["stack"][0]["dso"], [each["path"] for each in sample["mappings"]])

    def test_a_stack_too_deep_for_a_record_is_cut_with_a_warning(self):
        data = PerfData()
        data.mapping(b"//anon", 0x10000, 0x1000)
        data.sample(0x10000, chain=[0x10000] * 5000)
        [sample], warnings = exported(data.write(), "--stacks", "fp")
        self.assertEqual(len(sample["stack"]), 4000)
        self.assertIn("1 stacks were cut", warnings)


def new_mappings(data, count):
    for number in range(1, count + 1):
        data.mapping(b"/absent/%d" % number, number * PAGE, PAGE)
        data.sample(number * PAGE)


def new_children(data, count):
    for number in range(1, count + 1):
        data.mapping(b"/absent/%d" % number, number * PAGE, PAGE)
    for number in range(1, count + 1):
        data.fork(PID + number)
        data.sample(number * PAGE, pid=PID + number)


def new_modules(data, count):
    for number in range(count):
        data.mapping(b"/absent/m%d.ko" % number, MODULES + number * PAGE, PAGE, pid=2**32 - 1)
        data.sample(PAGE)


class Mappings(unittest.TestCase):
    def test_ten_times_as_many_make_a_file_ten_times_as_large(self):
        for add in (new_mappings, new_children, new_modules):
            sizes = []
            for count in (100, 1000):
                data = PerfData()
                add(data, count)
                self.assertEqual(places(exported(data.write())[0]),
                                 places(tool.samples("perf.data")))
                sizes.append(Path("exported.data").stat().st_size)
            self.assertLess(sizes[1], 11 * sizes[0], add.__name__)

    def test_perf_finds_the_latest_of_those_that_overlap(self):
        chance, data, pids = random.Random(1), PerfData(), [PID]
        data.mapping(b"/absent/all", PAGE, 80 * PAGE)
        for step in range(1, 3000):
            pid = chance.choice(pids)
            if step % 600 == 0:
                data.fork(PID + step, parent=pid)
                pids.append(PID + step)
            elif step % 4 == 0:
                data.mapping(b"/absent/%d" % chance.randrange(5), chance.randrange(1, 60) * PAGE,
                             chance.choice((1, 2, 9)) * PAGE, pid=pid)
            else:
                chain = [chance.randrange(1, 60) * PAGE + 8 for _ in range(3)]
                data.sample(chain[0], chain=chain, pid=pid)
        ours = tool.samples(data.write(), "--stacks", "fp")
        self.assertEqual(places(exported("perf.data", "--stacks", "fp")[0]), places(ours))
        self.assertEqual(
            host_perf.perf("script", "-i", "exported.data", "-F", "ip,dso").split()[1::2],
            [f"({frame['dso']})" for sample in ours for frame in sample["stack"]])


tap.main()

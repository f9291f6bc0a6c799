# SPDX-License-Identifier: GPL-2.0-only
"""What an export holds, as a reader of it finds that."""

import unittest
from collections import Counter

import tap
import tool
from perf_data import PerfData

CAPTURE = tool.SELFTESTS / "formats/version-1.usk"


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
        for sample in tool.samples(CAPTURE, "--itrace=i1000", "--raw"):
            self.assertIn(sample["stack"][0]["dso"], [each["path"] for each in sample["mappings"]])

    def test_a_stack_too_deep_for_a_record_is_cut_with_a_warning(self):
        data = PerfData()
        data.mapping(b"//anon", 0x10000, 0x1000)
        data.sample(0x10000, chain=[0x10000] * 5000)
        [sample], warnings = exported(data.write(), "--stacks", "fp")
        self.assertEqual(len(sample["stack"]), 4000)
        self.assertIn("1 stacks were cut", warnings)


tap.main()

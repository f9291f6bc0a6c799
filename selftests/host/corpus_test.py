# SPDX-License-Identifier: GPL-2.0-only
"""Public perf.data files from real machines, in the directory that UNSKEW_CORPUS names."""

import csv
import os
import re
import unittest
from collections import Counter
from pathlib import Path

import tap
import tool

CORPUS = Path(os.environ.get("UNSKEW_CORPUS", ""))
PERF = tool.SELFTESTS / "lab/perf"


@unittest.skipUnless(os.environ.get("UNSKEW_CORPUS"), "UNSKEW_CORPUS is not set")
class Corpus(unittest.TestCase):
    def setUp(self):
        with (CORPUS / "INDEX.tsv").open() as index:
            self.counts = {CORPUS / row["file"]: int(row["samples"])
                           for row in csv.DictReader(index, delimiter="\t")}

    def test_sample_counts(self):
        self.assertEqual({path: len(tool.samples(path)) for path in self.counts}, self.counts)

    def test_ips_and_times_agree_with_perf(self):
        compared = 0
        for path, count in self.counts.items():
            text = tool.run(PERF, "script", "-f", "-G", "--no-itrace", "--ns", "-F", "time,ip",
                            "-i", path, status=None).stdout
            theirs = Counter((int(seconds + nanoseconds), int(ip, 16)) for seconds, nanoseconds, ip
                             in re.findall(r"(?m)^ *(\d+)\.(\d{9}): +(\w+)", text))
            if sum(theirs.values()) < count:
                tap.note(f"perf reads {sum(theirs.values())} of {count} samples in {path.name}")
            ours = Counter((sample["time"], int(sample["ip"], 16)) for sample in tool.samples(path))
            self.assertEqual(theirs - ours, Counter(), path.name)
            compared += sum(theirs.values())
        self.assertGreater(compared, sum(self.counts.values()) / 2)

    def test_traces_parse_packet_for_packet_and_their_binaries_are_said_to_be_missing(self):
        traces = [path for path in self.counts if "intel_pt" in path.name]
        self.assertTrue(traces)
        for path in traces:
            dump = tool.run(PERF, "report", "-f", "-D", "-i", path, status=None).stdout
            packets = re.findall(r"(?m)^\.  [0-9a-f]{8}: (?: [0-9a-f]{2})+ +([A-Z][\w.]+)", dump)
            warnings = tool.unskew("report", "-i", path).stderr
            count = sum(name != "PAD" for name in packets)
            tap.note(f"{path.name}: {count} packets")
            self.assertIn(f"has {count} packets, {packets.count('OVF')} overflows and 0 decoding",
                          warnings)
            self.assertIn("missing binaries, where it cannot be followed", warnings)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Public perf.data files from real machines, in the directory that UNSKEW_CORPUS names."""

import csv
import os
import re
import unittest
from collections import Counter
from pathlib import Path

import guest
import tap
import tool

CORPUS = Path(os.environ.get("UNSKEW_CORPUS", ""))
PERF = tool.SELFTESTS / "lab/perf"
PACKET = r"(?m)^\.  [0-9a-f]{8}: (?: [0-9a-f]{2})+ +([A-Z][\w.]+)"


@unittest.skipUnless(os.environ.get("UNSKEW_CORPUS"), "UNSKEW_CORPUS is not set")
class Corpus(unittest.TestCase):
    def setUp(self):
        with (CORPUS / "INDEX.tsv").open() as index:
            self.counts = {CORPUS / row["file"]: int(row["samples"])
                           for row in csv.DictReader(index, delimiter="\t")}

    def test_each_has_as_many_samples_as_the_index_says(self):
        self.assertEqual({path: len(tool.samples(path)) for path in self.counts}, self.counts)

    @guest.needs_lab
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

    @guest.needs_lab
    def test_traces_parse_branch_for_branch_and_their_binaries_are_said_to_be_missing(self):
        streams = []
        for path in (path for path in self.counts if "intel_pt" in path.name):
            dump = tool.run(PERF, "report", "-f", "-D", "-i", path, status=None).stdout
            streams += [[name for name in re.findall(PACKET, stream) if name != "PAD"]
                        for stream in dump.split("Intel Processor Trace data")[1:]]
            packets = re.findall(PACKET, dump)
            count = packets.count("TIP") + sum(map(len, re.findall(r" TNT ([TN]+) ", dump)))
            warnings = tool.unskew("report", "-i", path).stderr
            tap.note(f"{path.name}: {count} branches")
            self.assertIn(f"has {count} branches, {packets.count('OVF')} overflows and 0 decoding",
                          warnings)
            self.assertIn("missing binaries, where it cannot be followed", warnings)
        # Each begins with erratum BDM70: an IP in a PSB+, though tracing starts only after it.
        self.assertEqual(len(streams), 4)
        for packets in streams:
            end = packets.index("PSBEND")
            self.assertEqual((packets[0], "FUP" in packets[:end], packets[end + 1]),
                             ("PSB", True, "TIP.PGE"))


tap.main()

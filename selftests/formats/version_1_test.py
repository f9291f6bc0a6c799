# SPDX-License-Identifier: GPL-2.0-only
"""A capture of format version 1 keeps decoding, with nothing but what it holds."""

import hashlib
import json
import unittest
from pathlib import Path

import tap
import tool

CAPTURE = Path(__file__).resolve().parent / "version-1.usk"
RECORDED = ("pid", "tid", "cpu", "time", "comm", "event", "period", "ip", "pebs", "pmi", "pmi_tsc")


def samples(*options):
    return tool.samples(CAPTURE, "--symfs", ".", *options)


def is_right(sample):
    """The workload keeps its true stack in registers; see workloads/labelled.S."""
    callers = ("r12", "r13", "r14")[:int(sample["ip"], 16) >> 8 & 3]
    truth = [sample["ip"], *(sample["pebs"][name] for name in reversed(callers))]
    return [frame["ip"] for frame in sample["stack"]] == truth and sample["end"] == "root"


class Version1(unittest.TestCase):
    def test_recorded_fields_are_as_they_were(self):
        fields = [[sample[name] for name in RECORDED] for sample in samples()]
        self.assertEqual(len(fields), 137)
        self.assertEqual(fields[0][:8],
                         [156, 156, 0, 12761907597, "labelled", "cycles:upp", 211, "0x400621"])
        digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
        self.assertEqual(digest, "584ff147904fd2211334f048762b6b32458908bd62e93ff3f7fafa389570b1f3")

    def test_the_embedded_program_and_the_stack_copies_give_true_stacks(self):
        exact = [sample for sample in samples() if sample["verdict"] == "exact"]
        self.assertGreaterEqual(len(exact), 60)
        self.assertEqual([sample for sample in exact if not is_right(sample)], [])
        self.assertEqual({tool.symbols(sample)[-1] for sample in exact}, {"_start"})

    def test_the_lbr_gives_every_stack_and_the_trace_does_not_override_it(self):
        self.assertEqual(sum(map(is_right, samples())), 137)
        self.assertEqual(sum(map(is_right, samples("--stacks", "lbr"))), 137)

    def test_the_trace_runs_through_every_function(self):
        traced = [sample for sample in samples("--itrace=i10") if sample["event"] != "cycles:upp"]
        self.assertEqual({tool.symbols(sample)[0] for sample in traced},
                         {"_start", "pushes", "variable", "tail", "large", "leaf"})

    def test_nothing_is_damaged_or_missing(self):
        done = tool.unskew("report", "-i", CAPTURE, "--symfs", ".")
        self.assertIn(", 0 damaged parts", done.stdout)
        self.assertNotIn("missing", done.stderr)


tap.main()

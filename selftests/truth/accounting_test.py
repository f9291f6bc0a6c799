# SPDX-License-Identifier: GPL-2.0-only
"""Every PMI in the truth is either a sample with the true registers, or counted as lost."""

import json
import re
import unittest

import guest
import tap
import tool
from tool import WORKLOADS

NEEDED = {"ip", "sp", "bp", "bx", "r12", "r13", "r14", "r15"}


def record(lab_options, *arguments):
    """Returns the truth, the samples, and the number that record says were lost."""
    done = guest.run(["--truth", "truth.jsonl", *lab_options.split()], "unskew", "record",
                     *arguments)
    summary = re.search(r"(\d+) samples of \S+, (\d+) lost", done.stderr)
    if not summary:
        raise AssertionError(done.stderr)
    samples = tool.samples("unskew.usk", "--stacks", "pmi")
    if len(samples) != int(summary[1]):
        raise AssertionError(f"the capture has {len(samples)} samples, but: {summary[0]}")
    with open("truth.jsonl") as lines:
        return [json.loads(line) for line in lines], samples, int(summary[2])


def in_kernel(instant):
    return int(instant["ip"], 16) >> 63


class Accounting(unittest.TestCase):
    def test_each_pmi_is_delivered_or_lost_with_a_tiny_ring_and_a_stalled_reader(self):
        stall = 'kill -STOP $PPID; "$0" 40000 & "$0" 40000; wait; kill -CONT $PPID; "$0" 20000'
        truth, samples, lost = record("--smp 2", "-e", "cycles:upp", "-c", "20011", "-m", "16k",
                                      "--stack-size", "0", "--", "sh", "-c", stall,
                                      f"{WORKLOADS}/calls")
        tap.note(f"{len(samples)} delivered + {lost} lost, and {len(truth)} PMIs")
        self.assertGreater(len(samples), 10)
        self.assertGreater(lost, 100)
        self.assertEqual(len(samples) + lost, len(truth))

    def assert_true_regs(self, captured, true):
        captured = {name: value for name, value in captured.items() if name != "flags" and value}
        self.assertLessEqual(NEEDED, set(captured))
        self.assertEqual(captured, {name: true[name] for name in captured})

    def test_both_register_sets_are_true(self):
        """The window takes many PMIs into the entry code, before it has saved the registers."""
        truth, samples, lost = record("--cpu icelake --window 0:48", "-e", "cycles:upp",
                                      "-c", "1009", "--", f"{WORKLOADS}/syscalls", "3000")
        self.assertEqual((len(samples), lost), (len(truth), 0))
        unsaved = 0
        for sample, true in zip(samples, truth):
            self.assertEqual(sample["ip"], true["event"]["ip"])
            if not in_kernel(true["pebs"]):
                self.assert_true_regs(sample["pebs"], true["pebs"])
            self.assert_true_regs(sample["pmi"], true["user"] or true["pmi"])
            unsaved += bool(true["user"]) and not true["user"]["saved"]
        tap.note(f"{len(samples)} samples, {unsaved} of them in entry code")
        self.assertGreater(unsaved, 20)


tap.main()

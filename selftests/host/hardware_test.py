# SPDX-License-Identifier: GPL-2.0-only
"""The README's figure from hardware: a precise DWARF recording of an i7-1260P, with its program.

Both are in tests/auto/perfdata/cpp-inlining of KDAB/perfparser. UNSKEW_PERFPARSER names a checkout
of that, or else the folder is somewhere below UNSKEW_CORPUS.
"""

import os
import re
import unittest
from pathlib import Path

import tap
import tool

NAME = "cpp-inlining"


def find_capture():
    for variable in ("UNSKEW_PERFPARSER", "UNSKEW_CORPUS"):
        if directory := os.environ.get(variable):
            for capture in sorted(Path(directory).rglob(f"{NAME}.perf.data")):
                return capture
            assert variable == "UNSKEW_CORPUS", f"{variable} names no folder with {NAME}.perf.data"
    raise unittest.SkipTest(f"{NAME} is missing; set UNSKEW_PERFPARSER to KDAB/perfparser's files")


def disassemble(program):
    """objdump's view: each instruction's function and text, and the instruction before each."""
    code, function = {}, None
    for line in tool.run("objdump", "-d", "--no-show-raw-insn", program).stdout.splitlines():
        if found := re.match(r"([0-9a-f]+) <", line):
            function = int(found[1], 16)
        elif found := re.match(r" *([0-9a-f]+):\t(?:addr32 |bnd |notrack )?(.*)", line):
            code[int(found[1], 16)] = function, found[2]
    return code, dict(zip(list(code)[1:], code))


class Laptop(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.capture = find_capture()
        cls.code, cls.before = disassemble(cls.capture.with_name(NAME))
        cls.samples = cls.decode()
        cls.whole = [sample for sample in cls.samples if tool.symbols(sample)[-1] == "_start"]

    @classmethod
    def decode(cls, *options):
        return [sample
                for sample in tool.samples(cls.capture, "--binaries", cls.capture.parent, *options)
                if int(sample["ip"], 16) < 2**63]

    def entered_by(self, function):
        """The functions that a call to this one can leave on top of the stack, by tail calls."""
        reached, waiting = set(), [function]
        while waiting:
            reached.add(current := waiting.pop())
            targets = {self.code[int(found[1], 16)][0] for owner, text in self.code.values()
                       if owner == current and (found := re.match(r"j\w+ +([0-9a-f]+) <", text))}
            waiting += targets - reached
        return reached

    def test_the_share_that_reaches_start_is_the_readmes(self):
        share = f"{100 * len(self.whole) / len(self.samples):.1f}%"
        tap.note(f"{len(self.whole)} of {len(self.samples)} stacks reach _start: {share}")
        self.assertEqual((len(self.whole), len(self.samples)), (528, 529))
        self.assertRegex((tool.SELFTESTS.parent / "README.md").read_text(),
                         rf"i7-1260P.*\b{re.escape(share)}")

    def test_each_caller_has_a_call_that_leads_to_its_callee(self):
        edges = {(self.code[int(callee["ip"], 16)][0], int(caller["ip"], 16))
                 for sample in self.whole
                 for callee, caller in zip(sample["stack"], sample["stack"][1:])}
        self.assertGreater(len(edges), 5)
        for callee, back in edges:
            text = self.code[self.before[back]][1]
            self.assertRegex(text, r"^call", hex(back))
            if direct := re.match(r"call +([0-9a-f]+) <", text):
                self.assertIn(callee, self.entered_by(int(direct[1], 16)), hex(back))

    def test_only_samples_on_a_return_have_an_ambiguous_caller(self):
        sampled = [self.code[int(sample["ip"], 16)][1].split()[0] for sample in self.samples
                   if any(frame.get("ambiguous") for frame in sample["stack"])]
        self.assertEqual(sampled, ["ret"] * 18)

    def test_mixing_the_instants_loses_the_samples_on_calls_and_returns(self):
        lost = [self.code[int(naive["ip"], 16)][1].split()[0]
                for naive, best in zip(self.decode("--stacks", "naive"), self.samples, strict=True)
                if tool.symbols(naive)[-1] != "_start" == tool.symbols(best)[-1]]
        self.assertEqual(sorted(lost), ["call"] * 23 + ["ret"] * 18)


tap.main()

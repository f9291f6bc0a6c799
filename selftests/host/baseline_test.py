# SPDX-License-Identifier: GPL-2.0-only
"""What a baseline excuses, and what it does not."""

import json
import unittest
from pathlib import Path

import tap
import tool
from findings import run_check
from perf_data import PerfData, after_calls, symbol_addresses

CALLER = 0x1122


def library(name, wrong, code="cld;" * 12):
    """In `leaf`, the CFI is wrong at the instructions with these numbers."""
    body = "".join(f".cfi_def_cfa_offset {16 if number in wrong else 8}; {instruction};"
                   for number, instruction in enumerate(code.rstrip(";").split(";")))
    text = "".join(f".type {symbol}, @function; {symbol}: .cfi_startproc; {code}; .cfi_endproc;"
                   f".size {symbol}, . - {symbol}\n" for symbol, code in (
                       ("leaf", f"{body} .cfi_def_cfa_offset 8; ret"),
                       ("root", ".cfi_undefined rip; call leaf; hlt")))
    path = Path(name, "library.so")
    path.parent.mkdir(exist_ok=True)
    tool.run("gcc", "-shared", "-nostdlib", "-Wa,--noexecstack", "-x", "assembler", "-", "-o", path,
             input=text)
    return path


def capture(binary, offsets, lost=0):
    """A sample at each of these offsets of `leaf`, and some whose caller has been overwritten."""
    data, leaf = PerfData(), symbol_addresses(binary)["leaf"]
    data.map(binary)
    for offset in offsets:
        data.sample(leaf + offset, [*after_calls(binary, "root"), 0, 0])
    for _ in range(lost):
        data.sample(leaf, [CALLER, 0, 0])
    return data.write(f"{binary}.data")


def take(*source, edit=None):
    result = run_check(*source)
    for each in (*result["findings"], *result["coverage"]) if edit else ():
        edit(each)
    Path("baseline.json").write_text(json.dumps(result))


def against(*source):
    result = run_check(*source, "--baseline", "baseline.json")
    return [(each["offsets"], each["new"]) for each in result["findings"]], result


class ByInstruction(unittest.TestCase):
    def test_a_new_fault_beside_a_known_one_is_new(self):
        for edit in (None, lambda each: each.pop("digest")):  # as release 1.0 wrote it
            take("--binary", library("old", {2, 3}), edit=edit)
            for wrong, expected in (({2, 3}, [([2, 3], False)]),
                                    ({2, 3, 8}, [([8], True), ([2, 3], False)]),
                                    ({1, 2, 3, 4, 5}, [([4, 5], True), ([1], True),
                                                       ([2, 3], False)])):
                findings, result = against("--binary", library("new", wrong))
                self.assertEqual(findings, expected)
                self.assertEqual([each["faults"] for each in result["findings"]],
                                 [len(offsets) for offsets, _ in expected])
                self.assertEqual(result["fixed"], [])

    def test_a_fault_that_has_moved_is_fixed_and_new(self):
        take("--binary", library("old", {2}))
        findings, result = against("--binary", library("new", {5}))
        self.assertEqual((findings, [each["offsets"] for each in result["fixed"]]),
                         ([([5], True)], [[2]]))

    def test_a_changed_function_goes_by_name_even_at_the_same_size(self):
        take("--binary", library("old", {2}))
        self.assertEqual(against("--binary", library("new", {3}, "clc;" + "cld;" * 11))[0],
                         [([3], False)])

    def test_a_relocation_changes_no_function(self):
        take("--binary", library("old", {1}, "lea root(%rip), %rax;" + "cld;" * 4))
        self.assertEqual(
            against("--binary", library("new", {3}, "lea leaf(%rip), %rax;" + "cld;" * 4))[0],
            [([9], True)])

    def test_two_runs_need_not_sample_the_same_part_of_a_range(self):
        binary = library("old", {2, 3, 4, 5, 9})
        take("-i", capture(binary, [0, 2, 3]))
        self.assertEqual(against("-i", capture(binary, [4, 5]))[0], [([4, 5], False)])
        self.assertEqual(against("-i", capture(binary, [5, 7, 9]))[0], [([9], True), ([5], False)])


class Unsampled(unittest.TestCase):
    def status(self, binary, offsets, *options):
        return tool.unskew("check", "-i", capture(binary, offsets), "--baseline", "baseline.json",
                           *options, status=None)

    def test_it_is_allowed_only_where_the_baseline_has_no_sample(self):
        take("-i", capture(library("old", ()), [0, 1, 2]))
        allow, new = "--allow-unsampled", library("new", {1, 6})
        self.assertEqual(self.status(new, [0, 6]).returncode, 3)
        done = self.status(new, [0, 6], allow, "--ktap")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"(?m)^ok 2 new: leaf\+0x6.* # XFAIL not sampled")
        self.assertEqual(self.status(new, [0, 1, 3, 6], allow).returncode, 3)

    def test_a_changed_function_is_not_excused(self):
        take("-i", capture(library("old", ()), [0]))
        changed = library("new", {6}, "clc;" * 14)
        self.assertEqual(self.status(changed, [0, 1, 6], "--allow-unsampled").returncode, 3)

    def test_a_regression_is_listed_first(self):
        take("-i", capture(library("old", ()), [0, 1, 2]))
        self.assertEqual(against("-i", capture(library("new", {1, 6}), [1, 3, 6, 6, 6]))[0],
                         [([1], True), ([6], True)])


class EarlyEnds(unittest.TestCase):
    def test_a_rise_fails_and_noise_does_not(self):
        binary = library("old", ())
        take("-i", capture(binary, [1] * 300, lost=3))
        for right, lost, rose in ((300, 0, False), (300, 12, False), (5, 1, False),
                                  (200, 100, True)):
            arguments = ("check", "-i", capture(binary, [1] * right, lost), "--baseline",
                         "baseline.json")
            result = json.loads(tool.unskew(*arguments, "--json", status=3 * rose).stdout)
            self.assertEqual((result["findings"], result["early_ends"]["user"]),
                             ([], {"stacks": right + lost, "early": lost, "rose": rose}))
            ktap = tool.unskew(*arguments, "--ktap", status=3 * rose).stdout
            self.assertEqual("\nnot ok" in ktap, rose)


class Sides(unittest.TestCase):
    def test_only_takes_one_side_and_fails_if_that_has_no_frames(self):
        path = capture(library("old", {2}), [2])
        self.assertEqual(run_check("-i", path, "--only", " User")["findings"],
                         run_check("-i", path)["findings"])
        self.assertIn("no kernel frame",
                      tool.unskew("check", "-i", path, "--only", "kernel", status=1).stderr)

    def test_the_other_sides_old_findings_are_not_missed(self):
        path = capture(library("old", {2}), [0, 2])
        take("-i", path, edit=lambda each: each.update(start="0xffffffff81000000", dso="[kernel]"))
        for options, count in (((), 1), (("--only", "user"), 0)):
            self.assertEqual(len(against("-i", path, *options)[1]["not_sampled"]), count)

    def test_options_that_do_not_go_together_are_refused(self):
        for arguments, message in ((("--only", "both"), "kernel"),
                                   (("--allow-unsampled",), "add --baseline"),
                                   (("--only", "user", "--truth", "t"), "whole stacks"),
                                   (("--only", "user", "--binary", "b"), "is for a capture")):
            self.assertIn(message, tool.unskew("check", *arguments, status=2).stderr)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""The text files that check reads: each spelling gives the same result, or is refused by name."""

import json
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData, symbol_addresses

CAPTURE = tool.SELFTESTS / "formats/version-1.usk"
SAMPLES = tool.samples(CAPTURE)
EXACT = [sample for sample in SAMPLES if sample["verdict"] == "exact"][:10]
LAYOUTS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines and padding": lambda text: "\n" + text.replace("\n", " \t\n\n  "),
    "no final newline": lambda text: text.rstrip(),
}
SPELLINGS = {**LAYOUTS, "capitals": str.upper}


def addresses(sample):
    return [frame["ip"] for frame in sample["stack"]]


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def truth(**event):
    return lines({"cpu": 0, "event": {"ip": sample["ip"], "stack": addresses(sample), **event},
                  "pebs": sample["pebs"], "pmi": sample["pmi"]} for sample in EXACT)


def perf_script():
    return "# a header\n" + "".join(
        f"{sample['tid']:7} {sample['time'] // 10**9:5}.{sample['time'] % 10**9:09}: \n" +
        "".join(f"\t{int(address, 16):16x}\n" for address in addresses(sample)) + "\n"
        for sample in EXACT)


def false_roots():
    """Each stack lacks its outermost frame, yet claims to be whole."""
    return lines({"sample": sample["sample"], "stack": addresses(sample)[:-1], "end": "root"}
                 for sample in EXACT)


class Case(unittest.TestCase):
    option = ""
    more: tuple = ()

    def check(self, text, status=None):
        Path("input").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tool.unskew("check", "-q", "--json", "-i", CAPTURE, self.option, "input", *self.more,
                           status=status)

    def result(self, text):
        done = self.check(text)
        self.assertIn(done.returncode, (0, 3), done.stderr)
        return json.loads(done.stdout)

    def assert_refused(self, *cases):
        for text, words in cases:
            with self.subTest(words):
                self.assertRegex(self.check(text, status=1).stderr,
                                 rf"\Aunskew: input.*{words}.*; .*\n\Z")


class Truth(Case):
    option = "--truth"

    def test_each_spelling_gives_the_same_result(self):
        for name, spell in {**SPELLINGS,
                            "a float": lambda text: text.replace('"cpu": 0', '"cpu": 0.0'),
                            "no prefix": lambda text: text.replace('"0x', '"')}.items():
            score = self.result(spell(truth()))
            self.assertEqual((score["methods"]["best"]["right"], score["wrong_registers"]), (10, 0),
                             name)

    def test_a_quoted_false_is_false(self):
        self.assertEqual([self.result(truth(partial=value))["partial"]
                          for value in (True, "True", False, "false")], [10, 10, 0, 0])

    def test_each_bad_file_is_refused_with_the_reason(self):
        self.assertIn('line 1: "event" needs its "ax"', self.check(truth(ax="0x1g"), 1).stderr)
        self.assertIn('"event" needs its "stack"', self.check(truth(stack="0x1"), 1).stderr)
        self.assert_refused(*((truth().replace('"cpu": 0', f'"cpu": {cpu}'), "names no CPU")
                              for cpu in (-1, 2**32, 0.5)),
                            (truth()[:-9] + "\n", "line 10: this is not JSON Lines"),
                            (truth()[:50], "line 1: this is not JSON Lines"),
                            (truth().replace("\n", " "), "more follows"),
                            (truth().encode("utf-16"), "UTF-16"))

    def test_a_capture_without_samples_is_no_success(self):
        Path("truth").write_text(truth())
        self.assertIn("no samples", tool.unskew("check", "-i", PerfData().write(), "--truth",
                                                "truth", status=1).stderr)


class PerfScript(Case):
    option = "--perf-script"
    more = ("--truth", "truth")

    def setUp(self):
        Path("truth").write_text(truth())

    def test_each_spelling_gives_the_same_result(self):
        for name, spell in {**SPELLINGS,
                            "leaf on top": lambda text: text.replace(": \n\t", ": ")}.items():
            score = self.result(spell(perf_script()))
            self.assertEqual(score["methods"]["perf"]["right"], 10, name)

    def test_each_bad_file_is_refused_with_the_reason(self):
        self.assert_refused(("", "none of this capture's samples"),
                            ("1 2.000000003:\n400000\n", "none of this capture's samples"),
                            ("1 2.000003:\n", "line 1: this is neither"),
                            ("400000\n", "belongs to no sample"),
                            (perf_script() + "failed to read\n", "this is neither"))


class Theirs(Case):
    option = "--theirs"

    def grades(self, text):
        theirs = self.result(text)["theirs"]
        return theirs["right"], theirs["short"], theirs["wrong"]

    def test_each_spelling_gives_the_same_result(self):
        for name, spell in SPELLINGS.items():
            self.assertEqual(self.grades(spell(false_roots())), (0, 0, 10), name)

    def test_numbers_as_other_programs_write_them(self):
        for count, address in ((str, str), (float, lambda text: int(text, 16)),
                               (int, lambda text: {"IP": text[2:]})):
            self.assertEqual(self.grades(lines(
                {"tid": count(sample["tid"]), "time": count(sample["time"]),
                 "stack": [*map(address, addresses(sample))]} for sample in EXACT)), (10, 0, 0))

    def test_the_instant_in_any_case(self):
        moved = [sample for sample in EXACT if sample["pmi"]["ip"] != sample["ip"]]
        self.assertGreater(len(moved), 0)
        for instant, wrong in (("pmi", 0), (" PMI", 0), ("Sample", len(moved))):
            self.assertEqual(self.grades(lines(
                {"sample": sample["sample"], "instant": instant, "stack": [sample["pmi"]["ip"]]}
                for sample in moved))[2], wrong)

    def test_what_lies_beyond_the_best_stack_is_unproved(self):
        data = PerfData()
        data.sample(0x1000)
        Path("theirs").write_text(lines([{"sample": 1, "stack": [0x1000, 0x2000], "end": "root"}]))
        theirs = json.loads(tool.unskew("check", "--json", "-i", data.write(), "--theirs",
                                        "theirs").stdout)["theirs"]
        self.assertEqual((theirs["right"], theirs["unproved"]), (1, 1))

    def test_each_bad_file_is_refused_with_the_reason(self):
        first = {"sample": 1, "tid": SAMPLES[0]["tid"], "time": SAMPLES[0]["time"], "stack": []}
        self.assert_refused(
            *((lines([{**first, "sample": bad}]), "names no sample") for bad in (-1, 1.5, "1st")),
            *((lines([{**first, "stack": [1, bad]}]), "frame 1 has no address")
              for bad in (-1, 2**64, float(2**63), "-0x1", "0x1" + "0" * 16, "", None)),
            (lines([{**first, "instant": "pebs"}]), "instant"),
            (lines([{**first, "end": True}]), "end"),
            (lines([first, first]), "line 2: sample 1 comes twice"))


class Baseline(Case):
    option = "--baseline"
    more = ("--theirs", "theirs")

    def setUp(self):
        Path("theirs").write_text(false_roots())
        self.old = json.loads(tool.unskew("check", "--json", "-i", CAPTURE, *self.more,
                                          status=3).stdout)

    def test_each_layout_gives_the_same_result(self):
        for name, lay_out in LAYOUTS.items():
            found = self.result(lay_out(json.dumps(self.old, indent=2)))["findings"]
            self.assertEqual({finding["new"] for finding in found}, {False}, name)

    def test_offsets_in_any_order(self):
        for function in self.old["coverage"]:
            function["offsets"] += [2**32, *[0] * 9]
        found = self.result(json.dumps({**self.old, "findings": []}))["findings"]
        self.assertEqual({finding["sampled_in_baseline"] for finding in found}, {True})

    def test_each_bad_file_is_refused_with_the_reason(self):
        text = json.dumps(self.old)
        self.assert_refused((text + "\n" + text, "more follows"), (text[:-1], "not one JSON value"),
                            ("null", 'no "findings"'),
                            (text.replace('"offsets": [', '"offsets": ["x", '), r"findings\[0\]"),
                            (text.replace('"size"', '"bytes"'), r"coverage\[0\]"))


class Findings(unittest.TestCase):
    def test_a_wrong_stack_in_unmapped_code_fails_in_every_form(self):
        data = PerfData()
        data.sample(0x1000)
        Path("theirs").write_text(lines([{"sample": 1, "stack": [0x2000]}]))
        command = ("check", "-i", data.write(), "--theirs", "theirs")
        Path("old.json").write_text(tool.unskew(*command, "--json", status=3).stdout)
        tool.unskew(*command, "--baseline", "old.json", status=3)
        self.assertIn("\nnot ok 2 their unwinder is wrong in unmapped code, in 1 samples\n",
                      tool.unskew(*command, "--ktap", status=3).stdout)

    def test_a_large_cfa_offset_keeps_every_digit(self):
        Path("wrong.s").write_text(
            ".type caller, @function\ncaller: .cfi_startproc\ncall wrong\nret\n"
            ".cfi_endproc\n.size caller, . - caller\n"
            ".type wrong, @function\nwrong: .cfi_startproc\n.cfi_def_cfa_offset 12345688\nret\n"
            ".cfi_endproc\n.size wrong, . - wrong\n")
        tool.run("gcc", "-shared", "-nostdlib", "-o", "wrong.so", "wrong.s")
        symbols, data = symbol_addresses("wrong.so"), PerfData()
        data.map("wrong.so")
        data.sample(symbols["wrong"], [symbols["caller"] + 5])
        [finding] = json.loads(tool.unskew("check", "--json", "-i", data.write(),
                                           status=3).stdout)["findings"]
        self.assertEqual(finding["example"]["accused"]["cfa_offset"], 12345688)


tap.main()

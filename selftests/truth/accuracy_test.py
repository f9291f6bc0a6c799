# SPDX-License-Identifier: GPL-2.0-only
"""Stacks are true at precise 0 to 3, with and without a window."""

import json

import tap
import tool
from scoring import SAMPLES, Boot, ScoredCase, paced

PROGRAMS = ("calls", "fibonacci", "hypot", "tree", "cpython")
EVENTS = ("cycles:u", "cycles:up", "cycles:upp", "cycles:uppp")
boot = Boot("accuracy", "--quick")


def setUpModule():
    for program in PROGRAMS:
        for event in EVENTS:
            boot.record(f"{program} 0:0 {event}", f"-e {event} {paced(program)}")
    for window in ("1:16", "1:256"):
        boot.shell(f"labctl window {window}")
        for program in PROGRAMS:
            boot.record(f"{program} {window}", f"-e cycles:upp {paced(program)}")
    boot.shell("labctl window 1:16")
    for event in ("cycles", "instructions"):
        boot.record(f"recurring {event}",
                    f"-e {event}:upp -c 1009 -- {tool.WORKLOADS}/recurring 20000")
    boot.run()


class Accuracy(ScoredCase):
    def test_empty_window_is_right_and_exact_at_every_level(self):
        for program in PROGRAMS:
            for event in EVENTS:
                with self.subTest(program=program, event=event):
                    recording = boot[f"{program} 0:0 {event}"]
                    self.assertGreaterEqual(recording.score["samples"], SAMPLES)
                    self.assert_right(recording, 99.9)
                    self.assert_share(recording.method()["exact"], recording, 99)

    def test_no_window_gives_a_wrong_exact_stack(self):
        for program in PROGRAMS:
            for window in ("1:16", "1:256"):
                with self.subTest(program=program, window=window):
                    self.assert_honest(boot[f"{program} {window}"])

    def test_registers_that_recur_are_the_only_way_to_a_wrong_exact_stack(self):
        recording = boot["recurring cycles"]
        self.assert_honest(recording)
        self.assertGreater(recording.method()["exact_wrong"], 0)

    def test_a_count_of_instructions_shows_a_window_whose_registers_recur(self):
        recording = boot["recurring instructions"]
        self.assertEqual(recording.method()["exact_wrong"], 0)
        self.assertTrue(any("hidden-window" in sample["doubts"]
                            for sample in recording.inside("nothing")))

    def test_splice_marks_only_a_change_of_function(self):
        capture = boot["calls 1:16"].capture
        seen = set()
        for spliced, pmi in zip(tool.samples(capture, "--stacks", "splice"),
                                tool.samples(capture, "--stacks", "pmi")):
            leaf, at_pmi = spliced["stack"][0], pmi["stack"][0]
            if not leaf["dso"].endswith("/calls") or not leaf["symbol"]:
                continue
            same = leaf["symbol"] == at_pmi["symbol"]
            marked = [{"symbol": "[skew]", "source": "skew"}, *pmi["stack"]]
            self.assertEqual(spliced["stack"][1:], pmi["stack"][1:] if same else marked)
            self.assertEqual((leaf["ip"], spliced["verdict"]), (spliced["ip"], None))
            seen.add(same)
        self.assertEqual(seen, {True, False})


class Scorer(ScoredCase):
    def check_against(self, change):
        """Scores the same capture against a changed truth."""
        recording = boot["calls 0:0 cycles:upp"]
        lines = [json.loads(line) for line in recording.truth.read_text().splitlines()]
        for line in lines:
            if line["event"]:
                change(line)
        with open("changed.truth", "w") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
        return json.loads(tool.unskew("check", "--json", "-i", recording.capture, "--truth",
                                      "changed.truth", status=3).stdout)

    def test_fails_a_stack_that_reaches_main_by_another_call(self):
        def move_caller(line):
            stack = line["event"]["stack"]
            stack[len(stack) > 1] = hex(int(stack[len(stack) > 1], 16) + 1)
        score = self.check_against(move_caller)
        self.assertEqual(score["methods"]["best"]["right"], 0)
        self.assertGreater(score["methods"]["best"]["exact_wrong"], score["samples"] * 0.9)

    def test_fails_a_stack_that_claims_the_root_too_early(self):
        score = self.check_against(lambda line: line["event"]["stack"].append("0x1000"))
        self.assertEqual(score["methods"]["best"]["right"], 0)

    def test_fails_a_wrong_register(self):
        score = self.check_against(lambda line: line["pebs"].update(r13="0x123456789"))
        self.assertGreater(score["wrong_registers"], score["samples"] * 0.9)

    def test_fails_samples_that_the_truth_lacks(self):
        score = self.check_against(lambda line: line["event"].update(ip="0x1"))
        self.assertEqual(score["unmatched"], score["samples"])


tap.main()

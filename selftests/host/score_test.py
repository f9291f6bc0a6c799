# SPDX-License-Identifier: GPL-2.0-only
"""check --truth, on a kept capture whose own stacks serve as a truth, with known changes."""

import json
import shutil
import unittest
from pathlib import Path

import tap
import tool
from trace_truth import digest, synthesized

CAPTURE = tool.SELFTESTS / "formats/version-1-kernel.usk"
TRUTH = Path("own.truth")
SAMPLES = tool.samples(CAPTURE)
WITH_CALLERS = [sample for sample in SAMPLES if sample["end"] == "root" and sample["stack"][1:]]


def write(name, objects):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in objects))
    return name


def check(*arguments, status=0):
    return tool.unskew("check", "-i", CAPTURE, *arguments, status=status)


def score(*arguments, status=0):
    return json.loads(check("--json", *arguments, status=status).stdout)


def their_line(sample, stack, end="root"):
    return {"tid": sample["tid"], "time": sample["time"], "stack": stack, "end": end}


def addresses(sample):
    return [frame["ip"] for frame in sample["stack"]]


LINES = [{"cpu": sample["cpu"], "event": {"ip": sample["ip"], "stack": addresses(sample)},
          "pebs": sample["pebs"], "pmi": {**sample["pmi"], "stack": addresses(at_pmi)}}
         for sample, at_pmi in zip(SAMPLES, tool.samples(CAPTURE, "--stacks", "pmi"))]
write(TRUTH, LINES)


class Views(unittest.TestCase):
    def test_those_of_the_pmi_are_graded_there(self):
        methods = score("--truth", TRUTH)["methods"]
        in_kernel = sum(int(sample["pmi"]["ip"], 16) >> 63 for sample in SAMPLES)
        self.assertEqual(methods["kernel"]["samples"], in_kernel)
        self.assertGreater(methods["kernel"]["right"], in_kernel * 0.9)
        self.assertEqual(methods["pmi"]["frames_right"], methods["pmi"]["frames"])

    def test_misses_of_the_chosen_view_add_up(self):
        methods = score("--truth", TRUTH, "--stacks", "naive")["methods"]
        naive = methods["naive"]
        self.assertGreater(naive["wrong"], 0)
        self.assertEqual(sum(miss["faults"] for miss in naive["misses"]),
                         naive["wrong"] + naive["short"])
        self.assertNotIn("misses", methods["best"])


class Theirs(unittest.TestCase):
    def test_grades_frames_and_places(self):
        right, short, wrong = WITH_CALLERS[:3]
        write("theirs", [their_line(right, addresses(right)),
                         their_line(short, addresses(short)[:1], "error"),
                         their_line(wrong, [wrong["ip"], "0x1234"])])
        row = score("--truth", TRUTH, "--theirs", "theirs")["methods"]["theirs"]
        self.assertEqual((row["right"], row["short"], row["wrong"], row["frames_right"]),
                         (1, len(SAMPLES) - 2, 1, len(right["stack"]) + 2))
        [example] = [miss["example"] for miss in row["misses"] if miss["kind"] == "wrong"]
        self.assertEqual((example["ip"], example["accused"]["caller"],
                          example["others"][0]["caller"]),
                         (wrong["ip"], "0x1234", addresses(wrong)[1]))

    def test_each_of_several_has_a_row(self):
        names = [write(name, [their_line(each, addresses(each)) for each in WITH_CALLERS[:count]])
                 for name, count in (("one", 1), ('t"wo', 2))]
        methods = score("--truth", TRUTH, *(f"--theirs={name}" for name in names))["methods"]
        self.assertEqual([methods[f"theirs:{name}"]["right"] for name in names], [1, 2])

    def test_a_file_of_other_samples_is_refused(self):
        write("theirs", [{"sample": 10**6, "stack": []}])
        self.assertIn("none of this capture's samples",
                      check("--truth", TRUTH, "--theirs", "theirs", status=1).stderr)


class Truths(unittest.TestCase):
    def test_partial_ones_are_graded_apart(self):
        before = score("--truth", TRUTH)
        lines = json.loads(json.dumps(LINES))
        cut = [line["event"] for line in lines[::2]]
        for instant in cut:
            instant.update(stack=instant["stack"][:1], partial=True)
        after = score("--truth", write("truth", lines))
        best = after["methods"]["best"]
        self.assertEqual(after["partial"] - before["partial"], len(cut))
        self.assertEqual((best["partial"]["samples"], best["whole"]["samples"], best["wrong"]),
                         (after["partial"], len(SAMPLES) - after["partial"], 0))
        self.assertRegex(check("--truth", "truth").stdout,
                         rf"(?s){after['partial']} with a partial truth.*\npartial best ")

    def test_a_cut_last_line_costs_only_its_sample(self):
        Path("truth").write_text(TRUTH.read_text()[:-40])
        done = check("--json", "--truth", "truth")
        self.assertIn("last line of truth breaks off", done.stderr)
        self.assertEqual(json.loads(done.stdout)["unmatched"], 1)

    def test_it_excuses_no_earlier_sample(self):
        Path("truth").write_text(TRUTH.read_text().split("\n", 1)[1][:-40])
        self.assertEqual(score("--truth", "truth", status=3)["unmatched"], 2)


class Trace(unittest.TestCase):
    capture = tool.SELFTESTS / "formats/version-1.usk"
    whole = [sample for sample in synthesized(capture, "--itrace=i1000")
             if sample["end"] == "root" and sample["verdict"] == "exact"]

    def score(self, status, **first):
        lines = [{**{key: sample[key] for key in ("cpu", "span", "branch")},
                  "callers": digest(int(ip, 16) for ip in addresses(sample)[1:])}
                 for sample in synthesized(self.capture, "--itrace=i1000")]
        place = [self.whole[0][key] for key in ("cpu", "span", "branch")]
        next(line for line in lines if list(line.values())[:3] == place).update(first)
        return tool.unskew("check", "--json", "-i", self.capture, "--itrace=i1000",
                           "--trace-truth", write("trace", lines), status=status)

    def row(self, status, **first):
        row = json.loads(self.score(status, **first).stdout)["methods"]["synthesized"]
        return row["exact"] - len(self.whole), row["exact_wrong"]

    def test_other_callers_are_wrong_unless_the_truth_is_partial(self):
        self.assertEqual(self.row(0), (0, 0))
        self.assertEqual(self.row(3, callers=1), (-1, 1))
        self.assertEqual(self.row(0, callers=1, partial=True), (-1, 0))

    def test_another_file_is_refused(self):
        self.assertIn("the lab's --trace-truth", self.score(1, span=None).stderr)


class Captures(unittest.TestCase):
    def setUp(self):
        shutil.copy(CAPTURE, "copy.usk")

    def test_several_make_one_table(self):
        arguments = ("-i", "copy.usk", "--truth", TRUTH, "--truth", TRUTH)
        both, one = score(*arguments), score("--truth", TRUTH)
        self.assertEqual([each["input"] for each in both["captures"]], [str(CAPTURE), "copy.usk"])
        self.assertEqual(both["captures"][1]["methods"], one["methods"])
        self.assertEqual(both["methods"]["best"]["right"], 2 * one["methods"]["best"]["right"])
        self.assertRegex(check(*arguments).stdout, rf"\nall +best +{2 * len(SAMPLES)} ")

    def test_each_has_its_own_label(self):
        other = tool.SELFTESTS / "formats/version-1.usk"
        labels = [each["label"]
                  for each in score("-i", other, "--truth", TRUTH, status=3)["captures"]]
        self.assertEqual(labels, [f"lab: emulated PMU ({cpu}), not hardware"
                                  for cpu in ("skylake", "icelake")])

    def test_captures_that_do_not_pair_with_their_truths_are_refused(self):
        write("numbered", [{"sample": 1, "stack": []}])
        for arguments, status, words in (
                (["-i", "copy.usk"], 2, "add --truth"),
                (["-i", CAPTURE, "--truth", TRUTH], 2, "given twice"),
                (["--truth", TRUTH, "--truth", TRUTH], 2, "do not pair"),
                (["-i", "absent", "--truth", TRUTH], 1, "absent"),
                (["-i", "copy.usk", "--truth", TRUTH, "--theirs", "numbered"], 1, '"tid" and'),
                (["--trace-truth", TRUTH], 2, "add --itrace")):
            done = check(*arguments, status=status)
            self.assertIn(words, done.stderr)
            self.assertEqual(done.stdout, "")


tap.main()

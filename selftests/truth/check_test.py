# SPDX-License-Identifier: GPL-2.0-only
"""check finds the faults that were planted, and nothing that is no fault."""

import json
import re
import unittest
from pathlib import Path

import bad_orc
import guest
import tap
import tool
from findings import CFI_FAULTS, assert_real, check, ranges, true_stack
from scoring import SAMPLES, Boot, paced

boot = Boot("lab", "--share", str(Path.cwd()))
W = tool.WORKLOADS
ORDINARY = {
    "calls": f"-e cycles:upp --lbr any {paced('calls')}",
    "retpolines": f"-e cycles:upp --lbr any --fp {paced('calls-retpoline')}",
    "tree": f"-e cycles:upp --fp --lbr call-stack {paced('tree-fp')}",
    "hypot": f"-e cycles:up --fp {paced('hypot')}",
    "cpython": f"-e cycles:upp --lbr call-stack --fp -c 40009 -- {W}/cpython {SAMPLES // 5}",
    "signals": f"-e cycles:upp --lbr call-stack -c 1009 -- {W}/signals {SAMPLES // 16}",
    "nonlocal": f"-e cycles:u --lbr call-stack -c 5003 -- {W}/nonlocal {SAMPLES // 16}",
    "kernel": f"-e cycles:pp --fp {paced('syscalls')}",
}
ORC_FAULTS = {"orc_ignores_pushes": (2, 6), "orc_stale_epilogue": (3, 5)}
PLANTED = [("bad_cfi", "bad_cfi-mended", CFI_FAULTS),
           *[("bad_orc", "mended_orc", ORC_FAULTS)] * guest.HAS_ORC]


def record_bad_orc():
    bad_orc.build(Path("orc"))
    for name in ("bad_orc", "mended_orc"):
        boot.shell(f"/lab/busybox insmod ../orc/{name}.ko")
        boot.record(name, "-e instructions:kpp -c 10007 -- /lab/busybox sh -c "
                    "'echo 200000 >/sys/module/bad_orc/parameters/spin'")
        boot.shell("/lab/busybox rmmod bad_orc")


def setUpModule():
    for name in ("bad_cfi", "bad_cfi-mended"):
        # One name for both, as two builds of a program have.
        boot.shell(f"mkdir {name}; cp {W / name} {name}/program")
        boot.record(name, f"-e instructions:upp -c 101 --lbr any -- {name}/program 3000")
    boot.record("opaque", f"-e instructions:upp -c 101 --lbr any -- {W}/opaque_cfi 1500")
    boot.record("opaque traced", f"-e instructions:upp -c 101 --pt -- {W}/opaque_cfi 1500")
    if guest.HAS_ORC:
        record_bad_orc()
    for name, arguments in ORDINARY.items():
        boot.record(name, arguments)
    boot.shell("labctl window 1:64")
    boot.record("window", f"-e cycles:upp --lbr any {paced('tree')}")
    boot.run()


def planted(result, faults, key="findings"):
    return {found["function"]: found for found in result[key] if found["function"] in faults}


class Planted(unittest.TestCase):
    def assert_named_first(self, recording, binary, faults):
        result = check(recording.capture)
        first = result["findings"][:len(faults)]
        self.assertEqual({found["function"]: found["offsets"] for found in first},
                         ranges(binary, faults))
        lines = tool.unskew("check", "-i", recording.capture, status=3).stdout.splitlines()
        for line, found in zip(lines[1:], first):
            self.assertIn(f"{found['function']}+{found['offsets'][0]:#x}..", line)
            assert_real(found, recording.capture, recording.truth)

    def test_faults_in_cfi_are_the_first_findings(self):
        self.assert_named_first(boot["bad_cfi"], W / "bad_cfi", CFI_FAULTS)

    @guest.needs_orc
    def test_faults_in_a_modules_orc_are_the_first_findings(self):
        self.assert_named_first(boot["bad_orc"], "orc/bad_orc.ko", ORC_FAULTS)

    def test_mended_code_is_covered_whole_and_clean(self):
        for _, name, faults in PLANTED:
            result = check(boot[name].capture)
            self.assertEqual(planted(result, faults), {})
            covered = planted(result, faults, "coverage")
            self.assertEqual(covered.keys(), faults.keys())
            for function in covered.values():
                self.assertEqual(function["covered"], function["instructions"], function)

    def test_lbr_and_pt_decide_where_the_code_cannot(self):
        for name, witness in (("opaque", "lbr"), ("opaque traced", "pt")):
            found = planted(check(boot[name].capture), ["hides_frame"])["hides_frame"]
            self.assertEqual([other["witness"] for other in found["example"]["others"]], [witness])
            assert_real(found, boot[name].capture, boot[name].truth)

    def test_the_trace_overrules_a_step_that_nothing_confirms(self):
        recording = boot["opaque traced"]
        differing = [sample for sample in recording.samples if "disagreement" in sample]
        self.assertTrue(differing)
        for sample in differing:
            self.assertEqual(sample["stack"][1]["source"], "pt")
            self.assertLessEqual({"trace-disagrees", "one-witness"}, set(sample["doubts"]))
        self.assertEqual(recording.method()["exact_wrong"], 0)

    def test_a_lost_register_is_blamed_on_the_callee(self):
        found = planted(check(boot["opaque"].capture), ["hides_bp", "call_both"])
        self.assertEqual({name: each["kind"] for name, each in found.items()},
                         {"hides_bp": "wrong-register"})


class Ordinary(unittest.TestCase):
    def test_every_finding_is_a_real_fault(self):
        checked = 0
        for name in (*ORDINARY, "window", *(mended for _, mended, _ in PLANTED)):
            result = check(boot[name].capture, "--known")
            checked += result["checked"]
            tap.note(f"{name}: {result['checked']} of {result['samples']} samples checked")
            self.assertGreater(result["checked"], 0.8 * result["samples"])
            for found in result["findings"]:
                tap.note(f"  {found['kind']} {found['function']} {found['faults']} "
                         f"{found.get('by_design', '')}")
                with self.subTest(f"{name} {found['function']}"):
                    assert_real(found, boot[name].capture, boot[name].truth)
        tap.note(f"{checked} samples in all")

    @guest.needs_orc
    def test_the_kernels_gaps_are_by_design_and_planted_faults_are_not(self):
        for name in ("kernel", "bad_orc"):
            for found in check(boot[name].capture, "--known")["findings"]:
                if found["kind"].startswith("kernel-"):
                    self.assertEqual("by_design" in found, bool(re.match(
                        "error_entry$|asm_|__x86_indirect_", found["function"])), found)


class Baseline(unittest.TestCase):
    def against(self, new, old, *arguments):
        Path("old.json").write_text(json.dumps(check(boot[old].capture)))
        return check(boot[new].capture, "--baseline", "old.json", *arguments)

    def test_a_finding_is_new_fixed_or_not_sampled(self):
        for bad, mended, faults in PLANTED:
            new = planted(self.against(bad, mended), faults)
            self.assertEqual({name: (found["new"], found["sampled_in_baseline"])
                              for name, found in new.items()}, dict.fromkeys(faults, (True, True)))
            self.assertEqual(planted(self.against(mended, bad), faults, "fixed").keys(),
                             faults.keys())
            elsewhere = self.against("calls", bad)
            self.assertEqual(planted(elsewhere, faults, "not_sampled").keys(), faults.keys())
            self.assertEqual(planted(elsewhere, faults, "fixed"), {})

    def test_ktap_fails_only_on_what_is_new(self):
        count = len(self.against("bad_cfi", "bad_cfi")["findings"])
        for extra, status, pattern in (((), 3, r"not ok \d+ "),
                                       (("--baseline", "old.json"), 0, r"ok \d+ .* # XFAIL")):
            text = tool.unskew("check", "--ktap", "-i", boot["bad_cfi"].capture, *extra,
                               status=status).stdout
            self.assertTrue(text.startswith(f"KTAP version 1\n1..{count + 1}\n"))
            self.assertEqual(len(re.findall(f"(?m)^{pattern}", text)), count)

    def test_bad_files_are_refused(self):
        for option, text, message in (("--baseline", "[]", "is no baseline"),
                                      ("--baseline", '{"findings":[1],"coverage":[]}', "is no"),
                                      ("--theirs", '{"stack":[]}', "line 1: it names no sample"),
                                      ("--theirs", '{"sample":1,"stack":["x"]}', "no address"),
                                      ("--theirs", "", "none of their stacks")):
            Path("bad.json").write_text(text)
            self.assertIn(message, tool.unskew("check", "-i", boot["calls"].capture, option,
                                               "bad.json", status=1).stderr)


class Theirs(unittest.TestCase):
    def score(self, name, stacks):
        Path("theirs.jsonl").write_text("".join(json.dumps(stack) + "\n" for stack in stacks))
        return check(boot[name].capture, "--theirs", "theirs.jsonl")

    def test_the_manuals_unwinder_is_graded_as_the_truth_grades_it(self):
        tree = boot["tree"]
        samples = [sample for sample in tool.samples(tree.capture, "--raw")
                   if "main" in tool.symbols(sample) and sample["stack"][0]["dso"].endswith("-fp")]
        walked = tool.run(tool.SELFTESTS.parent / "Documentation/examples/fp-unwinder",
                          input="\n".join(map(json.dumps, samples[:100])))
        stacks = [json.loads(line) for line in walked.stdout.splitlines()]
        wrong = sum(stack["stack"] != true_stack(tree.capture, tree.truth, sample["sample"])
                    [:len(stack["stack"])] for stack, sample in zip(stacks, samples))
        result = self.score("tree", stacks)
        self.assertEqual(result["theirs"]["wrong"], wrong)
        self.assertTrue(0 < wrong < 100)
        self.assertEqual(result["theirs"]["missing"], result["samples"] - 100)
        for found in result["findings"]:
            assert_real(found, tree.capture, tree.truth)

    def test_the_best_stacks_pass_and_perfs_fail(self):
        result = self.score("calls", boot["calls"].samples)
        self.assertEqual((result["theirs"]["wrong"], result["theirs"]["short"]), (0, 0))
        naive = self.score("calls", tool.samples(boot["calls"].capture, "--stacks", "naive"))
        self.assertGreater(naive["theirs"]["wrong"], 0)

    def test_a_stack_at_the_pmi_is_held_against_one_with_a_verdict(self):
        recording = boot["bad_cfi"]
        stacks = [dict(sample, instant="pmi")
                  for sample in tool.samples(recording.capture, "--stacks", "pmi")]
        doubted = sum("code" in {frame["source"] for frame in stack["stack"]} for stack in stacks)
        self.assertGreater(doubted, 100)
        self.assertGreaterEqual(self.score("bad_cfi", stacks)["theirs"]["unproved"], doubted)

    def test_raw_lbr_ends_in_the_sampled_branch(self):
        """Calls and returns only: a loop's last jump is not taken, yet heads the LBR too."""
        transfers = {address % 4096 for function in ("leaf", "small", "saves") for address, code
                     in tool.instructions(W / "calls", function).items()
                     if code.startswith(("call", "ret"))}
        taken = [sample for sample in tool.samples(boot["calls"].capture, "--raw")
                 if sample["stack"][0]["dso"] == str(W / "calls") and
                 int(sample["ip"], 16) % 4096 in transfers and not sample.get("pmi_in_kernel")]
        self.assertGreater(len(taken), 10)
        self.assertEqual([(sample["lbr"][0]["from"], sample["lbr"][0]["to"]) for sample in taken],
                         [(sample["ip"], sample["pebs"]["ip"]) for sample in taken])


class Explain(unittest.TestCase):
    def test_a_findings_sample_shows_witnesses_reasoning_and_fault(self):
        capture = boot["bad_cfi"].capture
        found = planted(check(capture), CFI_FAULTS)["ignores_pushes"]
        text = tool.unskew("script", "-i", capture, "--sample", found["example"]["sample"],
                           "--explain").stdout
        self.assertRegex(text, r"(?m)^  best\S* .*\blbr\b")
        self.assertRegex(text, r"Reasoning\n  - .*window")
        self.assertRegex(text, r"Proof: empty-window .*\n  Doubt: wrong-table .*\n"
                               r"  Frames proved: [12] of \d+\.\n  Verdict: checked")
        self.assertIn("Fault: ignores_pushes+", text)
        self.assertIn("up to that", tool.unskew("script", "-i", capture, "--sample", 10**9,
                                                status=1).stderr)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Intel PT: samples found in the trace, the trace mended by samples, and the timeline."""

import json
import re
import unittest
from collections import Counter

import tap
import tool
from scoring import SAMPLES, Boot, ScoredCase, paced
from trace_truth import TraceTruth, synthesized

W = tool.WORKLOADS
boot = Boot("trace", "--quick", "--smp", "2", "--trace-truth", "trace-truth")
EVERY_INSTRUCTION = {"calls": 300, "calls-retpoline": 300, "fibonacci": 3, "threads": 300,
                     "stale_cfi": 300}
SPARSE = "-e instructions:upp -c 20011 --pt"
LONG_LIVED = f"{W}/long_lived 60000"
# With more samples than usual, as for the manual's figures, the overflows strike a real compiler.
DEEP = LONG_LIVED if SAMPLES <= 500 else (
    tool.run("gcc", "-print-prog-name=cc1plus").stdout.strip() +
    f" -quiet -O2 -DLINKS=4 -o /tmp/out.s {tool.SELFTESTS}/bench/compiled.cpp")
COARSE = {"coarse": "", "coarse system-wide": "-a"}
truth = None


def setUpModule():
    global truth
    for program, count in EVERY_INSTRUCTION.items():
        boot.record(program, f"{SPARSE} -- {W}/{program} {count}")
    boot.record("migrating", f"{SPARSE} -a --pt-noretcomp --pt-timing cyc -- {W}/migrate 40")
    # On one CPU, so that threads take turns between two timestamps.
    for name, options in COARSE.items():
        boot.record(name, f"{SPARSE} {options} --pt-timing tsc -- taskset 1 {W}/threads 30000")
    boot.record("coarse tree", f"{SPARSE} --pt-timing tsc -- {W}/tree 5000")
    boot.record("nonlocal", f"-e instructions:upp -c 2003 --pt -- {W}/nonlocal 4")
    # Some samples fall just behind a longjmp() out of a handler in which there was none.
    boot.record("nonlocal sparse", f"-e instructions:upp -c 7001 --pt -- {W}/nonlocal 40")
    boot.record("signals", f"-e instructions:upp -c 2003 --pt -- {W}/signals 10")
    boot.record("fibers", f"-e instructions:upp -c 211 --pt -- {W}/fibers 100")
    boot.record("dlopen", f"{SPARSE} -- sh -c '{W}/reload 500; true'")
    boot.record("no copy", f"-e instructions:upp -c 1009 --pt --stack-size 0 -- {W}/calls 3000")
    # On one CPU: another's buffer could still hold the program's start.
    boot.record("snapshot", f"{SPARSE}=snapshot -m 1024,64k -- {LONG_LIVED}", "taskset 1")
    boot.shell(f"{W}/long_lived 100000000 & sleep 1")
    boot.record("attached", f"{SPARSE} -p $! -- sleep 1")
    boot.shell("kill $!; labctl window 1:1024")
    for event in ("instructions", "cycles"):
        for program in ("tree", "cpython"):
            boot.record(f"{program} {event} 1:1024",
                        f"-e {event}:upp --pt {paced(program, period=10007)}")
    boot.shell("labctl window 0:0; labctl pt-loss 65536")
    boot.record("lossy", f"{SPARSE} -- {DEEP}")
    boot.shell("echo 2 >/proc/sys/kernel/kptr_restrict; perf record -q --no-bpf-event -N "
               f"-e intel_pt//u -o /tmp/lossy.data {DEEP} >/dev/null; cp /tmp/lossy.data .")
    boot.shell("labctl pt-loss 0; perf record -q --no-bpf-event -N -e intel_pt//u "
               f"-o /tmp/whole.data {W}/calls 300 >/dev/null; cp /tmp/whole.data .")
    # A newer libc calls the vDSO as it starts, and perf's file does not hold that.
    boot.shell("mkdir vdso; range=$(grep vdso /proc/$$/maps | cut -d' ' -f1); "
               "first=$((0x${range%-*} / 4096)) end=$((0x${range#*-} / 4096)); "
               "dd if=/proc/$$/mem of=vdso/image bs=4096 skip=$first count=$((end - first))")
    boot.run()
    truth = TraceTruth(boot.directory / "trace-truth")


def share(grades):
    return 100 * grades["right"] / max(sum(grades.values()), 1)


def score(name, *options):
    capture = boot[name].capture if name in boot.recordings else boot.directory / name
    grades = truth.score(capture, *options)
    tap.note(f"{name} {' '.join(options)}: {share(grades):.2f}% right, {dict(grades)}")
    return grades


class Samples(ScoredCase):
    def test_trace_finds_the_event_in_a_long_window(self):
        for program in ("tree", "cpython"):
            self.assert_right(boot[f"{program} instructions 1:1024"], 99)
            self.assert_right(boot[f"{program} instructions 1:1024"], 99, "pt")
            recording = boot[f"{program} cycles 1:1024"]
            self.assert_honest(recording)
            self.assertGreater(recording.method()["right"], recording.method("pebs")["right"])

    def test_a_coroutine_has_the_callers_of_the_stack_that_sp_is_on(self):
        self.assert_honest(boot["fibers"])
        on_main = {(int(sample["pebs"]["sp"], 16) > 0x7f << 40, tool.symbols(sample)[1],
                    sample["verdict"])
                   for sample in boot["fibers"].samples if tool.symbols(sample)[0] == "pass_on"}
        self.assertEqual(on_main, {(True, "produce", "exact"), (False, "consume", "exact")})

    def test_trace_carries_a_stack_on_without_a_copy(self):
        recording = boot["no copy"]
        self.assert_right(recording, 99)
        self.assertEqual({frame["source"] for sample in recording.inside("saves")
                          for frame in sample["stack"][2:]}, {"pt"})

    def test_without_mtc_samples_are_still_found(self):
        for name in (*COARSE, "coarse tree"):
            self.assert_honest(boot[name])
            self.assertFalse([sample for sample in boot[name].samples if "disagreement" in sample])
        found = Counter(sample["in_trace"] for sample in boot["coarse tree"].samples)
        tap.note(f"coarse tree: {found[True]} of {found.total()} samples are in the trace")
        self.assertGreater(found[True], found[False])

    def test_tail_calls_and_thunks_are_no_disagreement(self):
        samples = [sample for name in (*EVERY_INSTRUCTION, "dlopen")
                   for sample in boot[name].samples]
        self.assertGreater(sum(sample["in_trace"] for sample in samples), len(samples) * 0.7)
        self.assertEqual([sample for sample in samples if "disagreement" in sample], [])


class Synthesized(unittest.TestCase):
    def assert_all_right(self, grades):
        self.assertEqual(list(grades), ["right"])

    def test_every_instruction_has_its_own_stack(self):
        for name in EVERY_INSTRUCTION:
            with self.subTest(name):
                self.assert_all_right(score(name, "--itrace=i1"))

    def test_check_grades_them_as_this_test_does(self):
        grades = score("signals", "--itrace=i3")
        capture, part = boot["signals"].capture, boot.directory / "part-of-trace-truth"
        truth.write_part(part, {(sample["cpu"], sample["span_id"])
                                for sample in synthesized(capture, "--itrace=i3")})
        done = tool.unskew("check", "--json", "-i", capture, "--itrace=i3", "--trace-truth", part)
        row = json.loads(done.stdout)["methods"]["synthesized"]
        self.assertEqual((row["right"], row["short"], row["wrong"]),
                         (grades["right"], grades["unknown"], 0))

    def test_every_instruction_has_its_own_stack_in_perfs_trace_too(self):
        options = ("--itrace=i1", "--binaries", str(boot.directory / "vdso"))
        self.assertNotIn("missing binaries", tool.unskew(
            "report", "-i", boot.directory / "whole.data", *options).stderr)
        self.assert_all_right(score("whole.data", *options))

    def test_stacks_are_right_across_fork_exec_and_dlopen(self):
        self.assert_all_right(score("dlopen", "--itrace=i17"))

    def test_stacks_are_right_across_migration_in_a_system_wide_trace(self):
        own = list(synthesized(boot["migrating"].capture, "--itrace=i3", comm="migrate"))
        self.assertEqual({sample["cpu"] for sample in own}, {0, 1})
        self.assert_all_right(Counter(map(truth.grade, own)))

    def test_without_mtc_a_span_is_on_its_own_thread_or_in_a_gap(self):
        for name in COARSE:
            own = list(synthesized(boot[name].capture, "--itrace=i97", comm="threads"))
            grades = Counter(map(truth.grade, own))
            tap.note(f"{name}: {dict(grades)}")
            # After a gap the trace may go on in the middle of a span.
            self.assertLessEqual(set(grades), {"right", "unknown", "unplaced"})
            self.assertGreater(share(grades), 50)
            roles = {(sample["tid"], tool.symbols(sample)[1]) for sample in own
                     if tool.symbols(sample)[0] == "work" and len(sample["stack"]) > 1}
            self.assertTrue(roles)
            self.assertEqual(len(roles), len(dict(roles)), roles)

    def test_nonlocal_exits_and_signals_are_right_or_unknown(self):
        for name, period in (("nonlocal", 3), ("signals", 3), ("nonlocal sparse", 101)):
            grades = score(name, f"--itrace=i{period}")
            self.assertLessEqual(set(grades), {"right", "unknown"})
            self.assertGreater(share(grades), 90)

    def test_the_place_that_a_signal_struck_is_inferred(self):
        doubts = {tuple(sample["doubts"])
                  for sample in synthesized(boot["signals"].capture, "--itrace=i3")
                  if "on_own_stack" in tool.symbols(sample) and sample["end"] == "root"}
        self.assertEqual(doubts, {("inferred-caller",)})

    def test_no_coroutine_gets_the_stack_of_another(self):
        """The two take turns, so counting the switches says whose turn it is."""
        seen, turn, was_switching = set(), 0, False
        for sample in synthesized(boot["fibers"].capture, "--itrace=i1"):
            leaf, *callers = tool.symbols(sample)
            switching = bool(re.fullmatch(r"switch_\w+|_*swapcontext", str(leaf)))
            turn += was_switching and not switching
            was_switching = switching
            if leaf == "pass_on" and callers:
                seen.add((turn % 2, callers[0]))
        self.assertEqual(seen, {(0, "produce"), (1, "consume")})

    def test_samples_mend_the_stacks_after_overflows(self):
        self.assertRegex(tool.unskew("report", "-i", boot["lossy"].capture).stderr,
                         r"[1-9]\d* overflows and 0 decoding errors")
        grades = score("lossy", "--itrace=i1000")
        self.assertGreaterEqual(share(grades), 99)
        self.assertLessEqual(set(grades), {"right", "unknown"})
        self.assertLess(share(score("lossy", "--itrace=i1000", "--no-recovery")), 50)
        by_perf = truth.score_perf(tool.run(
            tool.SELFTESTS / "lab/perf", "script", "-i", boot.directory / "lossy.data",
            "--itrace=i1000ig64", "-F", "ip").stdout)
        tap.note(f"perf on the same workload: {share(by_perf):.2f}% right, {dict(by_perf)}")
        # perf's share is a matter of chance: its stale stack passes until a gap upsets it.
        self.assertIn("wrong", by_perf)

    def test_samples_mend_a_trace_that_starts_in_mid_run(self):
        for name in ("attached", "snapshot"):
            grades = score(name, "--itrace=i1000")
            # A snapshot starts in the middle of a span, from where the truth does not count.
            self.assertLess(grades.pop("unplaced", 0), 40)
            self.assertGreaterEqual(share(grades), 99)
            self.assertLessEqual(set(grades), {"right", "unknown"})
            self.assertLess(share(score(name, "--itrace=i1000", "--no-recovery")), 50)


class Timeline(unittest.TestCase):
    def slices(self, name):
        events = json.loads(tool.unskew("export", "--to", "timeline", "-i",
                                        boot[name].capture).stdout)["traceEvents"]
        self.assertEqual(sum(event["ph"] == "i" for event in events), len(boot[name].samples))
        slices = [dict(event, start=round(event["ts"] * 1000),
                       end=round(event["ts"] * 1000) + round(event["dur"] * 1000))
                  for event in events if event["ph"] == "X"]
        open_slices = []
        for piece in sorted(slices, key=lambda one: (one["tid"], one["start"], -one["end"])):
            while open_slices and (open_slices[-1]["tid"] != piece["tid"] or
                                   open_slices[-1]["end"] <= piece["start"]):
                open_slices.pop()
            if open_slices:
                self.assertLessEqual(piece["end"], open_slices[-1]["end"], "not nested")
            piece["caller"] = open_slices[-1]["name"] if open_slices else None
            open_slices.append(piece)
        return slices

    def test_every_call_is_a_nested_slice(self):
        calls = Counter((piece["name"], piece["caller"]) for piece in self.slices("fibonacci"))
        # fibonacci(12) makes 465 calls, and the workload runs it three times.
        self.assertEqual(calls["fibonacci", "main"], 3)
        self.assertEqual(calls["fibonacci", "fibonacci"], 3 * 464)

    def test_a_table_that_is_wrong_on_a_tail_call_breaks_no_slice(self):
        calls = Counter((piece["name"], piece["caller"]) for piece in self.slices("stale_cfi"))
        self.assertEqual((calls["call_all", "main"], calls["jumps_on", "call_all"]), (300, 300))
        self.assertEqual(sum(count for (name, _), count in calls.items() if name == "main"), 1)

    def test_gaps_are_marked_and_no_slice_crosses_one(self):
        slices = self.slices("lossy")
        gaps = [piece for piece in slices if piece.get("cat") == "gap"]
        self.assertTrue(gaps)
        self.assertEqual({piece["caller"] for piece in gaps}, {None})
        mains = [piece["args"] for piece in slices if piece["name"] == "main"]
        self.assertGreater(len(mains), 1)
        self.assertIn({"entry": "gap", "exit": "gap"}, mains)


tap.main()

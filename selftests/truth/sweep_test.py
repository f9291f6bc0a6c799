# SPDX-License-Identifier: GPL-2.0-only
"""Sweeps: what they sample, what unskew makes of that, and the truth at every instruction."""

import json
import re
import unittest
from collections import Counter
from pathlib import Path

import guest
import stepper
import tap
import tool
from scoring import Boot, ScoredCase

W = tool.WORKLOADS
PRECISE = "-e instructions:upp -c 100003"
# It needs no loader, and has the same addresses in every run.
SMALL = "plt-bfd-static"
STEPPED = ("foreign_call", "fibers", "nonlocal", "signals")
boot = Boot("sweep", "--sweep", "1", "--quick")
# With PTI and retpolines, whose code is the hardest to unwind.
hardened = Boot("hardened", "--sweep", "1")


def sweep(name, arguments, where=boot):
    where.record(name, f"-m 64M {arguments}")
    where.shell(f"labctl sweep >{where[name].capture.stem}.count")


def setUpModule():
    sweep("gzip", f"{PRECISE} -- gzip -c guest.sh")
    sweep("once", f"{PRECISE} -- {W}/{SMALL} 5")
    sweep("again", f"-e cycles:uppp -c 3 -- {W}/{SMALL} 5")
    sweep("plain", f"-e cycles:u -c 100003 -- {W}/{SMALL} 5")
    sweep("branches", f"-e branches:upp -c 100003 -- {W}/{SMALL} 5")
    boot.shell("labctl sweep 3")
    sweep("thrice", f"{PRECISE} -- {W}/{SMALL} 5")
    boot.shell("export LD_BIND_NOW=1")
    # Branches alone change a stack, and are a fifth of the instructions.
    for name in (*STEPPED, "copied_frames"):
        boot.shell(f"labctl sweep {4 if name == 'fibers' else 1}")
        sweep(name, f"-e branches:upp -c 100003 -- {W}/{name} 2")
    boot.shell("labctl sweep 0")
    boot.record("off", f"-e instructions:upp -c 1009 -- {W}/calls 1000")
    boot.run()

    # It is attached to, so that the many instructions of an exec and an exit stay out.
    hardened.shell("mkfifo /tmp/go /tmp/done; exec 3<>/tmp/go 4<>/tmp/done")
    hardened.shell("(read _ <&3; umask 22; echo >&4; read _ <&3) &")
    sweep("kernel", '-e instructions:kpp -c 100003 -p $! -- sh -c "echo >&3; read _ <&4; '
          'until grep -q ^State:.S /proc/$!/status; do sleep 1; done"', hardened)
    hardened.run()


def lab_count(name, where=boot):
    text = where[name].capture.with_suffix(".count").read_text()
    return tuple(map(int, re.findall(r"\d+", text)))


def places(name, where=boot):
    return Counter(int(sample["ip"], 16) for sample in where[name].samples)


def stepped(name, count):
    """Each instruction's true stack on the host, and whether that reaches the root."""
    lines = tool.run(stepper.STEPPER.with_name("stacks"), W / name, count).stdout.splitlines()
    return [([int(word, 16) for word in words[:-1]], words[-1] == "root")
            for words in map(str.split, lines)]


class Reach(ScoredCase):
    def test_each_instruction_is_sampled_once(self):
        for name in ("gzip", "once", "plain", "branches"):
            with self.subTest(name):
                sampled, ran = lab_count(name)
                tap.note(f"{name}: {sampled} of {ran} instructions")
                self.assertEqual(set(places(name).values()), {1})
                self.assertEqual(len(places(name)), sampled)
                self.assertGreaterEqual(sampled, ran * 0.99)

    def test_the_programs_own_code_is_sampled_as_often_as_it_runs_up_to_n(self):
        code = tool.instructions(W / SMALL, "main")
        runs = Counter(stack[0] for stack, _ in stepped(SMALL, 5) if stack[0] in code)
        self.assertEqual(set(runs.values()), {1, 5})
        for name, times in (("once", 1), ("again", 1), ("plain", 1), ("thrice", 3)):
            sampled = places(name)
            # A conditional branch may be fused with the instruction before it.
            wanted = {ip: min(count, times) for ip, count in runs.items()
                      if ip in sampled or not re.match("j(?!mp)", code[ip])}
            self.assertEqual({ip: sampled[ip] for ip in code if ip in sampled}, wanted, name)

    def test_a_branch_event_samples_only_branches(self):
        code = tool.instructions(W / SMALL, "main")
        kinds = {code[ip].split()[0] for ip in places("branches") if ip in code}
        self.assertIn("call", kinds)
        self.assertFalse(kinds & {"mov", "push", "pop", "lea"})

    def test_the_period_is_back_once_it_is_off(self):
        self.assertGreater(max(places("off").values()), 1)
        self.assertLess(len(boot["off"].samples), 500)

    def test_entry_code_is_sampled_and_the_pmis_handler_is_not(self):
        sampled, ran = lab_count("kernel", hardened)
        tap.note(f"kernel: {sampled} of {ran} instructions")
        self.assertGreaterEqual(len(places("kernel", hardened)), ran * 0.99)
        functions = {name for sample in hardened["kernel"].samples
                     for name in tool.symbols(sample)}
        self.assertFalse({"entry_SYSCALL_64", "syscall_return_via_sysret", "__x64_sys_umask"}
                         - functions)
        self.assertFalse(functions & {"asm_exc_nmi", "exc_nmi", "perf_event_nmi_handler"})


class Stacks(ScoredCase):
    def test_the_stack_is_right_at_every_instruction_of_gzip(self):
        recording = boot["gzip"]
        self.assert_honest(recording)
        best, total = recording.method(), recording.score["samples"]
        self.assertGreater(total, 5000)
        self.assertEqual(best["right"], total, recording.misses())
        self.assertGreaterEqual(best["exact"], total * 0.98)
        self.assertEqual(recording.method("pmi")["right"], total)

    def test_a_raw_mappings_bias_gives_the_files_own_addresses(self):
        first = next(sample for sample in boot["fibers"].samples
                     if tool.symbols(sample)[0] == "produce")
        [raw] = tool.samples(boot["fibers"].capture, "--raw", "--sample", first["sample"])
        [bias] = [each["bias"] for each in raw["mappings"] if each["path"].endswith("/fibers")]
        self.assertIn(int(raw["ip"], 16) - int(bias, 16),
                      tool.instructions(W / "fibers", "produce"))

    def test_no_stack_is_falsely_exact(self):
        self.assert_honest(hardened["kernel"])
        for name in ("plain", *STEPPED, "copied_frames"):
            with self.subTest(name):
                self.assert_honest(boot[name])

    @guest.needs_orc
    def test_the_kernels_unwinder_is_graded_at_the_pmi(self):
        kernel = hardened["kernel"].method("kernel")
        self.assertGreater(kernel["right"], kernel["samples"] * 0.95)


class Truth(unittest.TestCase):
    def in_program(self, name):
        """The true stacks in its own code and libffi's. libc's differs from CPU to CPU."""
        recording = boot[name]
        [last] = tool.samples(recording.capture, "--raw", "--sample", len(recording.samples))

        def is_in(address, *files):
            return any(int(each["start"], 16) <= address < int(each["end"], 16)
                       for each in last["mappings"] if Path(each["path"]).name.startswith(files))

        stacks = [([int(address, 16) for address in line[instant]["stack"]],
                   "partial" not in line[instant])
                  for line in map(json.loads, recording.truth.read_text().splitlines())
                  for instant in ("event", "pebs") if line[instant]]
        # The stepper does not see the constructors that the loader runs.
        return [(stack, whole) for stack, whole in stacks
                if is_in(stack[0], name, "libffi") and not is_in(stack[-1], "ld-linux")]

    def test_it_equals_the_steppers(self):
        def offsets(stack):
            return tuple(address % 4096 for address in stack)

        for name in STEPPED:
            known = {(offsets(stack), whole) for stack, whole in stepped(name, 2)}
            stacks = [(offsets(stack), whole) for stack, whole in self.in_program(name)]
            self.assertGreater(len(stacks), 10, name)
            # On a stack that the stepper did not see being made, it has only the inner frames.
            self.assertEqual([(stack, whole) for stack, whole in stacks
                              if (stack, whole) not in known and not any(
                                  (stack[:depth], False) in known
                                  for depth in range(1, len(stack) + 1))], [], name)

    def test_a_coroutine_has_the_callers_of_the_stack_that_sp_is_on(self):
        pass_on = {sample["ip"] for sample in boot["fibers"].samples
                   if tool.symbols(sample)[0] == "pass_on"}
        names = {frame["ip"]: frame["symbol"] for sample in boot["fibers"].samples
                 for frame in sample["stack"]}
        self.assertEqual(
            {(int(line["pebs"]["sp"], 16) > 0x7f << 40, names[line["event"]["stack"][1]])
             for line in map(json.loads, boot["fibers"].truth.read_text().splitlines())
             if line["event"] and line["event"]["ip"] in pass_on},
            {(True, "produce"), (False, "consume")})

    def test_a_frame_that_has_moved_its_return_address_stays(self):
        [sample] = [sample for sample in boot["foreign_call"].samples
                    if tool.symbols(sample)[0] == "callee"]
        self.assertEqual([Path(frame["dso"]).name[:6] for frame in sample["stack"][:5]],
                         ["foreig", "libffi", "libffi", "libffi", "foreig"])
        self.assertIn(([int(frame["ip"], 16) for frame in sample["stack"]], True),
                      self.in_program("foreign_call"))

    def test_frames_that_were_copied_in_make_it_partial(self):
        recording = boot["copied_frames"]
        [sample] = [sample for sample in recording.samples
                    if tool.symbols(sample)[0] == "after_resuming"]
        self.assertEqual(tool.symbols(sample)[:3], ["after_resuming", "park", "first"])
        self.assertIn(([int(frame["ip"], 16) for frame in sample["stack"][:2]], False),
                      self.in_program("copied_frames"))
        self.assertEqual(recording.method()["partial"]["samples"], recording.score["partial"])
        self.assertEqual(recording.method()["wrong"], 0)


tap.main()

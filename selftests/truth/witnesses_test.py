# SPDX-License-Identifier: GPL-2.0-only
"""The LBR across windows, frame pointers, and kernel stacks."""

import guest
import tap
import tool
from scoring import Boot, ScoredCase, paced

skylake = Boot("skylake")
icelake = Boot("icelake", "--cpu", "icelake", "--kernel", "latest", "--smp", "2")
SHALLOW = ("calls", "tree")


def setUpModule():
    skylake.record("fp", f"-e cycles:upp --fp {paced('tree-fp')}")
    skylake.record("kernel", f"-e cycles:pp {paced('syscalls')}")
    skylake.record("kernel at precise 0", f"-e cycles {paced('syscalls', samples=300)}")
    skylake.record("user side of system calls", f"-e cycles:upp -c 101 -- "
                   f"{tool.WORKLOADS}/syscalls 500")
    skylake.shell("labctl window 1:64")
    for program in ("tree", "cpython"):
        skylake.record(f"{program} 1:64", f"-e cycles:upp --lbr any {paced(program)}")
    skylake.record("kernel 1:64", f"-e cycles:pp {paced('syscalls', samples=300)}")
    skylake.shell("labctl lbr-lead 64")
    for program in ("tree", "fibonacci"):
        skylake.record(f"{program} early", f"-e cycles:upp --lbr any {paced(program)}")
    skylake.run()

    icelake.record("threads", f"-e cycles:upp -c 1009 -- {tool.WORKLOADS}/threads 3000")
    icelake.record("kernel", f"-e cycles:pp {paced('syscalls', samples=500)}")
    icelake.record("all CPUs", f"-a -e cycles:pp -c {50021 * guest.KERNEL_COST} -- sleep 1")
    icelake.record("lbr limits", "-e instructions:upp --lbr call-stack --stack-size 0 -c 211 -- "
                   f"{tool.WORKLOADS}/lbr_limits 150")
    for window in ("1:16", "1:1024"):
        icelake.shell(f"labctl window {window}")
        for program in SHALLOW:
            icelake.record(f"{program} {window}",
                           f"-e cycles:upp --lbr call-stack {paced(program)}")
    icelake.record("lbr limits 1:1024", "-e instructions:upp --lbr call-stack -c 2003 -- "
                   f"{tool.WORKLOADS}/lbr_limits 500")
    icelake.run()


def in_kernel(address):
    return int(address, 16) >> 63


class Lbr(ScoredCase):
    def test_branches_at_the_pmi_prove_stacks_across_a_window(self):
        for program in ("tree", "cpython"):
            recording = skylake[f"{program} 1:64"]
            self.assert_honest(recording)
            self.assertGreater(recording.method()["exact"], recording.score["samples"] / 2)

    def test_branches_that_stop_short_of_the_pmi_give_callers_but_no_proof(self):
        self.assert_right(skylake["tree early"], 90)
        recording = skylake["fibonacci early"]
        self.assert_honest(recording)
        self.assertNotIn("lbr", {sample["proof"] for sample in recording.inside("fibonacci")})

    def test_call_stack_in_the_pebs_record_holds_for_any_window(self):
        for window in ("1:16", "1:1024"):
            for program in SHALLOW:
                recording = icelake[f"{program} {window}"]
                self.assert_honest(recording)
                self.assertIn("lbr", {sample["proof"] for sample in recording.samples})
                self.assertGreater(recording.method("lbr")["right"], 0.9 * len(recording.samples))

    def test_call_stack_alone_is_never_exact_and_says_where_it_ends(self):
        recording = icelake["lbr limits"]
        self.assert_honest(recording)
        deep = recording.inside("descend")
        self.assertIn("lbr-end", {sample["end"] for sample in deep})
        self.assertNotIn("exact", {sample["verdict"] for sample in deep
                                   if sample["stack"][-1]["source"] == "lbr"})
        self.assertTrue(any(len(sample["stack"]) > 30 for sample in deep))

    def test_neither_a_wrap_nor_longjmp_makes_a_wrong_stack_exact(self):
        self.assert_honest(icelake["lbr limits 1:1024"])


class FramePointers(ScoredCase):
    def test_view_is_right(self):
        self.assert_right(skylake["fp"], 99.9, "fp")


class Kernel(ScoredCase):
    def assert_right_after_exec(self, recording, percent):
        """During the exec no user stack can be known, and in a short run that is a large share."""
        in_exec = [sample for sample in recording.inside("__x64_sys_execve")
                   if sample["end"] != "root"]
        self.assert_honest(recording)
        self.assert_share(recording.method()["right"] + len(in_exec), recording, percent)

    def test_stacks_under_system_calls_are_right(self):
        for recording in (skylake["kernel"], icelake["kernel"]):
            # With frame pointers, a stack is short below a function interrupted in its prologue.
            self.assert_right_after_exec(recording, 99 if guest.HAS_ORC else 90)
            ips = [in_kernel(sample["ip"]) for sample in recording.samples]
            self.assertGreater(sum(ips), len(ips) / 2)

    def test_precise_0_and_windows_stay_honest(self):
        self.assert_right_after_exec(skylake["kernel at precise 0"], 95 if guest.HAS_ORC else 90)
        self.assert_right_after_exec(skylake["kernel 1:64"], 70)

    def test_interrupts_reach_the_root_and_the_idle_task_is_sampled(self):
        recording = icelake["all CPUs"]
        self.assert_honest(recording)
        self.assertTrue(any(sample["end"] == "root" for sample
                            in recording.inside("asm_sysvec_apic_timer_interrupt")))
        self.assertIn(0, {sample["pid"] for sample in recording.samples})

    def test_kernel_view_is_the_unwinders_own(self):
        for sample in tool.samples(skylake["kernel"].capture, "--stacks", "kernel"):
            if in_kernel(sample["pmi"]["ip"]):
                self.assertEqual(sample["stack"][0]["ip"], sample["pmi"]["ip"])
                self.assertLessEqual({frame["source"] for frame in sample["stack"]},
                                     {"sample", "kernel"})

    def test_a_sampled_syscall_has_its_stack(self):
        recording = skylake["user side of system calls"]
        self.assert_right(recording, 99.9)
        self.assertTrue(any(sample.get("pmi_in_kernel") for sample in recording.samples))

    def test_threads_and_children_on_two_cpus_are_right(self):
        recording = icelake["threads"]
        self.assert_right(recording, 99.9)
        self.assertGreater(len({sample["tid"] for sample in recording.samples}), 2)


tap.main()

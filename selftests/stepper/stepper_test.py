# SPDX-License-Identifier: GPL-2.0-only
"""Every instruction of a run, at many windows and with each kind of LBR. Nothing is left to chance.

The stepper counts a stack as falsely proved if it is exact and wrong, or if one of its `proved`
frames is wrong.
"""

import unittest
from functools import cache

import stepper
import tap
import tool

WINDOWS = "0,1,2,5,16,64,256"
ORDINARY = ("calls", "fibonacci", "hypot", "tree", "tree-fp", "calls-debug-frame", "realign",
            "long_loop", "vdso", "plt-bfd-pie", "restorer", "vfork")


@cache
def stepped(name, steps=1000):
    return stepper.workload(name, "--windows", WINDOWS, "--steps", steps, "--by-function")


def without_window(name, steps, *options):
    return stepper.workload(name, "--windows", 0, "--model", "plain", "--steps", steps,
                            "--by-function", *options)


class Case(unittest.TestCase):
    def assert_honest(self, run):
        total = run.sum()
        self.assertEqual((total["falsely_proved"], total["excused"]), (0, 0), run.examples)

    def assert_all(self, total, *counts):
        self.assertEqual({name: total[name] for name in counts},
                         dict.fromkeys(counts, total["samples"]))

    def assert_right_by_code(self, run, *functions):
        """Each has the true stack throughout, and is exact wherever its table is not wrong."""
        self.assert_honest(run)
        self.assert_all(run.sum(window=0, model="plain"), "right")
        for function in functions:
            total = run.sum(window=0, model="plain", function=function)
            self.assertGreater(total["wrong-table"], 0, function)
            self.assertEqual(total["exact"] + total["wrong-table"], total["samples"], function)


class Ordinary(Case):
    def test_an_empty_window_is_always_right_and_exact(self):
        for name in ORDINARY:
            with self.subTest(name):
                self.assert_honest(stepped(name))
                self.assert_all(stepped(name).sum(window=0), "right", "exact")

    def test_the_loader_and_lazy_binding(self):
        run = without_window("plt-bfd-pie", 3000, "--with-loader")
        self.assert_all(run.sum(function="_dl_fixup"), "right", "exact")
        self.assert_all(run.sum(), "right", "exact")

    def test_a_plt_stub_that_is_a_functions_address_is_called_from_libc(self):
        run = without_window("own_malloc_address", 2000)
        self.assert_all(run.sum(function="malloc@plt"), "right", "exact")

    def test_a_program_with_neither_symbols_nor_tables(self):
        tool.run("musl-gcc", "-O2", "-static", "-s", "-fno-asynchronous-unwind-tables",
                 "-o", "bare", tool.SELFTESTS / "workloads/calls.c")
        run = stepper.Run(["./bare", 9], "--steps", 10**5, "--windows", 0, "--model", "plain")
        self.assert_honest(run)
        self.assert_all(run.sum(), "right")

    def test_programs_that_nobody_here_wrote(self):
        for name, (command, writes) in stepper.foreign_programs().items():
            with self.subTest(name):
                run = stepper.Run(command, "--after-writes", writes, "--steps", 15000, "--windows",
                                  0, "--model", "plain")
                total = run.sum()
                tap.note(f"{name}: {total['exact']} of {total['samples']} exact and whole")
                self.assert_honest(run)
                self.assertGreaterEqual(total["exact"], 0.99 * total["samples"])

    def test_best_is_never_behind_a_single_view_in_short_windows(self):
        for name in ("calls", "fibonacci", "hypot", "tree"):
            total = stepper.workload(name, "--windows", "1-16", "--model", "plain", "--views",
                                     "--steps", 2000).sum()
            self.assertGreaterEqual(total["right"], max(total["pebs"], total["splice"]), name)

    def test_cpython_is_right_in_short_windows(self):
        command, writes = stepper.foreign_programs()["CPython"]
        run = stepper.Run(command, "--after-writes", writes, "--steps", 4000, "--windows",
                          "1,4,8,12,16", "--model", "plain")
        self.assert_honest(run)
        self.assertGreaterEqual(run.sum()["right"], 0.96 * run.sum()["samples"])

    def test_exact_does_not_depend_on_the_other_samples(self):
        for name in ("tree", "dispatch", "fibers"):
            digests = {stepper.workload(name, "--windows", "0,3,20", "--steps", 1500, "--every",
                                        every).digest for every in (1, 11)}
            self.assertEqual(len(digests), 1, name)


class Rules(Case):
    def test_sp_moved_where_no_return_is_in_sight(self):
        self.assert_right_by_code(stepped("dispatch"), "threaded", "switched", "switched.cold",
                                  "endless")

    def test_the_same_at_a_fixed_address_and_without_symbols(self):
        self.assert_right_by_code(without_window("dispatch-fixed", 2000), "threaded", "switched")
        total = without_window("dispatch-stripped", 3000).sum()
        self.assert_all(total, "right")
        self.assertEqual((total["falsely_proved"], total["unconfirmed-rule"]), (0, 0))

    def test_a_table_that_is_wrong_on_a_return_a_tail_call_or_a_root(self):
        self.assert_right_by_code(stepped("stale_cfi"), "returns_early", "jumps_on", "false_root")

    def test_wrong_and_missing_tables(self):
        self.assert_right_by_code(stepped("bad_cfi"), "ignores_pushes", "no_epilogue_cfi")
        self.assert_all(stepped("bad_cfi").sum(window=0, model="plain", function="no_fde"),
                        "no-table")

    def test_the_lbrs_call_stack_is_a_second_source(self):
        self.assert_all(stepped("bad_cfi").sum(window=0, model="calls"), "exact")

    def test_a_table_that_the_code_can_neither_confirm_nor_refute(self):
        run = stepped("opaque_cfi")
        self.assert_honest(run)
        for function in ("hides_frame", "hides_bp"):
            total = run.sum(window=0, model="plain", function=function)
            self.assertGreater(total["unconfirmed-rule"], 0)

    def test_loops_that_probe_the_stack(self):
        self.assert_all(without_window("big_frames-probed", 1000).sum(function="holds_20k"),
                        "right", "exact")

    def test_retpolines_are_unwound_rightly(self):
        self.assert_honest(stepped("calls-retpoline"))
        self.assert_all(stepped("calls-retpoline").sum(window=0), "right")

    def test_the_frame_that_morestack_hides(self):
        run = without_window("split", 1500)
        self.assert_honest(run)
        self.assert_all(run.sum(function="__generic_morestack"), "right", "wrong-table")


class Switches(Case):
    def test_no_stack_is_proved_from_another_coroutine(self):
        run = stepped("fibers", 2500)
        self.assert_honest(run)
        for function in ("pass_on", "produce", "consume"):
            self.assert_all(run.sum(window=0, function=function), "right")
            self.assert_all(run.sum(window=0, function=function, model="any-pebs"), "exact")
        self.assertGreater(run.sum(window=64, model="any", function="pass_on")["stack-switch"], 0)

    def test_registers_and_return_addresses_that_libgcc_overwrites(self):
        run = stepper.workload("landing", "--from", "attempt", "--steps", 40000, "--windows", "0,3",
                               "--model", "plain", "--model", "any", "--by-function")
        self.assert_honest(run)
        total = run.sum(window=0, model="plain")
        self.assertGreater(total["stack-switch"], 0)
        self.assertGreaterEqual(total["exact"], 0.95 * total["samples"])

    def test_no_stack_is_falsely_proved_across_longjmp_and_signals(self):
        for name in ("lbr_limits", "signals", "nonlocal"):
            with self.subTest(name):
                self.assert_honest(stepper.workload(
                    name, "--steps", 12000, "--windows", "0,7,60", "--model", "any", "--model",
                    "calls-pebs"))


class Windows(Case):
    def test_the_lbr_proves_only_as_far_as_a_run_on_in_its_own_unit_shows(self):
        run = stepped("long_loop")
        for model in ("any", "any-cycles"):
            self.assertGreater(run.sum(window=5, model=model)["exact"], 0)
            self.assertGreater(run.sum(window=256, model=model)["lbr-reach"], 0)
        for model in ("any-unknown", "any-misses"):
            self.assert_all(run.sum(window=5, model=model), "lbr-reach")

    def test_the_lbr_is_right_across_a_window(self):
        total = stepped("tree").sum(window=16, model="any")
        self.assert_all(total, "right")
        self.assertGreater(total["exact"], total["samples"] / 2)
        self.assertGreater(stepped("calls").sum(window=16, model="any")["several-places"], 0)

    def test_so_it_is_with_a_run_on_in_cycles(self):
        options = ("--windows", "1,8,24,48,64", "--model", "any-cycles", "--steps", 4000)
        command, writes = stepper.foreign_programs()["CPython"]
        for run in (stepper.workload("tree", *options),
                    stepper.Run(command, "--after-writes", writes, *options)):
            self.assert_honest(run)
            self.assertGreaterEqual(run.sum()["right"], 0.97 * run.sum()["samples"])

    def test_a_call_stack_in_the_pebs_record_is_right_at_any_window(self):
        for name in ("calls", "tree"):
            run = stepper.workload(name, "--windows", WINDOWS, "--model", "calls-pebs", "--views")
            self.assert_all(run.sum(), "right", "lbr")

    def test_recurring_registers_deceive_only_where_nothing_shows_the_window(self):
        for name in ("recurring", "recurring_callers"):
            run = stepper.workload(name, "--windows", "0-40", "--steps", 600)
            self.assertEqual(run.sum()["falsely_proved"], 0, run.examples)
            self.assertGreater(run.sum(model="plain")["hidden-window"], 0)
            self.assertGreater(run.sum(model="plain-unknown")["excused"], 0)
            for model in ("any-pebs-unknown", "calls-pebs-unknown"):
                self.assertEqual(run.sum(model=model)["excused"], 0)


tap.main()

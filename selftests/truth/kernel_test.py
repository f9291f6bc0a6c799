# SPDX-License-Identifier: GPL-2.0-only
"""One sweep of a kernel with old bugs in its ORC table: check finds each, and best gets past it."""

import unittest
from pathlib import Path

import edit_orc
import guest
import kernel_bugs
import tap
import tool
from edit_orc import CALL, END_OF_STACK, REGS, Edit
from findings import check
from lab import sweep
from scoring import against_truth

CAPTURE = "sweep.usk"
BUGS = (*kernel_bugs.PLANTED,
        kernel_bugs.Bug("a root at an interrupt", "asm_exc_int3", "table",
                        [Edit("asm_exc_int3", REGS, "type", END_OF_STACK)]),
        kernel_bugs.Bug("a frame that is too large", "do_send_sig_info", "table",
                        [Edit("do_send_sig_info", CALL, "sp_offset+", 8)]))
# Linux 6.12 has a fault of its own there, just after the call that sets up its last return.
STOCK = {"return_to_handler"}


@unittest.skipIf(guest.KERNEL, "the faults are made for Debian's 6.12")
class Planted(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        edits = [edit for bug in BUGS for edit in bug.edits]
        script = (edit_orc.load(edit_orc.build(Path("module"), "6.12"), edits)
                  + edit_orc.plant(edits) + sweep.record(CAPTURE, parts=kernel_bugs.LOAD))
        guest.run(["--kernel", "6.12", "--truth", "truth",
                   "--allow-warning", sweep.UNWINDER_WARNING], "sh", "-ec", script)
        cls.result = check(CAPTURE, "--only", "kernel")
        cls.score = against_truth(Path(CAPTURE), Path("truth"))

    def example(self, function):
        found = next(each for each in self.result["findings"] if each["function"] == function)
        return found, tool.samples(CAPTURE, "--sample", found["example"]["sample"])[0]

    def test_each_bug_is_found_in_its_own_function_with_its_entry(self):
        for bug in BUGS:
            with self.subTest(bug.fix):
                self.assertTrue(bug.findings(self.result))
                self.assertRegex(bug.findings(self.result)[0]["orc"]["entry"], "^type:")

    def test_nothing_else_is_accused(self):
        self.assertEqual({found["function"] for found in self.result["findings"]},
                         {bug.function for bug in BUGS} | STOCK)

    def test_a_fault_that_the_callers_do_not_show_is_explained(self):
        self.assertIn("wrong BP", self.example("__switch_to_asm")[0]["detail"])
        self.assertIn("taken for a return", self.example("asm_exc_page_fault")[0]["detail"])

    def test_a_stack_that_is_accused_is_not_exact(self):
        for bug in BUGS:
            self.assertNotEqual(self.example(bug.function)[1]["verdict"], "exact", bug.fix)

    def test_the_best_stack_goes_on_where_the_kernel_stops(self):
        found, sample = self.example("asm_exc_int3")
        self.assertEqual(found["kind"], "kernel-stops")
        in_kernel = [frame["symbol"] for frame in sample["stack"] if int(frame["ip"], 16) >> 63]
        self.assertIn("asm_exc_int3", in_kernel[:-2])
        for view in ("kernel", "orc"):
            theirs, = tool.samples(CAPTURE, "--sample", found["example"]["sample"],
                                   "--stacks", view)
            self.assertEqual(tool.symbols(theirs)[-1], "asm_exc_int3", view)

    def test_hooked_functions_and_the_trampolines_are_checked(self):
        covered = {each["function"]: each["covered"] for each in self.result["coverage"]}
        for name in ("return_to_handler", "arch_rethook_trampoline", "__x64_sys_getpgid"):
            self.assertGreater(covered[name], 4, name)

    def test_the_kernels_frames_are_right_and_no_wrong_stack_is_exact(self):
        methods = self.score["methods"]
        part, own = methods["best-kernel"], methods["kernel"]
        tap.note(f"{part['right']} of {part['samples']} right; the kernel's own: {own['right']}")
        self.assertEqual((self.score["unmatched"], self.score["wrong_registers"]), (0, 0))
        self.assertEqual((methods["best"]["exact_wrong"], part["exact_wrong"]), (0, 0))
        self.assertGreater(part["right"], 0.99 * part["samples"])
        self.assertLess(own["right"], part["right"])


tap.main()

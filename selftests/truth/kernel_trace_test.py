# SPDX-License-Identifier: GPL-2.0-only
"""Intel PT through the kernel: its stacks, its timeline, and what it lets check find."""

import json
import re
import unittest
from collections import Counter
from functools import cache
from pathlib import Path

import edit_orc
import guest
import tap
import tool
from edit_orc import END_OF_STACK, REGS, Edit
from findings import check
from kernel_trace import LAB_OPTIONS, LOAD, SYSCALLS, on_two_cpus, record, score, share
from trace_truth import synthesized

HERE = Path.cwd()
EVENTS = "/sys/kernel/tracing/events"
# These patch the kernel before the recording, as that takes it millions of instructions.
PROBES = f"""
echo 'r:leave vfs_read' >>{EVENTS}/../kprobe_events
for at in 5 9; do echo "p:at$at vfs_write+$at" >>{EVENTS}/../kprobe_events 2>/dev/null || :; done
echo 1 >{EVENTS}/kprobes/enable
{SYSCALLS} 1 >/dev/null
"""
# This one patches a static key and a static call under the trace.
PATCHING = (f"sh -c 'echo 1 >{EVENTS}/raw_syscalls/sys_enter/enable; {SYSCALLS} 20; "
            f"{LOAD} syscalls'")
PLANTED = [Edit("asm_exc_page_fault", REGS, "signal", 0),
           Edit("asm_sysvec_apic_timer_interrupt", REGS, "type", END_OF_STACK)]
can_plant = unittest.skipIf(guest.KERNEL, "the faults are made for Debian's 6.12")


def setUpModule():
    script = (PROBES + record("patched", PATCHING)
              + f"echo 0 >{EVENTS}/enable; labctl pt-loss 65536; labctl window 1:64\n"
              + record("lossy", on_two_cpus(20)) + "labctl pt-loss 0; labctl window 0:0\n")
    if not guest.KERNEL:
        script += (edit_orc.load(edit_orc.build(Path("module"), "6.12"), PLANTED)
                   + edit_orc.plant(PLANTED)
                   + record("blind", f"{SYSCALLS} 5", "--stack-size 0 -c 10007"))
    guest.run([*LAB_OPTIONS, "--allow-warning", "WARNING: (can't|missing|stack)"],
              "sh", "-ec", script)


@cache
def scored(name):
    result = score(HERE / f"{name}.usk", 97)
    tap.note(f"{name}: " + ", ".join(
        f"{row} {share(result['methods'][row]):.2f}% right of {result['methods'][row]['samples']}"
        for row in ("synthesized", "best-kernel")))
    return result


@cache
def stacks(name):
    return Counter(tuple(tool.symbols(sample))
                   for sample in synthesized(HERE / f"{name}.usk", "--itrace=i307"))


def has_in_order(stack, *patterns):
    return re.search(".* ".join(patterns), " ".join(map(str, stack)))


class Stacks(unittest.TestCase):
    def assert_honest(self, result):
        self.assertEqual((result["errors"], result["unmatched"]), (0, 0))
        for row in ("synthesized", "best"):
            self.assertEqual(result["methods"][row]["exact_wrong"], 0, row)

    def test_they_are_true_through_entries_switches_and_patches(self):
        result = scored("patched")
        self.assert_honest(result)
        self.assertGreater(share(result["methods"]["synthesized"]), 99)
        self.assertGreater(share(result["methods"]["best-kernel"]), 99)

    def test_each_way_through_the_kernel_has_its_user_frames(self):
        for way in (("do_syscall_64", "entry_SYSCALL_64"), ("exc_page_fault", "asm_exc_page_fault"),
                    ("exc_nmi", "do_syscall_64"), ("finish_task_switch", "__schedule", "do_wait"),
                    ("asm_sysvec_", "do_syscall_64"), ("schedule_tail", "ret_from_fork"),
                    ("perf_trace_sys_enter|trace_event_raw_event_sys_enter",),
                    ("rethook_trampoline",), ("kprobe_optinsn_page|asm_exc_int3", "ksys_write")):
            with self.subTest(way):
                self.assertTrue(any(has_in_order(stack, *(f"({each})" for each in way), "main")
                                    for stack in stacks("patched")))

    def test_samples_and_returns_mend_them_after_overflows(self):
        result = scored("lossy")
        self.assert_honest(result)
        self.assertGreater(result["overflows"], 5)
        # A task that exits right after an overflow stays short, and this run is a brief one.
        self.assertGreater(share(result["methods"]["synthesized"]), 80)
        ends = Counter(sample["end"] for sample in
                       synthesized(HERE / "lossy.usk", "--itrace=i9973", "--no-recovery"))
        self.assertLess(ends["root"], ends["trace-gap"])

    def test_the_trace_finds_a_kernel_event_in_its_window(self):
        methods = scored("lossy")["methods"]
        self.assertGreater(share(methods["best-kernel"]), 90)
        self.assertGreater(share(methods["best-kernel"], "exact"), 50)
        self.assertGreater(methods["best"]["right"], methods["pebs"]["right"])

    @can_plant
    def test_the_trace_carries_a_stack_past_a_fault_in_the_table(self):
        result = scored("blind")
        self.assert_honest(result)
        self.assertGreater(result["methods"]["best-kernel"]["right"],
                           result["methods"]["kernel"]["right"])


class Check(unittest.TestCase):
    @can_plant
    def test_the_trace_alone_names_a_fault_at_an_entry_frame(self):
        findings = check("blind.usk", "--only", "kernel")["findings"]
        self.assertEqual({found["function"] for found in findings},
                         {edit.function for edit in PLANTED})
        for found in findings:
            self.assertEqual(found["culprit"], "table")
            self.assertEqual([other["witness"] for other in found["example"]["others"]], ["pt"])

    def test_a_sound_kernel_is_not_accused(self):
        self.assertEqual(check("lossy.usk", "--only", "kernel")["findings"], [])


class Timeline(unittest.TestCase):
    def test_kernel_slices_nest_in_user_slices(self):
        events = json.loads(tool.unskew("export", "--to", "timeline", "-i", "lossy.usk").stdout)
        slices = sorted((event["tid"], round(event["ts"] * 1000), -round(event["dur"] * 1000),
                         event["name"]) for event in events["traceEvents"] if event["ph"] == "X")
        calls, around = Counter(), []
        for track, start, length, name in slices:
            while around and (around[-1][0] != track or around[-1][1] <= start):
                around.pop()
            if around:
                self.assertLessEqual(start - length, around[-1][1], "not nested")
            calls[name, around[-1][2] if around else None] += 1
            around.append((track, start - length, name))
        self.assertGreater(calls["entry_SYSCALL_64", "__munmap"] +
                           calls["entry_SYSCALL_64", "munmap"], 10)
        self.assertGreater(calls["asm_exc_page_fault", "touch_new_page"], 10)
        self.assertGreater(calls["do_syscall_64", "entry_SYSCALL_64"], 100)
        self.assertEqual({outer for name, outer in calls if name == "[trace gap]"}, {None})


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""The truth under tracers, against the same code without them. unskew plays no part."""

import bisect
import json
import unittest
from collections import defaultdict
from pathlib import Path

import guest
import tap
import tool

PROGRAM = tool.WORKLOADS / "hooked"
HOOKED = "find_task_by_vpid"
USER_OFFSETS = {name: list(tool.instructions(PROGRAM, name))
                for name in ("hooked", "called_directly", "called_indirectly")}
UPROBES = " ".join(hex(offset) for offset in USER_OFFSETS["hooked"])
PHASES = ("plain", "graph", "return probes", "both", "probes", "fexit")

# Each phase is one process, and so has a root of its own.
SCRIPT = f"""
cp {PROGRAM} /tmp; T=/sys/kernel/tracing
run() {{ labctl sweep 1; "$@" /tmp/hooked 1 >/dev/null; labctl sweep 0; }}
grep -i ' [tw] ' /proc/kallsyms >/tmp/symbols; cp /tmp/symbols .
run
echo {HOOKED} >$T/set_ftrace_filter; echo function_graph >$T/current_tracer
run
echo nop >$T/current_tracer
echo r:t/leave {HOOKED} >$T/kprobe_events
echo r:t/user /tmp/hooked:{USER_OFFSETS["hooked"][0]:#x} >$T/uprobe_events
echo 1 >$T/events/t/enable
run
echo function_graph >$T/current_tracer
run
echo nop >$T/current_tracer; echo 0 >$T/events/t/enable; : >$T/kprobe_events; : >$T/uprobe_events
# The kernel refuses a place that is no instruction of the function.
for at in $(seq 5 99); do echo p:t/k$at {HOOKED}+$at >>$T/kprobe_events || :; done 2>/dev/null
for at in {UPROBES}; do echo p:t/u$at /tmp/hooked:$at >>$T/uprobe_events; done
echo 1 >$T/events/t/enable
run
echo 0 >$T/events/t/enable
run {tool.WORKLOADS}/with_fexit {HOOKED}
"""


def is_kernel(address):
    return address >> 63


@unittest.skipIf(guest.KERNEL and "/" in guest.KERNEL, "the kernel may have no tracers")
class Hooks(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        guest.run(["--no-module", "--truth", "truth", "--share", tool.WORKLOADS],
                  "sh", "-ec", SCRIPT)
        lines = [line.split() for line in Path("symbols").read_text().splitlines()]
        cls.symbols = sorted((int(line[0], 16), line[2]) for line in lines if len(line) == 3)
        cls.partial = 0
        by_root = defaultdict(list)
        for line in map(json.loads, Path("truth").read_text().splitlines()):
            cls.partial += "partial" in line["pmi"]
            step = [[int(word, 16) for word in line[instant]["stack"]]
                    for instant in ("event", "pebs")]
            by_root[step[0][-1]].append(step)
        cls.steps = dict(zip(PHASES, by_root.values()))
        cls.roots = len(by_root)

    def name(self, address):
        """None for code that the kernel has made. A page offset stands for user code."""
        index = bisect.bisect(self.symbols, (address, "~"))
        if not is_kernel(address):
            return address % 4096
        return self.symbols[index - 1][1] if index < len(self.symbols) else None

    def stacks(self, phase):
        return [stack for step in self.steps[phase] for stack in step]

    def callers(self, phase, function):
        """The callers of each frame of this kernel function."""
        return {tuple(address if is_kernel(address) else address % 4096
                      for address in stack[index + 1:])
                for stack in self.stacks(phase)
                for index, address in enumerate(stack) if self.name(address) == function}

    def true_callers(self):
        (callers,) = self.callers("plain", HOOKED)
        self.assertRegex(self.name(callers[0]), "getpgid")
        return callers

    def test_every_stack_is_whole(self):
        self.assertEqual((self.partial, self.roots), (0, len(PHASES)))

    def test_a_hooked_function_has_its_real_callers(self):
        for phase in PHASES[1:-1]:
            self.assertEqual(self.callers(phase, HOOKED), {self.true_callers()}, phase)

    def test_a_return_trampoline_has_the_callers_of_the_function(self):
        for phase, trampoline in (("graph", "return_to_handler"), ("both", "return_to_handler"),
                                  ("return probes", "arch_rethook_trampoline"),
                                  ("both", "arch_rethook_trampoline")):
            self.assertEqual(self.callers(phase, trampoline), {self.true_callers()}, phase)

    def test_a_call_that_a_kprobe_emulates_has_a_frame(self):
        outer = self.true_callers()

        def is_own_call(callers):
            """A timer that interrupts the function may call idr_find() too."""
            return callers[-len(outer):] == outer and not any(
                str(self.name(address)).startswith("asm_sysvec_") for address in callers)

        plain, probed = (set(filter(is_own_call, self.callers(phase, "idr_find")))
                         for phase in ("plain", "probes"))
        self.assertEqual([len(callers) for callers in plain], [len(outer) + 1])
        self.assertEqual(probed, plain)

    def user_callers(self, phase):
        """The callers' page offsets, for each function of the program and the page of uprobes."""
        found = defaultdict(set)
        for stack in self.stacks(phase):
            leaf, *callers = (address for address in stack if not is_kernel(address))
            base = stack[-1] & -4096
            for name, offsets in USER_OFFSETS.items():
                if leaf - base in (offset % 4096 for offset in offsets):
                    found[name].add(tuple(address % 4096 for address in callers))
            if leaf >= 0x7fffffffe000:
                found["uprobes"].add(tuple(address % 4096 for address in callers))
        return found

    def test_user_code_keeps_its_callers_under_uprobes(self):
        plain = self.user_callers("plain")
        self.assertEqual([len(plain[name]) for name in USER_OFFSETS], [1, 1, 1])
        for phase in ("return probes", "probes"):
            found = self.user_callers(phase)
            self.assertEqual(found["uprobes"], plain["hooked"], phase)
            self.assertEqual(found["called_directly"], plain["called_directly"], phase)
            self.assertLessEqual(plain["called_indirectly"], found["called_indirectly"], phase)

    def test_a_call_ends_only_where_it_returns_to(self):
        """The one exception is a BPF trampoline, which drops its own frame and returns past it."""
        for phase, steps in self.steps.items():
            dropped = {self.name(before[1]) for before, after in steps
                       if len(after) < len(before) and after != before[1:]
                       and self.name(before[0]) != "__switch_to_asm"}
            tap.note(f"{phase}: {len(steps)} instructions")
            self.assertLessEqual(dropped, {HOOKED} if phase == "fexit" else set(), phase)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Kernel code that comes, goes and is patched during one recording."""

import json
import unittest
from pathlib import Path

import bad_orc
import guest
import tap
import tool
from scoring import Boot, ScoredCase

TRACED = "find_task_by_vpid"
FAULTS = {"orc_ignores_pushes", "orc_stale_epilogue"}

# This script waits until the capture has grown twice, so that the recorder has had a whole round.
CAUGHT_UP = """
for flush in 1 2; do
    size=$(stat -c %s /tmp/c.usk)
    while [ $(stat -c %s /tmp/c.usk) = $size ]; do sleep 0.4; done
done
"""

# The kernel refuses a probe that is not at an instruction.
PREPARE = f"""
T=/sys/kernel/tracing
echo {TRACED} >$T/set_ftrace_filter
for at in $(seq 5 24); do echo p:k$at {TRACED}+$at >>$T/kprobe_events || :; done 2>/dev/null
"""

LOAD = """
T=/sys/kernel/tracing PATH=/lab/applets:$PATH
as() { echo -n $1 >/proc/$$/comm; }
for module in bad mended; do
    insmod /tmp/${module}_orc.ko; sh /tmp/caught-up
    as $module; echo 150000 >/sys/module/bad_orc/parameters/spin; as sh
    sh /tmp/caught-up; rmmod bad_orc
done
$1/with_filter first 3 15000 sh /tmp/caught-up
$1/with_filter second 4 15000 sh /tmp/caught-up
# The recorder gets to read none of this while it is there.
trap 'kill -CONT $PPID' EXIT; kill -STOP $PPID
echo function >$T/current_tracer
$1/hooked 10000
echo nop >$T/current_tracer
echo 1 >$T/events/kprobes/enable
$1/hooked 200
echo 0 >$T/events/kprobes/enable
"""


@unittest.skipIf(guest.KERNEL and "/" in guest.KERNEL, "the kernel may have no tracers")
class ChangingCode(ScoredCase):
    @classmethod
    def setUpClass(cls):
        bad_orc.build(Path("orc"))
        Path("orc/load").write_text(LOAD)
        Path("orc/caught-up").write_text(CAUGHT_UP)
        boot = Boot("boot", "--share", str(Path("orc").resolve()))
        boot.shell("cp ../orc/*_orc.ko ../orc/load ../orc/caught-up /tmp")
        boot.shell(PREPARE)
        boot.add("all", ".usk", "unskew record -q -o /tmp/c.usk -e instructions:kpp -c 30011 "
                 f"--stack-size 8k -m 16M -- sh -e /tmp/load {tool.WORKLOADS} "
                 "&& cp /tmp/c.usk CAPTURE")
        cls.recording = boot.run()["all"]

    def exact(self, symbol, comm=None):
        """How many samples with a frame that `symbol` accepts are exact, and how many there are."""
        found = [sample for sample in self.recording.samples if comm in (None, sample["comm"])
                 and any(symbol(name or "") for name in tool.symbols(sample))]
        return sum(sample["verdict"] == "exact" for sample in found), len(found)

    def test_no_wrong_stack_is_exact(self):
        self.assert_right(self.recording, 99, "best-kernel")

    def test_each_module_is_judged_by_its_own_table(self):
        bad, mended = (self.exact(FAULTS.__contains__, comm) for comm in ("bad", "mended"))
        self.assertLess(bad[0], 0.8 * bad[1])
        self.assertGreater(mended[0], 0.8 * mended[1])

    def test_only_the_faulty_module_has_findings_and_they_outlive_it(self):
        result = json.loads(tool.unskew("check", "--json", "-i", self.recording.capture,
                                        status=3).stdout)
        self.assertEqual({found["function"] for found in result["findings"]
                          if found["dso"] != "[kernel.kallsyms]" or found["function"] == TRACED},
                         FAULTS)
        text = tool.unskew("check", "-i", self.recording.capture, "--binaries", "orc", status=3)
        self.assertRegex(text.stdout, r"In orc_ignores_pushes at \S*faults.S:\d+\n.* push %rsi")

    def test_a_bpf_program_has_its_own_name(self):
        names = [name.rsplit("_", 1)[1] for sample in self.recording.samples
                 for name in tool.symbols(sample) if (name or "").startswith("bpf_prog_")
                 and name.endswith(("first", "second"))]
        self.assertEqual((names, set(names)), (sorted(names), {"first", "second"}))

    def test_a_trampoline_that_was_gone_before_it_was_read_has_its_code(self):
        exact, total = self.exact("ftrace_trampoline".__eq__)
        self.assertGreater(total, 20)
        self.assertGreater(exact, total / 2)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""The gate, on one part of the load and a kernel with a planted fault."""

import json
import re
import shutil
import unittest
from pathlib import Path

import edit_orc
import guest
import tap
import tool
from findings import check

GATE = tool.SELFTESTS / "lab/gate"
FAULTY = "do_timerfd_settime"


@unittest.skipIf(guest.KERNEL, "it boots a kernel of its own choice")
class Swept(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        Path("gate").mkdir()
        module = Path(shutil.copy(edit_orc.build(Path("module"), "6.12"), "gate")).resolve()
        edits = [edit_orc.Edit(FAULTY, edit_orc.CALL, "sp_offset+", 8)]
        load = tool.UNSKEW.parent / "lab/load"
        cls.done = tool.run(
            GATE, "6.12", "--load", "timers", "--append", "mitigations=off", "--setup",
            f"{load} 2>load.log\n"
            f"unskew record -q -e instructions:k -c 10007 --stack-size 0 -o blind.usk "
            f"{load} files\n"
            f"{edit_orc.load(module, edits)}{edit_orc.plant(edits)}", status=3)
        cls.report = json.loads(Path("gate/findings.json").read_text())

    def test_the_whole_load_runs_on_a_stock_kernel(self):
        self.assertEqual(Path("gate/load.log").read_text(), "")

    def test_ktap_fails_on_the_fault_and_on_nothing_else(self):
        text = self.done.stdout
        self.assertEqual(re.findall(r"(?m)^(?:KTAP|1\.\.|(?:not )?ok).*", text),
                         ["KTAP version 1", "1..2", "ok 1 the sweep lost no sample",
                          "not ok 2 no finding"])
        self.assertEqual(set(re.findall(r"(?m)^  not ok \d+ (\w+)", text)), {FAULTY})

    def test_its_findings_are_a_baseline(self):
        self.assertGreater(sum(each["covered"] for each in self.report["coverage"]), 20000)
        tool.unskew("check", "-i", "gate/sweep.usk", "--only", "kernel", "--baseline",
                    "gate/findings.json")

    def test_one_more_instruction_at_fault_is_new(self):
        report = json.loads(json.dumps(self.report))
        last = next(each for each in report["findings"]
                    if each["function"] == FAULTY and len(each["offsets"]) > 1)["offsets"].pop()
        Path("fewer.json").write_text(json.dumps(report))
        result = check("gate/sweep.usk", "--only", "kernel", "--baseline", "fewer.json")
        self.assertEqual([(each["function"], each["offsets"]) for each in result["findings"]
                          if each["new"]], [(FAULTY, [last])])

    def test_a_capture_without_stack_copies_is_not_checked(self):
        self.assertIn("--stack-size 0", tool.unskew("check", "-i", "gate/blind.usk", "--baseline",
                                                    "gate/findings.json", status=1).stderr)


class Misuse(unittest.TestCase):
    def test_it_is_refused_before_any_boot(self):
        Path("kept").mkdir()
        Path("kept/findings.json").write_text('{"findings": [], "coverage": []}')
        Path("list.json").write_text("[]")
        for arguments, status, message in (
                (("6.12", "--baseline", "none.json"), 2, "is no file"),
                (("6.12", "--allow-unsampled"), 2, "add --baseline"),
                (("6.12", "-o", "kept", "--baseline", "kept"), 2, "overwrite"),
                (("6.12", "--baseline", "list.json"), 2, "is no baseline"),
                (("6.12", "-o", "other", "--load", "all"), 2, "loopback"),
                (("kept", "-o", "other"), 125, "no kernel build directory")):
            self.assertIn(message, tool.run(GATE, *arguments, status=status).stderr)


tap.main()

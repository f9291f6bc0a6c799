# SPDX-License-Identifier: GPL-2.0-only
"""perf's spellings in `record`, and the perf command that it shows where there is no module."""

import os
import shlex
import shutil
import unittest
from pathlib import Path

import tap
import tool

CLOCK = "-e cpu-clock:u -F 999"
STACK = "--call-graph dwarf,65528"


def offered(line):
    said = tool.unskew("record", *shlex.split(line), status=1).stderr.splitlines()
    assert "modprobe" in said[0], said
    return said[-1].strip()


class Mistakes(unittest.TestCase):
    def test_each_names_its_cure(self):
        for line, words in (
                ("--call-graph orc", "dwarf"), ("--call-graph dwarf,2M", "1024k"),
                ("--call-graph dwarf,8k --stack-size 4k", "one of them"),
                ("--call-graph lbr -b", "one of them"), ("-b --lbr call-stack", "one of them"),
                ("-e intel_pt/u", "like intel_pt//u"), ("-e intel_pt//p", "like intel_pt//u"),
                ("-e intel_pt/ptw/u", "use cyc"),
                ("-e intel_pt/cyc/u --pt-timing mtc", "one of them"),
                ("-e {cpu-clock,task-clock", "not closed"),
                ("-e {cpu-clock,task-clock}:S", "not a modifier"),
                ("-e cpu-clock:u -e cpu-clock:u", "twice")):
            with self.subTest(line):
                said = tool.unskew("record", *line.split(), "true", status=2).stderr
                self.assertRegex(said, r"\Aunskew: .*; .*\n\Z")
                self.assertIn(words, said)


@unittest.skipIf(Path("/sys/module/unskew").exists(), "the module is loaded")
class WithoutTheModule(unittest.TestCase):
    def test_the_options_are_perfs(self):
        for ours, theirs in (
                ("", f"{CLOCK} {STACK}"),
                ("--call-graph dwarf,1001", f"{CLOCK} --call-graph dwarf,1008"),
                ("--call-graph fp", f"{CLOCK} --call-graph fp"),
                ("-g", f"{CLOCK} --call-graph fp"),
                ("-e task-clock/period=9/ -c 5 --stack-size 0 --user-regs r8,ax -m 1M",
                 "-e cpu-clock:u -e task-clock/period=9/ -c 5 --user-regs=ax,r8 -m 256"),
                ("-e intel_pt/cyc,noretcomp=1/u -C 0-1",
                 f"{CLOCK} -e intel_pt/cyc,noretcomp/u {STACK} -C 0,1"),
                ("-e intel_pt//k -a", f"{CLOCK} -e intel_pt// --kcore {STACK} -a"),
                ("--pt=snapshot -p 1", f"{CLOCK} -e intel_pt//u --snapshot=e {STACK} -p 1")):
            with self.subTest(ours):
                self.assertEqual(offered(f"-e cpu-clock:u {ours} true"),
                                 f"perf record {theirs} -- true")

    @unittest.skipUnless(shutil.which("perf"), "needs perf")
    def test_a_shell_runs_the_line_and_its_file_decodes(self):
        script = f"""{tool.WORKLOADS}/calls 20000000 >"it's $0.txt" """
        line = offered(shlex.join(["-e", "{cpu-clock,task-clock/freq=500/}:u", "-o", "a b.data",
                                   "--stack-size", "16k", "--", "sh", "-c", script, "\\$x"]))
        # perf keeps a copy of each binary under $HOME, where later decoders would find it.
        done = tool.run("sh", "-c", line, status=None, env={**os.environ, "HOME": os.getcwd()})
        if "perf_event_paranoid" in done.stderr and done.returncode:
            self.skipTest("perf may not sample here")
        self.assertTrue(Path("it's \\$x.txt").read_text(), done.stderr)
        self.assertEqual(len({sample["event"] for sample in tool.samples("a b.data")
                              if "main" in tool.symbols(sample)}), 2)

    def test_another_failure_offers_nothing(self):
        self.assertNotIn("perf record", tool.unskew("record", "-e", "cpu-clock", "absent",
                                                    status=1).stderr)


tap.main()

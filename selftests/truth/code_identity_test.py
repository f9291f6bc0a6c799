# SPDX-License-Identifier: GPL-2.0-only
"""Recordings in which a path or an address does not keep its code."""

import unittest
from pathlib import Path

import guest
import tap
import tool

W = tool.WORKLOADS
SOURCE = """
long total;
__attribute__((noipa)) void NAME(long count)
{
    while (count--)
        __asm__ volatile("movabs $total, %%rax; addq %0, (%%rax)" : : "i"(STEP) : "rax", "memory");
}
int main(void) { NAME(100000); return 0; }
"""
SCRIPT = f"""set -e
record() {{ name=$1; shift; unskew record -q -e instructions:upp -c 1009 -o $name.usk "$@"; }}
twice='cp one /tmp/program; /tmp/program; sleep 2; cp two /tmp/program; /tmp/program; sleep 2'
record embedded --embed -- sh -c "$twice"
record by-name -- sh -c "$twice"
record too-late -- sh -c 'cp one /tmp/program; kill -STOP $PPID; /tmp/program; sleep 1
    cp two /tmp/program; sleep 1; kill -CONT $PPID; sleep 2'
HOW=moved record moved -- {W}/other_code 30000
HOW=unseen record unseen -- {W}/other_code 30000
unskew record -q -e cycles:pp -c {10007 * guest.KERNEL_COST} -o kernel.usk -- {W}/syscalls 300
record vdso -- {W}/vdso 2000
"""


def setUpModule():
    Path("program.c").write_text(SOURCE)
    for step, name in enumerate(("one", "two"), 1):
        tool.run("gcc", "-O2", "-fPIE", "-pie", "-Wl,--build-id=none,-z,notext", f"-DSTEP={step}",
                 f"-DNAME={name}", "-o", name, "program.c")
        Path(f"root-{name}/tmp").mkdir(parents=True)
        tool.run("strip", "-g", "-o", f"root-{name}/tmp/program", name)
    guest.run([], "sh", "-c", SCRIPT)


def runs(capture, *options):
    """For each process of the program, how its loop's samples were named and judged."""
    found: dict[int, list[tuple[object, ...]]] = {}
    for sample in tool.samples(capture, *options):
        if sample["comm"] == "program":
            found.setdefault(sample["pid"], []).append(
                (tool.symbols(sample)[0], sample["verdict"], sample["end"]))
    return [max(each, key=each.count) for each in found.values()]


def in_plugin(capture):
    return [sample for sample in tool.samples(capture)
            if "/reload-" in (sample["stack"][0]["dso"] or "") and
            "main" in tool.symbols(sample) and "plugin_run" in tool.symbols(sample)]


class OnePath(unittest.TestCase):
    """The programs have no build-id, and the loader relocates their code."""

    def test_each_embedded_file_keeps_its_own_samples(self):
        self.assertEqual(runs("embedded.usk"), [("one", "exact", "root"), ("two", "exact", "root")])

    def test_a_copy_is_taken_only_for_the_run_whose_code_it_has(self):
        for index, name in enumerate(("one", "two")):
            found = runs("by-name.usk", "--binaries", f"root-{name}")
            self.assertEqual(found[index], (name, "exact", "root"))
            self.assertEqual(found[1 - index][::2], (None, "no-binary"))
            self.assertIn("the file there is another build", tool.unskew(
                "report", "-i", "by-name.usk", "--binaries", f"root-{name}").stderr)

    def test_a_file_that_was_rewritten_before_the_recorder_saw_it_is_only_checked(self):
        self.assertEqual(runs("too-late.usk", "--binaries", "root-one"),
                         [("one", "checked", "root")])
        self.assertIsNone(runs("too-late.usk", "--binaries", "root-two")[0][0])


class OneAddress(unittest.TestCase):
    def test_moved_code_is_named_and_unwound_by_its_own_file(self):
        samples = [sample for sample in in_plugin("moved.usk")
                   if tool.symbols(sample)[0] != "plugin_run"]
        self.assertGreater(len(samples), 100)
        self.assertEqual({(*tool.symbols(sample)[:3], sample["end"], *sample["doubts"])
                          for sample in samples},
                         {("second_work", "plugin_run", "main", "root", "code-differs")})

    def test_a_loss_is_doubted_at_once_and_mended_from_proc(self):
        samples = tool.samples("unseen.usk")
        gaps = [after["time"] - before["time"] for before, after in zip(samples, samples[1:])]
        resumed = gaps.index(max(gaps)) + 1
        during, after = samples[resumed - 200:resumed - 20], samples[resumed + 20:resumed + 200]
        self.assertEqual([sample for sample in during if sample["verdict"] == "exact"], [])
        self.assertNotIn("first_work", {tool.symbols(sample)[0] for sample in during})
        self.assertEqual({(tool.symbols(sample)[0], sample["verdict"], sample["end"])
                          for sample in after},
                         {("second_work", "exact", "root"), ("plugin_run", "exact", "root")})

    def test_the_kernel_and_the_vdso_agree_with_their_copies(self):
        for name in ("kernel.usk", "vdso.usk"):
            samples = tool.samples(name)
            self.assertGreater(len(samples), 100)
            self.assertEqual([sample for sample in samples if "code-differs" in sample["doubts"]],
                             [])


tap.main()

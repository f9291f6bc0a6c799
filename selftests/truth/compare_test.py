# SPDX-License-Identifier: GPL-2.0-only
"""compare finds the window that the lab was given, and effects only where there are some."""

import json
import re
import statistics
import unittest
from pathlib import Path

import tap
import tool
from browser import NARROW, Browser
from scoring import Boot

boot = Boot("lab", "--quick", "--share", str(Path.cwd()))
W = tool.WORKLOADS
WINDOWS = ((0, 0), (8, 8), (2, 24))
# Most cycles are in one short function, which a skidding interrupt has left by the time it lands.
DIVIDING = """
.type divide, @function; divide: .cfi_startproc; .rept 3; div %rcx; .endr; ret; .cfi_endproc
.size divide, . - divide
.globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined rip
mov $4000, %ebx; mov $3, %ecx; xor %edx, %edx
1: call divide; .rept 14; nop; .endr; dec %ebx; jnz 1b
mov $60, %eax; xor %edi, %edi; syscall; .cfi_endproc
.size _start, . - _start
"""


def setUpModule():
    def record(name, arguments):
        # Unwinding is slow in the guest, so it gets no binaries, and the host reads the captures.
        boot.shell(f"unskew compare -q --json --symfs /lab --keep {name} {arguments} "
                   f">{name}.json 2>{name}.log")

    tool.run("gcc", "-static", "-nostdlib", "-Wa,--noexecstack", "-x", "assembler", "-", "-o",
             "dividing", input=DIVIDING)
    record("skid", "-r 5 --levels 0,2 -c 1009 -- ../dividing")
    record("levels", f"-e CYCLES:UPP -r 2 -c 1009 -- {W}/calls-fp 7600")
    record("twice", f"-r 3 --levels 2,2,2,2 -c 1009 -- {W}/calls-fp 4600")
    boot.perf_record("perf", f"-g -e cycles:upp -c 1009 -- {W}/calls-fp 9200")
    for least, most in WINDOWS:
        boot.shell(f"labctl window {least}:{most}")
        record(f"window-{least}", f"-r 1 --levels 2 -c 1009 -- {W}/tree 1300")
    record("nice", "-r 2 --levels 0 -c 20011 -- nice")
    record("events", "-r 1 --levels 0,2 -e cycles:u -e instructions:u -c 5003 -- ../dividing")
    boot.shell("! unskew compare -- false 2>false.log")
    boot.run()


def compare(*arguments):
    return json.loads(tool.unskew("compare", "--json", *arguments).stdout)


def kept(name, pattern="*"):
    return sorted((boot.directory / name).glob(pattern))


def result(name):
    return compare(*kept(name))


def guests_result(name):
    return json.loads((boot.directory / f"{name}.json").read_text())


class Window(unittest.TestCase):
    def test_it_is_recovered(self):
        for least, most in WINDOWS:
            level = result(f"window-{least}")["levels"][0]
            found = level["distance"]["instructions"]
            tap.note(f"{least}:{most} gives {found['min']}..{found['max']}, mean {found['mean']}, "
                     f"known in {found['known']} of {level['samples']}")
            # One more may finish a fused pair, and an interrupt ends the window's user part early.
            cut = level["pmi"]["crosses_kernel"]["share"] * level["samples"] / found["known"]
            inside = sum(bucket["samples"] for bucket in found["histogram"]
                         if bucket["to"] >= least and bucket["from"] <= most + 1)
            self.assertGreater(inside, (0.98 - cut) * found["known"])
            self.assertIn(found["max"], (most, most + 1))
            self.assertAlmostEqual(found["mean"], (least + most) / 2,
                                   delta=0.4 + (most - least) / 10 + cut * most)
            self.assertGreater(found["known"], level["samples"] / 2)
            self.assertAlmostEqual(level["pmi"]["empty_window"]["share"], most == 0,
                                   delta=0.03 + cut)

    def test_perf_data_is_measured_by_the_head_of_its_callchains(self):
        capture = boot["perf"].capture
        dump = tool.run(tool.SELFTESTS / "lab/perf", "report", "-D", "-i", capture).stdout
        gaps = [int(pmi, 16) - int(ip, 16) for ip, pmi in re.findall(
            r"PERF_RECORD_SAMPLE.*: 0x(\w+) period.*\n.*FP chain.*\n.* 0: \w+\n.* 1: (\w+)", dump)]
        pmi = compare(capture)["levels"][0]["pmi"]
        self.assertEqual(pmi["other_ip"]["of"], len(gaps))
        for key, holds in (("other_ip", bool), ("within_15_bytes", lambda gap: 1 <= gap <= 15)):
            self.assertAlmostEqual(pmi[key]["share"], statistics.mean(map(holds, gaps)), places=4)
        self.assertLess(pmi["further"]["share"], 0.02)
        for key in ("successor", "after_fused_pair", "past_indirect", "other_function"):
            self.assertGreater(pmi[key]["share"], 0, key)


class Levels(unittest.TestCase):
    def test_each_is_recorded_and_described(self):
        found = result("levels")
        self.assertEqual([(level["event"], level["runs"]) for level in found["levels"]],
                         [(f"cycles:u{'p' * precise}", 2) for precise in range(4)])
        self.assertTrue(all(found["machines"][0].values()), found["machines"])
        self.assertEqual(len({level["programmed"] for level in found["levels"][2:]}), 2)

    def test_each_event_gets_runs_of_its_own(self):
        self.assertEqual([(shift["from"], shift["to"]) for shift in result("events")["shifts"]],
                         [("cycles:u", "cycles:upp"), ("instructions:u", "instructions:upp")])
        self.assertEqual(len(kept("events")), 4)

    def test_runs_are_interleaved(self):
        order = sorted(kept("levels"), key=lambda path: path.stat().st_mtime_ns)
        self.assertEqual([path.stem[-1] for path in order], [*"11112222"])

    def test_the_half_step_is_blamed_on_instructions_that_move_sp(self):
        one, two = result("levels")["levels"][1:3]
        self.assertLess(one["differs"]["naive"]["share"], 0.02)
        self.assertGreater(two["blame"]["return"]["share"], 0.8)
        # Between a pop of BP and the return, perf's copy lacks the slot that the CFI still names.
        self.assertLess(two["blame"]["other"]["share"], 0.15)

    def test_kept_files_give_the_same_figures(self):
        for there, here in zip(guests_result("levels")["levels"], result("levels")["levels"]):
            self.assertEqual((there["samples"], there["distance"]["bytes"]),
                             (here["samples"], here["distance"]["bytes"]))

    def test_the_command_runs_alike_each_time_and_has_to_succeed(self):
        self.assertEqual(re.findall(r"(?m)^-?\d+$", (boot.directory / "nice.log").read_text()),
                         ["0", "0"])
        self.assertIn("false ended with status 1", (boot.directory / "false.log").read_text())


class Shifts(unittest.TestCase):
    def test_two_sets_at_one_level_show_no_effect(self):
        """One comparison in a hundred may show one by chance, so it has to show in both of two."""
        self.assertEqual([level["runs"] for level in guests_result("twice")["levels"]], [3] * 4)
        effects = []
        for one, other in (("set1*", "set2*"), ("set3*", "set4*")):
            [contrast] = compare(*kept("twice", one), "vs", *kept("twice", other))["shifts"]
            self.assertEqual((contrast["from"], contrast["to"]), ("cycles:upp #1", "cycles:upp #2"))
            self.assertTrue(all(shift["margin"] for shift in contrast["instructions"]))
            effects.append(contrast["effects"])
        self.assertIn(0, effects)


class Page(unittest.TestCase):
    def test_skid_shows_as_moved_cost(self):
        browser = Browser()
        self.addCleanup(browser.close)
        found = compare("--html", "skid.html", *kept("skid"))
        [shift] = (each for each in found["shifts"][0]["functions"] if each["function"] == "divide")
        tap.note(f"divide has {shift['from']} at level 0, {shift['to']} at 2, +-{shift['margin']}")
        self.assertGreater(shift["to"] - shift["from"], shift["margin"])
        browser.open("skid.html", size=NARROW)
        self.assertRegex(browser.text("#conclusions"),
                         r"perf breaks .* on a return.* moves beyond the noise in 2 functions")
        self.assertIn("divide", browser.texts("#shifts .effect th"))
        self.assertIn(browser.text("#annotated h3").split()[-1], ("divide", "_start"))
        self.assertEqual((browser.overflowing(), browser.complaints()), ([], []))
        browser.screenshot("compare-skid")

    def test_it_plots_the_figures(self):
        browser = Browser()
        self.addCleanup(browser.close)
        page = Path("levels.html").resolve()
        found = compare("--html", page, *kept("levels"))
        browser.open(page, size=(1200, 2400))
        self.assertEqual(browser.texts("#levels thead th")[1:],
                         [level["name"] for level in found["levels"]])
        share = found["levels"][2]["pmi"]["other_function"]["share"]
        cell = "#distance section:first-child tr:nth-child(8) > :nth-child(4)"
        self.assertAlmostEqual(float(browser.text(cell).split("%")[0]), 100 * share, delta=0.06)
        self.assertAlmostEqual(browser.box(f"{cell} i")["width"],
                               share * browser.box(f"{cell} div")["width"], delta=1)
        self.assertEqual(browser.texts(".noise"), [])
        browser.click("#noise")
        self.assertTrue(browser.texts(".noise"))
        browser.screenshot("compare")
        self.assertEqual((browser.requests(), browser.complaints()), ([page.as_uri()], []))


tap.main()

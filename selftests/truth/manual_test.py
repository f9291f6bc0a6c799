# SPDX-License-Identifier: GPL-2.0-only
"""Runs the commands of each walk-through as they are written, with an installed unskew."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

import guest
import tap
import tool

TOP = tool.SELFTESTS.parent
# Always the same place, because the installed lab's build is cached by its path.
PREFIX = tool.BUILD / "selftests/prefix"
MANUAL = PREFIX / "share/doc/unskew"


def setUpModule():
    shutil.rmtree(PREFIX, ignore_errors=True)
    tool.run("make", "-sC", TOP, "install", f"PREFIX={PREFIX}")


def follow(page):
    """Returns what each of the page's blocks of commands prints."""
    shutil.copytree(MANUAL / "Documentation/examples", page)
    text = (MANUAL / f"Documentation/walk-throughs/{page}.md").read_text()
    script = "printf '\\f'\n".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))
    done = tool.run("sh", "-ec", script, cwd=page,
                    env={**os.environ, "PATH": f"{PREFIX}/bin:{os.environ['PATH']}"})
    Path(f"{page}.txt").write_text(done.stdout)
    return done.stdout.split("\f")


def figure(pattern, text):
    found = re.search(pattern, text, re.M)
    assert found, f"no {pattern} in:\n{text}"
    return float(found[1])


@unittest.skipIf(guest.KERNEL, "they boot kernels of their own choice")
class WalkThroughs(unittest.TestCase):
    def test_unwinder_research(self):
        _, views, explained, theirs = follow("unwinder-research")
        tap.note(views)
        self.assertGreater(figure(r"^unskew.usk +best +\d+ +([\d.]+)%", views), 99.9)
        self.assertTrue(60 < figure(r"^perf.data +perf +\d+ +([\d.]+)%", views) < 95)
        for library in ("libunwind", "libdwfl"):
            right = figure(rf"^unskew.usk +theirs:{library} +\d+ +([\d.]+)%", views)
            self.assertTrue(95 < right < 100, library)
        self.assertIn("Reasoning", explained)
        self.assertRegex(theirs, r"(?s) scramble\+0x0.*exit status 3\n\Z")

    def test_precise_levels(self):
        tables, _ = follow("precise-levels")
        self.assertRegex(tables, r"cycles:u +cycles:up +cycles:upp +cycles:uppp")
        levels = json.loads(Path("precise-levels/levels.json").read_text())["levels"]
        self.assertEqual([level["differs"]["naive"]["share"] > 0.05 for level in levels],
                         [False, False, True, True])
        self.assertIn("cycles:uppp", Path("precise-levels/levels.html").read_text())

    def test_mending_perf_data(self):
        _, folded, by_perf = follow("mending-perf-data")
        [wrong] = map(int, re.findall(r";main;hash_row;scramble (\d+)", folded))
        right, repaired = map(int, re.findall(r";main;hash_row;hash_pair;scramble (\d+)", folded))
        self.assertAlmostEqual(repaired, right + wrong, delta=wrong / 10)
        self.assertGreater(figure(r"^ +(\S+)% .* main$", by_perf), 80)

    @unittest.skipUnless(os.environ.get("UNSKEW_BUILD_KERNELS"),
                         "it builds two kernels; set UNSKEW_BUILD_KERNELS=1")
    def test_kernel_unwinder(self):
        *_, compared, listed = follow("kernel-unwinder")
        self.assertGreater(figure(r"baseline: (\d+) new", listed), 20)
        self.assertTrue(compared.endswith("exit status 3\n"))


class Links(unittest.TestCase):
    def test_each_leads_to_an_installed_file_and_heading(self):
        links = [(page, *link) for page in MANUAL.rglob("*.md")
                 for link in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())]
        self.assertGreater(len(links), 50)
        for page, name, anchor in links:
            target = page.parent / name if name else page
            self.assertTrue(target.exists(), f"{page}: {name}")
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                self.assertIn(anchor, [re.sub(r"[^\w -]", "", heading).replace(" ", "-")
                                       for heading in headings], page)


tap.main()

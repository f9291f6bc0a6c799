# SPDX-License-Identifier: GPL-2.0-only
"""What compare concludes, in text and on its page, from runs whose every stack is known."""

import itertools
import json
import re
import unittest
from pathlib import Path

import tap
import tool
from any_calls import CLD, HOSTILE, NOP, POP, PUSH, SPELLED, Library
from browser import NARROW, WIDE, Browser
from perf_data import PerfData, symbol_addresses

FILES = (f"run{number}.data" for number in itertools.count())
STEADY = (-5, 0, 5)


def setUpModule():
    global library
    library = Library("library", ("main", "slow", "next", *HOSTILE))


def run(events, *samples):
    """Each of `samples` is a function, an offset in it, and how often each event has it."""
    data = library.capture(*events.split(","))
    for event, (name, at, count) in itertools.product(range(len(data.events)), samples):
        library.sample(data, ["main", name], count, at=at, event=event)
    return data.write(next(FILES))


def skidding(spreads=STEADY, name="slow", other=""):
    """Precise 2 puts 60% on one instruction, and precise 0 most of that in two other functions."""
    return [path for spread in spreads for path in (
        run("cycles:u" + other, (name, CLD, 100 + spread), ("next", NOP, 500 - spread),
            ("main", NOP, 400)),
        run("cycles:upp", (name, CLD, 600 + spread), ("next", NOP, 310 - spread),
            ("main", NOP, 60), (name, PUSH, 20), (name, POP, 10)))]


def long_runs():
    """Of a function with 602 instructions, in the middle of which the cost gathers."""
    tool.run("gcc", "-shared", "-nostdlib", "-Wa,--noexecstack", "-x", "assembler", "-", "-o",
             "long", input=".type f, @function; f: .skip 300, 0x90; cld; .skip 300, 0x90; ret;"
             ".size f, . - f\n")
    files = []
    for event, offsets in (("cycles:u", (5, 500)), ("cycles:upp", (300, 300))):
        data = PerfData([event])
        data.map("long")
        for offset in offsets:
            data.sample(symbol_addresses("long")["f"] + offset)
        files.append(data.write(next(FILES)))
    return files


def compare(*words):
    return json.loads(tool.unskew("compare", "--json", *words).stdout)


def concluded(*words):
    return " ".join(compare(*words)["conclusions"])


class Stacks(unittest.TestCase):
    def test_broken_ones_are_counted_by_level_and_instruction(self):
        found = compare(*skidding())
        self.assertEqual(found["conclusions"][:4], [
            "At precise 0 (cycles:u), perf breaks 0 of 3000 stacks (0.0%).",
            "At precise 2 (cycles:upp), perf breaks 90 of 3000 stacks (3.0%): 60 on a push and 30 "
            "on a pop. That is an estimate, as they are held against stacks of which 0.0% are "
            "proved.",
            "In all, unskew proves 3000 of 6000 stacks (50.0%) exact to the root. The page of "
            "'unskew report --html FILE' says why not more, and what to do.",
            "At precise 0 the whole sample is from where the interrupt lands, so its skid shows "
            "only as moved cost."])
        broken = found["levels"][1]["perf_breaks"]
        self.assertEqual((broken["count"], broken["of"], broken["share"]), (90, 3000, 0.03))

    def test_a_share_is_that_of_its_counts_however_unlike_the_runs(self):
        files = (run("cycles:upp", ("slow", PUSH, 1)), run("cycles:upp", ("slow", CLD, 9)))
        self.assertRegex(tool.unskew("compare", *files).stdout,
                         r"on any instruction +10\.0% \+-100\.0\n +1/10\n")

    def test_a_few_are_not_rounded_to_none(self):
        self.assertIn("1 of 5001 stacks (<0.1%)",
                      concluded(run("cycles:upp", ("slow", CLD, 5000), ("slow", PUSH, 1))))

    def test_older_perf_puts_a_hybrid_events_level_inside_its_slashes(self):
        data = library.capture("cpu_core/cycles:u/")
        library.sample(data, ["main"])
        self.assertIn("(cpu_core/cycles/u)", concluded(data.write()))

    def test_none_is_called_whole_where_there_are_no_stacks(self):
        for arch, words in ((b"x86_64", "because no sample has a caller. Record with"),
                            (b"aarch64", "because the code is not x86-64")):
            data = library.capture("cycles:upp")
            data.arch = arch
            data.sample(library.starts["slow"])
            self.assertIn(f"For cycles:upp no stacks are compared, {words}",
                          concluded(data.write()))
            self.assertNotIn("perf breaks", concluded(data.write()))


class Cost(unittest.TestCase):
    def test_an_effect_is_named_with_its_size(self):
        self.assertRegex(concluded(*skidding()), r"Between cycles:u and cycles:upp, cost moves "
                         r"beyond the noise in 3 functions and 3 instructions\. Of those, the "
                         r"most shifted function is slow, which has 10\.0% of the cost at "
                         r"cycles:u and 63\.0% at cycles:upp \(\+53\.0 points, give or take \d")

    def test_cost_that_moves_within_a_function(self):
        files = [run(event, ("slow", CLD, first + spread), ("slow", NOP, 900 - first),
                     ("slow", POP, 100 - spread))
                 for event, first in (("cycles:u", 100), ("cycles:up", 700)) for spread in STEADY]
        self.assertIn("in 2 instructions, but in no function as a whole. Of those, the most "
                      "shifted instruction is slow+0x", concluded(*files))

    def test_a_function_that_one_side_lacks_is_named_with_its_binary(self):
        files = [run(event, (name, CLD, 1000)) for _ in STEADY
                 for event, name in (("cycles:u", "slow"), ("cycles:up", "next"))]
        self.assertRegex(concluded(*files), r"function is \w+ in /\S+/library, which has")

    def test_no_move_is_claimed_or_denied_within_the_noise(self):
        found = compare(*(run(event, ("slow", CLD, count), ("next", NOP, 1000 - count))
                          for event, counts in (("cycles:u", (100, 200, 300)),
                                                ("cycles:up", (500, 600, 700)))
                          for count in counts))
        text = " ".join(found["conclusions"])
        self.assertRegex(text, "no shift of cost stands out from the noise. That does not rule "
                         "one out: the largest is 40.0 points.*a higher --repeat")
        self.assertNotIn("cost moves", text)
        self.assertRegex(found["annotated"][0]["text"], r"That may be noise\.$")

    def test_runs_that_could_prove_nothing_are_called_too_few(self):
        files = [run(event, ("slow", CLD, count), ("next", NOP, 1000 - count))
                 for event, count in (("cycles:u", 100), ("cycles:u", 400), ("cycles:up", 600),
                                      ("cycles:up", 900))]
        self.assertIn("is 50.0 points, but these runs are too few", concluded(*files))

    def test_single_runs_and_single_levels_ask_for_repeats(self):
        files = skidding([0])
        self.assertIn("cannot be told from a single run. That takes --repeat 5", concluded(*files))
        self.assertIn("'unskew compare --repeat 5 -- CMD'", concluded(files[0]))
        self.assertNotIn("skid", concluded(files[1]))


class Text(unittest.TestCase):
    def test_it_starts_with_the_conclusions_and_ends_with_the_terms(self):
        files = skidding()
        found, text = compare(*files), tool.unskew("compare", *files).stdout
        first, *_, last = (" ".join(part.split()) for part in text.split("\n\n"))
        self.assertEqual(first.split(" - ")[1:], found["conclusions"])
        self.assertLessEqual({"PMI", "skid", "naive", "exact", "noise"}, found["terms"].keys())
        for term, meaning in found["terms"].items():
            self.assertIn(f"{term} {meaning}", last)
        self.assertNotIn("unknown", text)

    def test_the_most_shifted_function_is_annotated(self):
        files = skidding()
        text = tool.unskew("compare", *files).stdout
        self.assertRegex(text, r"(?s)# slow in .* push %rbx\n"
                         r" +100\.00% +300 +95\.24% +1800 +\w+: +cld\n +\w+: +nop\n")

    def test_a_long_function_is_shown_around_its_largest_shift(self):
        self.assertRegex(tool.unskew("compare", *long_runs()).stdout,
                         r"(?s): +cld\n.*# These are 60 of 602 instructions")

    def test_a_filter_is_named(self):
        files = skidding([0])
        self.assertRegex(concluded("--symbols", "next", *files),
                         "^All figures are of the samples that --symbols next keeps.* of 500 ")
        self.assertIn("--comms nobody keeps no samples",
                      tool.unskew("compare", "--comms", "nobody", *files, status=1).stderr)


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def show(self, *words, **looks):
        done = tool.unskew("compare", "--json", "--html", "page.html", *words)
        self.browser.open("page.html", **looks)
        return json.loads(done.stdout), done.stderr

    def tearDown(self):
        self.assertEqual((self.browser.requests(), self.browser.complaints()),
                         ([Path("page.html").resolve().as_uri()], []))

    def test_it_has_the_conclusions_the_counts_and_the_annotation(self):
        browser = self.browser
        found, _ = self.show(*reversed(skidding()))
        self.assertEqual(browser.texts("#conclusions li"), found["conclusions"])
        self.assertEqual(browser.texts("#terms dd"), list(found["terms"].values()))
        self.assertEqual(browser.texts("#broken tbody tr:first-child td > small"),
                         ["0/3000", "90/3000"])
        self.assertIn(["slow", "10.0%300 samples", "63.0%1,890 samples"],
                      [row[:3] for row in browser.rows("#shifts")])
        self.assertEqual(browser.texts("#annotated .effect > *"),
                         ["+0x1 cld", "10.0% (300)", "60.0% (1800)"])

    def test_a_long_function_opens_on_demand(self):
        self.show(*long_runs(), size=(1200, 300))
        self.assertTrue(self.browser.evaluate("document.querySelector('.listing').scrollTop"))
        self.assertEqual(self.browser.texts(".peak th"), ["+0x12c cld"])
        for _ in range(3):
            self.browser.click("#annotated .aside button")
        self.assertEqual(len(self.browser.rows("#annotated tbody")), 602)

    def test_each_event_has_its_own_figures(self):
        browser = self.browser
        self.show(*skidding(other=",page-faults:u"))
        self.assertEqual(browser.texts("#family option"), ["cycles:u", "page-faults:u"])
        self.assertIn("(page-faults:u), perf breaks 0 of 3000", browser.text("#conclusions"))
        self.assertEqual(browser.texts("#levels thead th"), ["", "cycles:u", "cycles:upp"])
        browser.evaluate("byId('family').focus()")
        browser.press("ArrowDown")
        self.assertEqual(browser.texts("#levels thead th"), ["", "page-faults:u"])
        self.assertEqual(browser.texts("#annotated section"), [])
        self.assertIn("two levels", browser.text("#shifts"))

    def test_every_warning_of_the_terminal_is_there(self):
        lossy = library.capture()
        lossy.lost(3)
        library.sample(lossy, ["main"])
        _, said = self.show(lossy.write("lossy.data"), library.capture().write("empty.data"))
        warnings = re.findall(r"(?m)^unskew: warning: (.*)", said)
        self.assertGreaterEqual(len(warnings), 2)
        self.assertEqual(self.browser.texts("#warnings li"), warnings)

    def test_users_text_stays_text(self):
        for name, spelled in zip(HOSTILE, SPELLED):
            files = skidding(name=name)
            self.show(*files)
            for place in ("#conclusions", "#shifts", "#annotated h3"):
                self.assertIn(spelled, self.browser.text(place))
            self.assertEqual(self.browser.complaints(), [])
            self.assertNotRegex(tool.unskew("compare", *files).stdout, r"[\0-\t\v-\x1f]|\nline")

    def test_it_fits_wide_and_narrow_windows(self):
        files = skidding(name=HOSTILE[1])
        for name, size, scheme in (("wide", WIDE, "dark"), ("narrow", NARROW, "light")):
            self.show(*files, "vs", *files, "vs", *files, size=size, scheme=scheme)
            self.browser.click("#noise")
            self.assertEqual(self.browser.overflowing(), [])
            self.browser.screenshot(f"compare-sets-{name}")


tap.main()

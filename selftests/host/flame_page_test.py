# SPDX-License-Identifier: GPL-2.0-only
"""The flame page in Chromium, on captures whose every stack is known."""

import random
import re
import shlex
import unittest
from collections import Counter
from pathlib import Path

import tap
import tool
from any_calls import HOSTILE, PUSH, SPELLED, Library
from browser import NARROW, WIDE, Browser
from perf_data import BASE, PerfData, record

LONG = "std::vector<" + "a_long_template_argument, " * 12 + "int>::operator[](unsigned long)"
ZSTD_WITH_A_HUGE_WINDOW = b"\x28\xb5\x2f\xfd\x00\xa0" + bytes(10)
NAMES = ("main", "parse", "emit", "walk", "copy", "rare", "needle", LONG, *HOSTILE)


def setUpModule():
    global browser, library
    browser = Browser()
    library = Library("library", NAMES)


def tearDownModule():
    browser.close()


def program():
    """Its cycles weigh a million. Of those, perf's view gets the 200,000 on a push wrong."""
    data = library.capture("cycles:upp", "page-faults:u")
    library.sample(data, ["main", "parse", "copy"], 2, period=100000)
    library.sample(data, ["main", "parse", "copy"], 2, period=100000, at=PUSH)
    library.sample(data, ["main", "emit", "copy"], 10, period=10000)
    library.sample(data, ["main", "emit"], 20, period=10000)
    library.sample(data, ["main", "walk", "walk", "walk"], 25, period=10000)
    library.sample(data, ["emit", LONG], 49, period=1000, rooted=False)
    library.sample(data, ["main", "emit", "rare", "needle"], 6)
    library.sample(data, ["main", "walk", "needle"], 4)
    library.sample(data, ["main", "parse"], 3, event=1)
    library.sample(data, ["main", "emit"], 1, event=1)
    return data


def frames(selector=""):
    return browser.texts(f"#graph button{selector}")


def width(name):
    return browser.box("#graph button", name)["width"] / browser.box("#graph")["width"]


def described():
    return browser.text("#detail b")


def search(text):
    browser.press("/")
    browser.type(text)


class PageCase(unittest.TestCase):
    def show(self, data, *options, **looks):
        """Returns what the command says on the terminal."""
        done = tool.unskew("report", "-i", data.write(), "--html", "page.html", *options)
        browser.open("page.html", **looks)
        return done.stderr

    def tearDown(self):
        self.assertEqual(browser.complaints(), [])
        self.assertEqual({url.partition("#")[0] for url in browser.requests()},
                         {Path("page.html").resolve().as_uri()})


class Functions(PageCase):
    def test_they_are_ranked_by_self_cost_and_a_recursion_counts_once(self):
        self.show(program())
        self.assertEqual(browser.rows("#functions")[:4], [
            ["50.00%", "50.00%", "14", "copy", "library"],
            ["25.00%", "25.04%", "25", "walk", "library"],
            ["20.00%", "34.96%", "20", "emit", "library"],
            ["4.90%", "4.90%", "49", LONG, "library"]])
        browser.click("#by-total")
        self.assertEqual([row[3] for row in browser.rows("#functions")[:3]],
                         ["root", "main", "copy"])

    def test_callers_and_callees_lead_on_to_theirs(self):
        self.show(program())
        self.assertEqual((browser.rows("#callers"), browser.rows("#callees")),
                         ([["40.00%", "parse"], ["10.00%", "emit"]], [["None"]]))
        browser.click("#callers button", "emit")
        self.assertEqual(browser.rows("#callers"), [["30.06%", "main"], ["4.90%", "[stack-cut]"]])
        self.assertEqual(browser.rows("#callees"),
                         [["10.00%", "copy"], ["4.90%", LONG], ["0.06%", "rare"]])
        browser.click("#functions button", "walk")
        self.assertEqual(browser.rows("#callers"), [["25.04%", "main"], ["25.00%", "walk"]])
        browser.click("#functions button", LONG)
        browser.click("#find")
        self.assertEqual((frames(".match"), described()), ([LONG], LONG))

    def test_each_event_and_view_has_its_own(self):
        self.show(program())
        self.assertEqual(browser.texts("#event option"), ["cycles:upp", "page-faults:u"])
        browser.click("#perf")
        self.assertIn(["20.00%", "[unknown]"], browser.rows("#callers"))
        browser.evaluate("byId('event').focus()")
        browser.press("ArrowDown")
        self.assertEqual([row[:4] for row in browser.rows("#functions")[:2]],
                         [["75.00%", "75.00%", "3", "parse"], ["25.00%", "25.00%", "1", "emit"]])
        self.assertEqual(browser.text("#scope"), "As perf sees it, page-faults:u")
        self.assertIn("For page-faults:u it is 100.0% (4 of 4)", browser.text("#proved"))
        browser.open("page.html", browser.evaluate("location.hash"))
        self.assertEqual(frames()[0], "page-faults:u")

    def test_long_lists_open_on_demand(self):
        names = [f"callee{number}" for number in range(30)]
        wide = Library("wide", ["main", *names])
        data = wide.capture()
        for name in names:
            wide.sample(data, ["main", name])
        self.show(data)
        self.assertEqual(len(browser.rows("#functions")), 20)
        browser.click("#more")
        browser.click("#functions button", "main")
        browser.click("#callees button", "Show all 30")
        self.assertCountEqual(browser.texts("#callees button"), names)


class Words(PageCase):
    def test_nothing_proved_is_said_with_its_cause_and_cure(self):
        data = library.capture("cycles:upp")
        library.sample(data, ["main", "parse"], 7)
        self.show(data)
        self.assertRegex(browser.text("#proved"), r"^0\.0% of the stacks are exact and reach the "
                         r"root \(0 of 7\).*one-register-set.*Record with 'unskew record'")
        self.assertEqual(browser.texts("#legend > span"), ["exact 0.0%", "checked 100.0%"])

    def test_nearly_all_is_not_rounded_to_all(self):
        data = library.capture()
        library.sample(data, ["main"], 4000)
        library.sample(data, ["main"], rooted=False)
        self.show(data)
        self.assertRegex(browser.text("#proved"), r"^>99\.9% .*\(4,000 of 4,001\)")

    def test_each_verdict_and_end_has_a_sentence(self):
        self.show(program())
        self.assertEqual([text.split()[0] for text in browser.texts("#colours dt")],
                         ["exact", "checked", "spliced"])
        self.assertEqual(browser.texts("#ends dt"),
                         ["root 58.5% (69 of 118)", "stack-cut 41.5% (49 of 118)"])
        for meaning in browser.texts("#words dd"):
            self.assertRegex(meaning, r"^[A-Z].{20,}\.$")
        browser.hover("#graph button", "[stack-cut]")
        self.assertIn("Record with a larger copy", browser.text("#detail"))
        browser.click("#perf")
        self.assertIn("no-mapping 1.7% (2 of 118)", browser.texts("#ends dt"))

    def test_every_warning_of_the_terminal_is_there(self):
        data = program()
        data.lost(5)
        data.mapping(b"/gone/<b>bold</b>", BASE - 8192, 4096)
        data.sample(BASE - 8000, [0])
        warnings = re.findall(r"(?m)^unskew: warning: (.*)", self.show(data))
        self.assertGreaterEqual(len(warnings), 2)
        self.assertEqual(browser.texts("#warnings li"), warnings)
        self.assertEqual(self.show(data, "-q"), "")
        self.assertEqual(browser.texts("#warnings li"), warnings)

    def test_so_is_an_error_that_ends_the_decoding(self):
        data = program()
        data.end_round()
        data.end_round()
        data.records.append(record(81, ZSTD_WITH_A_HUGE_WINDOW))
        done = tool.unskew("report", "-i", data.write(), "--html", "-", status=1)
        Path("page.html").write_text(done.stdout)
        browser.open("page.html")
        error = done.stderr.splitlines()[-1].removeprefix("unskew: ")
        self.assertIn(f"only the samples before an error: {error}", browser.text("#warnings"))

    def test_a_filter_is_named(self):
        self.show(program(), "--symbols", "walk")
        self.assertIn("--symbols walk. Every share here is of the 25 samples kept.",
                      browser.text("#facts"))
        self.assertEqual(browser.rows("#functions")[0][:4], ["100.00%", "100.00%", "25", "walk"])
        self.show(program(), "--comms", "nobody")
        self.assertIn("No samples pass the filter", browser.text("#proved"))

    def test_a_capture_without_samples_says_so(self):
        self.show(PerfData(), fragment="#zoom=1.2&search=x")
        self.assertIn("has no samples. Record for longer", browser.text("#proved"))


class Search(PageCase):
    def test_narrow_matches_are_marked_and_stepped_through(self):
        self.show(program())
        search("NEE.LE")
        self.assertRegex(browser.text("#matched"), r"^0\.1% matched, in 2 frames.* draw: 2,")
        self.assertEqual(frames(".match"), [])
        self.assertEqual(frames(".hides-match"),
                         ["cycles:upp", "program", "root", "main", "emit", "walk"])
        self.assertEqual([row[3] for row in browser.rows("#functions")], ["needle"])
        for step, samples in ((lambda: browser.press("Enter"), 6),
                              (lambda: browser.click("#next"), 4),
                              (lambda: browser.press("n"), 6), (lambda: browser.press("N"), 4)):
            step()
            self.assertRegex(browser.text("#detail"), f"^needle .* {samples} samples")
            self.assertGreater(width("needle"), 0.099)
        browser.back()
        self.assertEqual((frames(".above"), len(frames(".hides-match"))), ([], 6))

    def test_a_stack_with_several_matches_counts_once(self):
        self.show(program(), fragment="#search=^(walk|needle)$")
        self.assertRegex(browser.text("#matched"), r"^25\.1% matched, in 3 frames")

    def test_a_bad_expression_says_so_and_is_taken_as_text(self):
        self.show(program())
        search("[](unsigned")
        self.assertIn("not a valid regular expression (Unterminated group)",
                      browser.text("#bad-search"))
        self.assertEqual(frames(".match"), [LONG])
        browser.press("Escape")
        self.assertEqual((browser.text("#bad-search"), frames(".match")), ("", []))


class Moving(PageCase):
    def test_the_url_keeps_the_zoom_the_view_and_the_search(self):
        self.show(program())
        browser.click("#graph button", "parse")
        browser.click("#perf")
        search("co+py & #%|copy")
        seen = frames(), frames(".above"), frames(".match"), browser.texts("#legend, #function")
        self.assertEqual(seen[2], ["copy"])
        browser.open("page.html", browser.evaluate("location.hash"))
        self.assertEqual((frames(), frames(".above"), frames(".match"),
                          browser.texts("#legend, #function")), seen)
        self.assertEqual(browser.texts("[aria-pressed=true]"), ["As perf sees it"])

    def test_a_url_from_another_page_does_no_harm(self):
        self.show(program(), fragment="#view=x&event=y&zoom=9999.z.-1&function=length&search=%")
        self.assertAlmostEqual(width("main"), 0.951, places=2)

    def test_back_undoes_each_zoom(self):
        self.show(program())
        browser.click("#graph button", "parse")
        browser.click("#graph button", "copy")
        self.assertEqual(frames(".above")[-1], "parse")
        browser.back()
        self.assertEqual(frames(".above")[-1], "main")
        self.assertAlmostEqual(width("parse"), 1, places=2)
        browser.back()
        self.assertAlmostEqual(width("parse"), 0.4, places=2)

    def test_arrow_keys_move_and_enter_zooms(self):
        self.show(program())
        visited = []
        for key in "Up Down Down Down Down Right Right Left Left Up Left Right Down Down".split():
            browser.press(f"Arrow{key}")
            visited.append(described())
        self.assertEqual(visited, ["cycles:upp", "program", "root", "main", "parse", "walk", "walk",
                                   "parse", "emit", "main", "emit", "main", "parse", "copy"])
        browser.press("Enter")
        self.assertEqual(frames(".above")[-1], "parse")
        browser.press("ArrowUp")
        self.assertEqual(browser.texts(":focus"), ["parse"])

    def test_the_detail_bar_follows_the_view(self):
        self.show(program())
        browser.click("#graph button", "parse")
        self.assertRegex(browser.text("#detail"), r"^parse Total 40\.00%.* 4 samples\. Repaired")
        browser.press("v")
        self.assertRegex(browser.text("#detail"), r"^parse Total 20\.00%.* 2 samples\. As perf")
        browser.press("Escape")
        browser.click("#graph button", "[no-mapping]")
        browser.press("v")
        self.assertRegex(browser.text("#detail"), r"^program Total 100\.00%.*Repaired: checked")


class Views(PageCase):
    def test_perf_is_held_against_the_best_stacks_whatever_is_asked_for(self):
        for options in ((), ("--stacks", "fp"), ("--stacks", "naive"), ("--inline",)):
            self.show(program(), *options, fragment="#view=perf")
            self.assertEqual(browser.texts("#legend > span"),
                             ["the same stack 80.0%", "another stack 20.0%"], options)
            self.assertIn("(4 of 122)", browser.text("#proved"))

    def test_the_view_that_was_asked_for_comes_first(self):
        self.show(program(), "--stacks", "fp")
        self.assertEqual(browser.texts("#views button"),
                         ["The fp view", "Repaired", "As perf sees it"])
        self.assertIn("[no-witness]", frames())
        self.assertIn("cut short 100.0%", browser.text("#legend"))


class Looks(PageCase):
    def test_users_text_stays_text(self):
        data = library.capture("<i>event</i>", comm=b"<img src=x>\x1b")
        for name in HOSTILE:
            library.sample(data, ["main", name, name])
        self.show(data)
        self.assertEqual(frames()[:2], ["<i>event</i>", "<img src=x>\\x1b"])
        for name in SPELLED:
            browser.click("#functions button", name)
            self.assertEqual(browser.texts("#callees button"), [name])
            self.assertEqual(shlex.split(browser.text("#function code"))[-1], name)
            browser.click("#find")
            self.assertEqual((frames(".match"), described()), ([name] * 2, name))
            browser.press("Escape")

    def test_it_fits_wide_and_narrow_windows(self):
        data = program()
        data.lost(5)
        for name, size, scheme in (("wide", WIDE, "light"), ("narrow", NARROW, "dark")):
            self.show(data, size=size, scheme=scheme)
            browser.click("#functions button", LONG)
            browser.click("#find")
            self.assertEqual(browser.overflowing(), [])
            browser.screenshot(f"flame-{name}")


class Size(PageCase):
    def test_a_large_profile_is_folded_and_its_tables_stay_true(self):
        names, chance = [f"function{number}" for number in range(40)], random.Random(1)
        many = Library("many", names)
        stacks = [chance.choices(names, k=60) for _ in range(12000)]
        data = many.capture()
        for stack in stacks:
            many.sample(data, stack)
        self.show(data)
        self.assertLess(Path("page.html").stat().st_size, 10**7)
        self.assertIn("drawn as one [folded] frame", browser.text("#warnings"))
        self.assertIn("12,000 samples", browser.text("#detail"))

        def assert_share(text, samples):
            self.assertAlmostEqual(float(text[:-1]), 100 * samples / len(stacks), delta=0.0051)

        [(name, own)] = Counter(stack[-1] for stack in stacks).most_common(1)
        _, total, *rest = browser.rows("#functions")[0]
        self.assertEqual(rest, [str(own), name, "many"])
        assert_share(total, sum(name in stack for stack in stacks))
        weight, caller = browser.rows("#callers")[0]
        assert_share(weight, sum((caller, name) in zip(stack, stack[1:]) for stack in stacks))
        search(name)
        self.assertIn("folded ones may match too", browser.text("#matched"))

    def test_a_stack_deeper_than_a_window_is_scrolled_to(self):
        data = library.capture()
        library.sample(data, ["walk"] * 400 + ["needle"])
        self.show(data)
        self.assertLess(len(frames()), 200)
        search("needle")
        browser.press("Enter")
        browser.wait_for("[...byId('graph').children].some(frame => frame.offsetTop == 400 * 22)")
        self.assertTrue(browser.evaluate("""(box => document.elementFromPoint(box.x + 9, box.y + 9))
            (document.querySelector('.match').getBoundingClientRect()).matches('.match')"""))


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Other programs read what unskew writes, and a symbol stays text whatever is in it."""

import json
import re
import shutil
import unittest
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import guest
import tap
import tool
from browser import Browser
from lab import cache
from scoring import Boot

boot = Boot("lab", "--quick", "--share", str(Path.cwd()))
W = tool.WORKLOADS
PERF = tool.SELFTESTS / "lab/perf"
SPEEDSCOPE = "speedscope@1.25.0"
HOSTILE = {"no_fde": b"</script><script>alert(1)</script>", "ignores_pushes": b"semi;colon #1",
           "forgets_state": b"\"quote'\\<img src=x onerror=alert(1)>",
           "no_epilogue_cfi": b"new\nline\x1b[31m", "leaf": b"not\xffutf8"}
# As the pages and the text formats spell them.
SPELLED = [re.sub(rb"[^ -~]", lambda byte: b"\\x%02x" % byte[0][0], name).decode()
           for name in HOSTILE.values()]


def setUpModule():
    renames = [f"--redefine-sym={old}=" + new.decode(errors="surrogateescape")
               for old, new in HOSTILE.items()]
    tool.run("objcopy", *renames, W / "bad_cfi", "hostile")
    boot.record("hostile", "-e cycles:upp -c 503 --pt -- ../hostile 10000")
    boot.record("calls", f"-e cycles:upp -c 1009 -- {W}/calls 22900")
    boot.shell("labctl window 1:200")
    boot.record("kernel", f"-e cycles:pp -c {10007 * guest.KERNEL_COST} -- {W}/syscalls 100")
    boot.perf_record("events", "--call-graph dwarf,2048 -e cycles:upp,instructions:u -c 5003 "
                     f"-- {W}/calls 9000")
    boot.run()


def output(name, *arguments, status=0):
    return tool.unskew(*arguments, "-i", boot[name].capture, status=status).stdout


def speedscope():
    def install(directory):
        if not shutil.which("npm") or tool.run("npm", "install", "--ignore-scripts", "--prefix",
                                               directory, SPEEDSCOPE, status=None).returncode:
            raise unittest.SkipTest(f"npm is missing, or cannot install {SPEEDSCOPE}")

    return cache.entry(SPEEDSCOPE, install) / "node_modules/speedscope/dist/release/index.html"


class Perf(unittest.TestCase):
    def stacks(self, name, fields):
        output(name, "export", "--to", "perf", "-o", "exported.data")
        done = tool.run(PERF, "script", "-i", "exported.data", "-F", fields, "--ns", "--no-inline",
                        "--max-stack", 4096)
        return [[line.split() for line in sample.splitlines() if line]
                for sample in done.stdout.split("\n\n") if sample.strip()]

    def test_it_prints_the_same_stacks(self):
        for name in ("calls", "kernel"):
            theirs = self.stacks(name, "comm,tid,time,period,event,ip,sym,dso")
            self.assertEqual(len(theirs), len(boot[name].samples))
            for (head, *frames), sample in zip(theirs, boot[name].samples):
                # A sample in the exec may come before the record that names the task.
                self.assertEqual(head, [sample["comm"] or f":{sample['tid']}", str(sample["tid"]),
                                        "{}.{:09}:".format(*divmod(sample["time"], 10**9)),
                                        str(sample["period"]), sample["event"] + ":"])
                self.assertEqual(len(frames), len(sample["stack"]))
                for printed, frame in zip(frames, sample["stack"]):
                    self.assert_same(printed, frame)

    def assert_same(self, printed, frame):
        """perf prints a user address as an offset in its file, and has not the guest's kallsyms."""
        if frame["source"] == "skew":
            self.assertEqual(printed[-1], "([skew])")
            return
        self.assertEqual(int(printed[0], 16) % 4096, int(frame["ip"], 16) % 4096)
        if (frame["dso"] or "").startswith("/"):
            self.assertEqual(printed[-1], f"({frame['dso']})")
        if (frame["dso"] or "").startswith(str(W)) and frame["source"] != "sample":
            self.assertEqual(printed[1], frame["symbol"])

    def test_report_gives_main_the_same_share(self):
        output("calls", "export", "--to", "perf", "-o", "exported.data")
        theirs = tool.run(PERF, "report", "-i", "exported.data", "--stdio", "-g", "none").stdout
        self.assertEqual(re.search(r"(?m)^ +(\S+)% .* main$", theirs)[1],
                         re.search(r"(?m)^ +\S+% +(\S+)% .* main$", output("calls", "report"))[1])

    def test_every_address_is_kept(self):
        output("kernel", "export", "--to", "perf", "-o", "exported.data")
        dump = tool.run(PERF, "report", "-D", "-i", "exported.data").stdout
        entries = [int(entry, 16) for entry in re.findall(r"(?m)^\.{5} +\d+: (\w{16})$", dump)]
        self.assertEqual([hex(entry) for entry in entries if 4096 <= entry < 2**64 - 4096],
                         [frame["ip"] for sample in boot["kernel"].samples
                          for frame in sample["stack"] if "ip" in frame])

    def test_a_pipe_is_refused(self):
        self.assertEqual(output("calls", "export", "--to", "perf", status=2), "")


class Text(unittest.TestCase):
    def test_flamegraph_pl_reads_the_folded_stacks(self):
        script = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
        if not Path(script).exists():
            self.skipTest("there is no flamegraph.pl; run selftests/install-packages test")
        folded = output("hostile", "export", "--to", "folded", "--count")
        done = tool.run("perl", script, input=folded)
        self.assertEqual(done.stderr, "")
        counts = Counter()
        for title in ElementTree.fromstring(done.stdout).findall(".//{*}title"):
            name, count = re.fullmatch(r"(.*) \(([\d,]+) samples.*", title.text).groups()
            counts[name] += int(count.replace(",", ""))
        self.assertEqual(counts["all"], len(boot["hostile"].samples))
        self.assertEqual(counts["call_all"], len(boot["hostile"].inside("call_all")))
        self.assertLessEqual({"semi\\x3bcolon #1", *SPELLED[3:]}, counts.keys())

    def test_hostile_symbols_are_escaped_in_text(self):
        number = boot["hostile"].inside("new\nline\x1b[31m")[0]["sample"]
        capture = boot["hostile"].capture
        for text in (output("hostile", "script"), output("hostile", "report"),
                     output("hostile", "script", "--sample", number, "--explain"),
                     output("hostile", "check", "-v", status=3),
                     output("hostile", "check", "--ktap", status=3),
                     output("hostile", "export", "--to", "folded"),
                     tool.unskew("compare", capture, "vs", boot["calls"].capture).stdout):
            self.assertNotRegex(text, r"[^\t\n -~]|(?m:^line)")
        self.assertIn(SPELLED[3], output("hostile", "check", status=3))
        self.assertNotRegex(output("hostile", "check", "--ktap", status=3), r"(?m)^not ok.*#")

    def test_hostile_symbols_are_kept_in_json(self):
        names = {name.decode(errors="backslashreplace") for name in HOSTILE.values()}
        found = output("hostile", "check", "--json", status=3)
        self.assertLessEqual(names, {each["function"] for each in json.loads(found)["coverage"]})
        raw = tool.samples(boot["hostile"].capture, "--raw")
        self.assertLessEqual(names, {symbol for sample in raw for symbol in tool.symbols(sample)})
        Path("old.json").write_text(found)
        output("hostile", "check", "--baseline", "old.json")


class Pages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open_report(self, name, *options):
        output(name, "report", "--html", f"{name}.html", *options)
        self.browser.open(f"{name}.html")

    def assert_quiet(self, page):
        self.assertEqual((self.browser.requests(), self.browser.complaints()),
                         ([Path(page).resolve().as_uri()], []))

    def share(self, name):
        box = self.browser.box
        return box("#graph button", name)["width"] / box("#graph")["width"]

    def test_flame_graph_zooms_searches_and_switches(self):
        browser, calls = self.browser, boot["calls"]
        self.open_report("calls")
        browser.screenshot("flame")
        self.assertIn(f"{len(calls.samples)}; 0 lost, throttled 0 times, 0 damaged parts",
                      browser.texts("#facts")[0])
        self.assertRegex(browser.texts("#facts")[0], r"(9|10)\d\.\d+% of the stacks are exact and")
        repaired = self.share("main")
        self.assertAlmostEqual(repaired, len(calls.inside("main")) / len(calls.samples), delta=0.01)
        self.assertRegex(browser.texts("#legend")[0], r"^exact (9|10)\d")

        browser.click("#perf")
        browser.screenshot("flame-perf")
        self.assertRegex(browser.texts("#legend")[0], "cut short|another stack")
        self.assertNotEqual(self.share("main"), repaired)
        browser.press("v")

        browser.click("#search")
        browser.type("^(tail|saves)$")
        matched = {sample["sample"] for name in ("tail", "saves") for sample in calls.inside(name)}
        self.assertAlmostEqual(float(browser.texts("#matched")[0].split("%")[0]),
                               100 * len(matched) / len(calls.samples), delta=0.06)
        self.assertEqual(set(browser.texts(".match")), {"tail", "saves"})

        browser.click("#graph button", "saves")
        self.assertAlmostEqual(self.share("saves"), 1, places=2)
        self.assertNotIn("variable", browser.texts("#graph button"))
        browser.press("Escape")
        self.assertEqual((self.share("main"), browser.texts(".match")), (repaired, []))
        self.assert_quiet("calls.html")

    def test_its_functions_are_those_of_the_report_in_text(self):
        for name, options in (("kernel", ()), ("calls", ("--inline",)),
                              ("calls", ("--stacks", "fp"))):
            self.open_report(name, *options)
            while not self.browser.evaluate("byId('more').hidden"):
                self.browser.click("#more")
            text = output(name, "report", *options)
            theirs = re.findall(r"(?m)^ *(\S+)% +(\S+)% +(\d+) +(\S+) +(.*)", text)
            ours = {(binary, function): cells
                    for *cells, function, binary in self.browser.rows("#functions")}
            self.assertEqual(len(ours), len(theirs))
            for *figures, binary, function in theirs:
                for cell, figure in zip(ours[binary, function], figures):
                    self.assertAlmostEqual(float(re.sub("[<>,%]", "", cell)), float(figure),
                                           delta=0.011)

    def test_perf_is_judged_alike_beside_another_view(self):
        legends = []
        for options in ((), ("--stacks", "fp")):
            self.open_report("kernel", *options)
            self.browser.click("#perf")
            legends.append(self.browser.texts("#legend, #proved b"))
        self.assertEqual(*legends)
        self.assertIn("another stack", legends[0][1])

    def test_both_pages_keep_two_events_apart(self):
        browser = self.browser
        counts = Counter(sample["event"] for sample in boot["events"].samples)
        self.open_report("events")
        self.assertEqual(browser.texts("#event option"), ["cycles:upp", "instructions:u"])
        for event, samples in counts.items():
            browser.open("events.html", f"#event={event}")
            self.assertRegex(browser.text("#detail"), f"^{event} .* {samples:,} samples")
        self.assertRegex(browser.text("#proved"), r"\(\d+ of \d+\)\. For .* it is")
        tool.unskew("compare", "--html", "events.html", boot["events"].capture)
        browser.open("events.html")
        self.assertEqual(browser.texts("#family option"), ["cycles:u", "instructions:u"])
        for event, samples in counts.items():
            self.assertRegex(browser.text("#conclusions"),
                             rf"\({event}\), perf breaks \d+ of {samples} stacks")
        self.assert_quiet("events.html")

    def test_hostile_symbols_stay_text_in_both_pages(self):
        self.open_report("hostile")
        self.assertLessEqual(set(SPELLED), set(self.browser.texts("#graph button")))
        self.browser.click("#graph button", SPELLED[2])
        self.assertEqual(self.browser.texts("#detail b"), [SPELLED[2]])
        self.assert_quiet("hostile.html")
        self.open_report("kernel")
        self.assertIn("checked", self.browser.texts("#legend")[0])
        self.assertIn("window", [text.split()[0] for text in self.browser.texts("#doubts dt")])

        tool.unskew("compare", "--html", "sets.html", boot["hostile"].capture, "vs",
                    boot["calls"].capture)
        self.browser.open("sets.html")
        self.browser.click("#noise")
        self.assertIn(SPELLED[4], self.browser.texts("#shifts th"))
        self.assert_quiet("sets.html")

    def test_speedscope_reads_the_timeline(self):
        browser = self.browser
        output("hostile", "export", "--to", "timeline", "-o", "timeline.json")
        browser.open(speedscope())
        chooser = "document.querySelector('input[type=file]')"
        browser.wait_for(chooser)
        field = browser.call("Runtime.evaluate", expression=chooser)
        browser.call("DOM.setFileInputFiles", files=[str(Path("timeline.json").resolve())],
                     objectId=field["result"]["objectId"])
        browser.wait_for("document.title.includes('timeline.json')")
        browser.screenshot("timeline")
        browser.click("div", "\N{SANDWICH}Sandwich")
        # Its table of functions holds only the rows in view.
        browser.evaluate("""var seen = ''; setInterval(() => {
            seen += document.body.textContent;
            for (const list of document.querySelectorAll('div'))
                if (list.scrollHeight > 2 * list.clientHeight)
                    list.scrollTop = list.scrollTop + list.clientHeight < list.scrollHeight - 1 ?
                        list.scrollTop + 400 : 0;
        }, 50)""")
        for name in (b"call_all", *HOSTILE.values()):
            browser.wait_for(f"seen.includes({json.dumps(name.decode(errors='backslashreplace'))})")
        self.assertEqual([event for event in browser.complaints()
                          if event["method"] != "Log.entryAdded"], [])


tap.main()

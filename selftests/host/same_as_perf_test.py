# SPDX-License-Identifier: GPL-2.0-only
"""On files that this machine's perf records, the answers are those that perf gives."""

import re
import shutil
import unittest
from collections import Counter
from pathlib import Path

import host_perf
import reports
import tap
import tool
from host_perf import perf

PROGRAM = tool.WORKLOADS / "everyday"
RUN = ("-F", 4000, "--call-graph", "dwarf,2048", PROGRAM, 100)
SAMPLES = []


def setUpModule():
    host_perf.record("perf.data", "-e", "cpu-clock:u", "--sample-cpu", *RUN)
    SAMPLES.extend(tool.samples("perf.data"))


def perf_rows(*options):
    text = perf("report", "--stdio", "--no-children", "-g", "none", "-n", *options)
    return {" ".join(cells.replace("[.]", "").split()): (float(share), int(count))
            for share, count, cells in re.findall(r"(?m)^ *(\S+)% +(\d+) +(.*)$", text)}


def our_rows(*options):
    return {" ".join(row.text.split()): (row.own, row.samples)
            for row in reports.report("perf.data", *options) if row.samples}


def seconds(sample):
    return "{}.{:09}".format(*divmod(sample["time"], 10**9))


class Report(unittest.TestCase):
    def test_each_filter_keeps_the_same_samples_with_the_same_shares(self):
        thread = next(sample for sample in SAMPLES if sample["comm"] == "a thread")
        first, second, third = (seconds(SAMPLES[len(SAMPLES) * n // 4]) for n in (1, 2, 3))
        for options in (("--pid", thread["pid"]), ("--tid", thread["tid"]),
                        ("--comms", "child,a thread"), ("--dsos", "libc.so.6"),
                        ("--symbols", "churn"), ("--cpu", thread["cpu"]),
                        ("--time", f"{first},{second}"), ("--time", f"{third},"),
                        ("--time", f",{first} {second},{third}"), ("--time", "10%/4"),
                        ("--time", "0%-10%,50%-100%"),
                        ("--dsos", "everyday", "--comms", "first", "--time", f"{first},"),
                        ("--symbols", "churn", "--percentage", "relative")):
            with self.subTest(options):
                # perf drops the column of a key that has one value, and filters only by its keys.
                theirs = Counter()
                for cells, (_, count) in perf_rows("--sort", "pid,comm,dso,sym", *options).items():
                    theirs[cells.split(":")[0]] += count
                self.assertTrue(theirs)
                self.assertEqual(reports.counts("perf.data", "--sort", "tid", *options), theirs)
                script = [word for word in options if word not in ("--percentage", "relative")]
                self.assertEqual(len(tool.samples("perf.data", *script)), sum(theirs.values()))

    def test_the_shares_under_a_filter(self):
        for options in (("--comms", "child,first"), ("--time", "20%-70%"),
                        ("--comms", "child,first", "--percentage", "relative")):
            self.assertEqual(our_rows("--sort", "comm", *options),
                             perf_rows("--sort", "comm", *options))

    def test_each_key_gives_the_same_rows(self):
        for keys in ("comm", "dso", "comm,dso"):
            self.assertEqual(our_rows("--sort", keys), perf_rows("--sort", keys))
        self.assertEqual(our_rows("--sort", "sym")["churn"], perf_rows("--sort", "sym")["churn"])
        self.assertEqual(our_rows("--sort", "srcline", "--symbols", "churn").keys(),
                         {cells.split()[0] for cells
                          in perf_rows("--sort", "srcline,sym", "--symbols", "churn")})

    def test_each_caller_has_the_same_samples(self):
        folded = perf("report", "--stdio", "--no-children", "--no-inline", "--sort", "sym",
                      "--symbols", "churn", "-g", "folded,0,callee,count")
        theirs = Counter()
        for count, caller in re.findall(r"(?m)^(\d+) churn;(\w+)", folded):
            theirs[caller] += int(count)
        self.assertEqual(theirs.keys(), {"often", "seldom"})
        tree = reports.report("perf.data", "--callers", "churn")
        self.assertEqual({row.text[3:]: row.samples for row in tree if row.text[1:3] == "- "},
                         theirs)

    def test_callees_have_the_inclusive_cost(self):
        text = perf("report", "--stdio", "--children", "--no-inline", "--sort", "sym", "-g", "none")
        tree = {row.text[3:]: row.inclusive
                for row in reports.report("perf.data", "--callees", "work")}
        for name in ("often", "seldom"):
            self.assertEqual(tree[name], float(re.search(rf"(?m)^ *(\S+)% .* {name}\b", text)[1]))

    def test_each_instruction_has_the_same_samples(self):
        text = perf("annotate", "--stdio", "-n", "-s", "churn")
        theirs = {int(address, 16): int(count)
                  for count, address in re.findall(r"(?m)^ *(\d+) +: +([0-9a-f]+): ", text)}
        [function] = reports.annotate("churn")["functions"]
        self.assertGreater(sum(theirs.values()), 100)
        self.assertEqual({int(line["address"], 16): line["samples"][0]
                          for line in function["instructions"]}, theirs)


def perf_samples(capture, fields):
    return sorted(line.split() for line in
                  perf("script", "-i", capture, "-G", "--ns", "-F", fields).splitlines())


def our_samples(capture, *options):
    return sorted([str(sample["tid"]), seconds(sample) + ":", str(sample["period"]),
                   sample["event"] + ":"] for sample in tool.samples(capture, *options))


class Reading(unittest.TestCase):
    FIELDS = "tid,time,period,event"

    def test_leader_sampling_has_each_member_with_its_own_weight(self):
        for events in ("{cpu-clock:u,task-clock:u,page-faults:u}:S", "cpu-clock:uS"):
            capture = host_perf.record("group.data", "--no-inherit", "-e", events, *RUN)
            ours = our_samples(capture)
            self.assertEqual(len({sample[3] for sample in ours}), events.count(",") + 1)
            self.assertEqual(ours, perf_samples(capture, self.FIELDS))
            stacks = {}
            for sample in tool.samples(capture):
                self.assertEqual(stacks.setdefault(sample["time"], sample["stack"]),
                                 sample["stack"])

    def test_a_directory_of_threads(self):
        for name, options in (("plain", ()), ("packed", ("-z",))):
            capture = host_perf.record(name, "-e", "cpu-clock:u", "--threads", *options, *RUN)
            samples = tool.samples(capture)
            self.assertEqual(our_samples(capture), perf_samples(capture, self.FIELDS))
            self.assertEqual(samples, sorted(samples, key=lambda sample: sample["time"]))
            self.assertEqual(tool.samples(f"{capture}/data"), samples)
            self.assertEqual({tuple(tool.symbols(sample)[1:3]) for sample in samples
                              if tool.symbols(sample)[0] == "churn"},
                             {("often", "work"), ("seldom", "work")})
        part = max(Path("plain").glob("data.*"), key=lambda path: path.stat().st_size)
        part.write_bytes(part.read_bytes()[:-12])
        self.assertIn("part of the directory, the file has been cut short",
                      tool.unskew("report", "-i", "plain").stderr)
        Path("plain/data.0").rename("plain/data.999")
        self.assertIn("data.0: No such file", tool.unskew("report", "-i", "plain", status=1).stderr)
        shutil.copy("packed/data", "head")
        self.assertIn("whole directory", tool.unskew("report", "-i", "head", status=1).stderr)

    def test_data_addresses_also_after_an_export(self):
        capture = host_perf.record("faults.data", "-e", "page-faults:u", "-c", 1, "-d", "-W",
                                   PROGRAM, 1)
        theirs = perf_samples(capture, "addr")
        self.assertGreater(len(theirs), 500)
        self.assertEqual(sorted([sample["data"]["address"][2:]]
                                for sample in tool.samples(capture)), theirs)
        tool.unskew("export", "-i", capture, "--to", "perf", "-o", "exported.data")
        self.assertEqual(perf_samples("exported.data", "addr"), theirs)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Filters, keys, trees of calls and annotate, on captures whose every sample is known."""

import json
import os
import shutil
import unittest
from collections import Counter
from pathlib import Path

import reports
import tap
import tool
from perf_data import BASE, PID, PerfData, after_calls, build_id, symbol_addresses

CALLS = tool.WORKLOADS / "calls-fp"
AT = symbol_addresses(CALLS)
KEPT = tool.SELFTESTS / "formats/version-1.usk"
VIEW = ("--stacks", "naive")
HOSTILE = "map<int, int>::operator<"
CHILD = PID + 1


def add(data, names, **details):
    """`names` are the functions, from the leaf."""
    chain = [AT[names[0]], *(after_calls(CALLS, name)[0] for name in names[1:])]
    data.sample(chain[0], chain=chain, **details)


def setUpModule():
    data = PerfData(("cycles:u", "instructions:u"))
    data.comm(b"a (b, c")
    data.map(CALLS)
    data.fork(CHILD)
    for second, (names, period, pid) in enumerate((
            (("leaf", "small", "main"), 400, PID), (("leaf", "large", "main"), 300, PID),
            (("small", "large", "small", "main"), 200, CHILD), (("main",), 100, CHILD)), 1):
        data.cpu = second % 2
        add(data, names, period=period, pid=pid, time=second * 10**9)
    add(data, ("large", "main"), event=1, time=5 * 10**9)
    data.write("known.data")
    tool.run("objcopy", f"--redefine-sym=leaf={HOSTILE}", "--redefine-sym=small=_ZN1a1bEv",
             "--redefine-sym=large=\x1b[31m", CALLS, "renamed")


def kept(*options):
    return [sample["sample"] for sample in tool.samples("known.data", *VIEW, *options)]


def tree(*options):
    text = tool.unskew("report", "-i", "known.data", *VIEW, "--time", ",4", *options).stdout
    return [(row.own, row.inclusive, row.text) for row in reports.rows(text)]


class Filters(unittest.TestCase):
    def test_each_keeps_its_samples_under_their_own_numbers(self):
        Path("names").write_bytes(b"\xef\xbb\xbfleaf \r\n\r\nmain\r\n")
        for numbers, *options in (
                ([3, 4], "--pid", CHILD), ([1, 2, 3, 4, 5], "--tid", f"{PID} , {CHILD},"),
                ([1, 3], "-C1"), ([1, 2, 3, 4, 5], "--cpu", 0, "--cpu", 1),
                ([1, 2, 4], "--symbols", " leaf, main"), ([1, 2, 4], "-S", "file://names"),
                ([1, 2, 3, 4, 5], "--dsos", CALLS), ([2], "-d", CALLS.name, "-Sleaf", "-C0"),
                ([2, 3], "--time", "2,3"), ([3], "--time", "2.000000001, 3.5s"),
                ([1, 4, 5], "--time", ",1 4,"), ([4, 5], "--time", "4"), ([1], "--time", "25%"),
                ([2], "--time", "25%/2"), ([1, 4, 5], "--time", "0%-1% 75% - 100%")):
            self.assertEqual(kept(*options), numbers, options)

    def test_names_with_commas_brackets_and_mangling(self):
        self.assertEqual(kept("--binaries", ".", "--symbols", f"{HOSTILE},_ZN1a1bEv"), [1, 2, 3])
        self.assertEqual(kept("--binaries", ".", "--symbols", "a::b"), [3])
        Path("comms").write_text("a (b, c\n")
        self.assertEqual(kept("--comms", "file://comms"), [1, 2, 3, 4, 5])

    def test_verdicts_part_the_samples_and_change_none(self):
        whole = tool.samples(tool.SELFTESTS / "formats/version-1-kernel.usk")
        self.assertGreater(len({sample["verdict"] for sample in whole}), 1)
        for typed, verdicts in (("EXACT", {"exact"}), ("checked, spliced", {"checked", "spliced"})):
            self.assertEqual(
                tool.samples(tool.SELFTESTS / "formats/version-1-kernel.usk", "--verdict", typed),
                [sample for sample in whole if sample["verdict"] in verdicts])

    def test_every_decoding_command_takes_them(self):
        options = ("-i", KEPT, "--symbols", "large", "--cpu", 0)
        count = sum(tool.symbols(sample)[0] == "large" for sample in tool.samples(KEPT))
        self.assertTrue(0 < count < 137)
        self.assertIn(f"Kept:     {count} samples", tool.unskew("report", *options).stdout)
        self.assertEqual(reports.annotate(*options)["columns"][0]["samples"], count)
        self.assertEqual(json.loads(tool.unskew("check", "--json", *options).stdout)["samples"],
                         count)
        levels = json.loads(tool.unskew("compare", "--json", *options).stdout)["levels"]
        self.assertEqual([level["samples"] for level in levels], [count])
        folded = tool.unskew("export", "--to", "folded", "--count", *options).stdout
        self.assertEqual(sum(int(line.split()[-1]) for line in folded.splitlines()), count)
        tool.unskew("export", "--to", "perf", "-o", "chosen.data", *options)
        self.assertEqual(len(tool.samples("chosen.data")), count)

    def test_a_filter_that_keeps_nothing_says_why(self):
        for words, *options in (("taken in 'lief'", "-S", "leaf,lief"), ("--sort comm", "-c", "x"),
                                ("from 1.000000 to 5.000000", "--time", "7,8"),
                                ("--pid 1 keeps none", "--pid", 1)):
            self.assertIn(words, tool.unskew("script", "-i", "known.data", *options).stderr)

    def test_each_mistake_is_wrong_usage_and_is_named(self):
        Path("wide").write_text("leaf", encoding="utf-16")
        for words, *options in (
                ("backwards", "--time", "3,2"), ("no range", "--time", "1-2"),
                ("no range", "--time", ""), ("outside", "--time", "10%/11"),
                ("outside", "--time", "10%/0"), ("empty", "--comms", " ,"),
                ("whole number", "--pid", "me"), ("choose from exact", "--verdict", "good"),
                ("no verdict", "--verdict", "exact", *VIEW), ("file://", "-S", "file://absent"),
                ("UTF-8", "-S", "file://wide"), ("one sample", "--sample", 1, "--pid", 1)):
            self.assertIn(words, tool.unskew("script", "-i", "known.data", *options,
                                             status=2).stderr)
        self.assertIn("give seconds", tool.run(
            "sh", "-c", 'cat "$1" | "$0" script -i - --time 10%', tool.UNSKEW, KEPT,
            status=2).stderr)


class Report(unittest.TestCase):
    def test_keys_in_the_order_given(self):
        self.assertEqual(
            [(own, inclusive, text.split()) for own, inclusive, text in tree("-s", "Sym, pid")],
            [(70, 70, ["leaf", f"{PID}"]), (20, 20, ["small", f"{CHILD}"]),
             (10, 30, ["main", f"{CHILD}"]), (0, 70, ["main", f"{PID}"]),
             (0, 40, ["small", f"{PID}"]), (0, 30, ["large", f"{PID}"]),
             (0, 20, ["large", f"{CHILD}"])])
        self.assertEqual(tree("--sort", "cpu"), [(60, 60, "1"), (40, 40, "0")])
        self.assertEqual(reports.counts(KEPT, "--sort", "verdict,end"), Counter(
            f"{sample['verdict']} {sample['end']}" for sample in tool.samples(KEPT)))

    def test_a_recurring_function_counts_once(self):
        self.assertEqual(tree("--callers", "small"), [
            (20, 60, "small (calls-fp)"), (0, 40, "|- main"), (0, 40, "|  [fp-end]"),
            (20, 20, "`- large"), (20, 20, "small"), (20, 20, "main"), (20, 20, "[fp-end]")])
        self.assertEqual(tree("--callees", " small "), [
            (0, 60, "small (calls-fp)"), (40, 40, "|- leaf"), (0, 20, "`- large"),
            (20, 20, "small")])

    def test_what_a_limit_cuts_is_summed(self):
        self.assertEqual(tree("--callees", "main", "--percent-limit", 35), [
            (10, 100, "main (calls-fp)"), (0, 60, "|- small"), (40, 40, "|  |- leaf"),
            (0, 20, "|  `- [1 more]"), (0, 30, "`- [1 more]")])

    def test_graphs_under_the_rows(self):
        self.assertEqual([text.split()[-1] for _, _, text in tree("-g", "--percent-limit", 50)],
                         ["leaf", "small", "main", "[fp-end]", "large", "main", "[fp-end]"])
        self.assertEqual(tree("-g", "graph,0.5,caller"), tree("--call-graph=caller"))
        self.assertNotEqual(tree("-g", "caller"), tree("-g", "callee"))

    def test_perfs_habits_change_nothing(self):
        self.assertEqual(tree("--stdio", "-nf", "--children", "--no-children", "-g", "none"),
                         tree())
        self.assertIn(" 1.000000000: ", tool.unskew("script", "-fi", "known.data", "--ns").stdout)

    def test_a_wrong_name_gets_the_near_ones(self):
        for command in (("report", "--callers"), ("report", "--callees"), ("annotate",)):
            done = tool.unskew(*command, "LEA(int)", "-i", "known.data", *VIEW, status=1)
            self.assertEqual(done.stdout, "")
            self.assertIn("such as 'leaf'", done.stderr)

    def test_names_stay_text(self):
        for command in (("report", "--callers", "\x1b[31m"), ("report", "-g", "-s", "comm,sym"),
                        ("annotate", "\x1b[31m"), ("annotate", "main", "-c", "\x1b,file://all")):
            Path("all").write_text("a (b, c")
            done = tool.unskew(*command, "-i", "known.data", "--binaries", ".", *VIEW)
            self.assertIn("\\x1b", done.stdout)
            self.assertNotIn("\x1b", done.stdout + done.stderr)

    def test_a_perf_data_is_taken_and_named_where_there_is_no_usk(self):
        Path("here").mkdir()
        shutil.copy("known.data", "here/perf.data")
        for command in (("script",), ("report",), ("annotate",), ("export", "--to", "folded"),
                        ("compare",)):
            self.assertIn("reading perf.data", tool.unskew(*command, cwd="here").stderr)
        shutil.copy(KEPT, "here/unskew.usk")
        done = tool.unskew("report", cwd="here")
        self.assertEqual((done.stderr, "Samples:  137;" in done.stdout), ("", True))


class Annotate(unittest.TestCase):
    def test_it_lists_what_objdump_and_addr2line_do(self):
        [function] = reports.annotate("-i", "known.data", "large")["functions"]
        addresses = [line["address"] for line in function["instructions"]]
        self.assertEqual([int(address, 16) for address in addresses],
                         list(tool.instructions(CALLS, "large")))
        self.assertEqual([f"{Path(line['file']).name}:{line['line']}"
                          for line in function["instructions"]],
                         [line.split()[0] for line in
                          tool.run("addr2line", "-se", CALLS, *addresses).stdout.splitlines()])

    def test_a_column_for_each_capture_and_event_wherever_the_code_was_loaded(self):
        second = list(tool.instructions(CALLS, "leaf"))[1]
        data = PerfData(("cycles:upp",))
        data.mapping(bytes(CALLS), 0x10000, 0x1000, second // 4096 * 4096,
                     build_id(CALLS))
        data.sample(0x10000 + second % 4096, period=7)
        result = reports.annotate("-i", "known.data", "-i", data.write("moved.data"), "leaf")
        self.assertEqual([(column["title"], column["event"], column["precise"])
                          for column in result["columns"]],
                         [("known.data", "cycles:u", 0), ("known.data", "instructions:u", 0),
                          ("moved.data", "cycles:upp", 2)])
        [function] = result["functions"]
        self.assertEqual([reports.by_address(function, column) for column in range(3)],
                         [{AT["leaf"] - BASE: 2}, {}, {second: 1}])
        self.assertEqual(function["weight"], [700, 0, 7])

    def test_another_build_is_listed_apart(self):
        other = tool.WORKLOADS / "calls"
        data = PerfData()
        data.map(other, str(CALLS.with_name("absent")))
        data.sample(symbol_addresses(other)["leaf"])
        result = reports.annotate("-i", "known.data", "-i", data.write("other.data"), "leaf",
                                  "--binaries", tool.WORKLOADS)
        self.assertEqual(sorted(function["samples"] for function in result["functions"]),
                         [[0, 0, 1], [2, 0, 0]])

    def test_the_text_has_shares_counts_and_source(self):
        text = tool.unskew("annotate", "-i", "known.data", "--time", ",4").stdout
        self.assertRegex(text, r"\[1\] known.data, cycles:u: 2 samples, 70.00% of the event")
        self.assertRegex(text, rf"(?m)^ 100.00% +2 +{AT['leaf'] - BASE:x}:  ")
        self.assertRegex(text, r"workload.h:\d+ \(mix, inlined\)  \w")

    def test_the_kernels_code_is_the_captures(self):
        capture = tool.SELFTESTS / "formats/version-1-kernel.usk"
        [function] = reports.annotate("-i", capture, "-d", "[kernel.kallsyms]")["functions"]
        sampled = [line for line in function["instructions"] if line["samples"][0]]
        self.assertTrue(sampled and all(line["text"] for line in sampled))
        self.assertEqual({line["address"] for line in sampled},
                         {sample["ip"] for sample in tool.samples(capture)
                          if tool.symbols(sample)[0] == function["symbol"]})


class Names(unittest.TestCase):
    def test_a_list_of_kernel_symbols_that_gives_none_says_why(self):
        data = PerfData()
        data.sample(0xffffffff81000010)
        data.write("kernel.data")
        good = "ffffffff81000000 T start\n"
        for content, words in ((b"", "empty"), (b"0000000000000000 T start\n", "all zero"),
                               (good.encode("utf-16"), "UTF-16"), (b"\x1f\x8b\x08", "packed")):
            Path("kallsyms").write_bytes(content)
            self.assertIn(words, tool.unskew("script", "-i", "kernel.data", "--kallsyms",
                                             "kallsyms").stderr)
        Path("kallsyms").write_text("\ufeff" + good.replace("\n", "\r\n"))
        [sample] = tool.samples("kernel.data", "--kallsyms", "kallsyms")
        self.assertEqual(tool.symbols(sample), ["start"])

    def test_a_pipe_given_as_a_file_is_called_one(self):
        os.mkfifo("fifo")
        for option in ("--kallsyms", "--vmlinux"):
            self.assertIn("it is a pipe", tool.unskew("script", "-i", KEPT, option, "fifo",
                                                      status=2).stderr)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""annotate at precise 2 and 3 puts each sample on the truth's instruction, and 0 on the PMI's."""

import json
import unittest
from collections import Counter

import reports
import tap
import tool
from scoring import Boot, paced

LEVELS = ("cycles:u", "cycles:upp", "cycles:uppp")
boot = Boot("levels")


def setUpModule():
    boot.shell("labctl window 1:8")
    for event in LEVELS:
        boot.record(event, f"-e {event} {paced('calls')}")
    boot.record("cpython", f"-e cycles:upp {paced('cpython')}")
    boot.run()


def true_offsets(recording, symbol):
    """Where in the function its samples' events were, by the truth alone."""
    lines = [json.loads(line) for line in recording.truth.read_text().splitlines()]
    assert len(lines) == len(recording.samples), "the truth is of other samples"
    text = tool.unskew("script", "-i", recording.capture, "--json", "--raw", "--sample", len(lines))
    [binary] = {frame["dso"] for sample in recording.samples for frame in sample["stack"][:1]
                if frame["symbol"] == symbol}
    [bias] = {int(mapping["bias"], 16) for mapping in json.loads(text.stdout)["mappings"]
              if mapping["path"] == binary}
    table = tool.run("nm", "-SD" if "python" in binary else "-S", binary).stdout
    [(start, size)] = [(int(words[0], 16), int(words[1], 16))
                       for words in map(str.split, table.splitlines()) if words[-1] == symbol]
    # A PMI that lands in the kernel is charged to the place that the kernel was entered from.
    places = (line["event"] or line["user"] or line["pmi"] for line in lines)
    addresses = (int(place["ip"], 16) - bias for place in places)
    return dict(Counter(address for address in addresses if start <= address < start + size))


class Levels(unittest.TestCase):
    def test_each_column_has_the_samples_of_its_truth(self):
        captures = [word for event in LEVELS for word in ("-i", boot[event].capture)]
        for symbol in ("leaf", "small", "large", "saves"):
            result = reports.annotate(*captures, symbol)
            [function] = result["functions"]
            self.assertEqual([column["precise"] for column in result["columns"]], [0, 2, 3])
            self.assertEqual([reports.by_address(function, column) for column in range(3)],
                             [true_offsets(boot[event], symbol) for event in LEVELS])
            self.assertGreater(min(function["samples"]), 10)
            tap.note(f"{symbol}: {function['samples']} samples")

    def test_a_function_with_jump_tables_in_a_stripped_program_has_all_its_samples(self):
        symbol = "_PyEval_EvalFrameDefault"
        [function] = reports.annotate("-i", boot["cpython"].capture, symbol)["functions"]
        self.assertGreater(function["samples"][0], 50)
        self.assertEqual(reports.by_address(function), true_offsets(boot["cpython"], symbol))
        tap.note(f"{symbol}: {function['samples']} samples")


tap.main()

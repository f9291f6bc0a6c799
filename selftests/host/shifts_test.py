# SPDX-License-Identifier: GPL-2.0-only
"""compare's intervals, on runs whose contents are exact."""

import json
import shutil
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData, symbol_addresses

PROGRAM = tool.WORKLOADS / "calls"
ADDRESSES = symbol_addresses(PROGRAM)


def runs(event, leaf_counts, leaf_period=100):
    """Of 1,000 samples each, so many are in leaf and the rest in small."""
    paths = []
    for index, count in enumerate(leaf_counts):
        data = PerfData([event])
        data.map(PROGRAM)
        for number in range(1000):
            data.sample(ADDRESSES["leaf" if number < count else "small"],
                        period=leaf_period if number < count else 100)
        paths.append(data.write(f"{event}-{leaf_period}-{count}-{index}.data"))
    return paths


def leaf_shift(*words):
    [contrast] = json.loads(tool.unskew("compare", "--json", *words).stdout)["shifts"]
    return next(shift for shift in contrast["functions"] if shift["function"] == "leaf")


class Shifts(unittest.TestCase):
    def test_steady_runs_show_an_effect(self):
        files = runs("cycles:u", [295, 300, 305]) + runs("cycles:upp", [495, 500, 505])
        shift = leaf_shift(*files)
        self.assertEqual((shift["from"], shift["to"], shift["effect"]), (0.3, 0.5, True))
        self.assertRegex(tool.unskew("compare", *files).stdout,
                         r"30\.00% -> +50\.00% +\+20\.00 .* leaf")

    def test_the_same_shift_in_unsteady_runs_is_none(self):
        files = runs("cycles:u", [200, 300, 400]) + runs("cycles:upp", [400, 500, 600])
        shift = leaf_shift(*files)
        self.assertFalse(shift["effect"])
        # Two functions share half of the risk: t(4 degrees, two-sided 0.0025) is 6.758.
        self.assertAlmostEqual(shift["margin"], 6.758 * (2 * 0.1**2 / 3)**0.5, places=3)
        self.assertIn("functions from cycles:u to cycles:upp: no shift beyond the noise\n\n",
                      tool.unskew("compare", *files).stdout)

    def test_runs_that_agree_by_luck_prove_no_small_shift(self):
        self.assertFalse(leaf_shift(*runs("cycles:u", [300] * 3), "vs",
                                    *runs("cycles:u", [305] * 3))["effect"])

    def test_cost_is_weighted_by_period(self):
        shift = leaf_shift(*runs("cycles:u", [500]), "vs", *runs("cycles:u", [500], 300))
        self.assertEqual((shift["from"], shift["to"], shift["margin"], shift["effect"]),
                         (0.5, 0.75, None, False))

    def test_equal_shifts_of_namesakes_are_in_the_order_of_their_binaries(self):
        copies = [str(Path(shutil.copy(PROGRAM, f"copy{n}")).resolve()) for n in range(6)]
        data = PerfData()
        for copy in copies:
            data.map(copy, with_id=False)
            data.sample(ADDRESSES["leaf"])
        [contrast] = json.loads(tool.unskew("compare", "--json", *runs("cycles:u", [0]), "vs",
                                            data.write()).stdout)["shifts"]
        self.assertEqual([shift["dso"] for shift in contrast["functions"]
                          if shift["function"] == "leaf"], copies)

    def test_each_mistake_is_wrong_usage_and_is_named(self):
        [run] = runs("cycles:u", [1])
        for words, message in (((run, "vs"), "both sides"), ((run, "-r", 2), "add -- CMD"),
                               ((run, "--html", run), "the capture itself"),
                               (("--levels", 4, "--", "true"), "--levels"),
                               (("-o", "x", "--", "true"), "--keep")):
            self.assertIn(message, tool.unskew("compare", *words, status=2).stderr)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""The first release's kernel samples and LBRs keep decoding, with nothing but what they hold."""

import hashlib
import json
import unittest
from pathlib import Path

import tap
import tool

CAPTURE = Path(__file__).resolve().parent / "version-1-kernel.usk"
TRUTH = [line.split() for line in CAPTURE.with_suffix(".truth").read_text().splitlines()]
RECORDED = ("pid", "tid", "cpu", "time", "comm", "event", "period", "ip", "pebs", "pmi", "user",
            "pmi_tsc", "lbr", "user_stack", "kernel_stack")


def samples(*options):
    return tool.samples(CAPTURE, "--symfs", ".", *options)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def in_kernel(each):
    return each["ip"].startswith("0xffff")


class Version1Kernel(unittest.TestCase):
    def test_recorded_fields_are_as_they_were(self):
        raw = samples("--raw")
        self.assertEqual((len(raw), sum(map(in_kernel, raw))), (55, 48))
        self.assertEqual({len(sample["lbr"]) for sample in raw}, {32})
        self.assertEqual(digest([[sample.get(name) for name in RECORDED] for sample in raw]),
                         "fe8cc62858945ee71e06ca360cc8cb02")

    def test_the_kernels_chains_and_symbols_are_as_they_were(self):
        chains = [[(frame["ip"], frame["symbol"]) for frame in sample["stack"] if in_kernel(frame)]
                  for sample in samples("--stacks", "kernel")]
        self.assertEqual(digest(chains), "14f504fc8a23c85f75f67ad3d6d85545")

    def test_every_stack_is_the_true_one(self):
        self.assertEqual([[frame.get("ip") for frame in sample["stack"]] for sample in samples()],
                         TRUTH)
        self.assertEqual({(tool.symbols(sample)[-1], sample["end"]) for sample in samples()},
                         {("_start", "root")})

    def test_an_empty_window_still_proves_a_kernel_stack(self):
        self.assertTrue(any(in_kernel(sample) and sample["verdict"] == "exact"
                            for sample in samples()))

    def test_nothing_is_damaged_or_missing(self):
        done = tool.unskew("report", "-i", CAPTURE, "--symfs", ".")
        self.assertIn(", 0 damaged parts", done.stdout)
        self.assertEqual(done.stderr, "")


tap.main()

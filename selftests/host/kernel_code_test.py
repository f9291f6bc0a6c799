# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's names and source lines, from files made here."""

import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData

BPF = 0xffffffffc0001000


class Names(unittest.TestCase):
    def test_a_bpf_program_has_its_name_only_in_its_time_and_extent(self):
        Path("kallsyms").write_text("ffffffff81000000 T _stext\nffffffff81000000 T __pi_alias\n")
        data = PerfData()
        data.sample(BPF + 8)
        data.ksymbol(b"bpf_prog_first", BPF, 64)
        data.sample(BPF + 8)
        data.sample(BPF + 64)
        data.ksymbol(b"bpf_prog_first", BPF, 64, removed=True)
        data.sample(BPF + 8)
        data.ksymbol(b"bpf_prog_second", BPF - 16, 32)
        data.ksymbol(b"past_the_end", 2**64 - 8, 64)
        data.sample(BPF + 8)
        data.sample(0xffffffff81000004)
        leaves = [sample["stack"][0]
                  for sample in tool.samples(data.write(), "--kallsyms", "kallsyms")]
        self.assertEqual([leaf["symbol"] for leaf in leaves],
                         [None, "bpf_prog_first", None, None, "bpf_prog_second", "_stext"])
        self.assertEqual(leaves[1]["dso"], "[bpf]")


tap.main()

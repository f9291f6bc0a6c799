# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's names and source lines, from files made here."""

import unittest
from pathlib import Path

import tap
import tool
from perf_data import BASE, PerfData, build_id, symbol_addresses

BPF = 0xffffffffc0001000
TEXT, SLIDE, MODULE = 0xffffffff81000000, 0x1a400000, 0xffffffffc0200000

SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void inlined(void) { sink = 1; }
static __attribute__((noipa)) void twin(void) { inlined(); }
void NAME(void) { twin(); sink = 2; }
"""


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


def link(output, *options):
    """Of two files, each with a static function of one name."""
    for name in ("first", "second"):
        Path(f"{name}.c").write_text(SOURCE.replace("NAME", name))
    tool.run("gcc", "-O2", "-g", "-fcommon", "-fno-pie", "-no-pie", "-mcmodel=kernel", "-nostdlib",
             "-fcf-protection=none", "-Wl,--build-id", "first.c", "second.c", "-o", output,
             *options)


def twins(binary):
    return sorted(int(line.split()[0], 16) for line in tool.run("nm", binary).stdout.splitlines()
                  if line.endswith(" twin"))


class Lines(unittest.TestCase):
    EXPECTED = [[("inlined", f"{name}.c", 2), ("twin", f"{name}.c", 3)]
                for name in ("first", "second")]

    @classmethod
    def setUpClass(cls):
        Path("files").mkdir()
        link("files/vmlinux", f"-Wl,-Ttext={TEXT:#x},-efirst")
        link("other", f"-Wl,-Ttext={TEXT:#x},-esecond")
        link("files/my-module.ko", "-r")
        anchor = symbol_addresses("files/vmlinux")["first"] - BASE + SLIDE
        for capture, addresses in (("kernel.data", [at + SLIDE for at in twins("files/vmlinux")]),
                                   ("module.data",
                                    [at + MODULE for at in twins("files/my-module.ko")])):
            data = PerfData()
            data.mapping(b"[kernel.kallsyms]first", TEXT + SLIDE, 4096, anchor,
                         build_id("files/vmlinux"))
            data.mapping(b"/lib/my-module.ko.xz", MODULE, 4096, 0, build_id("files/my-module.ko"))
            for address in addresses:
                data.sample(address)
            data.write(capture)
        Path("symbols").write_text("".join(f"{address:x} t twin\t[my_module]\n"
                                           for address in addresses))

    def lines(self, *arguments):
        return [[(frame["symbol"], Path(frame.get("file", "")).name, frame.get("line"))
                 for frame in sample["stack"][:2]]
                for sample in tool.samples(*arguments, "--inline")]

    def test_a_kernel_that_has_moved_gets_names_and_lines(self):
        self.assertEqual(self.lines("kernel.data", "--vmlinux", "files/vmlinux"), self.EXPECTED)
        self.assertEqual(self.lines("kernel.data", "--binaries", "files"), self.EXPECTED)

    def test_a_module_is_found_by_its_build_id_and_relocated(self):
        self.assertEqual(self.lines("module.data", "--kallsyms", "symbols", "--binaries", "files"),
                         self.EXPECTED)

    def test_a_wrong_file_is_refused(self):
        tool.run("strip", "files/vmlinux", "-o", "stripped")
        for file, cause in (("other", f"recorded kernel's is {build_id('files/vmlinux').hex()}"),
                            ("stripped", "no debug information"), ("symbols", "no ELF file")):
            self.assertIn(cause, tool.unskew("script", "-i", "kernel.data", "--vmlinux", file,
                                             status=1).stderr)


tap.main()

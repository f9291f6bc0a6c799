# SPDX-License-Identifier: GPL-2.0-only
"""--inline gives the same frames however the DWARF is stored, or says what it lacks."""

import json
import shutil
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData, after_calls, symbol_addresses

SOURCE = """#include <stdio.h>
static inline __attribute__((always_inline)) int inner_function(int x)
{
    return putchar(x) + 1;
}
int main(int argc, char **argv) { return inner_function(argc) + 1; }
"""


class Case(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.id()).resolve()
        self.root.mkdir()
        (self.root / "main.c").write_text(SOURCE)
        self.program = self.root / "program"

    def run_here(self, *command):
        if not shutil.which(command[0]):
            self.skipTest(f"{command[0]} is not installed")
        if "=zstd" in str(command) and "zstd" not in tool.run(command[0], "--help").stdout:
            self.skipTest(f"{command[0]} knows no zstd")
        tool.run(*command, cwd=self.root)

    def build(self, *options, compiler="gcc", name="program"):
        self.run_here(compiler, "-O1", "-g", "-fPIE", *options, "-c", "main.c")
        self.run_here(compiler, "-pie", "-Wl,--build-id", "main.o", "-o", name)

    def frames(self, *options):
        data = PerfData()
        data.map(self.program)
        data.sample(after_calls(self.program, "main")[0] - 5)
        done = tool.unskew("script", "--json", "--inline", "-i", data.write(), *options)
        return [(frame["symbol"], frame.get("line")) for frame in json.loads(done.stdout)["stack"]
                if frame["symbol"] != "putchar"], done.stderr

    def assert_whole(self, *options):
        self.assertEqual(self.frames(*options), ([("inner_function", 4), ("main", 6)], ""))

    def assert_warned(self, words):
        frames, warnings = self.frames()
        self.assertIn(words, warnings)
        self.assertEqual([name for name, _ in frames if name], ["main"])


class Linkers(Case):
    def test_the_unwind_table_is_found_on_either_side_of_its_header(self):
        """gold puts .eh_frame_hdr behind .eh_frame, and ld puts it in front."""
        self.build()
        for linker in ("bfd", "gold"):
            self.run_here(f"ld.{linker}", "--version")
            self.run_here("gcc", "-pie", f"-fuse-ld={linker}", "main.o", "-o", "program")
            data = PerfData()
            data.map(self.program)
            data.sample(symbol_addresses(self.program)["main"],
                        [after_calls(self.program, "_start")[0]])
            sample, = tool.samples(data.write())
            self.assertEqual([(frame["symbol"], frame["source"]) for frame in sample["stack"]],
                             [("main", "sample"), ("_start", "cfi")])


class Packed(Case):
    def test_each_kind_of_compression(self):
        for kind in ("none", "zlib", "zlib-gnu", "zstd"):
            self.build()
            self.run_here("objcopy", f"--compress-debug-sections={kind}", "program")
            self.assert_whole()

    def test_zstd_in_a_separate_file(self):
        self.build()
        self.run_here("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", "program",
                      "debug")
        self.run_here("objcopy", "--strip-debug", "--add-gnu-debuglink=debug", "program")
        self.assert_whole()

    def test_damaged_dwarf_is_named(self):
        self.build()
        self.run_here("objcopy", "--compress-debug-sections=zstd", "program")
        self.program.write_bytes(self.program.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"junk"))
        self.assert_warned("its DWARF is damaged")

    def test_no_dwarf_at_all_is_named_with_its_cure(self):
        self.build("-g0")
        self.assert_warned("build it with -g")


class Shared(Case):
    def share(self, *options):
        self.build()
        self.build("-O2", name="twin")
        self.run_here("dwz", "-m", "common", *options, "program", "twin")

    def test_by_a_relative_and_an_absolute_name(self):
        for options in (("-r",), ("-M", self.root / "common")):
            self.share(*options)
            self.assert_whole()

    def test_with_nothing_but_strings(self):
        self.share("-r", "-l", "0")
        self.assert_whole()

    def test_elsewhere_it_is_found_by_its_build_id(self):
        self.share("-r")
        (self.root / "far").mkdir()
        (self.root / "common").rename(self.root / "far/other-name")
        self.assert_warned("common is missing")
        self.assert_whole("--binaries", self.root / "far")

    def test_one_of_another_build_is_not_believed(self):
        self.share("-r")
        right = self.program.read_bytes()
        (self.root / "main.c").write_text(SOURCE.replace("inner_function", "wrong_function"))
        self.share("-r")
        self.program.write_bytes(right)
        self.assert_warned("of another build")

    def test_dwarf_5s_own_form_is_named(self):
        self.share("-r", "--dwarf-5")
        frames, warnings = self.frames()
        self.assertTrue(frames[0][0] == "inner_function" or "--dwarf-5" in warnings)


class Split(Case):
    def test_both_compilers_and_versions(self):
        for compiler in ("gcc", "clang"):
            for version in ("-gdwarf-4", "-gdwarf-5"):
                self.build("-gsplit-dwarf", version, compiler=compiler)
                self.assert_whole()

    def test_moved_with_the_program(self):
        self.build("-gsplit-dwarf")
        self.program = self.root.rename("moved").resolve() / "program"
        self.assert_whole()

    def test_a_missing_part_is_named(self):
        self.build("-gsplit-dwarf")
        (self.root / "main.dwo").unlink()
        self.assert_warned("main.dwo is missing")


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Finding binaries and debug files, and naming what is in them."""

import http.server
import lzma
import os
import shutil
import tempfile
import threading
import unittest
from functools import partial
from pathlib import Path

import tap
import tool
from perf_data import BASE, PID, PerfData, after_calls, build_id, symbol_addresses

SOURCE = """#include <stdio.h>
namespace outer {
static inline __attribute__((always_inline)) int inner(int x)
{
    return putchar(x) + 1;
}
template <typename T> __attribute__((noipa)) int work(T x)
{
    return inner(x) + 1;
}
}
extern "C" int legacy() __asm__("_ZN4core3fmt5write17h0123456789abcdefE");
extern "C" int modern() __asm__("_RNvCs15kBYyAo9fc_7mycrate7example");
int legacy() { return 1; }
int modern() { return 2; }
static __attribute__((noipa)) int hidden(int x) { return outer::work(x) + 1; }
int main(int argc, char **) { return hidden(argc) + 1; }
"""
WORK, HIDDEN = "_ZN5outer4workIiEEiT_", "_ZL6hiddeni"


def setUpModule():
    Path("program.cpp").write_text(SOURCE)
    for name, options in (("program", []), ("other", ["-O0"]), ("no-id", ["-Wl,--build-id=none"])):
        tool.run("g++", "-O2", "-g", "-fPIE", "-pie", "-Wl,--build-id", *options, "-o", name,
                 "program.cpp")


class Case(unittest.TestCase):
    """The capture names DIR/bin/program, which does not exist until a test puts it there."""

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.path = self.root / "bin/program"
        self.build_id = build_id("program").hex()
        self.split_id = f"{self.build_id[:2]}/{self.build_id[2:]}"
        self.environment = {"HOME": str(self.root), "PATH": os.environ["PATH"]}

    def put(self, path, *command):
        path.parent.mkdir(parents=True, exist_ok=True)
        tool.run(*command, path)
        return path

    def stripped(self, path, program="program"):
        return self.put(path, "objcopy", "--strip-all", program)

    def debug(self, path, program="program"):
        return self.put(path, "objcopy", "--only-keep-debug", program)

    def frames(self, address, *options, program="program", with_id=True):
        data = PerfData()
        data.map(program, str(self.path), with_id)
        data.sample(address)
        self.capture = data.write(str(self.root / "perf.data"))
        return tool.samples(self.capture, *options, env=self.environment)[0]["stack"]

    def name(self, symbol=HIDDEN, *options, program="program", **more):
        return self.frames(symbol_addresses(program)[symbol], *options, program=program,
                           **more)[-1]["symbol"]

    def warnings(self):
        return tool.unskew("report", "-i", self.capture, env=self.environment).stderr


class Names(Case):
    def setUp(self):
        super().setUp()
        self.put(self.path, "cp", "program")

    def test_cpp_and_rust_are_demangled(self):
        self.assertEqual(self.name(WORK), "outer::work<int>")
        self.assertEqual(self.name("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write")
        self.assertEqual(self.name("_RNvCs15kBYyAo9fc_7mycrate7example"), "mycrate::example")

    def test_ocaml_is_demangled_in_each_of_its_forms(self):
        for symbol, name in (("camlStdlib__List__map_123", "Stdlib.List.map_123"),
                             ("camlStdlib__List.map_12", "Stdlib.List.map_12"),
                             ("camlStdlib__$40_196", "Stdlib.@_196"),
                             ("camlFoo__bar$27_3", "Foo.bar'_3"),
                             ("camlFoo.caf$c3$a9_3", "Foo.caf\u00e9_3"),
                             ("camlStdlib__Set$add_7", "Stdlib.Set.add_7"),
                             ("camlFoo$$$2b$$2b_7", "Foo.++_7"),
                             ("caml_call_gc", "caml_call_gc"), ("camlidl__f", "camlidl__f")):
            self.put(self.path, "objcopy", f"--redefine-sym={HIDDEN}={symbol}", "program")
            self.assertEqual(self.name(), name)

    def test_inlined_functions_with_their_lines(self):
        call = after_calls("program", WORK)[0] - 5
        frames = [frame for frame in self.frames(call, "--inline")
                  if frame["file"].endswith("program.cpp")]
        self.assertEqual([(frame["symbol"], frame["line"], frame.get("inline"), frame["ip"])
                          for frame in frames],
                         [("inner", 5, True, hex(call)), ("outer::work<int>", 9, None, hex(call))])
        self.assertRegex(tool.unskew("script", "--inline", "-i", self.capture).stdout,
                         r"inner \(inlined\)\n  \S*program.cpp:5\n")

    def test_plt_stubs_of_each_linker(self):
        for name in ("plt-bfd-pie", "plt-lld-pie", "plt-mold-pie", "plt-ibt"):
            program = shutil.copy(tool.WORKLOADS / name, self.path)
            call = next(text for text in tool.instructions(program, "call_library").values()
                        if text.startswith("call"))
            self.assertEqual(self.frames(BASE + int(call.split()[1], 16), program=program)[0]
                             ["symbol"], "strlen@plt", name)

    def test_a_perf_map_names_anonymous_code(self):
        (self.root / "tmp").mkdir()
        (self.root / f"tmp/perf-{PID}.map").write_text(
            "5000 20 old\r\n5000 20 Lazy: a b\n0x5040 8 c")
        data = PerfData()
        data.mapping(b"//anon", 0x5000, 0x1000)
        for address in (0x5010, 0x5030, 0x5041):
            data.sample(address)
        samples = tool.samples(data.write(), "--symfs", self.root)
        self.assertEqual([tool.symbols(sample)[0] for sample in samples], ["Lazy: a b", None, "c"])


class DebugFiles(Case):
    def test_a_stripped_binary_has_no_names(self):
        self.stripped(self.path)
        self.assertIsNone(self.name())

    def test_by_build_id_behind_a_stripped_copy(self):
        self.stripped(self.root / "symfs" / self.path.relative_to("/"))
        self.stripped(self.root / "early/program")
        self.debug(self.root / f"symfs/usr/lib/debug/.build-id/{self.split_id}.debug")
        self.assertEqual(self.name(HIDDEN, "--symfs", self.root / "symfs", "--binaries",
                                   self.root / "early"), "hidden")

    def test_by_debuglink_behind_a_stripped_copy(self):
        for program in ("program", "no-id"):
            debug = self.debug(self.root / "bin/.debug/program.debug", program)
            self.put(self.path, "objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
            self.stripped(self.root / "bin/program.debug", program)
            self.assertEqual(self.name(program=program), "hidden")
            self.debug(debug, "other")
            self.assertIsNone(self.name(program=program))

    def test_minidebuginfo_names_a_stripped_binary(self):
        packed = self.root / "mini.xz"
        packed.write_bytes(lzma.compress(self.debug(self.root / "mini").read_bytes()))
        self.put(self.path, "objcopy", "--strip-all", f"--add-section=.gnu_debugdata={packed}",
                 "program")
        self.assertEqual(self.name(), "hidden")

    def test_debuginfod_only_when_it_is_asked_for(self):
        self.stripped(self.root / f"served/buildid/{self.build_id}/executable")
        self.debug(self.root / f"served/buildid/{self.build_id}/debuginfo")
        handler = partial(http.server.SimpleHTTPRequestHandler, directory=self.root / "served")
        with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self.assertIsNone(self.name())
            self.environment["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
            self.assertEqual(self.name(), "hidden")
            server.shutdown()


class Binaries(Case):
    def test_perfs_build_id_cache(self):
        self.put(self.root / f".debug/.build-id/{self.split_id}/elf", "cp", "program")
        self.assertEqual(self.name(), "hidden")

    def test_directory_by_build_id_and_by_name_only_without_one(self):
        self.put(self.root / "given/deep/renamed", "cp", "program")
        self.assertEqual(self.name(HIDDEN, "--binaries", self.root / "given"), "hidden")
        self.assertIsNone(self.name(HIDDEN, "--binaries", self.root / "given", with_id=False))
        self.put(self.root / "given/program", "cp", "program")
        self.assertEqual(self.name(HIDDEN, "--binaries", self.root / "given", with_id=False),
                         "hidden")

    def test_another_build_is_never_used(self):
        self.put(self.path, "cp", "other")
        self.assertIsNone(self.name(HIDDEN, "--binaries", self.root / "bin"))
        self.assertRegex(self.warnings(), r"^[^\n]*cost 100.0% .*another build[^\n]*\n$")

    def test_without_a_build_id_a_file_must_fit_its_mapping_and_is_said_to_be_unchecked(self):
        self.put(self.path, "cp", "program")
        self.assertEqual(self.name(with_id=False), "hidden")
        self.assertIn("taken by name", self.warnings())
        self.put(self.path, "cp", tool.WORKLOADS / "tree")
        self.assertIsNone(self.name(with_id=False))


tap.main()

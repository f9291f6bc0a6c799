# SPDX-License-Identifier: GPL-2.0-only
"""Perf maps and jitdump files beside a perf.data."""

import random
import struct
import tempfile
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PID, STACK, PerfData, symbol_addresses

ARENA, DUMP = 0x50000, "/jits/jit-7.dump"
LOAD, MOVE, LINES, TABLE = 0, 1, 2, 4
# sub $24,%rsp; nop; add $24,%rsp; ret
LEAF = bytes.fromhex("4883ec18 90 4883c418 c3")
# push %rbp; mov %rsp,%rbp; call *%rax; pop %rbp; ret
CALLER = bytes.fromhex("55 4889e5 ffd0 5d c3")


def header(padding=0, flags=0, machine=62, version=1):
    return struct.pack("<6I2Q", 0x4a695444, version, 40, machine, padding, 7, 0, flags)


def record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(time, address, name, code=LEAF, index=0, padding=0):
    return record(LOAD, time, struct.pack("<II4Q", 7, 7, address, address, len(code), index) +
                  name + bytes(1 + padding) + code)


def lines(address, *entries):
    return record(LINES, 0, struct.pack("<QQ", address, len(entries)) + b"".join(
        struct.pack("<QII", at, line, 0) + name + b"\0" for at, line, name in entries))


def table(code, rows):
    cie = b"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
    fde = struct.pack("<IIiI", 32, 28, -(len(code) + 7 & ~7) - 32, len(code))
    data = cie + fde + b"\0" + rows.ljust(19, b"\0") + bytes(20)
    return record(TABLE, 0, struct.pack("<3Q", len(data), 20, len(data)) + data)


class MonotonicData(PerfData):
    """As from perf record -k mono."""

    def attr(self, name):
        attr = bytearray(super().attr(name))
        attr[43] |= 2  # use_clockid
        attr[92] = 1
        return bytes(attr)


class Case(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp(dir=".")).resolve()
        for directory in ("tmp", "jits"):
            (self.root / directory).mkdir()

    def start(self, dump=None, kind=MonotonicData):
        data = kind()
        data.mapping(b"//anon", ARENA, 0x10000)
        if dump is not None:
            (self.root / DUMP[1:]).write_bytes(dump)
            data.mapping(DUMP.encode(), 0x90000, 0x1000)
        return data

    def write_map(self, text, pid=PID):
        (self.root / f"tmp/perf-{pid}.map").write_text(text)

    def decode(self, data, *options):
        self.warnings = tool.unskew("report", "-i", data.write(), "--symfs", self.root).stderr
        return tool.samples("perf.data", "--symfs", self.root, *options)

    def names(self, data, *places):
        """Each place is an offset, or that with a time and perhaps a pid."""
        for place in places:
            offset, time, pid = (*place, PID)[:3] if isinstance(place, tuple) else (place, 0, PID)
            data.sample(ARENA + offset, time=time, pid=pid)
        return [tool.symbols(sample)[0] for sample in self.decode(data)]


class Maps(Case):
    def test_each_address_has_the_last_line_that_covers_it(self):
        chance = random.Random(1)
        ranges = [(chance.randrange(900), chance.choice((1, 5, 30, 100))) for _ in range(60)]
        self.write_map("".join(f"{ARENA + at:x} {size:x} f{number}\n"
                               for number, (at, size) in enumerate(ranges)))
        wanted = [None] * 1000
        for number, (at, size) in enumerate(ranges):
            wanted[at:at + size] = [f"f{number}"] * size
        self.assertEqual(self.names(self.start(), *range(1000)), wanted)
        self.assertEqual(self.warnings.count("the map has no times"), 1)

    def test_a_map_that_gives_no_names_says_why(self):
        line = f"{ARENA:x} 10 first\n"
        for content, words in ((line.encode("utf-16"), "UTF-16"), (b"first\n", "no line has")):
            (self.root / f"tmp/perf-{PID}.map").write_bytes(content)
            self.assertEqual(self.names(self.start(), 0), [None])
            self.assertRegex(self.warnings, f"perf-{PID}.map gives no names.*{words}")
        self.write_map("\ufeff" + line)
        self.assertEqual(self.names(self.start(), 0), ["first"])

    def test_a_repeated_line_is_no_overlap(self):
        self.write_map("50000 10 f\n50010 10 g\nnonsense\n50000 10 f\nffffffffffffffff 9 wraps\n")
        self.assertEqual(self.names(self.start(), 0, 16), ["f", "g"])
        self.assertEqual(self.warnings, "")

    def test_a_child_has_its_own_map_and_never_its_parents(self):
        self.write_map("50000 10 parent\n50010 10 later\n")
        self.write_map("50000 10 child\n", 9)
        data = self.start()
        data.fork(9)
        self.assertEqual(self.names(data, 0, (0, 0, 9), (16, 0, 9)), ["parent", "child", None])
        self.assertRegex(self.warnings, r"1 samples \(33.3%\) have JIT code without a name")

    def test_all_kinds_of_anonymous_memory(self):
        paths = (b"/memfd:code (deleted)", b"/dev/zero (deleted)", b"[heap]", b"[anon:v8]")
        self.write_map("50000 4000 f\n")
        data = PerfData()
        for page, path in enumerate(paths):
            data.mapping(path, ARENA + page * 4096, 4096)
        self.assertEqual(self.names(data, *range(0, 0x4000, 4096)), ["f"] * len(paths))


class Dumps(Case):
    REPLACED = header() + load(50000, ARENA, b"old") + load(70000, ARENA + 4, b"new", padding=3)

    def test_a_function_holds_until_it_is_replaced(self):
        self.assertEqual(self.names(self.start(self.REPLACED), (4, 9000), (4, 69999), (4, 70001),
                                    (0, 70002)), ["old", "old", "new", "old"])
        self.assertEqual(self.warnings, "")

    def test_with_another_clock_the_later_function_wins(self):
        self.assertEqual(self.names(self.start(self.REPLACED, PerfData), 4, 0), ["new", "old"])
        self.assertIn("perf record -k mono", self.warnings)

    def test_a_child_inherits_what_was_there_at_its_fork(self):
        data = self.start(self.REPLACED)
        data.time = 60000
        data.fork(9)
        self.assertEqual(self.names(data, (4, 80000), (4, 80001, 9)), ["new", "old"])

    def test_many_children_share_the_code_of_their_parent(self):
        data = self.start(header() + load(0, ARENA, b"large", LEAF + bytes(4 << 20)))
        for child in range(10, 510):
            data.fork(child)
        self.assertEqual(self.names(data, *((0, 0, child) for child in range(10, 510))),
                         ["large"] * 500)

    def test_a_moved_function_has_its_new_place_from_then_on(self):
        dump = header() + load(5000, ARENA + 64, b"there") + load(6000, ARENA, b"moved", index=1)
        dump += record(MOVE, 9000, struct.pack("<II5Q", 7, 7, ARENA + 64, ARENA, ARENA + 64,
                                               len(LEAF), 1))
        self.assertEqual(self.names(self.start(dump), (64, 8000), (64, 9001)), ["there", "moved"])

    def test_it_goes_before_a_map(self):
        self.write_map("50000 100 blob\n")
        self.assertEqual(self.names(self.start(header() + load(0, ARENA + 16, b"f")), 0, 16, 64),
                         ["blob", "f", "blob"])

    def test_lines_also_as_v8_shifts_them(self):
        for padding, shift in ((0, 0), (0xdeadbeef, 0x40)):
            data = self.start(header(padding) + lines(ARENA, (ARENA + shift, 3, b"a.js"),
                                                      (ARENA + shift + 5, 8, b"\xff")) +
                              load(0, ARENA, b"f"))
            for offset in (4, 5):
                data.sample(ARENA + offset)
            self.assertEqual([(sample["stack"][0]["file"], sample["stack"][0]["line"])
                              for sample in self.decode(data, "--inline")],
                             [("a.js", 3), ("a.js", 8)])

    def test_bad_lines_cost_nothing_else(self):
        for name in (b"\xf7\xfa", b"a" + bytes(40)):
            data = self.start(header() + lines(ARENA, (ARENA, 3, name), (ARENA + 4, 5, name)) +
                              load(0, ARENA, b"f"))
            data.sample(ARENA + 4)
            [frame] = self.decode(data, "--inline")[0]["stack"]
            self.assertEqual((frame["symbol"], frame.get("file"), self.warnings), ("f", None, ""))

    def test_a_recorded_chain_is_whole_only_in_the_body_of_a_function(self):
        data = self.start(header() + load(0, ARENA, b"f", CALLER))
        for offset in (4, 6, 0, 1, 7):
            data.sample(ARENA + offset, chain=[ARENA + offset, ARENA + 6])
        self.assertEqual([len(sample["stack"]) for sample in self.decode(data)], [2, 2, 3, 3, 3])

    def test_v8_names_the_builtins_of_its_stripped_binary(self):
        Path("v8.s").write_text("_ZN2v87Isolate7DisposeEv: ret\n.size _ZN2v87Isolate7DisposeEv, 1\n"
                                ".globl _ZN2v87Isolate7DisposeEv\nbuiltin: .fill 64, 1, 0xc3\n")
        tool.run("gcc", "-shared", "-nostdlib", "-o", "v8.so", "v8.s")
        builtin = symbol_addresses("v8.so")["builtin"]
        tool.run("strip", "-o", self.root / "v8.so", "v8.so")
        self.write_map(f"{builtin:x} 8 Builtin:Add\n{builtin + 8:x} 8 JS:stray\n")
        data = self.start()
        data.map("v8.so", "/v8.so")
        self.assertEqual(self.names(data, builtin - ARENA, builtin + 8 - ARENA),
                         ["Builtin:Add", None])

    def test_the_code_confirms_a_table_or_refutes_it(self):
        for unwinding, source, doubts in ((table(LEAF, b"\x44\x0e\x20"), "cfi", []),
                                          (table(LEAF, b"\x44\x0e\x10"), "code", ["wrong-table"]),
                                          (b"", "code", ["no-table", "code-changed"])):
            data = self.start(header() + unwinding + load(0, ARENA, b"leaf") +
                              table(CALLER, b"") + load(0, ARENA + 16, b"caller", CALLER))
            data.sample(ARENA + 4, [0, ARENA + 16, 0, ARENA + 22])
            [sample] = self.decode(data)
            self.assertEqual([(frame["ip"], frame["source"]) for frame in sample["stack"]],
                             [(hex(ARENA + 4), "sample"), (hex(ARENA + 22), source)])
            self.assertEqual(sample["doubts"], doubts)

    def test_a_file_that_is_cut_gives_its_whole_records(self):
        dump = header() + load(0, ARENA, b"f") + load(0, ARENA + 16, b"g")
        self.assertEqual(self.names(self.start(dump[:-1]), 0, 16), ["f", None])

    def test_bad_files_are_named(self):
        good = load(0, ARENA, b"f")
        for dump, name, problem in (
                (b"x" * 99, None, "is no jitdump file"), (header(version=9), None, "later version"),
                (header(machine=183) + good, None, "is not of x86-64"), (b"", None, "is missing"),
                (header() + good + struct.pack("<IIQ", 0, 8, 1), "f", "is damaged"),
                (header() + good + record(LOAD, 0, b"\xff" * 50), "f", "is damaged")):
            self.assertEqual(self.names(self.start(dump), 0), [name])
            self.assertRegex(self.warnings, f"{DUMP} [^;]*{problem[3:]}")

    def test_it_is_found_under_binaries(self):
        data = self.start(header() + load(0, ARENA, b"f"))
        data.sample(ARENA)
        self.assertEqual(tool.symbols(tool.samples(data.write(), "--binaries",
                                                   self.root / "jits")[0])[0], "f")


class Conventions(Case):
    """The stack has a different return address in each word, and BP points at the fifth."""

    def word_taken(self, code, at=0):
        returns = [ARENA + 0x100 + 2 * word + 2 for word in range(8)]
        data = self.start(header() + load(0, ARENA, b"f", bytes.fromhex(code)) +
                          load(0, ARENA + 0x100, b"callers", b"\xff\xd0" * 9))
        data.sample(ARENA + at, returns, bp=STACK + 32)
        return returns.index(int(self.decode(data)[0]["stack"][1]["ip"], 16))

    def test_the_return_address_is_where_the_code_goes_on_to_find_it(self):
        for what, code, at, word in (
                ("callees that pop", "55 4889e5 50 50 ffd0 4889ec 5d c21000", 6, 5),
                ("before the frame", "90 55 4889e5 ebfe", 0, 0),
                ("within its making", "90 55 4889e5 ebfe", 2, 1),
                ("a frame in two steps", "4883ec18 48896c2410 488bec 4883c510 ebfe", 9, 3),
                ("locals under the address", "58 6a00 50 55 488bec ebfe", 0, 0),
                ("a callee builds the frame", "b901000000 ffd0 488b45f8 ebfe", 0, 0),
                ("and has built it", "b901000000 ffd0 488b45f8 ebfe", 7, 5),
                ("a subroutine on its caller's frame", "4883ec08 488b45c0 4883c408 c3", 4, 1),
                ("a stub", "488b4608 ff6040", 0, 0),
                ("a return by a jump", "c9 415d 488be3 41ffe5", 1, 0),
                ("a call by a jump", "4c896df0 ff6358", 4, 5)):
            with self.subTest(what):
                self.assertEqual(self.word_taken(code, at), word)


tap.main()

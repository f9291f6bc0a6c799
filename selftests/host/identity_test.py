# SPDX-License-Identifier: GPL-2.0-only
"""Which file ran, and which part of it: paths that change hands, layouts, and lost mappings."""

import fcntl
import os
import shutil
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import tap
import tool
from perf_data import BASE, PerfData, after_calls, build_id, code_segments, symbol_addresses

SOURCE = """
    .macro function name
    .type \\name, @function
\\name: .cfi_startproc
    .endm
    .macro end name
    .cfi_endproc
    .size \\name, . - \\name
    .endm
    .globl _start
    function _start
    .cfi_undefined rip
    call LEAF
    call apart
    ud2
    end _start
    function LEAF
    nop
    ret
    end LEAF
    .fill PADDING, 1, 0x90
    .section .far, "ax"
    function apart
    nop
    ret
    end apart
"""
SECOND = 10**9
FS_IOC_GETVERSION = 0x80087601


def build(name, leaf, *options, padding=0):
    tool.run("gcc", "-nostdlib", "-static-pie" if "-no-pie" not in options else "-static",
             "-Wl,--build-id,--eh-frame-hdr", f"-DLEAF={leaf}", f"-DPADDING={padding}", *options,
             "-o", name, "program.S")


def setUpModule():
    Path("program.S").write_text(SOURCE)
    build("old", "old_leaf")
    build("new", "new_leaf", padding=1)


def outcome(sample):
    return tool.symbols(sample), sample["verdict"], sample["doubts"]


def exact(leaf):
    return [leaf, "_start"], "exact", []


def doubted(leaf, doubt):
    return [leaf, "_start"], "checked", [doubt]


class Case(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.path = self.root / "program"
        self.capture = self.root / "perf.data"
        self.data = PerfData()

    def sample(self, program, leaf, base=BASE):
        caller = after_calls(program, "_start")[leaf == "apart"]
        self.data.sample(symbol_addresses(program)[leaf] - BASE + base, [caller - BASE + base, 0])

    def decode(self, *options):
        if not self.capture.exists() or not self.capture.stat().st_size:
            self.data.write(self.capture)
        return tool.samples(self.capture, *options, env={"HOME": str(self.root)})

    def outcomes(self, *options):
        return [outcome(sample) for sample in self.decode(*options)]

    def warnings(self):
        return tool.unskew("report", "-i", self.capture).stderr

    def copy(self, program, folder):
        """Returns the folder, in which the copy has the whole path that the capture names."""
        place = self.root / folder / self.path.relative_to("/")
        place.parent.mkdir(parents=True)
        shutil.copy(program, place)
        return self.root / folder


class OnePath(Case):
    """perf names a mapping's inode, and notes one build-id for each path when it ends."""

    def install(self, program):
        shutil.copy(program, self.root / "next")
        os.replace(self.root / "next", self.path)
        status = self.path.stat()
        return status.st_dev, status.st_ino, 0

    def run_program(self, program, inode):
        self.data.comm(b"program", is_exec=True)
        for address, size, offset in code_segments(program):
            self.data.mapping_by_inode(bytes(self.path), BASE + address, size, offset, inode)
        self.sample(program, f"{program}_leaf")

    def finish(self, program=None):
        if program:
            self.data.build_ids[bytes(self.path)] = build_id(program)
        self.data.write(self.capture)
        time.sleep(0.05)  # File times advance in ticks.

    def assert_unnamed(self, sample):
        self.assertEqual((tool.symbols(sample), sample["end"]), ([None], "no-binary"))

    def test_the_build_id_belongs_to_the_last_inode_or_generation(self):
        self.install("new")
        for first, last in (((1, 5, 0), (1, 6, 0)), ((1, 5, 70), (1, 5, 71))):
            self.data = PerfData()
            self.run_program("old", first)
            self.run_program("new", last)
            self.finish("new")
            before, after = self.decode()
            self.assert_unnamed(before)
            self.assertEqual(outcome(after), exact("new_leaf"))
        self.assertEqual(self.outcomes("--binaries", self.copy("old", "kept")),
                         [doubted("old_leaf", "other-file"), exact("new_leaf")])

    def test_a_task_from_before_the_recording_has_no_generation(self):
        self.install("old")
        self.run_program("old", (1, 5, 0))
        self.run_program("old", (1, 5, 70))
        self.finish("old")
        self.assertEqual(self.outcomes(), [exact("old_leaf")] * 2)

    def test_a_file_replaced_during_the_recording_and_never_run_again(self):
        self.run_program("old", self.install("old"))
        self.capture.touch()
        self.install("new")
        self.finish("new")
        self.assert_unnamed(self.decode()[0])
        self.assertIn("the file there is another build", self.warnings())

    def test_a_reused_inode_number_is_told_by_its_generation(self):
        device, inode, _ = self.install("old")
        try:
            with self.path.open() as file:
                answer = fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8))
        except OSError:
            self.skipTest("this file system has no generations")
        generation = struct.unpack("<I4x", answer)[0]
        time.sleep(0.05)
        self.run_program("old", (device, inode, generation))
        self.finish()
        self.assertEqual(self.outcomes(), [exact("old_leaf")])
        self.data = PerfData()
        self.run_program("old", (device, inode, generation ^ 1 << 31))
        self.capture = self.root / "second.data"
        self.finish()
        self.assertEqual(self.outcomes(), [doubted("old_leaf", "other-file")])

    def test_a_file_replaced_after_the_recording_is_known_by_its_build_id(self):
        self.run_program("old", self.install("old"))
        self.finish("old")
        self.install("old")
        self.assertEqual(self.outcomes(), [exact("old_leaf")])

    def test_a_file_rewritten_in_place_between_two_runs(self):
        inode = self.install("new")
        self.run_program("old", inode)
        self.data.time += 20 * SECOND
        self.run_program("new", inode)
        self.finish("new")
        os.utime(self.path, ns=(0, self.capture.stat().st_mtime_ns - 10 * SECOND))
        before, after = self.outcomes()
        self.assertEqual((before[1:], after), (("checked", ["other-file"]), exact("new_leaf")))
        self.assertIn("another file may have run", self.warnings())

    def test_without_a_build_id_a_later_change_is_doubted_and_a_copy_is_not(self):
        self.run_program("old", self.install("old"))
        self.finish()
        self.assertEqual(self.outcomes(), [exact("old_leaf")])
        for change in (self.path.touch, lambda: self.install("old")):
            change()
            self.assertEqual(self.outcomes(), [doubted("old_leaf", "other-file")])
        self.assertEqual(self.outcomes("--symfs", self.copy("old", "a")), [exact("old_leaf")])
        self.assertEqual(self.outcomes("--binaries", self.copy("old", "b")), [exact("old_leaf")])

    def test_a_file_from_another_machine_is_taken_as_it_is(self):
        device, inode, _ = self.install("old")
        self.run_program("old", (device + 1, inode + 1, 9))
        self.finish()
        self.assertEqual(self.outcomes(), [exact("old_leaf")])

    def test_a_container_has_another_file_at_the_path(self):
        device, inode, _ = self.install("new")
        self.run_program("new", (device, inode, 0))
        self.run_program("old", (device + 1, inode + 1, 0))
        self.finish("new")
        outside, inside = self.outcomes()
        self.assertEqual((outside, inside[1:]), (exact("new_leaf"), ("checked", ["other-file"])))


class Layouts(Case):
    def map(self, program, base, shift=0):
        for address, size, offset in code_segments(program):
            self.data.mapping(bytes(self.path), base + address, size, offset + shift,
                              build_id(program))

    def test_segments_that_share_a_page_of_the_file(self):
        for padding in (0, 9000):
            for base, options in ((BASE, []), (0, ["-no-pie"])):
                with self.subTest(padding=padding, options=options):
                    self.setUp()
                    build(self.path, "near", "-fuse-ld=lld", "-Wl,--section-start=.far=0x900000",
                          *options, padding=padding)
                    self.map(self.path, base)
                    self.sample(self.path, "near", base)
                    self.sample(self.path, "apart", base)
                    self.assertEqual(self.outcomes(), [exact("near"), exact("apart")])

    def test_two_segments_within_one_page_of_the_file(self):
        Path("two.ld").write_text("""
            PHDRS { all PT_LOAD FILEHDR PHDRS FLAGS(4); a PT_LOAD FLAGS(5); b PT_LOAD FLAGS(5); }
            SECTIONS { . = SIZEOF_HEADERS; .eh_frame : { *(.eh_frame) } :all
                       .text 0x10800 : { *(.text) } :a  .far 0x30900 : { *(.far) } :b }""")
        build(self.path, "near", "-fuse-ld=lld", "-Wl,-T,two.ld")
        self.assertEqual([segment[1:] for segment in code_segments(self.path)], [(4096, 0)] * 2)
        self.map(self.path, BASE)
        self.sample(self.path, "near")
        self.sample(self.path, "apart")
        self.assertEqual(self.outcomes(), [exact("near"), exact("apart")])
        # An export has only the mappings that its samples need, and this one needs both.
        self.data = PerfData()
        self.map(self.path, BASE)
        self.data.sample(symbol_addresses(self.path)["apart"])
        tool.unskew("export", "--to", "perf", "-i", self.data.write(), "-o", self.capture)
        self.assertEqual(tool.symbols(self.decode()[0])[0], "apart")

    def test_the_same_build_at_other_offsets_has_the_right_names_and_is_doubted(self):
        for base, options in ((BASE, []), (0, ["-no-pie"])):
            self.setUp()
            build(self.path, "near", *options, padding=9000)
            for shift in (0, 4096):
                self.map(self.path, base, shift)
                self.sample(self.path, "near", base)
            self.assertEqual(self.outcomes(), [exact("near"), doubted("near", "other-file")])

    def test_the_recorded_layout_is_preferred(self):
        same_id = "-Wl,--build-id=0x0123456789"
        build(self.path, "near", same_id)
        build(self.root / "moved", "near", same_id, "-Wl,-z,max-page-size=0x4000")
        self.map(self.path, BASE)
        self.sample(self.path, "near")
        self.assertEqual(self.outcomes("--binaries", self.copy(self.root / "moved", "given")),
                         [exact("near")])


class UnwindTables(Case):
    """BOLT's two ways to keep the table of the functions that it has not moved."""

    def check(self):
        self.data.map(self.path)
        self.sample("old", "old_leaf")
        self.assertEqual(self.outcomes(), [exact("old_leaf")])
        self.assertEqual([frame["source"] for frame in self.decode()[0]["stack"]],
                         ["sample", "cfi"])
        tool.run("strip", self.path)
        start = symbol_addresses("old")["old_leaf"] - BASE
        self.assertIn(f"program+{start:#x}", tool.unskew("report", "-i", self.capture).stdout)

    def test_in_a_section_of_another_name(self):
        (self.root / "empty").write_bytes(bytes(4))
        tool.run("objcopy", "--rename-section=.eh_frame=.bolt.org.eh_frame", "old", self.path)
        tool.run("objcopy", f"--add-section=.eh_frame={self.root}/empty", self.path)
        self.check()

    def test_behind_a_terminator(self):
        """The section is made to start in the zeroes that end the header, which is renamed."""
        tool.run("objcopy", "--rename-section=.eh_frame_hdr=.old_hdr", "old", self.path)
        fields = next(line for line in tool.run("readelf", "-SW", self.path).stdout.splitlines()
                      if " .eh_frame " in line).split(" .eh_frame ")[1].split()
        address, offset, size = (int(field, 16) for field in fields[1:4])
        image = bytearray(self.path.read_bytes())
        image[offset - 8:offset] = bytes(8)
        entry = struct.pack("<QQQ", address, offset, size)
        self.assertEqual(image.count(entry), 1)
        self.path.write_bytes(image.replace(entry, struct.pack("<QQQ", address - 8, offset - 8,
                                                               size + 8)))
        self.check()


class Losses(Case):
    KNOWN, LOST = exact("old_leaf"), doubted("old_leaf", "mappings-lost")

    def setUp(self):
        super().setUp()
        self.data.map("old")
        self.sample("old", "old_leaf")

    def test_only_older_mappings_are_doubted_and_only_afterwards(self):
        self.data.lost(3)
        self.sample("old", "old_leaf")
        self.data.map("old")
        self.sample("old", "old_leaf")
        self.assertEqual(self.outcomes(), [self.KNOWN, self.LOST, self.KNOWN])
        self.assertIn("mapping records may have been lost", self.warnings())

    def test_an_address_without_a_mapping_may_have_lost_it(self):
        self.data.sample(0x5000)
        self.data.lost(3)
        self.data.sample(0x5000)
        self.assertEqual(["mappings-lost" in sample["doubts"] for sample in self.decode()],
                         [False, False, True])

    def test_from_a_pipe(self):
        self.data.lost(3)
        self.sample("old", "old_leaf")
        text = subprocess.run([tool.UNSKEW, "script", "-i", "-"], input=self.data.as_pipe(),
                              capture_output=True, check=True).stdout
        self.assertRegex(text, rb"(?s)\[exact, .*\[checked, ")

    def test_a_loss_begins_after_its_rings_last_record(self):
        self.data.cpu = 1
        self.sample("old", "old_leaf")
        self.data.cpu = 0
        self.data.lost(3)
        self.assertEqual(self.outcomes(), [self.KNOWN, self.LOST])

    def test_a_loss_that_only_the_total_shows_follows_the_largest_batch(self):
        self.sample("old", "old_leaf")
        self.data.end_round()
        self.sample("old", "old_leaf")
        self.data.lost_in_all(3)
        self.assertEqual(self.outcomes(), [self.KNOWN, self.KNOWN, self.LOST])

    def test_a_total_that_was_reported_is_no_second_loss(self):
        self.data.lost(3)
        self.data.map("old")
        self.data.end_round()
        self.sample("old", "old_leaf")
        self.data.lost_in_all(3)
        self.assertEqual(self.outcomes(), [self.KNOWN] * 2)


class WhileDecoding(Case):
    def decode_across(self, change):
        """The decoder waits at a full pipe while the file changes."""
        shutil.copy("old", self.path)
        os.utime(self.path, (0, 0))
        self.data.map(self.path)
        self.sample("old", "old_leaf")
        self.data.records += self.data.records[-1:] * 20000
        self.sample("old", "apart")
        with subprocess.Popen([tool.UNSKEW, "script", "-i", self.data.write(self.capture)],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
            assert child.stdout
            child.stdout.readline()
            change()
            messages = child.communicate()[1]
        return child.returncode, messages

    def test_a_file_that_shrinks_or_is_rewritten_ends_the_command(self):
        for change in (lambda: os.truncate(self.path, 0), lambda: shutil.copy("new", self.path)):
            self.setUp()
            status, messages = self.decode_across(change)
            self.assertEqual(status, 1)
            self.assertRegex(messages, f"^unskew: {self.path} changed while .*; run .* again.*\n$")

    def test_one_that_shrinks_under_another_name_does_too(self):
        status, messages = self.decode_across(
            lambda: os.truncate(self.path.rename(self.root / "aside"), 0))
        self.assertEqual(status, 1)
        self.assertIn("changed while it was being read", messages)

    def test_one_that_is_replaced_by_a_rename_stays_readable(self):
        self.assertEqual(self.decode_across(
            lambda: os.replace(shutil.copy("new", self.root), self.path)), (0, ""))


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""The SFrame of real assemblers unwinds rightly, and check finds a row that has been spoilt."""

import re
import struct
import unittest
from pathlib import Path

import stepper
import tap
import tool
from findings import check, run_check
from perf_data import PerfData, code_segments

PROGRAMS = {release: Path(__file__).with_name(f"frames-binutils-{release}")
            for release in ("2.44", "2.45", "2.46")}


def edited(program, edit):
    """A copy in which `edit` has changed the bytes of .sframe."""
    sections = tool.run("readelf", "-SW", program).stdout
    at, size = (int(field, 16) for field in
                re.search(r"\.sframe +\S+ +\w+ (\w+) (\w+)", sections).groups())
    image = bytearray(program.read_bytes())
    table = image[at:at + size]
    edit(table)
    image[at:at + size] = table
    Path("edited").write_bytes(image)
    return Path("edited").resolve()


def body_of_medium(program):
    """Its addresses, from behind the move of SP up to the move back; and the CFA's offset there."""
    code = list(tool.instructions(program, "medium").items())
    down, up = (index for index, (_, text) in enumerate(code) if text.endswith(",%rsp"))
    return ([address for address, _ in code[down + 1:up + 1]],
            int(re.search(r"\$(\w+)", code[down][1])[1], 16) + 8)


def spoilt(program):
    def shrink_frame(table):
        right = struct.pack("<h", body_of_medium(program)[1])
        assert table.count(right) == 1
        table[:] = table.replace(right, struct.pack("<h", body_of_medium(program)[1] - 16))

    return edited(program, shrink_frame)


def sample_in_medium(program):
    body, depth = body_of_medium(program)
    code = list(tool.instructions(program, "large").items())
    caller, = (after for (_, text), (after, _) in zip(code, code[1:]) if text.startswith("call"))
    data = PerfData()
    data.comm(b"frames")
    for address, size, offset in code_segments(program):
        data.mapping(bytes(program), address, size, offset)
    data.sample(body[0], [0] * (depth // 8 - 1) + [caller])
    return data.write()


class Sound(unittest.TestCase):
    def test_every_instruction_unwinds_to_the_root(self):
        for release, program in PROGRAMS.items():
            run = stepper.Run([program], "--views", "--by-function", "--from", "main",
                              "--windows", "0", "--model", "plain")
            for function in ("main", "lengthy", "variable", "large", "medium", "small"):
                counts = run.sum(function=function)
                self.assertEqual(counts["sframe"], counts["samples"], (release, function))
            counts = run.sum(function="realigned")
            self.assertEqual(counts["sframe"] == counts["samples"], release == "2.46")

    def test_check_finds_no_fault(self):
        for program in PROGRAMS.values():
            self.assertEqual(run_check("--binary", program)["findings"], [])
            self.assertEqual(check(sample_in_medium(program))["findings"], [])

    def test_the_view_names_its_source(self):
        sample, = tool.samples(sample_in_medium(PROGRAMS["2.46"]), "--stacks", "sframe")
        self.assertEqual([(frame["symbol"], frame["source"]) for frame in sample["stack"]],
                         [("medium", "sample"), ("large", "sframe")])


class Spoilt(unittest.TestCase):
    def test_a_wrong_row_is_named_at_its_instructions(self):
        for program in PROGRAMS.values():
            body, depth = body_of_medium(program)
            start = min(tool.instructions(program, "medium"))
            for result, addresses in ((run_check("--binary", spoilt(program)), body),
                                      (check(sample_in_medium(spoilt(program))), body[:1])):
                found, = result["findings"]
                self.assertEqual((found["kind"], found["function"], found["offsets"]),
                                 ("wrong-sframe", "medium", [at - start for at in addresses]))
                example = found["example"]
                self.assertEqual({each["witness"]: each["cfa_offset"]
                                  for each in (example["accused"], *example["others"])},
                                 {"sframe": depth - 16, "code": depth, "cfi": depth})

    def test_a_table_that_cannot_be_read_is_named(self):
        for at, value, message in ((0, 0, "is damaged"), (2, 1, "another version"),
                                   (4, 2, "another architecture"), (11, 0x7f, "is damaged"),
                                   (19, 0x7f, "is damaged")):
            program = edited(PROGRAMS["2.46"], lambda table: table.__setitem__(at, value))
            for arguments in (("check", "--binary", program),
                              ("script", "--stacks", "sframe", "-i", sample_in_medium(program))):
                self.assertIn(message, tool.unskew(*arguments).stderr)

    def test_no_byte_of_a_table_can_crash_it(self):
        for release in ("2.44", "2.46"):
            at = 0
            try:
                while True:
                    program = edited(PROGRAMS[release],
                                     lambda table: table.__setitem__(at, table[at] ^ 0xff))
                    done = tool.unskew("check", "--binary", program, status=None)
                    self.assertIn(done.returncode, (0, 3), (release, at))
                    at += 1
            except IndexError:
                self.assertGreater(at, 200)


tap.main()

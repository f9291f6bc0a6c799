# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's user callchains in a perf.data: deferred ones are joined, and check judges them."""

import unittest
from pathlib import Path

import tap
import tool
from findings import check
from perf_data import STACK, PerfData, after_calls, symbol_addresses

FRAMED = ("push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp;"
          ".cfi_def_cfa_register rbp; {}; pop %rbp; .cfi_def_cfa rsp, 8; ret")
CODE = {"leaf": FRAMED.format("cld"), "middle": FRAMED.format("call leaf"),
        "outer": FRAMED.format("call middle"), "root": ".cfi_undefined rip; call outer; hlt",
        "frameless": "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; xor %ebp, %ebp; cld;"
                     "pop %rbp; .cfi_def_cfa_offset 8; ret",
        "other": FRAMED.format("call frameless")}
BODY, UPROBES = 4, 0x7fffffffe000


def setUpModule():
    global LEAF, MIDDLE, OUTER, ROOT
    text = "".join(f".type {name}, @function; {name}: .cfi_startproc; {code}; .cfi_endproc;"
                   f".size {name}, . - {name}\n" for name, code in CODE.items())
    tool.run("gcc", "-shared", "-nostdlib", "-Wa,--noexecstack", "-x", "assembler", "-",
             "-o", "lib", input=text)
    LEAF = symbol_addresses("lib")["leaf"]
    MIDDLE, OUTER, ROOT = (after_calls("lib", name)[0] for name in ("middle", "outer", "root"))


def start(event="cycles:u"):
    data = PerfData([event])
    data.map("lib")
    data.mapping(b"[uprobes]", UPROBES, 4096)
    return data


def in_body(chain, copy=True, middle=None):
    data = start()
    stack = [STACK + 16, MIDDLE, STACK + 32, middle or OUTER, 0, ROOT]
    data.sample(LEAF + BODY, stack * copy, [LEAF + BODY, *chain], bp=STACK)
    return data.write()


def at_entry(event, chain, copy=True):
    data = start(event)
    data.sample(LEAF, [MIDDLE, STACK + 24, OUTER, 0, ROOT] * copy, [LEAF, *chain], bp=STACK + 8)
    return data.write()


def found(capture):
    return [(each["kind"], each["function"], each["offsets"])
            for each in check(capture, "--known")["findings"]]


class Judged(unittest.TestCase):
    def test_a_right_chain_has_no_finding(self):
        self.assertEqual(found(in_body([MIDDLE, OUTER, ROOT])), [])

    def test_a_caller_that_is_wrong_or_missing_is_blamed_on_its_callee(self):
        for chain in ([MIDDLE, ROOT], [MIDDLE], [MIDDLE, UPROBES, ROOT]):
            finding, = check(in_body(chain))["findings"]
            self.assertEqual((finding["kind"], finding["function"], finding["faults"],
                              finding["steps"]), ("callchain-wrong", "middle", 1, 1))
            self.assertEqual(finding["example"]["others"][0]["caller"], hex(OUTER))

    def test_a_trampoline_is_no_caller_even_if_the_stack_has_it_too(self):
        for copy in (True, False):
            self.assertEqual(found(in_body([MIDDLE, UPROBES, ROOT], copy, UPROBES)),
                             [("callchain-wrong", "middle", [BODY])])
        self.assertEqual(found(in_body([MIDDLE, OUTER, ROOT], middle=UPROBES)), [])

    def test_a_prologue_skips_its_caller_by_design_and_the_rest_is_still_judged(self):
        skips = ("callchain-skips", "leaf", [0])
        self.assertEqual(found(at_entry("cycles:u", [OUTER, ROOT])), [skips])
        self.assertEqual(check(at_entry("cycles:u", [OUTER, ROOT]))["findings"], [])
        self.assertEqual(found(at_entry("cycles:u", [OUTER, OUTER])),
                         [("callchain-wrong", "outer", [BODY]), skips])

    def test_at_a_uprobe_it_must_not(self):
        for copy in (True, False):
            self.assertEqual(found(at_entry("probe_lib:leaf", [OUTER, ROOT], copy)),
                             [("callchain-wrong", "leaf", [0])])
        self.assertEqual(found(at_entry("probe_lib:leaf", [MIDDLE, OUTER, ROOT])), [])

    def test_the_kernel_is_not_blamed_for_a_stack_that_was_made_by_hand(self):
        self.assertEqual(found(in_body([MIDDLE, ROOT, ROOT], middle=ROOT)), [])

    def test_nothing_is_owed_once_bp_holds_data(self):
        data, ip = start(), symbol_addresses("lib")["frameless"] + 3
        data.sample(ip, [STACK + 16, *after_calls("lib", "other"), 0, ROOT], [ip])
        self.assertEqual(check(data.write())["findings"], [])

    def test_without_a_stack_copy_a_clean_chain_is_not_counted_as_checked(self):
        self.assertIn("no stack copy", tool.unskew(
            "check", "-i", in_body([MIDDLE, OUTER, ROOT], copy=False), status=1).stderr)


class Deferred(unittest.TestCase):
    def callers(self, data):
        Path("pipe").write_bytes(data.as_pipe())
        with open("pipe") as pipe:
            piped = tool.run("sh", "-c", f"cat | {tool.UNSKEW} script --json -i -", stdin=pipe)
        done = tool.unskew("script", "--json", "-i", data.write())
        self.assertEqual(piped.stdout, done.stdout)
        return [tool.symbols(sample)[1:] for sample in tool.samples("perf.data")], done.stderr

    def test_each_sample_gets_the_chain_of_its_cookie(self):
        data = start()
        for cookie in (7, 7, 8):
            data.sample(LEAF + BODY, cookie=cookie)
        data.end_round()
        data.deferred(8, [LEAF + BODY, MIDDLE])
        data.deferred(7, [LEAF + BODY, MIDDLE, OUTER, ROOT])
        callers, warnings = self.callers(data)
        self.assertEqual([each[:3] for each in callers[:2]], [["middle", "outer", "root"]] * 2)
        self.assertEqual(callers[2][0], "middle")
        self.assertNotIn("deferred", warnings)

    def test_a_file_may_have_the_chain_many_rounds_later(self):
        data = start()
        data.sample(LEAF + BODY, cookie=7)
        for _ in range(5):
            data.comm(b"waiting")
            data.end_round()
        data.deferred(7, [LEAF + BODY, MIDDLE, OUTER, ROOT])
        self.assertEqual(tool.symbols(tool.samples(data.write())[0]),
                         ["leaf", "middle", "outer", "root"])

    def test_no_sample_gets_the_chain_of_another_place_or_program(self):
        data = start()
        for cookie in (1, 2, 3):
            data.sample(LEAF + BODY, cookie=cookie)
        data.deferred(2, [LEAF, OUTER, ROOT])
        data.comm(b"next", is_exec=True)
        data.deferred(3, [LEAF + BODY, MIDDLE])
        callers, warnings = self.callers(data)
        self.assertEqual(callers, [[]] * 3)
        self.assertIn("3 samples lack their deferred", warnings)


tap.main()

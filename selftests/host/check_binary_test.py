# SPDX-License-Identifier: GPL-2.0-only
"""check --binary names the planted faults and no others, and findings by design fail no run."""

import json
import re
import unittest
from pathlib import Path

import tap
import tool
from findings import CFI_FAULTS, check, ranges, run_check
from perf_data import BASE, PerfData, after_calls, symbol_addresses

W = tool.WORKLOADS
BAD, MENDED = W / "bad_cfi", W / "bad_cfi-mended"
STUBS = {"_init", "_fini", "deregister_tm_clones", "register_tm_clones", "__do_global_dtors_aux",
         "frame_dummy"}
KINDS = {"no_fde": "missing-cfi", "hides_bp": "wrong-register"}


def scan(*arguments):
    return run_check("--binary", *arguments)


def assemble(name, *flags, **functions):
    """A library of these functions. Those whose code has no directive get no FDE."""
    text = "".join(f'.text; .type "{symbol}", @function; "{symbol}":\n' +
                   (f".cfi_startproc; {code}; .cfi_endproc" if ".cfi" in code else code) +
                   f'\n.size "{symbol}", . - "{symbol}"\n' for symbol, code in functions.items())
    tool.run("gcc", *(flags or ["-shared"]), "-Wa,--noexecstack", "-x", "assembler", "-", "-o",
             name, input=text)
    return name


def faults(result):
    found = {each["function"]: (each["kind"], each["offsets"]) for each in result["findings"]}
    assert len(found) == len(result["findings"]), result["findings"]
    return found


def setUpModule():
    tool.run("strip", "-o", "stripped", BAD)


class Planted(unittest.TestCase):
    def test_each_fault_has_its_kind_and_exactly_its_instructions(self):
        for binary, planted in (
                (BAD, CFI_FAULTS),
                (W / "opaque_cfi", {"hides_frame": (1, 6), "hides_bp": (2, 5)}),
                (W / "stale_cfi", {"returns_early": (3, 4), "jumps_on": (3, 4),
                                   "false_root": (0, None)})):
            self.assertEqual(faults(scan(binary)),
                             {name: (KINDS.get(name, "wrong-cfi"), offsets)
                              for name, offsets in ranges(binary, planted).items()})

    def test_a_stripped_binary_has_the_same_findings(self):
        whole, stripped = ({(each["kind"], each["start"], each["end"])
                            for each in scan(binary, "--known")["findings"]}
                           for binary in (BAD, "stripped"))
        self.assertEqual(stripped, whole)

    def test_right_code_is_judged_whole_and_clean(self):
        names = ("bad_cfi-mended", "calls-fp", "calls-debug-frame", "tree", "landing", "nonlocal",
                 "realign", "realign-forced", "big_frames-probed", "plt-bfd-fixed", "plt-ibt")
        result = scan(*(W / name for name in names))
        self.assertEqual((result["findings"], result["unjudged"]), ([], []))
        self.assertEqual([Path(each["dso"]).name for each in result["binaries"]], list(names))
        self.assertEqual(result["judged"], len(result["coverage"]))

    def test_faults_of_other_shapes(self):
        library = assemble(
            "shapes.so",
            wrong_entry=".cfi_def_cfa_offset 16; inc %eax; ret",
            wrong_slot="push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -8; pop %rbx;"
                       ".cfi_def_cfa_offset 8; .cfi_restore %rbx; ret",
            wrong_return=".cfi_offset %rip, -16; inc %eax; .cfi_offset %rip, -8; ret",
            too_early="push %rax; .cfi_def_cfa_offset 16; call *%rdi; .cfi_def_cfa_offset 8;"
                      "pop %rcx; ret",
            wrong_case="jmp *%rdi; .cfi_def_cfa_offset 24; ret",
            wrong_expression="push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
                             "mov %rsp, %rax; and $-64, %rsp; .cfi_def_cfa %rax, 16; push %rax;"
                             # [sp] + 8, where it is [sp] + 16
                             ".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8; pop %rsp;"
                             ".cfi_def_cfa %rsp, 16; pop %rbp; .cfi_def_cfa_offset 8; ret")
        self.assertEqual(faults(scan(library)), {
            "wrong_entry": ("wrong-cfi", [0, 2]), "wrong_slot": ("wrong-register", [1]),
            "wrong_return": ("wrong-cfi", [0]), "wrong_case": ("wrong-cfi", [2]),
            "too_early": ("wrong-cfi", [3]), "wrong_expression": ("wrong-cfi", [9])})

    def test_what_cannot_be_told_is_listed_and_not_accused(self):
        library = assemble(
            "odd.so",
            has_data='.cfi_def_cfa_offset 8; ret; .ascii "PP"; ret',
            jumps_by_return="push %rdi; .cfi_def_cfa_offset 16; ret",
            switches=".cfi_def_cfa_offset 8; mov %rdi, %rsp; ret",
            constant="mov $64, %ecx; sub %rcx, %rsp; .cfi_def_cfa_offset 72; ud2",
            own_convention="push %rbx; .cfi_def_cfa_offset 16; inc %rbx; pop %rax;"
                           ".cfi_def_cfa_offset 8; ret")
        result = scan(library)
        self.assertEqual(result["findings"], [])
        reasons = {"has_data": "unreached", "jumps_by_return": "unbalanced",
                   "switches": "stack-switch"}
        self.assertEqual({each["function"]: each["reason"] for each in result["unjudged"]}, reasons)
        self.assertEqual(result["functions"] - result["judged"], len(reasons))
        for format_ in ((), ("--ktap",)):
            self.assertRegex(tool.unskew("check", "--binary", library, *format_).stdout,
                             r"switches\+0x3 \(odd.so\), 1 instruction: it switches stacks")

    def test_stripped_code_that_nothing_calls_is_listed(self):
        library = assemble("stray.so", "-shared", "-s", right=".cfi_def_cfa_offset 8; ret",
                           uncalled="inc %eax; ret")
        self.assertEqual([(each["reason"], each["size"]) for each in scan(library)["unjudged"]],
                         [("no-function", 3)])


class Output(unittest.TestCase):
    def test_disassembly_names_targets_and_keeps_rip(self):
        found = {each["function"]: each["disassembly"] for each in scan(BAD, "--known")["findings"]}
        self.assertRegex(found["no_fde"][1], r"^call 0x\w+ <leaf>$")
        self.assertRegex(found["deregister_tm_clones"][0], r"^lea 0x\w+\(%rip\), %rdi$")

    def test_one_function_is_listed_by_instruction(self):
        text = tool.unskew("check", "--binary", MENDED, "--function", "no_fde").stdout
        self.assertEqual(re.findall(r"(?m)^  \* \+0x\w+ +(\w+)", text),
                         ["push", "call", "pop", "ret"])

    def test_a_function_may_be_given_by_its_mangled_name(self):
        library = assemble("mangled.so", _ZN1a1bEv=".cfi_def_cfa_offset 8; ret")
        for name in ("a::b", "_ZN1a1bEv", " a::b "):
            self.assertRegex(tool.unskew("check", "--binary", library, "--function", name).stdout,
                             r"a::b \(mangled.so\)\n  \* \+0x0 +ret")

    def test_a_name_stays_text(self):
        name = "a\x1b[31m # SKIP"
        library = assemble("name.so", **{name: f'push %rax; call "{name}"; pop %rax; ret'},
                           right=".cfi_def_cfa_offset 8; ret")
        self.assertIn(f"<{name}>", scan(library)["findings"][0]["disassembly"][1])
        text = tool.unskew("check", "--binary", library, "--ktap", status=3).stdout
        self.assertNotIn("\x1b", text)
        self.assertRegex(text, r"(?m)^not ok 2 [^#]*$")

    def test_a_baseline_tells_new_known_and_fixed_apart(self):
        for name, source in (("old", BAD), ("new", MENDED)):
            Path(name).mkdir()
            Path(name, "program").symlink_to(source)
            Path(f"{name}.json").write_text(json.dumps(scan(f"{name}/program")))
        for binary, baseline, new, fixed in (("old", "old", [False] * 4, set()),
                                             ("old", "new", [True] * 4, set()),
                                             ("new", "old", [], set(CFI_FAULTS))):
            result = scan(f"{binary}/program", "--baseline", f"{baseline}.json")
            self.assertEqual([each["new"] for each in result["findings"]], new)
            self.assertEqual({each["function"] for each in result["fixed"]}, fixed)

    def test_files_may_be_named_in_several_ways(self):
        both = scan(BAD, MENDED)
        self.assertEqual(len(both["binaries"]), 2)
        self.assertEqual(scan(BAD, "--binary", MENDED), both)
        self.assertEqual(scan(BAD, "-v", MENDED, BAD), both)
        self.assertIn("a second time", tool.unskew("check", "--binary", MENDED, MENDED).stderr)


class ByDesign(unittest.TestCase):
    def test_a_plt_without_cfi_fails_no_run(self):
        for linker in ("lld", "mold"):
            done = tool.unskew("check", "--known", "--binary", tool.WORKLOADS / f"plt-{linker}-pie")
            self.assertIn("by design: strlen@plt", done.stdout)

    def test_they_are_counted_and_shown_only_on_request(self):
        self.assertEqual(scan(MENDED)["by_design"], len(STUBS))
        self.assertEqual({each["function"] for each in scan(MENDED, "--known")["findings"]
                          if "start-up" in each["by_design"]}, STUBS)
        for options, pattern, count in (
                ((), "_init", 0), ((), "6 more by design, which --known shows", 1),
                (("--known",), r"(?m)^ +\d\. by design: ", 6),
                (("--ktap",), r"(?m)^1\.\.1$", 1),
                (("--ktap", "--known"), r"(?m)^ok \d .* # XFAIL by design$", 6)):
            text = tool.unskew("check", "--binary", MENDED, *options).stdout
            self.assertEqual(len(re.findall(pattern, text)), count, options)

    def test_against_a_baseline_they_are_neither_new_nor_fixed(self):
        listed = scan(MENDED, "--known")
        unmarked = dict(listed, findings=[{key: value for key, value in each.items()
                                           if key != "by_design"} for each in listed["findings"]])
        for baseline in (scan(MENDED), listed, unmarked):
            Path("baseline.json").write_text(json.dumps(baseline))
            result = scan(MENDED, "--known", "--baseline", "baseline.json")
            self.assertEqual([each["new"] for each in result["findings"]], [False] * len(STUBS))
            self.assertEqual((result["fixed"], result["not_sampled"]), ([], []))

    def test_a_stubs_name_excuses_nothing(self):
        library = assemble("namesake.so", frame_dummy="ret", right=".cfi_def_cfa_offset 8; ret")
        self.assertEqual(faults(scan(library)), {"frame_dummy": ("missing-cfi", [0])})

    def test_in_a_capture_of_a_stripped_binary(self):
        places = symbol_addresses(BAD)
        for function, caller, excused in (("deregister_tm_clones", "__do_global_dtors_aux", 1),
                                          ("no_fde", "call_all", 0)):
            calls = [code for code in tool.instructions(BAD, caller).values() if "call" in code[:4]]
            back, = (at for at, code in zip(after_calls(BAD, caller), calls) if function in code)
            data = PerfData()
            data.map("stripped")
            data.sample(places[function], [back])
            capture = data.write()
            found, = check(capture, "--known")["findings"]
            self.assertEqual(int(found["start"], 16), places[function] - BASE)
            result = check(capture)
            self.assertEqual((result["by_design"], result["faulty"], len(result["findings"])),
                             (excused, 1 - excused, 1 - excused))


class BadInput(unittest.TestCase):
    def assert_refused(self, arguments, words, status):
        with self.subTest(arguments):
            done = tool.unskew("check", *arguments, status=status)
            self.assertRegex(done.stderr, rf"\Aunskew: .*{words}.*; .*\n\Z")
            self.assertEqual(done.stdout, "")

    def test_a_file_that_cannot_be_checked_is_refused_with_the_reason(self):
        whole = MENDED.read_bytes()
        for name, contents in (("empty", b""), ("text", b"words\n"), ("script", b"#!/bin/sh\n"),
                               ("stump", whole[:20]), ("half", whole[:len(whole) // 2]),
                               ("arm", whole[:18] + b"\xb7" + whole[19:]),
                               ("headless", whole[:40] + bytes(8) + whole[48:60] + bytes(4) +
                                whole[64:])):
            Path(name).write_bytes(contents)
        assemble("object.o", "-c", f="ret")
        assemble("module.ko", "-c", f="ret; .pushsection .modinfo; .byte 0; .popsection")
        assemble("32.o", "-c", "-m32", f="ret")
        assemble("bare.so", "-shared", "-nostdlib", f="ret")
        tool.run("ar", "rc", "archive.a", "object.o")
        tool.run("objcopy", "--only-keep-debug", MENDED, "only.debug")
        for name, words in (("absent", "No such file"), (".", "directory"), ("empty", "is empty"),
                            ("/dev/null", "not a regular"), ("text", "not an ELF"),
                            ("script", "is a script"), ("stump", "truncated"),
                            ("half", "truncated"), ("arm", "another architecture"),
                            ("headless", "no section headers"), ("object.o", "object file"),
                            ("module.ko", "kernel code"), ("32.o", "32-bit"),
                            ("archive.a", "an archive"), ("only.debug", "only debug"),
                            ("bare.so", "no CFI")):
            self.assert_refused(("--binary", BAD, name), words, 1)

    def test_options_for_a_capture_are_refused(self):
        for option in ("--input=x", "--truth=x", "--theirs=x", "--perf-script=x", "--stacks=fp",
                       "--itrace=i10", "--inline"):
            self.assert_refused(("--binary", BAD, option), option.split("=")[0] + " is for a", 2)
        self.assert_refused(("--binary",), "needs a value", 2)
        self.assert_refused(("--binary", BAD, "--json", "--ktap"), "two formats", 2)
        self.assert_refused(("--known", "--truth", "x"), "gives scores", 2)


tap.main()

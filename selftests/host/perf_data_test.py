# SPDX-License-Identifier: GPL-2.0-only
"""Reading perf.data, and what report and export make of it."""

import os
import pty
import random
import struct
import subprocess
import unittest
from pathlib import Path

import tap
import tool
from perf_data import BASE, PID, STACK, PerfData, after_calls, record, symbol_addresses

CALLS = tool.WORKLOADS / "calls"
AT = symbol_addresses(CALLS)


def small_file(**options):
    data = PerfData(**options)
    data.comm(b"calls")
    data.map(CALLS)
    for function in ("leaf", "small", "large") * 20:
        data.sample(AT[function])
    return data


def leaves(samples):
    return [sample["stack"][0]["symbol"] for sample in samples]


def decode(content, *arguments):
    Path("case.data").write_bytes(content)
    return tool.samples("case.data", *arguments)


def stored_frame(content):
    """A zstd frame of one block that is not compressed."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(content) << 3 | 1).to_bytes(3, "little") + content


EXPECTED = ["leaf", "small", "large"] * 20


class Container(unittest.TestCase):
    def test_any_attr_size_in_file_and_pipe_mode(self):
        for size in (96, 112, 128, 136, 200):
            data = small_file(attr_size=size)
            self.assertEqual(leaves(decode(data.as_file())), EXPECTED)
            self.assertEqual(leaves(decode(data.as_pipe())), EXPECTED)

    def test_standard_input(self):
        for content in (small_file().as_file(), small_file().as_pipe()):
            done = subprocess.run([tool.UNSKEW, "script", "-i", "-"], input=content,
                                  capture_output=True, check=True)
            self.assertEqual(done.stdout.count(b"cycles:u"), 60)

    def test_both_kinds_of_compressed_record_with_records_that_straddle_them(self):
        for kind in (81, 83):
            data = small_file()
            stream = stored_frame(b"".join(data.records))
            pieces = [stream[at:at + 333] for at in range(0, len(stream), 333)]
            if kind == 83:
                pieces = [struct.pack("<Q", len(piece)) + piece + bytes(-len(piece) % 8)
                          for piece in pieces]
            data.records = [record(kind, piece) for piece in pieces]
            self.assertEqual(leaves(decode(data.as_file())), EXPECTED)
            self.assertEqual(leaves(decode(data.as_pipe())), EXPECTED)

    def test_a_file_that_perf_never_finished(self):
        self.assertEqual(leaves(decode(small_file().as_file(finished=False)[:-10])), EXPECTED[:-1])
        warnings = tool.unskew("script", "-i", "case.data").stderr
        self.assertIn("never finished", warnings)
        self.assertIn("cut short", warnings)

    def test_a_cut_or_damage_anywhere_gives_samples_or_an_error(self):
        whole, chance = small_file().as_file(), random.Random(1)
        for _ in range(150):
            content = bytearray(whole[:chance.randrange(1, 2 * len(whole))])
            for _ in range(chance.randrange(4)):
                content[chance.randrange(min(len(content), 600))] = chance.randrange(256)
            Path("case.data").write_bytes(content)
            done = tool.unskew("script", "-i", "case.data", status=None)
            self.assertIn(done.returncode, (0, 1), content)
            self.assertTrue(done.stdout or done.stderr)

    def test_records_come_out_in_time_order(self):
        data = PerfData()
        for times in ((10, 50, 20, 30), (60, 40, 70), (65, 80)):
            for time in times:
                data.sample(0x1000, time=time)
            data.end_round()
        self.assertEqual([sample["time"] for sample in decode(data.as_file())],
                         [10, 20, 30, 40, 50, 60, 65, 70, 80])

    def test_fork_copies_the_mappings_and_exec_drops_them(self):
        data = small_file()
        data.fork(7)
        data.comm(b"other", is_exec=True)
        data.sample(AT["leaf"])
        data.sample(AT["leaf"], pid=7)
        self.assertEqual([(sample["comm"], sample["stack"][0]["symbol"], sample["end"])
                          for sample in decode(data.as_file())[-2:]],
                         [("other", None, "no-mapping"), ("calls", "leaf", "no-stack")])

    def test_another_architecture_lists_its_callchains(self):
        data = PerfData()
        data.arch = b"aarch64"
        data.sample(0x1000, chain=[0x1000, 0x2000, 0x3000])
        sample, = decode(data.as_file())
        self.assertEqual([frame["ip"] for frame in sample["stack"]], ["0x1000", "0x2000", "0x3000"])
        self.assertEqual((sample["end"], sample["pmi"]["ip"]), ("not-x86-64", "0x1000"))
        self.assertIn("nothing was unwound", tool.unskew("script", "-i", "case.data").stderr)


class Repair(unittest.TestCase):
    def stack_after_return(self, function, words):
        data = PerfData(["cycles:upp"])
        data.map(CALLS)
        ret = next(at for at, text in tool.instructions(CALLS, function).items() if text == "ret")
        data.sample(BASE + ret, words)
        return decode(data.as_file())[0]

    def test_the_stack_names_the_one_call_that_fits(self):
        # small() has a frame of five words.
        sample = self.stack_after_return("leaf", [0] * 5 + [after_calls(CALLS, "large")[0]])
        self.assertEqual(tool.symbols(sample), ["leaf", "small", "large"])
        self.assertEqual(sample["stack"][1]["ip"], hex(after_calls(CALLS, "small")[0]))
        self.assertEqual((sample["verdict"], sample["end"]), ("checked", "stack-cut"))
        self.assertNotIn("ambiguous", sample["stack"][1])

    def test_several_calls_in_one_function_are_ambiguous(self):
        data, program = PerfData(["cycles:upp"]), tool.WORKLOADS / "fibonacci"
        data.map(program)
        code = tool.instructions(program, "fibonacci")
        frame = sum(text.startswith("push") for text in code.values()) + sum(
            int(text.split("$")[1].split(",")[0], 16) // 8 for text in code.values()
            if text.startswith("sub $") and text.endswith("%rsp"))
        data.sample(BASE + next(at for at, text in code.items() if text == "ret"),
                    [0] * frame + [after_calls(program, "fibonacci")[0]])
        caller = decode(data.as_file())[0]["stack"][1]
        self.assertEqual((caller["symbol"], caller["ambiguous"]), ("fibonacci", True))

    def test_a_sampled_sigreturn_leads_to_the_interrupted_code(self):
        data = PerfData(["cycles:upp"])
        data.map(restorer := tool.WORKLOADS / "restorer")
        at = symbol_addresses(restorer)
        # The ucontext's SP and IP.
        data.sample(at["bare_restorer"] + 5, [0] * 20 + [STACK + 4096, at["work"]])
        self.assertEqual(tool.symbols(decode(data.as_file())[0]), ["bare_restorer", "work"])

    def test_so_does_a_sample_just_past_its_system_call(self):
        data = PerfData()
        data.map(restorer := tool.WORKLOADS / "restorer")
        at = symbol_addresses(restorer)
        data.sample(at["bare_restorer"] + 7, [0] * 20 + [STACK + 4096, at["work"]])
        self.assertEqual(tool.symbols(decode(data.as_file())[0])[1:], ["work"])

    def test_an_exported_function_may_have_been_called_through_dlsym(self):
        tool.run("gcc", "-O2", "-shared", "-fPIC", "-fno-omit-frame-pointer", "-Wl,--build-id",
                 "-momit-leaf-frame-pointer", "-o", "plugin.so", "-xc", "-", input="""
            #include <dlfcn.h>
            #define KEPT __attribute__((noipa))
            KEPT int exported(int x) { return x * 3; }
            KEPT int bystander(int x) { return exported(x) + 1; }
            static KEPT int by_pointer(int (*function)(int)) { return function(1) + 1; }
            KEPT int host(void) { return by_pointer(dlsym(0, "exported")) + 1; }""")
        data, leaf = PerfData(), symbol_addresses("plugin.so")["exported"]
        data.map("plugin.so")
        data.sample(leaf, chain=[leaf, after_calls("plugin.so", "host")[1]])
        self.assertEqual(tool.symbols(decode(data.as_file())[0]),
                         ["exported", "by_pointer", "host"])

    def test_no_call_that_fits_is_said_to_be_unknown(self):
        sample = self.stack_after_return("leaf", [0] * 200)
        self.assertEqual((tool.symbols(sample), sample["end"]), (["leaf"], "unknown-caller"))

    def test_a_kernel_stack_from_an_nmi_is_not_exact_without_the_kernels_code(self):
        data, chain = PerfData(), [0xffffffff81000000, 0xffffffff81001000]
        data.sample(chain[0], chain=chain)
        sample, = decode(data.as_file())
        self.assertEqual((sample["stack"][1]["ip"], sample["verdict"]), (hex(chain[1]), "checked"))

    def test_a_kernel_callchain_that_perf_cut_short_does_not_reach_the_root(self):
        data, chain = PerfData(), [0xffffffff81000000 + 0x100 * i for i in range(127)]
        data.sample(chain[0], chain=chain[:-1])
        data.sample(chain[0], chain=chain)
        self.assertEqual([(len(sample["stack"]), sample["end"])
                          for sample in decode(data.as_file())][1:], [(127, "too-deep")])
        self.assertNotEqual(decode(data.as_file())[0]["end"], "too-deep")

    def test_an_old_kernels_precise_callchain_starts_at_the_samples_ip(self):
        data, chain = PerfData(["cycles:upp"]), [0xffffffff81000000, 0xffffffff81001000]
        data.sample(chain[0], chain=chain)
        sample, = decode(data.as_file())
        self.assertEqual(([frame.get("ip") for frame in sample["stack"][:2]], sample["verdict"]),
                         ([hex(ip) for ip in chain], "spliced"))

    def test_a_return_address_that_follows_no_call_is_no_frame(self):
        data = PerfData()
        data.map(CALLS)
        data.sample(AT["leaf"], [AT["saves"] + 1])
        sample, = decode(data.as_file())
        self.assertEqual((tool.symbols(sample), sample["end"]), (["leaf"], "bad-frame"))


class EntryPoints(unittest.TestCase):
    SOURCE = """
    .macro function name, code:vararg
    .globl \\name; .type \\name, @function; \\name: \\code; .size \\name, . - \\name
    .endm
    .protected behind
    function stub, call behind
    function behind, ret
    .cfi_startproc
    function with_cfi, call behind
    .cfi_endproc
    function plain, ret
    """

    def end_at(self, entry, function):
        tool.run("gcc", "-nostdlib", "-shared", f"-Wl,--build-id,-e,{entry}", "-o", "entry.so",
                 "-xassembler", "-", input=self.SOURCE)
        data = PerfData()
        data.map("entry.so")
        data.sample(symbol_addresses("entry.so")[function])
        return decode(data.as_file())[0]["end"]

    def test_a_loaders_stub_is_the_root_but_not_the_function_behind_it(self):
        self.assertEqual(self.end_at("stub", "stub"), "root")
        self.assertEqual(self.end_at("stub", "behind"), "no-stack")

    def test_an_ordinary_function_that_a_library_names_as_its_entry_is_no_root(self):
        self.assertEqual(self.end_at("with_cfi", "with_cfi"), "no-stack")
        self.assertEqual(self.end_at("plain", "plain"), "no-stack")


class Summaries(unittest.TestCase):
    def setUp(self):
        data = PerfData(["cpu_atom/cycles/u", "cpu_core/cycles/u"])
        data.comm(b"a;b\n\x1b\xff")
        data.map(CALLS)
        data.sample(AT["leaf"], [after_calls(CALLS, "small")[0]], event=1, period=300)
        data.sample(AT["small"], event=1, period=100)
        data.lost(6)
        self.data = data
        data.write()

    def test_report_weighs_by_period_and_keeps_self_and_inclusive_apart(self):
        text = tool.unskew("report", "-i", "perf.data").stdout
        rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
        self.assertEqual(rows, [["75.00%", "75.00%", "1", "calls", "leaf"],
                                ["25.00%", "100.00%", "1", "calls", "small"]])
        self.assertIn("6 lost (75.0%)", text)
        self.assertIn("exact 100.0%", text)
        self.assertIn("0.0% of the stacks are exact and reach the root", text)

    def test_a_hybrid_pair_is_one_event(self):
        self.data.sample(AT["small"], event=0, period=600)
        text = tool.unskew("report", "-i", self.data.write()).stdout
        self.assertEqual(text.count("Event:"), 1)
        self.assertIn("1000 events in 3 samples", text)

    def test_folded_stacks_say_where_they_end_and_keep_text_as_text(self):
        lines = tool.unskew("export", "--to", "folded", "-i", "perf.data").stdout.splitlines()
        comm = r"a\x3bb\x0a\x1b\xff"
        self.assertCountEqual(lines, [f"{comm};[stack-cut];small;leaf 300",
                                      f"{comm};[no-stack];small 100"])

    def test_json_has_the_fixed_fields(self):
        sample = tool.samples("perf.data")[0]
        self.assertLessEqual({"pid": PID, "tid": PID, "cpu": 0, "comm": "a;b\n\x1b\\xff",
                              "event": "cpu_core/cycles/u", "precise": 0, "period": 300,
                              "ip": hex(AT["leaf"]), "pebs": None, "verdict": "exact"}.items(),
                             {key: value for key, value in sample.items()
                              if not isinstance(value, (dict, list))}.items())
        self.assertEqual([frame["source"] for frame in sample["stack"]], ["sample", "cfi"])

    def test_progress_shows_only_on_a_terminal(self):
        data = small_file()
        data.records += data.records[-1:] * 2000
        content, (terminal, device) = data.as_pipe(), pty.openpty()
        with subprocess.Popen([tool.UNSKEW, "report", "-i", "-"], stdin=subprocess.PIPE,
                              stdout=subprocess.DEVNULL, stderr=device) as child:
            child.stdin.write(content)
            os.set_blocking(terminal, False)
            shown = b""
            while b"decoding" not in shown:
                child.stdin.write(b"".join([*data.records[-2000:], record(68, b"")]))
                try:
                    shown += os.read(terminal, 4096)
                except BlockingIOError:
                    pass
        self.assertEqual(child.returncode, 0)
        self.assertNotIn("decoding", tool.unskew("report", "-i", data.write()).stderr)


class BadInput(unittest.TestCase):
    def test_each_mistake_gets_one_line_with_its_cure(self):
        Path("empty").touch()
        Path("text").write_text("not a capture\n")
        good = small_file().write()
        for arguments, status, words in (
                (["script", "-i", "absent"], 1, "unskew record"),
                (["script", "-i", "empty"], 1, "is empty"),
                (["script", "-i", "text"], 1, "neither a .usk nor a perf.data"),
                (["script", "-i", "."], 1, "not one of perf's"),
                (["script", good], 2, "with -i"),
                (["script", "--stacks", "worst"], 2, "choose from best, naive"),
                (["script", "--nonsense"], 2, "--help"),
                (["script", "--binaries", "absent"], 2, "no such directory"),
                (["script", "--itrace=cr"], 2, "--itrace=i1000"),
                (["script", "-i", good, "--itrace=i100"], 1, "record with --pt"),
                (["export", "-i", good], 2, "--to is needed"),
                (["export", "-i", good, "--to", "timeline"], 1, "record with --pt"),
                (["export", "-i", good, "--to", "folded", "-o", good], 2, "the capture itself"),
                (["export", "-i", good, "--to", "folded", "-o", "/dev/full"], 1, "space"),
                (["check", "-i", good, "--truth", "empty"], 1, "is empty"),
                (["check", "-i", good, "--truth", "text"], 1, "line 1: this is not JSON Lines")):
            with self.subTest(arguments):
                message = tool.unskew(*arguments, status=status).stderr
                self.assertEqual(message.count("\n"), 1, message)
                self.assertIn(words, message)
        self.assertEqual(leaves(tool.samples(good, "--stacks", " NAIVE")), EXPECTED)


tap.main()

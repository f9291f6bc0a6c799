# SPDX-License-Identifier: GPL-2.0-only
"""The software PMU and its truth, against evidence that owes nothing to unskew."""

import json
import re
import unittest
from collections import Counter
from functools import cache
from pathlib import Path

import guest
import tap
import tool
from scoring import REGISTERS, allowed_misses
from tool import SELFTESTS, WORKLOADS

KERNEL = 1 << 63

# Into /tmp first: each write to the host causes context switches, which perf would record.
PRELUDE = f"""
PATH=$PATH:{WORKLOADS}
# Spares perf the seconds that reading the kernel's symbols takes.
echo 2 >/proc/sys/kernel/kptr_restrict
record() {{
    name=$1; shift
    perf --buildid-dir "$PWD/ids" record -q --no-bpf-event -o /tmp/$name "$@" >/dev/null
    cp /tmp/$name .
}}
sample() {{ name=$1; shift; record $name -B -N --intr-regs={','.join(REGISTERS)} -m 8M "$@"; }}
"""


class Guest(unittest.TestCase):
    """One boot for all of a class's tests."""
    options = []
    script = ""

    @classmethod
    def setUpClass(cls):
        cls.directory = Path(cls.__name__).resolve()
        cls.directory.mkdir()
        guest.run(["--no-module", *cls.options], "sh", "-ec", PRELUDE + cls.script,
                  cwd=cls.directory)
        cls.truth = {}
        if "--truth" in cls.options:
            for pmi in map(json.loads, (cls.directory / "truth").read_text().splitlines()):
                instant = pmi["pebs"] or pmi["pmi"]
                key = tuple(int(instant[name], 16) for name in REGISTERS)
                cls.truth.setdefault(key, []).append(pmi)

    @classmethod
    @cache
    def perf(cls, name, *arguments):
        return tool.run(SELFTESTS / "lab/perf", "--buildid-dir", cls.directory / "ids", "script",
                        "-i", name, *arguments, cwd=cls.directory).stdout

    def samples(self, name, fields="ip", *arguments):
        """Each sample's text with its truth, for those that their registers identify."""
        text = self.perf(name, "-F", f"{fields},iregs", "--no-inline", "--max-stack=9999",
                         *arguments)
        pairs = []
        for before, registers, after in re.findall(r"(?s)(.*?) ABI:\d((?: +\w+:\w+)+)([^\n]*)",
                                                   text):
            values = dict(word.lower().split(":") for word in registers.split())
            key = tuple(int(values[register], 16) for register in REGISTERS)
            self.assertTrue(key in self.truth, f"the truth lacks {registers}")
            if len(self.truth[key]) == 1:
                pairs.append((before + after, self.truth[key][0]))
        self.assertGreater(len(pairs), 200)
        return pairs

    def assert_share(self, what, good, total, percent):
        tap.note(f"{what}: {good} of {total}")
        self.assertLessEqual(total - good, allowed_misses(total, percent), what)
        self.assertGreater(total, 0, what)


def chain(text):
    return [int(word, 16) for word in re.findall(r"(?m)^\s+([0-9a-f]+)\b", text)]


def stack(instant):
    return [int(address, 16) for address in instant["stack"]]


def same_frames(perf, truth):
    """perf prints offsets into files, and for most callers one less than the return address."""
    return len(perf) == len(truth) and all((t - p) % 4096 <= 1 for p, t in zip(perf, truth))


class Truth(Guest):
    options = ["--truth", "truth", "--smp", "2"]
    unwound = ("tree", "calls-retpoline", "threads", "signals", "nonlocal")
    script = f"""
        dwarf() {{ sample $2 -e cycles:u -c 5003 --call-graph dwarf,$1 -m $4 $2 $3; }}
        dwarf 4096 tree 3000 8M
        dwarf 2048 calls-retpoline 20000 8M
        dwarf 2048 threads 50000 8M
        dwarf 16384 signals 500 32M
        dwarf 60000 nonlocal 80 64M
        sample deep -e cycles:u -c 10007 deep 1000000
        echo 0 >/proc/sys/kernel/kptr_restrict
        sample kernel -a -e cycles:k -c {100003 * guest.KERNEL_COST} -g \\
            sh -c 'syscalls 2000; threads 1000; signals 300'
    """

    def test_user_stacks_equal_dwarf_unwinding_at_precise_0(self):
        for name in self.unwound:
            # Only perf's whole stacks count. It cannot leave an alternate stack, for example.
            whole = [same_frames(chain(text), stack(pmi["pmi"]))
                     for text, pmi in self.samples(name, "ip,sym") if not pmi["user"] and
                     re.search(r" (_start|_*clone3?|__start_context)\s*$", text)]
            self.assertGreater(len(whole), 50, name)
            # Some differ, since the CFI of gcc's return thunk is wrong for one instruction.
            self.assert_share(name, sum(whole), len(whole), 98)

    @guest.needs_orc
    def test_kernel_stacks_equal_orc_unwinding(self):
        pairs = [(chain(text), stack(pmi["pmi"])) for text, pmi in self.samples("kernel")
                 if not pmi["pmi"].get("partial")]
        right = sum([a for a in perf if a >= KERNEL] == [a for a in truth if a >= KERNEL]
                    for perf, truth in pairs)
        # Some differ, since ORC drops a frame inside error_entry(), and adds one in a retpoline.
        self.assert_share("kernel stacks", right, len(pairs), 97)
        entries = [(next(a for a in perf if a < KERNEL), next(a for a in truth if a < KERNEL))
                   for perf, truth in pairs if min(truth) < KERNEL and min(perf) < KERNEL]
        self.assert_share("user entries", sum(same_frames([p], [t]) for p, t in entries),
                          len(entries), 98)

    def test_every_workload_stack_reaches_its_root(self):
        for name in (*self.unwound, "deep"):
            self.assertFalse([pmi for _, pmi in self.samples(name) if pmi["pmi"].get("partial")])

    def test_deep_recursion_is_whole(self):
        depths = Counter(max(Counter(pmi["pmi"]["stack"]).values())
                         for text, pmi in self.samples("deep", "ip,sym") if " work" in text)
        self.assertEqual(list(depths), [2999])

    def test_abandoned_frames_do_not_pile_up(self):
        depths = {len(pmi["pmi"]["stack"]) for text, pmi in self.samples("nonlocal", "ip,sym")
                  if re.match(r"\s*\w+ work\n", text) and not pmi["user"]}
        # work() under: a coroutine; after_*(); descend() three deep; and a handler on top of that.
        self.assertLessEqual({3, 6, 10}, depths)
        self.assertEqual(len(depths), 4, depths)


class Skylake(Guest):
    options = ["--truth", "truth", "--quick"]
    # Without -g, the kernel would gather many records for each PMI.
    script = """
        sample empty -e cycles:uppp -c 2003 -g -b calls 30000
        sample steps -e instructions:upp -c 307 -g calls-fp 20000
        labctl window 5:40
        sample window -e instructions:upp -c 2003 -g calls 30001
        perf stat -x, -o counts -e cycles:u,instructions:u calls 30000 >/dev/null
    """

    def test_empty_window_leaves_the_pmi_at_the_record(self):
        pairs = self.samples("empty", "ip", "-G")
        for text, pmi in pairs:
            self.assertEqual(chain(text)[0], int(pmi["event"]["ip"], 16))
            if int(pmi["pebs"]["ip"], 16) < KERNEL:
                landed = pmi["user"] or pmi["pmi"]
                for name in ("ip", *REGISTERS):
                    self.assertEqual(landed[name], pmi["pebs"][name], name)
        self.assert_share("PMIs in user mode", sum(not pmi["user"] for _, pmi in pairs),
                          len(pairs), 99.5)

    def test_window_keeps_its_bounds(self):
        windows = [pmi["window"] for _, pmi in self.samples("window")]
        self.assertEqual({window for window in windows if window <= 40}, set(range(5, 41)))
        # One more finishes a fused pair; a PMI that an interrupt overtakes comes later still.
        self.assert_share("windows in bounds", sum(window <= 41 for window in windows),
                          len(windows), 98)

    def test_event_is_one_step_before_the_record(self):
        listing = tool.run("objdump", "-d", "--no-show-raw-insn", "-j", ".text",
                           WORKLOADS / "calls-fp").stdout
        code = [(int(address, 16) % 4096, mnemonic)
                for address, mnemonic in re.findall(r"(?m)^ +(\w+):\t(\w+)", listing)]
        code.append(((code[-1][0] + 1) % 4096, "end"))
        index = {address: i for i, (address, _) in enumerate(code)}
        seen = Counter()
        for text, pmi in self.samples("steps", "ip,dso", "-G"):
            if "workloads/calls" not in text:
                continue
            before, after = stack(pmi["event"]), stack(pmi["pebs"])
            if before[0] % 4096 not in index:
                continue
            (_, mnemonic), (following, then) = code[index[before[0] % 4096]:][:2]
            seen[mnemonic] += 1
            if mnemonic == "call":
                self.assertEqual((after[1] % 4096, after[2:]), (following, before[1:]))
            elif mnemonic == "ret":
                self.assertEqual(after, before[1:])
            else:
                self.assertEqual(after[1:], before[1:])
            if mnemonic in ("test", "sub") and then in ("je", "jne"):
                seen["fused"] += 1
                self.assertNotEqual(after[0] % 4096, following)
        kinds = {kind: seen[kind] for kind in "call ret push pop leave jmp fused".split()}
        tap.note(f"steps: {kinds}")
        self.assertNotIn(0, kinds.values())

    def test_lbr_holds_a_sampled_call_or_return(self):
        pairs = [(re.search(r"(0x\w+)/(0x\w+)/", text).groups(), pmi)
                 for text, pmi in self.samples("empty", "ip,brstack", "-G")
                 if len(pmi["event"]["stack"]) != len(pmi["pebs"]["stack"]) and not pmi["user"]]
        self.assert_share("newest LBR entries", sum(
            branch == (pmi["event"]["ip"], pmi["pebs"]["ip"]) for branch, pmi in pairs),
            len(pairs), 100)

    def test_cycles_are_not_instructions(self):
        counts = re.findall(r"(?m)^(\d+),", (self.directory / "counts").read_text())
        cycles, instructions = map(int, counts)
        self.assertGreater(instructions, 30000 * 20)
        self.assertGreater(cycles, instructions * 1.2)


class Icelake(Skylake):
    options = [*Skylake.options, "--cpu", "icelake"]


class Trace(Guest):
    options = ["--smp", "2", "--quick"]
    # Only the first fills the cache of binaries, which takes seconds. Without MTC packets, stock
    # perf may look for code before that is mapped, unless the trace has no times at all.
    script = """
        record timed -e intel_pt//u tree 3000
        record plain -N -e intel_pt/tsc=0,mtc=0/u --per-thread tree 3000
        record cycles -N -e intel_pt/cyc,noretcomp/u tree 3000
        record threads -N -e intel_pt//u threads 20000
        record calling -N -e intel_pt//u syscalls 300
        record branching -N -e intel_pt/tsc=0,mtc=0,psb_period=0/u --per-thread fibonacci 700
        record starting -N -e intel_pt/tsc=0,mtc=0/k --per-thread -m ,16K true
        labctl pt-loss 4096
        record lossy -N -e intel_pt//u tree 30000
    """

    def test_perf_decodes_without_errors(self):
        for name in ("timed", "plain", "cycles", "threads", "calling"):
            self.assertEqual(self.perf(name, "--itrace=e"), "", name)

    def test_every_encoding_gives_the_same_calls(self):
        calls = [re.findall(r"node\w+", self.perf(name, "--itrace=c", "-F", "addr,sym"))
                 for name in ("timed", "plain", "cycles")]
        self.assertGreater(len(calls[0]), 3000 * 5)
        self.assertTrue(calls[0] == calls[1] == calls[2])

    def test_trace_has_each_kind_of_packet(self):
        self.assertRegex(self.perf("timed", "-D", "--itrace=e"), r"(?s) TMA .* MTC ")
        self.assertRegex(self.perf("cycles", "-D", "--itrace=e"), r" CYC ")
        # Each PSB draws the length anew, and this trace has dozens with little else between.
        branching = self.perf("branching", "-D", "--itrace=e")
        self.assertRegex(branching, r" TNT [TN]{47} ")
        self.assertRegex(branching, r" TNT [TN]{6} ")

    def test_trace_has_no_more_times_and_psbs_than_hardware_gives(self):
        def packets(name):
            found = re.findall(r"(?m)^\.  \w{8}: (?: \w\w)+ +([A-Z][\w.]+)",
                               self.perf(name, "-D", "--itrace=e"))
            return " ".join(kind for kind in found if kind not in ("PAD", "MTC", "TMA", "CYC"))

        self.assertIn("TIP.PGD MODE.Exec TIP.PGE", packets("calling"))
        self.assertIn("TIP.PGD TSC CBR MODE.Exec TIP.PGE", packets("threads"))
        bdm70 = "MODE.Exec FUP PSBEND MODE.Exec TIP.PGE"
        self.assertIn(bdm70, packets("starting"))

    def test_loss_shows_as_overflows_alone(self):
        overflow = "7"
        codes = re.findall(r"trace error type .*? code (\d+):", self.perf("lossy", "--itrace=e"))
        self.assertGreater(len(codes), 5)
        self.assertEqual(set(codes), {overflow})


tap.main()

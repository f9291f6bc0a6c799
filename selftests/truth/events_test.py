# SPDX-License-Identifier: GPL-2.0-only
"""Several events in one capture, and data addresses, against the truth.

With $UNSKEW_TEST_CPU and $UNSKEW_TEST_KERNEL it runs on that machine alone, and at greater length.
"""

import json
import os
import re
import unittest
from base64 import b64decode
from bisect import bisect
from collections import Counter
from functools import cache

import guest
import tap
import tool
from scoring import SAMPLES, Boot, ScoredCase

CHOSEN = os.environ.get("UNSKEW_TEST_CPU")
CPU = CHOSEN or "skylake"
# The default run adds Golden Cove, whose records hold the LBR, and whose loads need a helper event.
CPUS = (CHOSEN,) if CHOSEN else (CPU, "sapphirerapids")
KERNEL = os.environ.get("UNSKEW_TEST_KERNEL")
GENERAL_COUNTERS = {"skylake": 4, "zen4": 6}.get(CPU, 8)
HAS_PEBS = CPU != "zen4"
needs_pebs = unittest.skipUnless(HAS_PEBS, "needs PEBS, PT or loads, which the lab's AMD lacks")

CALLS = f"-- {tool.WORKLOADS}/calls {SAMPLES * 12}"
SYSCALLS = f"-- {tool.WORKLOADS}/syscalls {SAMPLES // 8}"
# The periods are short, so that the events often meet in one PMI. IBS counts the kernel too, and so
# needs a longer one.
TRIO = ("-e cycles:upp,instructions/period=701/upp -e branches/period=211/u -c 1009" if HAS_PEBS
        else "-e cycles:upp -e '{instructions/period=701/,branches/period=211/}:u' -c 20011")
# On AMD the counters run on through each other's handlers.
BOTH_LEVELS = (f"-e cycles:pp,instructions:pp -c {10007 * guest.KERNEL_COST}" if HAS_PEBS
               else f"-e cycles:pp,instructions -c {100003 * guest.KERNEL_COST}")
VSYSCALL = tool.WORKLOADS / "vsyscall"
RIVALS = [f"branches/period={1000003 + 2 * n}/u" for n in range(10)]
STALL = f'''-- sh -c 'kill -STOP $PPID; "$0" 20000; kill -CONT $PPID' {tool.WORKLOADS}/calls'''
# The kernel's unwinder may warn once, if a window has overwritten the frames of a record.
STALE_FRAMES = "WARNING: (can't|missing|stack)"
UNITS = {"cycles": "cycles", "instructions": "instructions", "branches": "branches",
         "mem-loads": "timed-loads", "mem_inst_retired.all_loads": "loads", "r81d0": "loads"}
LEVELS = {"L1": 1, "L2": 2, "L3": 3, "RAM": 0xd}  # as PERF_MEM_LVLNUM_*
LEVEL_SHIFT = 33


class TimedBoot(Boot):
    """Divides the truth by time. Boot counts lines, which losses and clock samples would upset."""

    def __init__(self, cpu):
        super().__init__(cpu, "--quick", "--cpu", cpu, "--smp", str(1 + (cpu == "alderlake")),
                         "--allow-warning", STALE_FRAMES,
                         "--append", "vsyscall=emulate", *(("--kernel", KERNEL) if KERNEL else ()))

    def record(self, name, arguments, prefix=""):
        self.add(name, ".usk", f"{prefix} unskew record -o CAPTURE 2>CAPTURE.log {arguments}")

    def _split_truth(self):
        lines = [(int(re.search(r'"tsc":(\d+)', line)[1]), line)
                 for line in (self.directory / "truth").read_text().splitlines(keepends=True)]
        recordings = [each for each in self.recordings.values() if each.samples]
        cuts = [(before.samples[-1]["pmi_tsc"] + after.samples[0]["pmi_tsc"]) // 2
                for before, after in zip(recordings, recordings[1:])]
        for recording, start, end in zip(recordings, [0, *cuts], [*cuts, 2**64]):
            recording.truth.write_text("".join(line for tsc, line in lines if start <= tsc < end))


boots = {cpu: TimedBoot(cpu) for cpu in CPUS}
boot = boots[CPU]


def record_loads(cpu):
    # The libpfm4 of Debian 12 has no tables for these two.
    loads = "r81d0" if cpu in ("alderlake", "clearwater") else "mem_inst_retired.all_loads"
    both = f"-d -e {loads}:upp,mem-loads/ldlat=10/upp -e branches:u -c 211"
    boots[cpu].shell("labctl window 0:20")
    boots[cpu].record("loads", f"{both} {CALLS}", "taskset 1")
    if cpu == "alderlake":
        boots[cpu].record("loads of E-cores", f"{both} {CALLS}", "taskset 2")
    if cpu == CPU:
        boots[cpu].record("loads of the kernel", f"-d -e {loads}:kpp -c {3001 * guest.KERNEL_COST} "
                          f"--stack-size 0 {SYSCALLS}")
    if cpu == CPU and not guest.KERNEL:
        boots[cpu].record("vsyscall", f"-d -e {loads}:upp -c 211 -- {VSYSCALL} 10000")


def setUpModule():
    if (CPU, KERNEL) == ("zen4", "6.1"):
        raise unittest.SkipTest("IBS cannot follow a task before Linux 6.2")
    boot.record("0:0", f"{TRIO} {CALLS}")
    for each in boots.values():
        each.shell("labctl window 1:256")
        each.record("branches", f"{TRIO} -b {CALLS}")
    if HAS_PEBS:
        boot.record("calls", f"{TRIO} --call-graph lbr {CALLS}")
        boot.record("trace", f"{TRIO} -e intel_pt//u {CALLS}")
        boot.record("clock", f"{TRIO} -e intel_pt//u,cpu-clock/freq=200/u {CALLS}")
    boot.record("kernel", f"{BOTH_LEVELS} {SYSCALLS}")
    if HAS_PEBS:
        boot.record("kernel trace", f"{BOTH_LEVELS} -e intel_pt// -m ,64M {SYSCALLS}")
    if HAS_PEBS and CHOSEN:
        boot.record("all CPUs",
                    f"-e cycles:upp,instructions:upp -c 20011 -a --call-graph fp {CALLS}")
    for cpu in CPUS if HAS_PEBS else ():
        record_loads(cpu)
    boot.record("rivals", f"-e {','.join(RIVALS)},task-clock/period={10**12}/u --stack-size 0 "
                f"-m 16 -- {tool.WORKLOADS}/calls 300000", "taskset 1")
    boot.record("no model", "-e r412e:u -- true")
    boot.shell("labctl window 0:0")
    boot.record("stalled", f"{TRIO} -m 16k --call-graph dwarf,512 {STALL}")
    for each in boots.values():
        each.run()


@cache
def truth_of(recording):
    return [json.loads(line) for line in recording.truth.read_text().splitlines()]


def log_of(recording):
    return recording.capture.with_suffix(".usk.log").read_text()


def unit_of(event):
    return UNITS[re.split("[:/]", event)[0]]


def paired(recording):
    """Pairs each sample under main with the truth's line for its PMI and event, or with None."""
    truth = truth_of(recording)
    lines = {(line["tsc"], line.get("counts")): line for line in truth}
    landings = sorted(line["tsc"] for line in truth)
    return [(sample, lines.get((landings[bisect(landings, sample["pmi_tsc"]) - 1],
                                unit_of(sample["event"]))))
            for sample in recording.samples if "main" in tool.symbols(sample)]


def shared_pmis(recording):
    return sum(count > 1 for count in Counter(
        (line["cpu"], line["tsc"]) for line in truth_of(recording)).values())


class Events(ScoredCase):
    def test_each_sample_names_the_counter_that_took_it(self):
        pairs = paired(boot["0:0"])
        self.assertEqual(len({sample["event"] for sample, _ in pairs}), 3)
        self.assertEqual([sample["sample"] for sample, line in pairs if not line], [])
        self.assertEqual({(unit_of(sample["event"]), sample["period"]) for sample, _ in pairs
                          if not sample["precise"] or HAS_PEBS},
                         {("instructions", 701), ("branches", 211), *[("cycles", 1009)] * HAS_PEBS})

    def test_stacks_are_right_and_exact(self):
        self.assert_right(boot["0:0"], 99)
        self.assert_share(boot["0:0"].method()["exact"], boot["0:0"], 98 if HAS_PEBS else 95)

    def test_no_witness_proves_a_wrong_stack_where_events_share_a_pmi(self):
        for name in ("branches", *("calls", "trace") * HAS_PEBS):
            with self.subTest(name):
                tap.note(f"{name}: {shared_pmis(boot[name])} PMIs served several counters")
                self.assertGreater(shared_pmis(boot[name]), 20 if HAS_PEBS else 0)
                self.assert_right(boot[name], 85)

    @needs_pebs
    def test_the_trace_proves_the_second_sample_of_a_pmi_too(self):
        precise = [sample for sample in boot["trace"].samples if sample["precise"]]
        second = [sample for before, sample in zip(precise, precise[1:])
                  if before["pmi_tsc"] == sample["pmi_tsc"]]
        self.assertGreater(sum(sample["proof"] == "trace" for sample in second), 10)

    @needs_pebs
    def test_a_clock_in_the_window_does_not_mislead_the_trace(self):
        recording = boot["clock"]
        ticks = sum(sample["event"].startswith("cpu-clock") for sample in recording.samples)
        self.assertGreater(ticks, 0)
        self.assertLessEqual(recording.score["unmatched"], ticks)
        self.assertEqual(recording.falsely_exact(), [])

    @needs_pebs
    def test_a_plain_event_never_gets_the_branches_of_another_instant(self):
        """The newest branch leads straight to the PMI, and no function of `calls` is longer."""
        samples = [sample for each in boots.values()
                   for sample in tool.samples(each["branches"].capture, "--raw")
                   if not sample["precise"] and sample["lbr"] and "main" in tool.symbols(sample)
                   and not int(sample["lbr"][0]["to"], 16) >> 63]
        self.assertGreater(len(samples), 100)
        astray = [sample["sample"] for sample in samples
                  if not 0 <= int(sample["ip"], 16) - int(sample["lbr"][0]["to"], 16) < 128]
        self.assertEqual(astray, [])

    def test_events_that_count_each_others_handlers_prove_no_wrong_stack(self):
        for name in ("kernel", *("kernel trace",) * HAS_PEBS,
                     *("all CPUs",) * bool(HAS_PEBS and CHOSEN)):
            with self.subTest(name):
                late = sum(line["window"] < 0 for line in truth_of(boot[name]))
                tap.note(f"{name}: {late} records were taken after their PMI had landed")
                self.assert_honest(boot[name])
                if HAS_PEBS and name != "all CPUs":
                    self.assertGreater(late, 0)

    def test_each_events_losses_are_counted(self):
        recording = boot["stalled"]
        said = {unit_of(event): (int(samples), int(lost)) for samples, event, lost in re.findall(
            r"(\d+) samples of (\S+), (\d+) lost", log_of(recording))}
        kept = Counter(unit_of(sample["event"]) for sample in recording.samples)
        # IBS interrupts the kernel too, and the module drops those samples.
        true = Counter(line["counts"] for line in truth_of(recording) if "counts" in line and (
            HAS_PEBS or not line["event"] or not int(line["event"]["ip"], 16) >> 63))
        self.assertEqual({unit: sum(counts) for unit, counts in said.items()}, true)
        self.assertEqual({unit: samples for unit, (samples, _) in said.items()}, kept)
        lost = sum(lost for _, lost in said.values())
        self.assertGreater(lost, 1000)
        self.assertIn(f"of 3 events, {lost} lost", log_of(recording))
        self.assertIn(f"{lost} ", tool.unskew("script", "-i", recording.capture).stderr)

    def test_events_that_take_turns_each_say_for_how_long(self):
        shares = dict(re.findall(r"(?m)^unskew: (\S+) counted ([\d.]+)% of the time: ",
                                 log_of(boot["rivals"])))
        self.assertEqual(set(shares), set(RIVALS))
        self.assertAlmostEqual(sum(map(float, shares.values())), 100 * GENERAL_COUNTERS, delta=15)
        self.assertIn(f"counted {min(shares.values(), key=float)}% of the time",
                      tool.unskew("script", "-i", boot["rivals"].capture, status=None).stderr)

    def test_perfs_names_choose_what_a_sample_holds(self):
        sizes = {len(b64decode(sample["user_stack"]["data"]))
                 for sample in tool.samples(boot["stalled"].capture, "--raw")}
        self.assertEqual(max(sizes), 512)
        names = ("0:0", "branches", *("calls",) * HAS_PEBS)
        modes = [tool.samples(boot[name].capture, "--raw", "--sample", 1)[0]["lbr_mode"]
                 for name in names]
        self.assertEqual(modes, [None, "any", "call-stack"][:len(names)])

    def test_the_lab_names_the_one_event_that_it_does_not_model(self):
        said = [line for each in boots.values() for line in each.messages.splitlines()
                if line.startswith("lab: ")]
        self.assertEqual([line.split(",")[0] for line in said],
                         ["lab: the event r412e is not modelled"])


@needs_pebs
class Data(ScoredCase):
    def check_loads(self, recording):
        self.assert_honest(recording)
        pairs = paired(recording)
        levels = Counter()
        for sample, line in pairs:
            if not sample["precise"]:
                self.assertNotIn("data", sample)
                continue
            data, true = sample["data"], line["data"]
            self.assertEqual((sample["ip"], data["address"], data["latency"] or None),
                             (line["event"]["ip"], true["address"], true.get("latency")))
            if "level" in true:
                self.assertEqual(int(data["source_bits"], 16) >> LEVEL_SHIFT & 15,
                                 LEVELS[true["level"]])
            levels[true.get("level")] += 1
        tap.note(f"{recording.capture.parent.name}: levels {dict(levels)}")
        self.assertEqual(set(levels), {None, "L2", "L3", "RAM"})

    def test_address_latency_and_source_are_true(self):
        for cpu, each in boots.items():
            for name in ("loads", *("loads of E-cores",) * (cpu == "alderlake")):
                with self.subTest(cpu=cpu, name=name):
                    self.check_loads(each[name])

    def test_a_pop_or_a_return_loads_the_word_below_its_new_sp(self):
        """This follows from the instruction set, so it checks the lab's addresses too."""
        samples = [sample for sample, _ in paired(boot["loads"]) if sample["precise"]]
        bias = tool.samples(boot["loads"].capture, "--raw", "--sample", samples[0]["sample"])
        bias = next(int(mapping["bias"], 16) for mapping in bias[0]["mappings"]
                    if mapping["path"].endswith("/calls"))
        code = {address + bias: text for function in ("leaf", "small", "saves") for address, text
                in tool.instructions(tool.WORKLOADS / "calls", function).items()}
        pops = [sample for sample in samples
                if code.get(int(sample["ip"], 16), "").startswith(("pop", "ret"))]
        self.assertGreater(len(pops), 50)
        self.assertEqual({int(sample["pebs"]["sp"], 16) - int(sample["data"]["address"], 16)
                          for sample in pops}, {8})

    @unittest.skipIf(guest.KERNEL, "the kernel may have no vsyscall page")
    def test_a_user_only_event_withholds_a_kernel_address(self):
        seen = Counter((int(line["data"]["address"], 16) >> 63, sample["data"]["address"] == "0x0")
                       for sample, line in paired(boot["vsyscall"]))
        self.assertEqual(set(seen), {(1, True), (0, False)})

    def test_an_event_of_the_kernel_gets_its_addresses(self):
        recording = boot["loads of the kernel"]
        self.assert_honest(recording)
        self.assertGreater(sum(int(sample["data"]["address"], 16) >> 63
                               for sample in recording.samples), 50)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Hand-made Intel PT traces: errata, transactions, unknown packets, and times that say little."""

import json
import re
import struct
import unittest

import tap
import tool
from perf_data import PID, STACK, PerfData, record, symbol_addresses

PROGRAM = """
        .text
        .macro function name
        .globl \\name
        .type \\name, @function
\\name:  .cfi_startproc
        .endm
        .macro end name
        .cfi_endproc
        .size \\name, . - \\name
        .endm

        function _start
        .cfi_undefined rip
top:    jz second
        call one
in_one: jmp top
second: jz third
        call two
in_two: jmp top
third:  call elide
        call leaf
        jmp top
        end _start

        .hidden one, two, leaf, elide, lock
        function one
        call leaf
after_one: ret
        end one

        function two
        call leaf
after_two: ret
        end two

        function leaf
        nop
inside: ret
        end leaf

        function elide
        call lock
        ret
        end elide

        function lock
        xbegin fallback
        ret
fallback: nop
locked: ret
        end lock
"""
tool.run("gcc", "-nostdlib", "-shared", "-Wl,--build-id", "-o", "program", "-xassembler", "-",
         input=PROGRAM)
AT = symbol_addresses("program")
SKYLAKE, UNKNOWN_TO_LIBIPT = b"GenuineIntel,6,94,3", b"GenuineIntel,6,255,0"
PMU_TYPE, TSC_ONLY, FINE_MTC = 8, 0x2401, 0x2401 | 1 << 9 | 3 << 14
OTHER, START = PID + 1, 10**6

MODE_64, OVF, PGD = b"\x99\x01", b"\x02\xf3", b"\x01"
BEGIN, ABORT = b"\x99\x21", b"\x99\x22"


def with_ip(opcode):
    return lambda label: bytes([opcode | 0x60]) + AT[label].to_bytes(6, "little")


tip, pge, fup = with_ip(0x0d), with_ip(0x11), with_ip(0x1d)


def tnt(bits):
    return bytes([int("1" + bits.replace("T", "1").replace("N", "0"), 2) << 1])


def tsc(time):
    return b"\x19" + time.to_bytes(7, "little") + b"\x02\x03\x1e\x00"


def psb(time, label=None):
    return b"\x02\x82" * 8 + tsc(time) + (MODE_64 + fup(label) if label else b"") + b"\x02\x23"


def span(first, *packets, last):
    return MODE_64 + pge(first) + b"".join(packets) + fup(last) + PGD


# From the top of the loop into the leaf, and from there back.
THROUGH_ONE, THROUGH_TWO, BACK = tnt("N"), tnt("TN"), tnt("TT")


class Traced(PerfData):
    """One CPU's trace. Its TSC counts nanoseconds, and the first thread starts just before it."""

    def __init__(self, config=FINE_MTC, cpu_id=SKYLAKE):
        super().__init__(("cycles:u", "intel_pt//u"))
        self.config, self.cpu_id = config, cpu_id
        words = (PMU_TYPE, 0, 1, 0, 1, *[0] * 7, 1, 1, 0, 30)
        self.records.append(record(70, struct.pack("<17Q", 1, *words)))
        self.comm(b"program")
        self.map("program")
        self.sideband(7, struct.pack("<IIIIQ", PID, PID, OTHER, PID, self.time))
        self.switch(START - 100, PID)

    def attr(self, name):
        attr = super().attr(name)
        return attr if "cycles" in name else struct.pack(
            "<IIQ", PMU_TYPE, self.attr_size, self.config) + attr[16:]

    def features(self):
        cpu_id = struct.pack("<I64s", 64, self.cpu_id)
        return dict(sorted({**super().features(), 9: cpu_id}.items()))

    def switch(self, time, tid, out=False):
        self.records.append(record(14, struct.pack("<IIQQQ", PID, tid, time, 0, 1), out << 13))

    def hand_over(self, time, old, new):
        self.switch(time, old, out=True)
        self.switch(time + 1, new)

    def sample_in_leaf(self, time, caller):
        self.sample(AT["inside"], [AT[f"after_{caller}"], AT[f"in_{caller}"], STACK], time=time)

    def decode(self, *packets):
        """Leaves the samples, the warning's counts, and each leaf's thread and callers."""
        data = b"".join(packets)
        data += bytes(-len(data) % 8)
        self.records.append(record(71, struct.pack("<QQQIIII", len(data), 0, 0, 0, PID, 0, 0)) +
                            data)
        done = tool.unskew("script", "--json", "--itrace=i1", "-i", self.write())
        samples = [json.loads(line) for line in done.stdout.splitlines()]
        self.made = [sample for sample in samples if "synthesized" in sample]
        self.real = [sample for sample in samples if "synthesized" not in sample]
        self.warnings = done.stderr
        counts = re.search(r"(\d+) overflows and (\d+) decoding errors; (\d+) gaps", done.stderr)
        self.faults = tuple(map(int, counts.groups())) if counts else None
        self.leaves = [(sample["tid"], stack(sample)) for sample in self.made
                       if int(sample["ip"], 16) == AT["leaf"]]
        return self


def stack(sample):
    return " ".join(tool.symbols(sample)) + ("" if sample["end"] == "root" else " ?")


ONE, TWO = "leaf one _start", "leaf two _start"
FIRST_SPAN = span("top", THROUGH_ONE, last="inside")
NEXT_SPAN = span("inside", BACK, THROUGH_TWO, last="inside")


class Errata(unittest.TestCase):
    def test_bdm70_a_psb_before_tracing_starts_has_an_ip(self):
        for cpu_id in (SKYLAKE, b"GenuineIntel-6-5E-3", UNKNOWN_TO_LIBIPT, b""):
            trace = Traced(cpu_id=cpu_id).decode(psb(START, "top"), FIRST_SPAN,
                                                 psb(START + 10, "inside"), NEXT_SPAN)
            self.assertEqual((trace.faults, trace.leaves), (None, [(PID, ONE), (PID, TWO)]))

    def test_skd010_the_fup_after_an_overflow_is_dropped(self):
        packets = (psb(START), FIRST_SPAN, OVF, tip("top"), THROUGH_TWO, fup("inside"), PGD)
        for cpu_id in (SKYLAKE, b"GenuineIntel-6-5E-3"):
            trace = Traced(cpu_id=cpu_id).decode(*packets)
            self.assertEqual((trace.faults, trace.leaves), ((1, 0, 1), [(PID, ONE), (PID, TWO)]))
        self.assertNotIn((PID, TWO), Traced(cpu_id=UNKNOWN_TO_LIBIPT).decode(*packets).leaves)

    def test_both_an_overflow_ends_with_tracing_off_and_a_psb_has_an_ip(self):
        for label in ("top", "leaf"):
            trace = Traced().decode(psb(START), FIRST_SPAN, OVF, psb(START + 10, label),
                                    span("top", THROUGH_TWO, last="inside"))
            self.assertEqual((trace.faults, trace.leaves), ((1, 0, 1), [(PID, ONE), (PID, TWO)]))
            self.assertEqual({sample["span_id"] for sample in trace.made}, {START + 1, START + 11})

    def test_skd007_an_overflow_cuts_a_cyc_short(self):
        trace = Traced().decode(psb(START), FIRST_SPAN, b"\x07", OVF, fup("top"), THROUGH_TWO,
                                fup("inside"), PGD)
        self.assertEqual((trace.faults, trace.leaves), ((1, 0, 1), [(PID, ONE), (PID, TWO)]))

    def test_an_ip_after_an_overflow_is_not_made_from_the_last(self):
        low_bits = b"\x3d" + (AT["top"] % 65536).to_bytes(2, "little")
        trace = Traced().decode(psb(START), FIRST_SPAN, OVF, low_bits, THROUGH_TWO, PGD)
        self.assertEqual(trace.leaves, [(PID, ONE)])


class Transactions(unittest.TestCase):
    def test_an_abort_brings_back_the_frames_of_its_start(self):
        trace = Traced().decode(psb(START), span(
            "top", tnt("TT"), BEGIN, fup("lock"), BACK, ABORT, fup("inside"), tip("fallback"),
            last="locked"))
        self.assertEqual((trace.faults, trace.leaves), (None, [(PID, "leaf _start")]))
        self.assertEqual(stack(trace.made[-1]), "lock elide _start")
        events = json.loads(tool.unskew("export", "--to", "timeline", "-i", "perf.data").stdout)
        self.assertEqual([event["name"] for event in events["traceEvents"] if event["ph"] == "X"],
                         ["lock", "elide", "leaf", "lock", "elide", "_start"])

    def test_without_its_start_they_are_unknown(self):
        trace = Traced().decode(psb(START), span("top", THROUGH_ONE, ABORT, fup("inside"),
                                                 tip("fallback"), last="locked"))
        self.assertEqual(stack(trace.made[-1]), "lock ?")


class Damage(unittest.TestCase):
    def test_an_unknown_packet_is_one_counted_gap_to_the_next_psb(self):
        block_begin, no_packet = b"\x02\x63\x00", b"\x02\xff"
        for unknown in (block_begin, no_packet):
            trace = Traced().decode(psb(START), FIRST_SPAN, pge("inside"), BACK, unknown,
                                    THROUGH_ONE, psb(START + 10, "top"), THROUGH_TWO,
                                    fup("inside"), PGD)
            self.assertEqual((trace.faults, trace.leaves), ((0, 1, 1), [(PID, ONE), (PID, TWO)]))

    def test_so_is_one_in_the_first_psb_or_at_the_end(self):
        self.assertEqual(Traced().decode(psb(START)[:-2], b"\x02\xff", FIRST_SPAN).faults[1], 1)
        self.assertEqual(Traced().decode(psb(START), FIRST_SPAN, b"\x02\xff").faults[1], 1)


class CoarseTime(unittest.TestCase):
    """With TSC packets alone, spans share the time of the last."""

    def test_spans_of_one_time_have_their_own_ids(self):
        trace = Traced(TSC_ONLY).decode(psb(START), FIRST_SPAN, NEXT_SPAN)
        self.assertEqual(trace.leaves, [(PID, ONE), (PID, TWO)])
        self.assertEqual({(sample["span"], sample["span_id"]) for sample in trace.made},
                         {(START, START + 1), (START, START + 2)})

    def test_a_switch_between_two_times_leaves_their_spans_to_nobody(self):
        for config in (TSC_ONLY, TSC_ONLY | 1 << 9 | 9 << 14):
            trace = Traced(config)
            trace.hand_over(START + 5000, PID, OTHER)
            trace.decode(psb(START), FIRST_SPAN, span("top", THROUGH_TWO, last="inside"),
                         psb(START + 9000), FIRST_SPAN)
            self.assertEqual((trace.faults, trace.leaves), ((0, 0, 2), [(OTHER, ONE)]))

    def test_a_restart_of_the_trace_at_each_switch_tells_the_threads_apart(self):
        trace = Traced(TSC_ONLY)
        trace.switch(START + 4000, PID, out=True)
        trace.switch(START + 6000, OTHER)
        trace.hand_over(START + 7000, OTHER, 0)
        trace.switch(START + 9000, PID)
        trace.decode(psb(START), FIRST_SPAN, tsc(START + 5000),
                     span("top", THROUGH_TWO, last="inside"), tsc(START + 8000),
                     span("inside", tip("after_one"), last="after_one"))
        self.assertEqual((trace.faults, trace.leaves), (None, [(PID, ONE), (OTHER, TWO)]))
        self.assertEqual((trace.made[-1]["tid"], stack(trace.made[-1])), (PID, ONE))

    def test_a_turn_that_runs_no_user_code_takes_nothing_from_the_one_before(self):
        trace = Traced(TSC_ONLY)
        trace.switch(START + 4000, PID, out=True)
        trace.switch(START + 6000, OTHER)
        trace.decode(psb(START), FIRST_SPAN, tsc(START + 5000))
        self.assertEqual((trace.faults, trace.leaves), (None, [(PID, ONE)]))

    def test_a_return_from_a_call_in_such_a_gap_is_a_gap_and_no_error(self):
        trace = Traced(TSC_ONLY)
        trace.hand_over(START + 5000, PID, OTHER)
        trace.decode(psb(START), FIRST_SPAN, tsc(START + 9000), NEXT_SPAN)
        self.assertEqual((trace.faults, trace.leaves), ((0, 0, 2), []))

    def test_lost_switches_and_replaced_code_leave_them_to_nobody_too(self):
        for upset in (lambda trace: trace.lost(1), lambda trace: trace.map("program")):
            trace = Traced(TSC_ONLY)
            trace.time = START
            upset(trace)
            self.assertEqual(trace.decode(psb(START), FIRST_SPAN, psb(START + 9000)).leaves, [])

    def test_a_sample_is_found_only_if_one_span_ends_at_its_ip(self):
        for first, found in ((span("top", THROUGH_ONE, last="leaf") +
                              span("leaf", BACK, THROUGH_TWO, last="inside"), True),
                             (FIRST_SPAN + NEXT_SPAN, False)):
            trace = Traced(TSC_ONLY)
            trace.sample_in_leaf(START + 5000, "two")
            trace.decode(psb(START), first, span("inside", BACK, THROUGH_ONE, last="leaf"),
                         psb(START + 9000), span("leaf", last="inside"))
            self.assertEqual([(sample["in_trace"], stack(sample)) for sample in trace.real],
                             [(found, TWO)])
            self.assertEqual(trace.leaves, [(PID, ONE), (PID, TWO), (PID, ONE)])


class NoBranches(unittest.TestCase):
    def test_a_trace_recorded_without_them_says_so(self):
        path = Traced(config=FINE_MTC & ~(1 << 13)).write()
        self.assertIn("branch=0", tool.unskew("script", "--itrace=i1", "-i", path, status=1).stderr)
        self.assertIn("branch=0", tool.unskew("report", "-i", path).stderr)

    def test_so_does_one_in_which_nothing_ran(self):
        self.assertIn("has no branches", Traced().decode(psb(START)).warnings)
        self.assertNotIn("has no branches", Traced().decode(
            psb(START), span("top", THROUGH_ONE, last="inside")).warnings)


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""Output and messages are the same, byte for byte, with one thread and with two."""

import os
import random
import subprocess
import unittest
from pathlib import Path

import tap
import tool
from perf_data import BASE, PerfData, after_calls, record

SAMPLES, COMPRESSED = 6000, 81
ZSTD_FRAME, ZSTD_BLOCK = b"\x28\xb5\x2f\xfd\x00\x50", 60000


def long_capture() -> PerfData:
    """It takes many batches, and its samples are out of order within each round."""
    program, chance, data = tool.WORKLOADS / "calls", random.Random(1), PerfData()
    places = [after_calls(program, name)[0] for name in ("small", "large", "saves")]
    data.map(program)
    for number in range(SAMPLES):
        data.sample(chance.choice(places), chance.choices(places, k=1000), period=number + 1,
                    time=data.time + chance.randrange(1, 20000))
        if number % 100 == 99:
            data.end_round()
    return data


def pack(data: PerfData) -> PerfData:
    """As perf record -z does, in one zstd frame whose blocks cut records in two."""
    stream = b"".join(data.records)
    blocks = [stream[at:at + ZSTD_BLOCK] for at in range(0, len(stream), ZSTD_BLOCK)]
    data.records = [record(COMPRESSED, ZSTD_FRAME * (not number) +
                           (len(block) << 3).to_bytes(3, "little") + block)
                    for number, block in enumerate(blocks)]
    return data


class SecondCore(unittest.TestCase):
    def setUp(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("this process may use only one CPU")

    def script(self, cpus, capture):
        """The threads are counted while the command waits for its output to be read."""
        allowed = sorted(os.sched_getaffinity(0))[:cpus]
        with subprocess.Popen([tool.UNSKEW, "script", "--json", "-i", capture], bufsize=0,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              preexec_fn=lambda: os.sched_setaffinity(0, allowed)) as process:
            first = process.stdout.read(1)
            self.assertEqual(len(os.listdir(f"/proc/{process.pid}/task")), cpus)
            rest, messages = process.communicate()
        return first + rest, messages, process.returncode

    def same_both_ways(self, capture):
        alone = self.script(1, capture)
        self.assertTrue(alone == self.script(2, capture))
        self.assertEqual(alone[2], 0)
        return alone[0].splitlines(), alone[1].decode()

    def test_a_long_file_packed_or_not(self):
        plain, _ = self.same_both_ways(long_capture().write())
        packed, _ = self.same_both_ways(pack(long_capture()).write())
        self.assertEqual(len(plain), SAMPLES)
        self.assertTrue(plain == packed)

    def test_damage_is_reported_at_its_own_place(self):
        data = long_capture()
        whole = len(data.as_file(finished=False)) - len(b"".join(data.records[5001:]))
        data.records[5001] = bytes(8)
        samples, messages = self.same_both_ways(data.write())
        self.assertEqual(len(samples), sum(each[0] == 9 for each in data.records[:5001]))
        self.assertIn(f"a damaged record near byte {whole};", messages)

    def test_callers_are_found_in_both_halves_of_a_large_program(self):
        """Each sample is on a return, which has popped the only word that names its caller."""
        Path("large.c").write_text("\n".join([
            *(f"__attribute__((noipa)) int leaf_{n}(int x) {{ return x + {n}; }}\n"
              f"__attribute__((noipa)) int caller_{n}(int x) {{ return leaf_{n}(x) * 3; }}"
              for n in range(100)),
            'void bulk(void) { __asm__(".fill 2000000, 1, 0x90"); }',
            "int main(int x) { return " + "+".join(f"caller_{n}(x)" for n in range(100)) + "; }"]))
        tool.run("gcc", "-O2", "-o", "large", "large.c")
        data = PerfData(["cycles:upp"])
        data.map("large")
        returns = [next(BASE + at for at, text in tool.instructions("large", f"leaf_{n}").items()
                        if text.startswith("ret")) for n in (0, 99)]
        links = after_calls("large", "main")
        for _ in range(500):
            data.sample(returns[0], [0, links[0]])
            data.sample(returns[1], [0, links[99]])
        samples, _ = self.same_both_ways(data.write())
        self.assertIn(b'"caller_0"', samples[0])
        self.assertIn(b'"caller_99"', samples[1])


tap.main()

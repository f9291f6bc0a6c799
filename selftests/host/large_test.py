# SPDX-License-Identifier: GPL-2.0-only
"""What is kept in pieces, or only sought where it is needed, is the same as if it were whole."""

import random
import unittest
from collections import Counter
from pathlib import Path

import tap
import tool
from perf_data import BASE, PID, PerfData, after_calls, code_segments, symbol_addresses

PAGE, PAGES = 4096, 3000


class Mappings(unittest.TestCase):
    def test_a_family_of_processes_that_map_over_each_other(self):
        chance, data = random.Random(1), PerfData()
        spaces, expected = {PID: {}}, []
        for step in range(6000):
            pid, page = chance.choice(list(spaces)), chance.randrange(1, PAGES)
            if step % 500 == 499:
                data.fork(PID + step, parent=pid)
                spaces[PID + step] = dict(spaces[pid])
            elif step % 2:
                count = chance.choice((1, 1, 1, 2, 5, 5, 400 if step % 50 == 1 else 3))
                name = chance.choice((f"/absent/{step}", "//anon"))
                data.mapping(name.encode(), page * PAGE, count * PAGE, pid=pid)
                spaces[pid].update(dict.fromkeys(range(page, page + count), name))
            else:
                data.sample(page * PAGE + 8, pid=pid)
                expected.append(spaces[pid].get(page))
        self.assertEqual([sample["stack"][0]["dso"] for sample in tool.samples(data.write())],
                         expected)
        self.assertGreater(len(set(expected)), 300)

    def test_each_child_has_its_own_names_for_inherited_jit_code(self):
        data = PerfData()
        for page in range(1, 400, 2):
            data.mapping(b"//anon", page * PAGE, PAGE)
        for pid in range(PID, PID + 3):
            Path(f"perf-{pid}.map").write_text(f"1000 {400 * PAGE:x} of_{pid}\n")
            data.fork(pid + 1, parent=pid)
        for pid in (PID + 2, PID, PID + 1):
            data.sample(301 * PAGE, pid=pid)
        samples = tool.samples(data.write(), "--binaries", ".")
        self.assertEqual([tool.symbols(sample) for sample in samples],
                         [[f"of_{pid}"] for pid in (PID + 2, PID, PID + 1)])


class Stacks(unittest.TestCase):
    def test_equal_ones_are_summed_and_no_others(self):
        program, chance, data = tool.WORKLOADS / "calls", random.Random(2), PerfData()
        places = {name: after_calls(program, name)[0] for name in ("small", "large", "saves")}
        trunk, expected = chance.choices(list(places), k=140), Counter()
        data.comm(b"calls")
        data.map(program)
        for _ in range(3000):
            names = trunk[:chance.randrange(140)] + chance.choices(list(places), k=1)
            chain = [places[name] for name in reversed(names)]
            data.sample(chain[0], chain=chain)
            expected[";".join(["calls", "[fp-end]", *names])] += 1
        text = tool.unskew("export", "--to", "folded", "--count", "--stacks", "naive", "-i",
                           data.write()).stdout
        self.assertEqual(sorted(text.splitlines()),
                         sorted(f"{stack} {count}" for stack, count in expected.items()))

    def test_each_is_printed_with_its_own_addresses_whatever_it_shares_with_the_last(self):
        """The same code lies at addresses of 5 to 12 digits, and some frames are in none."""
        program, chance, data = tool.WORKLOADS / "calls", random.Random(3), PerfData()
        starts, places, stack, expected = symbol_addresses(program), [], [], []
        for base in (0x10000, 0xabcd0000, 0x1fedc0000, BASE):
            for address, size, offset in code_segments(program):
                data.mapping(bytes(program), base + address, size, offset)
            for name in ("small", "large"):
                ip = after_calls(program, name)[0]
                places.append((ip - BASE + base, name, f"+{ip - starts[name]:#x} ({program})"))
        places.append((0xf, None, "[unknown] ([unknown])"))
        for _ in range(500):
            stack = chance.choices(places, k=chance.randrange(1, 4)) + stack[chance.randrange(5):]
            data.sample(stack[0][0], chain=[ip for ip, _, _ in stack])
            expected.append(stack)
        self.assertEqual([[(frame["ip"], frame["symbol"]) for frame in sample["stack"]]
                          for sample in tool.samples(data.write(), "--stacks", "naive")],
                         [[(hex(ip), name) for ip, name, _ in each] for each in expected])
        text = tool.unskew("script", "--stacks", "naive", "-i", "perf.data").stdout
        self.assertEqual([sample.splitlines()[1:] for sample in text.split("\n\n")[:-1]],
                         [[f"\t{ip:16x} {name or ''}{rest}" for ip, name, rest in each]
                          for each in expected])


class Callers(unittest.TestCase):
    """The sample is on popular's return, which has popped the only word that names its caller."""

    SOURCE = "\n".join([
        '__attribute__((noipa)) int popular(int x) { return x + 1; }',
        'int (*volatile pointer)(int) = popular;',
        *(f'__attribute__((noipa)) int by_name_{n}(int x) {{ return popular(x) * {n + 2}; }}'
          for n in range(400)),
        '__attribute__((noipa)) int by_pointer(int x) { return pointer(x) * 3; }',
        '__attribute__((noipa)) int by_jump(int x) { return by_name_7(x + 1); }',
        'void bulk(void) { __asm__(".fill 300000, 1, 0x90"); }',
        'int main(int x) { return by_name_300(x) + by_pointer(x) + by_jump(x); }'])

    def test_among_too_many_to_list_the_stack_names_the_one(self):
        tool.run("gcc", "-O2", "-pie", "-fPIE", "-xc", "-", "-o", "program", input=self.SOURCE)
        [leaving] = [address for address, text in tool.instructions("program", "popular").items()
                     if text == "ret"]
        data = PerfData(("cycles:upp",))
        data.map("program")
        for link in after_calls("program", "main"):
            data.sample(BASE + leaving, [0, link])
        self.assertEqual([tool.symbols(sample)[:3] for sample in tool.samples(data.write())],
                         [["popular", caller, "main"]
                          for caller in ("by_name_300", "by_pointer", "by_name_7")])


tap.main()

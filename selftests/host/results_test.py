# SPDX-License-Identifier: GPL-2.0-only
"""The test runner's sums: a program that goes wrong in any way must count as a failure."""

import subprocess
import sys
import unittest

import results
import tap

PROGRAM = """
import unittest, tap
class Plain(unittest.TestCase):
    def test_pass(self): pass
    def test_fail(self): self.fail("ok 9 forged")
    def test_skip(self): self.skipTest("why")
    def test_subtest(self):
        with self.subTest(): raise OSError
class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_never(self): pass
tap.main()
"""


class Sums(unittest.TestCase):
    def test_a_missing_plan_or_a_bad_exit_is_a_failure(self):
        for output, status, expected in (
                ("1..2\nok 1 a\n  not ok 1 nested\nok 2 b\n", 0, "2 passed, 0 failed"),
                ("ok 1 a\nnot ok 2 b\n1..2\n", 1, "1 passed, 1 failed"),
                ("1..1\nok 1 a # SKIP why\n", 0, "0 passed, 0 failed, 1 skipped"),
                ("1..0 # SKIP why\n", 4, "0 passed, 0 failed, 1 skipped"),
                ("1..0\n", 0, "0 passed, 1 failed"),
                ("ok 1 a\n", 0, "1 passed, 1 failed"),
                ("1..2\nok 1 a\n", 0, "1 passed, 1 failed"),
                ("1..1\nok 1 a\n", 125, "1 passed, 1 failed"),
                ("1..1\nok 1 a\n", -11, "1 passed, 1 failed"),
                ("1..1\nok 1 a\n", None, "1 passed, 1 failed")):
            with self.subTest(output=output, status=status):
                self.assertEqual(str(results.count(output, status)), expected)

    def test_unittest_outcomes_reach_the_sum(self):
        done = subprocess.run([sys.executable, "-c", PROGRAM], text=True, capture_output=True)
        self.assertEqual(done.returncode, 1)
        self.assertEqual(str(results.count(done.stdout, 1)), "1 passed, 3 failed, 1 skipped")


if __name__ == "__main__":
    tap.main()

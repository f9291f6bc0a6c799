# SPDX-License-Identifier: GPL-2.0-only
"""Runs the calling module's unittest cases and prints the results as TAP.

Arguments select the tests whose names contain one of them.
"""

import sys
import traceback
import unittest
from typing import Any, Iterator, NoReturn, Optional


def note(text: str) -> None:
    """Prints a diagnostic, such as a measured figure."""
    for line in text.splitlines():
        print(f"# {line}", flush=True)


class _Result(unittest.TestResult):
    """One line for each test, and one for each class or module that fails or skips whole."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.failed = False
        self._current: Optional[unittest.TestCase] = None
        self._ok = True
        self._directive = ""

    def _print(self, test: unittest.TestCase) -> None:
        self.count += 1
        name = test.id().replace("__main__.", "")
        print(f"{'ok' if self._ok else 'not ok'} {self.count} {name}{self._directive}", flush=True)
        self._ok, self._directive = True, ""

    def _fail(self, test: unittest.TestCase, text: str) -> None:
        note(text)
        self._ok, self.failed = False, True
        if self._current is None:
            self._print(test)

    def startTest(self, test: unittest.TestCase) -> None:
        self._current = test

    def stopTest(self, test: unittest.TestCase) -> None:
        self._print(test)
        self._current = None

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self._fail(test, "".join(traceback.format_exception(*err)))

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.addError(test, err)

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            note(subtest.id())
            self.addError(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self._directive = f" # SKIP {reason}"
        if self._current is None:
            self._print(test)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.addSkip(test, f"expected failure: {str(err[1]).splitlines()[:1]}")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self._fail(test, "passed, but is marked as an expected failure")


def _cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _cases(test)
        else:
            yield test


def main() -> NoReturn:
    tests = [test for test in _cases(unittest.TestLoader().loadTestsFromModule(
        sys.modules["__main__"])) if any(word in test.id() for word in sys.argv[1:] or [""])]
    if not tests:
        sys.exit("no test matches")
    print("TAP version 13", flush=True)
    result = _Result()
    unittest.TestSuite(tests).run(result)
    print(f"1..{result.count}")
    sys.exit(int(result.failed))

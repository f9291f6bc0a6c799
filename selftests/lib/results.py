# SPDX-License-Identifier: GPL-2.0-only
"""Counts the results in a test program's TAP or KTAP output."""

import re
from dataclasses import dataclass, field
from typing import Optional

# Indented lines belong to subtests, which their parent's line sums up.
PLAN = re.compile(r"^1\.\.(\d+)(.*)$", re.M)
RESULT = re.compile(r"^(not )?ok\b *\d* *(.*)$", re.M)
SKIP = re.compile(r"# *SKIP", re.I)
KSELFTEST_SKIP = 4


@dataclass
class Results:
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)

    def add(self, name: str, other: "Results") -> None:
        self.passed += other.passed
        self.failures += [f"{name}: {failure}" for failure in other.failures]
        self.skips += [f"{name}: {skip}" for skip in other.skips]

    def __str__(self) -> str:
        skipped = f", {len(self.skips)} skipped" if self.skips else ""
        return f"{self.passed} passed, {len(self.failures)} failed{skipped}"


def _fault(output: str, status: Optional[int], results: Results) -> Optional[str]:
    """What is wrong with the program itself, whatever its tests say."""
    plans = PLAN.findall(output)
    count = len(RESULT.findall(output))
    if status is None:
        return "timed out"
    if status < 0:
        return f"killed by signal {-status}"
    if status and not results.failures and not (status == KSELFTEST_SKIP and results.skips):
        return f"exited with status {status}"
    if len(plans) != 1:
        return f"printed {len(plans)} plans instead of one"
    if int(plans[0][0]) != count:
        return f"planned {plans[0][0]} tests and ran {count}"
    if not count and not results.skips:
        return "has no tests"
    return None


def count(output: str, status: Optional[int]) -> Results:
    """`status` is as subprocess gives it, or None after a timeout."""
    results = Results()
    for failed, description in RESULT.findall(output):
        if failed:
            results.failures.append(description)
        elif SKIP.search(description):
            results.skips.append(description)
        else:
            results.passed += 1
    results.skips += [reason.strip() for planned, reason in PLAN.findall(output)
                      if planned == "0" and SKIP.search(reason)]
    if fault := _fault(output, status, results):
        results.failures.append(fault)
    return results

# SPDX-License-Identifier: GPL-2.0-only
"""Judges a guest by its kernel console."""

import re
from typing import Optional, Sequence

from .process import LabError

TROUBLE = re.compile(r"(?:^|\] )(?:WARNING:|INFO: (?:task .* blocked|trying to register))|BUG:|"
                     r"UBSAN:|Oops|Kernel panic|NMI received for unknown|irq loop stuck|rcu.*stall|"
                     r"unchecked MSR access|^unreferenced object|kmemleak: cannot scan")
CONTEXT_LINES = 60


def exit_status(console: str, token: str, allowed: Sequence[re.Pattern[str]],
                qemu_failure: Optional[str]) -> int:
    """Returns the status that init reported, provided that the kernel stayed healthy."""
    lines = console.replace("\r", "").splitlines()
    for number, line in enumerate(lines):
        if TROUBLE.search(line) and not any(pattern.search(line) for pattern in allowed):
            excerpt = "\n".join(lines[max(number - 5, 0):number + CONTEXT_LINES])
            raise LabError(f"the guest's kernel reported trouble: {line}\n{excerpt}")
    status = re.search(rf"{token} (\d+)", console)
    if qemu_failure or not status:
        cause = qemu_failure or "the guest stopped before its command had finished"
        raise LabError("\n".join([f"{cause}; its console ends:", *lines[-CONTEXT_LINES:]]))
    return int(status[1])

# SPDX-License-Identifier: GPL-2.0-only
"""Boots the lab for a test. $UNSKEW_KERNEL puts that kernel in the place of every other."""

import os
import subprocess
import unittest
from pathlib import Path
from typing import Any, Optional

import tool

KERNEL = os.environ.get("UNSKEW_KERNEL")


def run(options: list[object], *command: object, status: Optional[int] = 0,
        **details: Any) -> "subprocess.CompletedProcess[str]":
    """The limit on time is run-tests' own, unless `options` has one."""
    return tool.run(tool.SELFTESTS / "lab/run", "--no-build", "--timeout", 2**31, *options,
                    *(["--kernel", KERNEL] if KERNEL else []), "--", *command, status=status,
                    **details)


def _config() -> list[str]:
    """Empty for one of Debian's kernels, which have ORC and no KASAN."""
    config = Path(KERNEL or "/", ".config")
    return config.read_text().splitlines() if config.exists() else []


HAS_ORC = "CONFIG_UNWINDER_FRAME_POINTER=y" not in _config()
needs_orc = unittest.skipUnless(HAS_ORC, "the kernel unwinds by frame pointers")

# How many times as many instructions the kernel runs. Unless the periods of kernel events grow
# with that, one timer interrupt and its samples last until the next.
KERNEL_COST = 29 if "CONFIG_KASAN=y" in _config() else 1

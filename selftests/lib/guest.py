# SPDX-License-Identifier: GPL-2.0-only
"""Boots the lab for a test.

$UNSKEW_KERNEL is booted whichever kernel a test asks for, and $UNSKEW_SEED seeds the PMU.
"""

import os
import subprocess
import unittest
from pathlib import Path
from typing import Any

import tool
from lab import apt, kernel, process

KERNEL = os.environ.get("UNSKEW_KERNEL")
SEED = os.environ.get("UNSKEW_SEED", "1")
TIMEOUT = os.environ.get("UNSKEW_GUEST_TIMEOUT", str(2**31))


def run(options: list[object], *command: object,
        **details: Any) -> "subprocess.CompletedProcess[str]":
    return tool.run(tool.SELFTESTS / "lab/run", "--no-build", "--seed", SEED, "--timeout", TIMEOUT,
                    *options, *(["--kernel", KERNEL] if KERNEL else []), "--", *command, **details)


def make_module(directory: Path, linux: str, *variables: str) -> None:
    """Builds a test-only module in its directory, with the compiler of that kernel."""
    target = kernel.find(linux)
    tool.run("make", "-sC", target.headers, f"M={directory.resolve()}", *variables,
             "CONFIG_DEBUG_INFO_BTF_MODULES=", env=process.environment(PATH=target.path))


def _config() -> list[str]:
    """Empty for one of Debian's kernels, which have ORC and no KASAN."""
    config = Path(KERNEL or "/", ".config")
    return config.read_text().splitlines() if config.exists() else []


needs_lab = unittest.skipIf(apt.lacking(), apt.lacking() or "")

HAS_ORC = "CONFIG_UNWINDER_FRAME_POINTER=y" not in _config()
needs_orc = unittest.skipUnless(HAS_ORC, "the kernel unwinds by frame pointers")

# How many times as many instructions the kernel runs. Unless the periods of kernel events grow
# with that, one timer interrupt and its samples last until the next.
KERNEL_COST = 29 if "CONFIG_KASAN=y" in _config() else 1

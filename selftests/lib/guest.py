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


def has_option(name: str) -> Optional[bool]:
    """None for one of Debian's kernels, which have ORC and no debugging aids."""
    config = Path(KERNEL or "/", ".config")
    return f"\nCONFIG_{name}=y\n" in config.read_text() if config.exists() else None


HAS_ORC = has_option("UNWINDER_ORC") is not False
needs_orc = unittest.skipUnless(HAS_ORC, "the kernel unwinds by frame pointers")

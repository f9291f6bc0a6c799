# SPDX-License-Identifier: GPL-2.0-only
"""Builds the test-only module of selftests/bad_orc for the kernel that the tests boot."""

import shutil
from pathlib import Path

import guest
import tool
from lab import kernel


def build(directory: Path) -> None:
    """Leaves bad_orc.ko and mended_orc.ko there. Both load as bad_orc, as two builds of it do."""
    shutil.copytree(tool.SELFTESTS / "bad_orc", directory)
    for mended in ("1", ""):
        guest.make_module(directory, guest.KERNEL or kernel.DEFAULT, f"MENDED={mended}")
        if mended:
            (directory / "bad_orc.ko").rename(directory / "mended_orc.ko")

# SPDX-License-Identifier: GPL-2.0-only
"""Builds the test-only module of selftests/bad_orc for the kernel that the tests boot."""

import shutil
import sys
from pathlib import Path

import guest
import tool

sys.path.append(str(tool.SELFTESTS / "lab"))


def build(directory: Path) -> None:
    """Leaves bad_orc.ko and mended_orc.ko there. Both load as bad_orc, as two builds of it do."""
    from lab import kernel, process

    target = kernel.find(guest.KERNEL or kernel.DEFAULT)
    shutil.copytree(tool.SELFTESTS / "bad_orc", directory)
    for mended in ("1", ""):
        tool.run("make", "-sC", target.headers, f"M={directory.resolve()}", f"MENDED={mended}",
                 "CONFIG_DEBUG_INFO_BTF_MODULES=", env=process.environment(PATH=target.path))
        if mended:
            (directory / "bad_orc.ko").rename(directory / "mended_orc.ko")

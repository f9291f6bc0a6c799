# SPDX-License-Identifier: GPL-2.0-only
"""Builds the test-only module of selftests/bad_orc for the lab's default kernel."""

import shutil
import sys
from pathlib import Path

import tool

sys.path.append(str(tool.SELFTESTS / "lab"))


def build(directory: Path, mended: bool) -> None:
    from lab import kernel, process

    target = kernel.find(kernel.DEFAULT)
    shutil.copytree(tool.SELFTESTS / "bad_orc", directory)
    tool.run("make", "-sC", target.headers, f"M={directory.resolve()}",
             "CONFIG_DEBUG_INFO_BTF_MODULES=", f"MENDED={'1' if mended else ''}",
             env=process.environment(PATH=target.path))

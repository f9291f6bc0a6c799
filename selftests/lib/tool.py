# SPDX-License-Identifier: GPL-2.0-only
"""Runs unskew and other programs for a test."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Optional

SELFTESTS = Path(__file__).resolve().parent.parent
BUILD = Path(os.path.abspath(os.environ.get("UNSKEW_BUILD") or SELFTESTS.parent / "build"))
WORKLOADS = BUILD / "selftests/workloads"
UNSKEW = BUILD / "unskew"

Json = dict[str, Any]

# Whoever has imported this module can import the package `lab` too.
sys.path.append(str(SELFTESTS / "lab"))


def run(*command: object, status: Optional[int] = 0,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """Fails unless the program exits with `status`; None allows any."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="backslashreplace", check=False, **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stderr[-4000:]}")
    return done


def empty_directory(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def unskew(*arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
    return run(UNSKEW, *arguments, **options)


def samples(capture: object, *arguments: object, **options: Any) -> list[Json]:
    text = unskew("script", "--json", "-i", capture, *arguments, **options).stdout
    return [json.loads(line) for line in text.split("\n") if line]


def symbols(sample: Json) -> list[Optional[str]]:
    return [frame["symbol"] for frame in sample["stack"]]


def instructions(binary: object, function: str) -> dict[int, str]:
    """A function's disassembly, by address."""
    text = run("objdump", "--no-show-raw-insn", f"--disassemble={function}", binary).stdout
    lines = [line.split(":\t") for line in text.splitlines() if ":\t" in line]
    return {int(address, 16): " ".join(code.split()) for address, code in lines}

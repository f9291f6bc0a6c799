# SPDX-License-Identifier: GPL-2.0-only
"""This machine's own perf, which needs no PMU for software events."""

import os
import shutil
import unittest

import tool

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
ENVIRONMENT["PERF_CONFIG"] = os.devnull


def perf(*arguments: object) -> str:
    if not shutil.which("perf"):
        raise unittest.SkipTest("perf is not installed")
    return tool.run("perf", *arguments, env=ENVIRONMENT).stdout


def record(output: str, *arguments: object) -> str:
    """Skips the test where the kernel lets perf record nothing at all."""
    try:
        perf("record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", os.devnull, "true")
    except AssertionError as refusal:
        raise unittest.SkipTest("perf may not record on this machine") from refusal
    perf("record", "-q", "-N", "--no-bpf-event", "-m", "8M", "-o", output, *arguments)
    return output

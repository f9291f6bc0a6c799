# SPDX-License-Identifier: GPL-2.0-only
"""Runs unskew check, and holds what it finds against the lab's truth."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Optional

import tool

# For each function, the index of the first instruction under a wrong rule, and that of the next one
# under a right rule.
CFI_FAULTS = {"no_fde": (0, None), "ignores_pushes": (2, 6), "forgets_state": (6, 8),
              "no_epilogue_cfi": (8, None)}


def ranges(binary: object, faults: dict[str, tuple[int, Optional[int]]]) -> dict[str, list[int]]:
    """The offsets of those instructions, by function."""
    found = {}
    for function, (first, end) in faults.items():
        addresses = list(tool.instructions(binary, function))
        found[function] = [address - addresses[0] for address in addresses[first:end]]
    return found


def run_check(*arguments: object) -> tool.Json:
    done = tool.unskew("check", "--json", *arguments, status=None)
    assert done.returncode in (0, 3), done.stderr
    result: tool.Json = json.loads(done.stdout)
    assert (done.returncode == 3) == any(found.get("new", "by_design" not in found)
                                         for found in result["findings"])
    return result


def check(capture: object, *arguments: object) -> tool.Json:
    return run_check("-i", capture, *arguments)


def true_stack(capture: object, truth: Path, number: int) -> list[int]:
    """The stack at that sample's PMI. If the sample has user registers, only its user frames."""
    pmi = tool.samples(capture, "--sample", number)[0]["pmi"]
    with truth.open() as lines:
        for entry in (json.loads(line) for line in lines if pmi["ip"] in line):
            for regs in (entry["pmi"], entry["user"] or entry["pmi"]):
                if all(regs.get(name, value) == value for name, value in pmi.items()
                       if name != "flags"):
                    stack = [int(address, 16) for address in entry["pmi"]["stack"]]
                    return stack if int(pmi["ip"], 16) >> 63 else [
                        address for address in stack if not address >> 63]
    raise AssertionError(f"sample {number} of {capture} is not in the truth")


@cache
def fdes(binary: str) -> list[range]:
    frames = tool.run("readelf", "--debug-dump=frames", binary, status=None).stdout
    return [range(int(start, 16), int(end, 16))
            for start, end in re.findall(r" FDE .*pc=(\w+)\.\.(\w+)", frames)]


def assert_real(finding: tool.Json, capture: object, truth: Path) -> None:
    """The accused is wrong about the caller or its frame, and every other witness is right."""
    example = finding["example"]
    stack = true_stack(capture, truth, example["sample"])
    callers = {hex(caller) for ip, caller in zip(stack, stack[1:]) if hex(ip) == example["ip"]}
    accused, others = example["accused"], example["others"]
    assert callers and all(other["caller"] in callers for other in others), (finding, callers)
    if finding["kind"] == "missing-cfi":
        assert not any(int(finding["start"], 16) in fde for fde in fdes(finding["dso"])), finding
    elif accused["caller"] in callers:
        assert others and accused["cfa_offset"] != others[0]["cfa_offset"], finding

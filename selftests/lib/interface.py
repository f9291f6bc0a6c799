# SPDX-License-Identifier: GPL-2.0-only
"""What a program can rely on in a build of unskew: options, exit codes and JSON members.

Run on a release's binary, it prints the file that selftests/formats keeps of that release.
"""

import json
import re
import sys
from typing import Any, Iterator

import tool

CAPTURES = {"USER": tool.SELFTESTS / "formats/version-1.usk",
            "KERNEL": tool.SELFTESTS / "formats/version-1-kernel.usk",
            "TRUTH": tool.SELFTESTS / "formats/version-1-kernel.truth"}
LINES = ("script --json -i USER", "script --json --raw --inline -i KERNEL",
         "script --json --raw --itrace=i100 -i USER", "script --json --stacks naive -i USER",
         "export --to timeline -i USER", "compare --json USER", "compare --json USER vs USER",
         "check --json -i USER", "check --json -i KERNEL --truth TRUTH",
         "report --children --percent-limit 1 -i USER", "export --to folded --count -i USER",
         "check --ktap -i USER", "script --sample 1 --explain -i USER", "script -i absent",
         "script --absent")


def members(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from members(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from members(item, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def describe(program: object) -> dict[str, list[str]]:
    facts = {}
    for command in re.findall(r"(?m)^  (\w+) ", tool.run(program, "--help").stdout):
        facts[command] = [fact for letter, name, value in re.findall(
            r"(?m)^  (-\w)?[, ]+(--[\w-]+)( (?=\S))?",
            tool.run(program, command, "--help").stdout)
            for fact in (name + "=" * len(value), letter and f"{letter} {name}") if fact]
    for line in LINES:
        done = tool.run(program, *(CAPTURES.get(word, word) for word in line.split()), status=None)
        texts = done.stdout.splitlines() if line.startswith("script") else [done.stdout]
        facts[line] = [f"exit {done.returncode}", *sorted(
            {fact for text in texts if text.startswith("{") for fact in members(json.loads(text))})]
    return facts


if __name__ == "__main__":
    print("{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(facts)}"
                             for key, facts in describe(sys.argv[1]).items()) + "\n}")

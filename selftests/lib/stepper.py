# SPDX-License-Identifier: GPL-2.0-only
"""Runs the stepper, and sums up its rows."""

import json
from collections import Counter
from pathlib import Path
from typing import Sequence

import tool

STEPPER = tool.UNSKEW.parent / "selftests/stepper/stepper"
KEYS = ("model", "window", "function", "doubts")


class Run:
    def __init__(self, command: Sequence[object], *options: object) -> None:
        done = tool.run(STEPPER, *options, "--", *command)
        result = json.loads(done.stdout)
        self.rows: list[tool.Json] = result["rows"]
        self.digest: str = result["exact_digest"]
        self.examples = done.stderr

    def sum(self, **wanted: object) -> Counter[str]:
        """The counts and the doubts of the rows with this model, window or function."""
        total: Counter[str] = Counter()
        for row in self.rows:
            if wanted.items() <= row.items():
                total.update({name: count for name, count in row.items() if name not in KEYS})
                total.update(row["doubts"])
        assert total["samples"], f"no sample has {wanted}"
        return total


def workload(name: str, *options: object, iterations: int = 10**6) -> Run:
    start = [] if "--from" in options or "stripped" in name else ["--from", "main"]
    return Run([tool.WORKLOADS / name, iterations], *start, *options)


def foreign_programs() -> dict[str, tuple[list[object], int]]:
    """Programs from Debian: for each a command, and the number of writes before its real work."""
    source = Path("sorted.cpp")
    source.write_text('#warning start\ntemplate<int N> int sum() { return N + sum<N - 1>(); }\n'
                      'template<> int sum<0>() { return 0; }\nint main() { return sum<300>(); }\n')
    compiler = tool.run("g++", "-print-prog-name=cc1plus").stdout.strip()
    script = ("import json, re\nprint()\nfor i in range(10**6):\n"
              " re.compile(f'a+{i}').match(json.dumps({'a': [1.5, i]}))")
    query = ("with recursive c(x) as (select 1 union all select x + 1 from c where x < 1e5) "
             "select count(distinct printf('%x', x * 7919)) from c")
    return {
        "CPython": (["/usr/bin/python3", "-ISuc", script], 1),
        "cc1plus": ([compiler, "-quiet", "-O2", source, "-o", "/dev/null"], 1),
        "sqlite3": (["/usr/bin/sqlite3", ":memory:", ".output stderr", "select 1", query], 1),
        **{f"openssl {name}": (["/usr/bin/openssl", "speed", "-seconds", 99, name], 1)
           for name in ("sha512", "aes-128-cbc", "rsa2048", "ecdsap384")},
    }

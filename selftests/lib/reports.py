# SPDX-License-Identifier: GPL-2.0-only
"""Reads what report and annotate print."""

import json
import re
from typing import NamedTuple

import tool


class Row(NamedTuple):
    own: float
    inclusive: float
    samples: int
    text: str


def rows(text: str) -> list[Row]:
    """The lines of tables and trees."""
    return [Row(float(own), float(inclusive), int(samples), rest) for own, inclusive, samples, rest
            in re.findall(r"(?m)^ *(\S+)% +(\S+)% +(\d+) +(?:\S+%  )?(.*)$", text)]


def report(capture: object, *options: object) -> list[Row]:
    return rows(tool.unskew("report", "-i", capture, *options).stdout)


def counts(capture: object, *options: object) -> dict[str, int]:
    """The samples of each row that has some, by its cells."""
    return {" ".join(row.text.split()): row.samples for row in report(capture, *options)
            if row.samples}


def annotate(*arguments: object) -> tool.Json:
    result: tool.Json = json.loads(tool.unskew("annotate", "--json", *arguments).stdout)
    return result


def by_address(function: tool.Json, column: int = 0) -> dict[int, int]:
    return {int(line["address"], 16): line["samples"][column]
            for line in function["instructions"] if line["samples"][column]}

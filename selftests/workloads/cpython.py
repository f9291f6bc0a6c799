#!/usr/bin/python3 -IS
# SPDX-License-Identifier: GPL-2.0-only
"""Ordinary interpreter work: calls, sorting with a key, dictionaries and formatting."""

import sys


def mix(x):
    return (x * 6364136223846793005 + 1) % 2**64


def step(x):
    values = [x := mix(x) for _ in range(12)]
    names = {f"{value:x}": value for value in sorted(values, key=lambda value: value % 1009)}
    return x ^ sum(map(len, ",".join(names).split("a")))


if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
    sys.exit("give one argument: a positive number of iterations")
state = 1
for _ in range(int(sys.argv[1])):
    state = step(state)
print(f"{state:x}")

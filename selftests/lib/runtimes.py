# SPDX-License-Identifier: GPL-2.0-only
"""Builds the programs of workloads/runtimes/, with Debian's compilers and with newer ones.

Go 1.26 and OCaml 5.3 come from conda-forge, into the lab's cache, if micromamba is on the PATH.
"""

import os
import shutil
import unittest
from functools import cache, partial
from pathlib import Path
from typing import Callable

import tool
from lab import cache as lab_cache

SOURCES = tool.SELFTESTS / "workloads/runtimes"
CACHE = lab_cache.directory()
NEWER = {"go": "go-nocgo=1.26", "ocaml": "ocaml=5.3"}


@cache
def from_conda(package: str) -> Path:
    """The prefix that a package of conda-forge is installed in."""
    def install(entry: Path) -> None:
        done = tool.run("micromamba", "create", "-qy", "-p", entry / "prefix", "-c", "conda-forge",
                        package, status=None)
        if done.returncode:
            raise unittest.SkipTest(f"cannot install {package}: {done.stderr[-200:]}")

    if not shutil.which("micromamba"):
        raise unittest.SkipTest(f"it takes micromamba to install {package}")
    return lab_cache.entry(package.replace("=", "-"), install) / "prefix"


def newer(name: str) -> Path:
    return from_conda(NEWER[name])


def compiler(name: str, is_newer: bool) -> list[object]:
    if is_newer:
        return ["micromamba", "run", "-p", newer(name.removesuffix("opt")), name]
    if not shutil.which(name):
        raise unittest.SkipTest(f"{name} is not installed")
    return [name]


def go(output: Path, is_newer: bool, cgo: bool = False, stripped: bool = False) -> None:
    tool.run(*compiler("go", is_newer)[:-1], "env", f"CGO_ENABLED={int(cgo)}", "CC=gcc",
             f"GOCACHE={CACHE / 'go-build'}", "go", "build", "-o", output,
             *(["-ldflags=-s -w"] if stripped else []), SOURCES / "goroutines.go",
             SOURCES / ("with_c.go" if cgo else "without_c.go"))


def ocaml(output: Path, is_newer: bool, source: str) -> None:
    # The compiler writes its objects beside the source.
    directory = output.with_suffix(".build")
    directory.mkdir(exist_ok=True)
    shutil.copy(SOURCES / source, directory)
    tool.run(*compiler("ocamlopt", is_newer), "-g", source, "-o", output, cwd=directory)


def boost(output: Path) -> None:
    if not os.path.exists("/usr/include/boost/context/fiber.hpp"):
        raise unittest.SkipTest("boost.context is not installed")
    tool.run("g++", "-O2", "-g", "-o", output, SOURCES / "contexts.cpp", "-lboost_context")


BUILDERS: dict[str, Callable[[Path], None]] = {
    "go-old": partial(go, is_newer=False),
    "go-old-cgo": partial(go, is_newer=False, cgo=True),
    "go-old-stripped": partial(go, is_newer=False, stripped=True),
    "go-new": partial(go, is_newer=True),
    "go-new-cgo": partial(go, is_newer=True, cgo=True),
    "go-new-stripped": partial(go, is_newer=True, stripped=True),
    "ocaml-4": partial(ocaml, is_newer=False, source="exceptions.ml"),
    "ocaml-5": partial(ocaml, is_newer=True, source="exceptions.ml"),
    "ocaml-effects": partial(ocaml, is_newer=True, source="effects.ml"),
    "ocaml-domains": partial(ocaml, is_newer=True, source="domains.ml"),
    "boost": boost,
}


def build(name: str, directory: Path) -> Path:
    """Raises unittest.SkipTest if what it takes is missing."""
    directory.mkdir(parents=True, exist_ok=True)
    BUILDERS[name](directory.resolve() / name)
    return directory.resolve() / name

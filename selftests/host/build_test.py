# SPDX-License-Identifier: GPL-2.0-only
"""The build takes the usual variables, and works on systems that are not Debian."""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

import guest
import tap
import tool

TOP = tool.SELFTESTS.parent
# A make that has started the tests must not pass its own settings on.
INHERITED = re.compile(r"MAKE.*|MFLAGS|BUILD|UNSKEW_BUILD|V|WERROR|KERNEL_SOURCE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not INHERITED.fullmatch(name)}
# One small thing of each kind that is compiled: where make runs, and the file below BUILD.
TOOL = (TOP, "user/image/ocaml_names.o")
TEST = (tool.SELFTESTS, "selftests/stepper/shadow.o")
WORKLOAD = (tool.SELFTESTS, "selftests/workloads/fibonacci")
LAB = (tool.SELFTESTS / "lab", "lab/labctl")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def link_all(sources, directory, but):
    directory.mkdir()
    for source in sources:
        if not re.fullmatch(but, source.name) and not os.path.lexists(directory / source.name):
            (directory / source.name).symlink_to(source)
    return directory


class BuildCase(unittest.TestCase):
    def setUp(self):
        # Outside the checkout, as the directory of a test is.
        self.scratch = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.build = self.scratch / "out"
        self.environment = dict(ENVIRONMENT)

    def run_here(self, *command, status=0, **variables):
        return tool.run(*command, status=status, env={**self.environment, **variables})

    def make(self, thing, *arguments, status=0, **variables):
        directory, name = thing
        place = f"OUTPUT={self.build}/lab" if thing == LAB else f"BUILD={self.build}"
        (self.build / name).unlink(missing_ok=True)
        done = self.run_here("make", "-C", directory, place, self.build / name, "CFLAGS=-O0",
                             *arguments, status=status, **variables)
        self.assertEqual((self.build / name).exists(), status == 0)
        return done


class Variables(BuildCase):
    def test_a_warning_stops_the_build_only_with_werror(self):
        (self.scratch / "new.h").write_text("#warning of a newer compiler\n")
        compiler = f"CC=cc -include {self.scratch}/new.h"
        for thing in (TOOL, TEST, WORKLOAD, LAB):
            with self.subTest(thing[1]):
                self.assertIn("of a newer compiler", self.make(thing, compiler).stderr)
                self.assertIn("-Werror", self.make(thing, compiler, status=2, WERROR="1").stderr)

    def test_ci_has_werror_for_all_that_it_runs(self):
        for name in ("bin/make", ".ci/lint", "selftests/lab/setup"):
            script(self.scratch / name, f'echo "${{0##*/}} $WERROR" >>{self.scratch}/log')
        script(self.scratch / "selftests/install-packages", "")
        self.run_here(shutil.copy(TOP / ".ci/run", self.scratch / ".ci"),
                      PATH=f"{self.scratch}/bin:{os.environ['PATH']}")
        self.assertEqual(set((self.scratch / "log").read_text().splitlines()),
                         {"make 1", "lint 1", "setup 1"})

    def test_commands_are_shown_only_with_v(self):
        for thing in (TOOL, TEST, WORKLOAD):
            self.assertNotIn("-Wall", self.make(thing).stdout)
            self.assertIn("-Wall", self.make(thing, "V=1").stdout)
        self.assertIn("  CC      user/image/ocaml_names.c\n", self.make(TOOL).stdout)
        self.assertEqual(self.make(TOOL, "-s").stdout, "")

    def test_the_given_pkg_config_is_asked(self):
        other = script(self.scratch / "other", 'echo "-Dasked_for${1#-}"')
        for directory, target in ((TOP, "all"), (tool.SELFTESTS, "all"), (LAB[0], "all")):
            text = self.run_here("make", "-nC", directory, target, "QEMU_INCLUDE=.",
                                 PKG_CONFIG=str(other), UNSKEW_BUILD=str(self.build)).stdout
            self.assertIn("-Dasked_for-cflags", text)
            self.assertNotIn("glib", text)

    def test_nothing_goes_outside_build(self):
        text = self.run_here("make", "-nC", tool.SELFTESTS, f"BUILD={self.build}").stdout
        outputs = re.findall(r" (?:-o|qcs) (\S+)", text)
        for name in ("unskew", "libunskew.a", "selftests/stepper/stepper"):
            self.assertIn(str(self.build / name), outputs)
        self.assertEqual([path for path in outputs if not path.startswith(f"{self.build}/")], [])

    def test_a_relative_build_is_one_place_from_each_directory(self):
        for directory in (TOP, tool.SELFTESTS, tool.SELFTESTS / "fuzz"):
            done = self.run_here("make", "-sC", directory, "BUILD=out/side",
                                 "--eval=where:; @echo $$UNSKEW_BUILD", "where")
            self.assertEqual(done.stdout, f"{TOP}/out/side\n")

    def test_the_tests_run_what_is_in_build(self):
        script(self.build / "selftests/unit/usk_test", "echo 1..1; echo ok 1 $(unskew)")
        script(self.build / "unskew", "echo the other build")
        done = self.run_here(tool.SELFTESTS / "run-tests", "--verbose", "unit/usk_test",
                             UNSKEW_BUILD=str(self.build))
        self.assertIn("ok 1 the other build", done.stdout)

    def test_a_build_that_holds_the_sources_is_refused(self):
        for directory in (".", "..", "/", TOP):
            done = self.run_here("make", "-nC", TOP, f"BUILD={directory}", status=2)
            self.assertIn("holds the sources", done.stderr)


class OtherSystems(BuildCase):
    def hide_dpkg(self):
        programs = (program for directory in os.get_exec_path()
                    for program in Path(directory).glob("*"))
        self.environment["PATH"] = str(link_all(programs, self.scratch / "bin", r"(dpkg|apt)\b.*"))
        self.environment["UNSKEW_CACHE"] = str(self.scratch / "cache")

    def test_the_demangler_is_found_without_a_folder_of_its_own(self):
        system = Path("/usr/include")
        flat = link_all([*system.glob("*"), *system.glob("libiberty/*")], self.scratch / "include",
                        "libiberty")
        own = tool.run("cc", "-print-file-name=include").stdout.strip()
        thing = (TOP, "user/image/function.o")
        self.make(thing, f"CPPFLAGS=-nostdinc -isystem {own} -isystem {flat} "
                  f"-isystem {flat}/x86_64-linux-gnu", "CC=cc")
        self.assertIn("cplus_demangle", tool.run("nm", "-u", self.build / thing[1]).stdout)

    def test_without_dpkg_all_but_the_harnesss_tests_are_built(self):
        self.hide_dpkg()
        self.assertIn("not Debian", self.run_here(tool.SELFTESTS / "install-packages").stderr)
        for thing in (TOOL, TEST, WORKLOAD):
            self.make(thing)
        text = self.run_here("make", "-nC", tool.SELFTESTS, f"BUILD={self.build}").stdout
        self.assertIn("stepper/stepper.c", text)
        self.assertNotRegex(text, r"_test\.c|lab/setup")

    def test_without_dpkg_host_tests_run_and_the_others_say_why_not(self):
        self.hide_dpkg()
        self.build.mkdir()
        text = self.run_here(tool.SELFTESTS / "run-tests", "host/results_test", "unit/usk_test",
                             "truth/cases_test", "kmod@6.12/zen4",
                             UNSKEW_BUILD=str(self.build)).stdout
        self.assertRegex(text, r"\n[1-9]\d* passed, 0 failed, 3 skipped\n")
        for name, reason in (("truth/cases_test", "no apt-get or dpkg-deb"),
                             ("kmod@6.12/zen4", "no apt-get or dpkg-deb"),
                             ("unit/usk_test", "KERNEL_SOURCE")):
            self.assertRegex(text, f"skipped: {name}: .*{reason}")

    def test_without_dpkg_the_lab_says_what_it_needs(self):
        self.hide_dpkg()
        done = self.run_here(tool.SELFTESTS / "lab/run", "--", "true", status=125)
        self.assertIn("no apt-get or dpkg-deb; run it on Debian", done.stderr)

    def test_the_harness_is_that_of_the_given_tree(self):
        self.hide_dpkg()
        thing, tree = (tool.SELFTESTS, "selftests/unit/record_fit_test.o"), self.scratch / "linux"
        self.assertIn("set KERNEL_SOURCE to a whole kernel tree",
                      self.make(thing, f"KERNEL_SOURCE={tree}", status=2).stderr)
        (tree / "tools/testing/selftests").mkdir(parents=True)
        (tree / "tools/testing/selftests/kselftest_harness.h").write_text("#error of this tree\n")
        self.assertIn("#error of this tree",
                      self.make(thing, f"KERNEL_SOURCE={tree}", status=2).stderr)


class Kselftest(unittest.TestCase):
    @guest.needs_lab
    def test_the_kernel_on_which_the_tests_pass_has_all_of_config(self):
        headers = Path(tool.run(tool.SELFTESTS / "lab/setup", "6.12").stdout.strip())
        wanted = set(re.findall(r"(?m)^CONFIG_.*", (tool.SELFTESTS / "config").read_text()))
        self.assertIn("CONFIG_PERF_EVENTS=y", wanted)
        self.assertEqual(wanted - set((headers / ".config").read_text().splitlines()), set())


tap.main()

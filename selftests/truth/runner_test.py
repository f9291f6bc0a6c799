# SPDX-License-Identifier: GPL-2.0-only
"""The guest runner: what it passes on, and each way in which it must fail."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import tap

LAB = Path(__file__).resolve().parents[1] / "lab"
LAB_FAILED = 125
WARN = "echo '<4>WARNING: CPU: 0 PID: 1 at provoked' >/dev/kmsg"


class Runner(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(suffix=" a,b")
        self.addCleanup(scratch.cleanup)
        self.directory = Path(scratch.name)

    def run_lab(self, script, *options):
        return subprocess.run([LAB / "run", "--no-module", "--no-build", "--quick", *options, "--",
                               "sh", "-c", script], cwd=self.directory, text=True,
                              capture_output=True)

    def assert_fails(self, done, status, message):
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(message, done.stderr)

    def test_output_files_and_status_are_the_commands(self):
        done = self.run_lab(f"""
            echo "$UNSKEW_LABEL" "$GIVEN"; echo oops >/dev/stderr; echo made >file
            grep -c ' /usr 9p ro' /proc/mounts; ls /sys/bus/event_source/devices >pmus
            {WARN}; sleep 1000 & exit 7
        """, "--cpu", "none", "--env", "GIVEN=it's", "--allow-warning", "at provoked",
                            "--append", "marker=1", "--console", "log")
        self.assertEqual((done.returncode, done.stderr), (7, "oops\n"))
        self.assertRegex(done.stdout, r"\Alab.* it's\n1\n\Z")
        self.assertEqual((self.directory / "file").read_text(), "made\n")
        self.assertNotIn("cpu", (self.directory / "pmus").read_text().split())
        self.assertIn("marker=1", (self.directory / "log").read_text())

    def test_a_warning_fails_the_run(self):
        self.assert_fails(self.run_lab(WARN, "--allow-warning", "another"), LAB_FAILED, "provoked")

    def test_a_guest_that_stops_early_fails_the_run(self):
        self.assert_fails(self.run_lab("/lab/busybox poweroff -f"), LAB_FAILED, "stopped before")

    def test_a_hang_fails_the_run(self):
        self.assert_fails(self.run_lab("sleep 1000", "--timeout", "2"), LAB_FAILED, "hung")

    def test_bad_options_are_named(self):
        for options in (["--window", "9:1"], ["--window", "5"], ["--smp", "0"], ["--cpu", "k8"],
                        ["--seed", "x"], ["--allow-warning", "("], ["--share", "missing"],
                        ["--truth", "file", "--cpu", "none"]):
            with self.subTest(options):
                done = self.run_lab("true", *options)
                self.assertEqual(done.returncode, 2)
                self.assertIn(options[0], done.stderr.splitlines()[-1])

    def test_an_unfit_kernel_is_explained(self):
        self.assert_fails(self.run_lab("true", "--kernel", "5.4"), LAB_FAILED, "no .config")
        (self.directory / ".config").write_text("CONFIG_X86_64=y\nCONFIG_9P_FS=m\n")
        done = self.run_lab("true", "--kernel", ".")
        self.assert_fails(done, LAB_FAILED, "CONFIG_PERF_EVENTS=y")
        self.assertNotIn("9P_FS", done.stderr)

    def test_clang_is_refused_for_a_kernel_that_would_ignore_it(self):
        done = subprocess.run([LAB / "build-module", "6.1", "LLVM=1"], text=True,
                              capture_output=True)
        self.assert_fails(done, 2, "built with clang")

    def test_an_unknown_plugin_api_is_refused(self):
        include = subprocess.check_output([LAB / "setup", "qemu-include"], text=True).strip()
        header = Path(include, "qemu-plugin.h").read_text()
        with tempfile.TemporaryDirectory() as other:
            Path(other, "qemu-plugin.h").write_text(
                re.sub(r"(#define QEMU_PLUGIN_VERSION) \d+", r"\1 99", header))
            done = subprocess.run(["make", "-C", LAB, f"OUTPUT={other}", f"QEMU_INCLUDE={other}"],
                                  text=True, capture_output=True)
        self.assert_fails(done, 2, "unknown QEMU plugin API")


tap.main()

# SPDX-License-Identifier: GPL-2.0-only
"""The pager, and what Ctrl-C or an error leaves of a file that was there."""

import os
import pty
import signal
import subprocess
import time
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData, record

CAPTURE = tool.SELFTESTS / "formats/version-1.usk"


def on_terminal(*arguments, **environment):
    """Returns what was shown, and the exit status."""
    master, slave = pty.openpty()
    with subprocess.Popen([tool.UNSKEW, *map(str, arguments)], stdout=slave, stderr=slave,
                          env={"PATH": os.environ["PATH"], **environment}) as process:
        os.close(slave)
        shown = b""
        try:
            while more := os.read(master, 65536):
                shown += more
        except OSError:
            pass
    os.close(master)
    return shown.decode().replace("\r\n", "\n"), process.returncode


class Pager(unittest.TestCase):
    MARK = "sed 's/^/paged /'"

    def test_long_output_goes_through_it_on_a_terminal(self):
        for command in ("script", "report", "annotate", "compare", "check"):
            plain = tool.unskew(command, "-q", "-i", CAPTURE, env={"PAGER": self.MARK}).stdout
            self.assertTrue(plain)
            self.assertNotIn("paged", plain)
            self.assertEqual(on_terminal(command, "-q", "-i", CAPTURE, PAGER=self.MARK),
                             ("".join(f"paged {line}" for line in plain.splitlines(True)), 0))

    def test_the_warnings_head_the_paged_report(self):
        shown, _ = on_terminal("report", "-i", CAPTURE, "-S", "absent", PAGER=self.MARK)
        self.assertRegex(shown, r"\Apaged unskew: warning: --symbols")

    def test_which_one_is_taken(self):
        plain = tool.unskew("report", "-i", CAPTURE).stdout
        for environment in ({"UNSKEW_PAGER": "", "PAGER": self.MARK}, {"PATH": "/absent"},
                            {"PERF_PAGER": "cat", "PAGER": self.MARK}):
            self.assertEqual(on_terminal("report", "-i", CAPTURE, **environment), (plain, 0))
        self.assertEqual(on_terminal("report", "-i", CAPTURE, PAGER="echo $LESS; cat >/dev/null"),
                         ("FRSX\n", 0))
        self.assertIn(plain, on_terminal("report", "-i", CAPTURE, PAGER="absent-pager")[0])

    def test_the_command_waits_for_a_pager_that_stops_reading(self):
        subprocess.run([tool.UNSKEW, "script", "-i", CAPTURE, "--itrace=i1"], check=False,
                       stdout=pty.openpty()[1], env={"PAGER": "exec <&-; /bin/sleep 0.2; >done"})
        self.assertTrue(Path("done").exists())


class OldFiles(unittest.TestCase):
    COMMANDS = (("export", "--to", "folded", "-o"), ("export", "--to", "perf", "-o"),
                ("report", "--html"))

    def setUp(self):
        self.directory = Path(self.id())
        self.directory.mkdir()
        self.old = self.directory / "result"
        self.old.write_text("old")

    def assert_untouched(self):
        self.assertEqual(list(self.directory.iterdir()), [self.old])
        self.assertEqual(self.old.read_text(), "old")

    def test_a_signal_leaves_it_as_it_was(self):
        data = PerfData()
        for _ in range(3000):
            data.sample(0x1000)
        for command in self.COMMANDS:
            for number in (signal.SIGINT, signal.SIGTERM):
                with subprocess.Popen([tool.UNSKEW, *command, self.old, "-i", "-"],
                                      stdin=subprocess.PIPE, preexec_fn=lambda: signal.signal(
                                          signal.SIGINT, signal.SIG_DFL)) as process:
                    process.stdin.write(data.as_pipe())
                    process.stdin.flush()
                    while len(list(self.directory.iterdir())) < 2 and self.old.stat().st_size == 3:
                        time.sleep(0.01)
                    process.send_signal(number)
                    self.assertEqual(process.wait(), -number)
                self.assert_untouched()

    def test_so_does_an_error(self):
        data = PerfData()
        data.sample(0x1000)
        data.records.append(record(71, (1 << 40).to_bytes(40, "little")))
        for command in self.COMMANDS:
            done = subprocess.run([tool.UNSKEW, *command, self.old, "-i", "-"], check=False,
                                  input=data.as_pipe(), capture_output=True)
            self.assertEqual((done.returncode, b"past the limit" in done.stderr), (1, True))
            self.assert_untouched()

    def test_a_whole_result_keeps_the_mode_and_the_link(self):
        self.old.chmod(0o640)
        (self.directory / "link").symlink_to("result")
        tool.unskew("export", "--to", "folded", "-i", CAPTURE, "-o", self.directory / "link")
        self.assertEqual(self.old.read_text(),
                         tool.unskew("export", "--to", "folded", "-i", CAPTURE).stdout)
        self.assertEqual((self.old.stat().st_mode & 0o777, len(list(self.directory.iterdir()))),
                         (0o640, 2))


tap.main()

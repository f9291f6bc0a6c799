# SPDX-License-Identifier: GPL-2.0-only
"""Options, help, exit status and failed writes, and the man pages and completion that follow."""

import json
import os
import re
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

import tap
import tool
from perf_data import PerfData

TOP = tool.SELFTESTS.parent
COMMANDS = re.findall(r"(?m)^  (\w+) ", tool.unskew("--help").stdout)
HELP = {command: tool.unskew(command, "--help").stdout for command in COMMANDS}
BASH = shutil.which("bash")
# No command can be found, so nothing is recorded even where the module is loaded.
NO_PROGRAMS = {"PATH": str(Path("bin").resolve())}


def setUpModule():
    for name in ("unskew.usk", "old.usk", "new.usk", "old/1.usk", "new/1.usk"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(tool.SELFTESTS / "formats/version-1.usk", name)
    Path("bin").mkdir()
    Path("bin/unskew").symlink_to(tool.UNSKEW)
    data = PerfData()
    data.sample(0x1000)
    data.write()
    Path("truth.jsonl").write_text("".join(json.dumps({
        "cpu": 0, "pebs": sample["pebs"], "pmi": sample["pmi"],
        "event": {"ip": sample["ip"], "stack": [frame["ip"] for frame in sample["stack"]]}}) + "\n"
        for sample in tool.samples("unskew.usk")))


def options(command):
    return re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", HELP[command])


def unskew(line, **more):
    return tool.run(BASH, "-c", f"unskew {line}", env=NO_PROGRAMS, **more)


class Help(unittest.TestCase):
    def test_each_command_has_examples_that_work_as_written(self):
        self.assertEqual(len(COMMANDS), 8)
        for command in COMMANDS:
            examples = HELP[command].split("\nExamples:\n")[1].splitlines()
            self.assertTrue(examples)
            for example in examples:
                with self.subTest(example):
                    line = re.match(rf"  (?:sudo )?unskew ({command}[^|&]*)", example)[1]
                    done = unskew(line, status=None)
                    if " -- " in line:
                        self.assertEqual(done.returncode, 1)
                        self.assertRegex(done.stderr, "cannot run|PMU|precise")
                    elif command == "doctor":
                        self.assertRegex(done.stdout, r"(?m)^module ")
                    else:
                        self.assertEqual(done.returncode, 0, done.stderr)

    def test_other_ways_to_ask(self):
        for line in ("help compare", "compare -h", "compare -c 5 --help -- true"):
            self.assertEqual(unskew(line).stdout, HELP["compare"])
        for line in ("record --user-regs '?'", "compare --user-regs=? -- true"):
            self.assertEqual(len(unskew(line).stdout.split()), 18)

    def test_the_man_pages_have_every_command_and_option(self):
        tool.run(TOP / ".packaging/command-pages", tool.UNSKEW, ".")
        overview = (TOP / "Documentation/man/unskew.1").read_text().split(".SH VERDICTS")[0]
        self.assertEqual(re.findall(r"unskew\\-(\w+) \(1\)", overview), COMMANDS)
        for command in COMMANDS:
            page = Path(f"unskew-{command}.1").read_text().replace("\\-", "-").replace("\\&", "")
            self.assertIn(HELP[command], page)


class Completion(unittest.TestCase):
    def offers(self, *words):
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                  '_unskew "$1" "${COMP_WORDS[-1]#=}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
        return tool.run(BASH, "-c", script, TOP / ".packaging/completion.bash", tool.UNSKEW,
                        *words).stdout.split()

    def test_commands_and_options(self):
        self.assertEqual(self.offers(""), COMMANDS)
        self.assertEqual(self.offers("help", "rec"), ["record"])
        for command in COMMANDS:
            self.assertIn("--help", options(command))
            self.assertEqual(self.offers(command, "--"), options(command))

    def test_choices_are_those_that_the_option_takes(self):
        for command, option in (("script", "--stacks"), ("export", "--to"), ("record", "--lbr"),
                                ("record", "--pt-timing"), ("record", "--pt")):
            refusal = unskew(f"{command} {option}=x", status=2).stderr
            choices = refusal.split("choose from ")[1].strip().split(", ")
            self.assertEqual(self.offers(command, option, "="), choices)
            self.assertEqual(self.offers(command, option, "=", choices[1]), [choices[1]])
            self.assertEqual(self.offers(command, option, ""), [] if option == "--pt" else choices)


class Options(unittest.TestCase):
    def test_spellings_that_mean_the_same(self):
        for usual, *others in (
                ("script -q -i old.usk", "script -qiold.usk", "script --input=old.usk --qui",
                 "script --inline --no-inline --stacks $' Best\\r' -i - <old.usk"),
                ("script --sample 16", "script --sample=0x10", "script --sample ' 016 '"),
                ("script --itrace=i100", "script --itrace ' I100ig'"),
                ("export --to folded", "export --to FOLDED -o -"),
                ("report --percent-limit 10", "report --percent-limit '10.0 %'"),
                ("compare --json old.usk vs new.usk", "compare old.usk VS new.usk --json")):
            expected = unskew(usual).stdout
            self.assertTrue(expected)
            for line in others:
                self.assertEqual(unskew(line).stdout, expected, line)

    def test_recordings_that_are_understood(self):
        for line in ("record -F99 -qa -m 8M -m ,1M --pt -e cpu-clock absent -x",
                     "record -F MAX --lbr=Call_Stack -C 0 -C '0 - 0' -e cpu-clock absent",
                     "compare -qr3 --no-inline --levels '0-1 1' -c9 -e CPU-CLOCK:U -- absent"):
            self.assertIn("cannot run 'absent'", unskew(line, status=1).stderr)

    def test_each_mistake_is_wrong_usage_with_its_cure(self):
        for line, words in (
                ("scripts", "not a command"), ("help scripts", "not a command"),
                ("doctor now", "without it"), ("script -- old.usk", "with -i"),
                ("script -i", "needs a value"), ("script --json=yes", "no option"),
                ("script -i old.usk -i new.usk", "twice"), ("script --sample -1", "from 1"),
                ("script --itrace=i10us", "instructions"), ("script --itrace=i0", "instructions"),
                ("report --percent-limit nan", "percentage"),
                ("report --html x --children", "for the table"),
                ("report --html unskew.usk", "the capture itself"),
                ("export --to timeline --count", "for folded"),
                ("record", "nothing to record"), ("record -e a, x", "no name"),
                ("record --call-graph=fp,8 x", "only dwarf"),
                ("record -c 1M x", "plain digits"), ("record -c 1 -F 1 x", "one of them"),
                ("record -C 3-1", "backwards"), ("record -C '1 -2'", "lacks an end"),
                ("record -p 1,,2", "empty item"), ("record -p 4294967297", "to 2147483647"),
                ("record -m , x", "missing"), ("record --stack-size 2M x", "1024k"),
                ("record --pt-kernel x", "add --pt"),
                ("record --pt --pt-kernel --pt-timing tsc x", "use --pt-timing mtc"),
                ("record --pt snapshot -- x", "--pt=snapshot"),
                ("compare -i old.usk new.usk", "exclude each other"),
                ("compare old.usk -- x", "exclude each other"), ("compare --", "nothing to run"),
                ("compare -c 5 old.usk", "for recording"), ("compare --levels '' -- x", "empty"),
                ("compare old.usk vs vs new.usk", "both sides")):
            with self.subTest(line):
                done = unskew(line, status=2)
                self.assertRegex(done.stderr, r"\Aunskew: .*; .*\n\Z")
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_a_label_stays_text(self):
        done = tool.unskew("doctor", status=None, env={"UNSKEW_LABEL": "a\n\x1b[31m"})
        self.assertRegex(done.stdout, r"(?m)^label +a\\x0a\\x1b\[31m$")


class FailedWrites(unittest.TestCase):
    PRINTING = ("--help", "--version", "script --help", "record --user-regs '?'", "doctor",
                "script", "script --json --raw", "script --sample 1 --explain", "report",
                "report --html -", "export --to folded", "export --to timeline", "compare",
                "compare --html -", "check", "check --ktap", "check --json",
                "annotate -q", "check --truth truth.jsonl", "check --binary bin/unskew")

    def test_a_full_disk(self):
        for line in (*(f"{line} >/dev/full" for line in (*self.PRINTING, "export --to perf")),
                     *(f"export --to {to} -o /dev/full" for to in ("folded", "perf", "timeline")),
                     "report --html /dev/full", "compare --html /dev/full"):
            self.assertRegex(unskew(line, status=1).stderr,
                             r"\Aunskew: cannot write .*: No space left on device; .*\n\Z", line)

    def into_closed_pipe(self, script):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "wb") as pipe:
            return subprocess.run([BASH, "-c", script], env=NO_PROGRAMS, stdout=pipe,
                                  stderr=subprocess.PIPE, text=True, check=False)

    def test_a_closed_pipe_ends_it_quietly_as_it_does_any_filter(self):
        done = self.into_closed_pipe("exec unskew script")
        self.assertEqual((done.returncode, done.stderr), (-signal.SIGPIPE, ""))

    def test_a_closed_pipe_is_named_where_its_signal_is_ignored(self):
        for line in self.PRINTING:
            done = self.into_closed_pipe(f"trap '' PIPE; unskew {line}")
            self.assertEqual(done.returncode, 1, line)
            self.assertRegex(done.stderr, r"\Aunskew: cannot write .*: Broken pipe; .*\n\Z", line)


tap.main()

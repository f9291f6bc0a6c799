# SPDX-License-Identifier: GPL-2.0-only
"""JIT code in the lab. Its files are in the guest's /tmp, and are gone when the test decodes."""

import itertools
import json
import shlex

import tap
import tool
from scoring import Boot, ScoredCase

PACE = "-e cycles:upp -c 10007"
GATE = "/dev/shm/gate"
# The program is found from the current directory, since a new /tmp may hide its path.
CONTAINED = (f"env GATE={GATE} unshare --mount --pid --fork "
             "sh -c 'mount -t tmpfs none /tmp; ./jit {} 100000; :'")
FOREIGN_MAPS = """echo 0 ffffffffffff secret >/tmp/secret
for make in 'ln -s /tmp/secret' 'ln /tmp/secret' mkfifo 'cp -p /tmp/stale'; do
    sh -c "$make /tmp/perf-\\$$.map; exec ./jit none 30000"
done"""
boot = Boot("guest", "--quick")


def open_gate_when_recorder_has(name):
    boot.shell(f"(until ls -l /proc/$(pidof unskew)/fd | grep -q {name}; do sleep 0.1; done; "
               f"echo >{GATE}) 2>/dev/null &")


def start_until_gate(command):
    """Sets $pid to the pid that the JIT has outside its namespace."""
    boot.shell(f"{command} & until pid=$(pidof jit) && grep -q jit- /proc/$pid/maps; do "
               "sleep 0.1; done")


def setUpModule():
    boot.shell(f"cp {tool.WORKLOADS}/jit .; mkfifo {GATE}")
    for mode in ("none", "map", "dump", "fork"):
        boot.record(mode, f"{PACE} --fp -- ./jit {mode} 100000")
    boot.record("trace", f"{PACE} --pt -- ./jit dump 20000")
    boot.record("trace by map", f"{PACE} --pt --fp -- ./jit map 20000")
    open_gate_when_recorder_has("/mem")
    boot.record("contained", f"{PACE} --fp -- {CONTAINED.format('map')}")
    start_until_gate(CONTAINED.format("dump"))
    open_gate_when_recorder_has("jit-")
    boot.record("attached", f"{PACE} -p $pid")
    boot.shell("wait")
    start_until_gate(CONTAINED.format("dump"))
    boot.record("all", f"-e cycles:upp -c 50021 -a -- sh -c 'echo >{GATE}; "
                "while pidof jit; do sleep 0.3; done'")
    boot.shell("echo 0 ffffffffffff stale >/tmp/stale; touch -d 2001-01-01 /tmp/stale")
    boot.record("foreign maps", f"{PACE} -- sh -c {shlex.quote(FOREIGN_MAPS)}")
    boot.run()


def in_jit(name):
    return [sample for sample in boot[name].samples if sample["stack"][0]["dso"] == "//anon"]


def inner_functions(samples):
    """The callees of "outer", in the order in which they ran."""
    return [name for name, _ in itertools.groupby(
        tool.symbols(sample)[0] for sample in samples if tool.symbols(sample)[0] != "outer")]


def warnings(name, *options):
    return tool.unskew("report", "-i", boot[name].capture, *options).stderr


class Jit(ScoredCase):
    def assert_called_from_main(self, samples):
        self.assertGreater(len(samples), 30)
        for sample in samples:
            names = tool.symbols(sample)
            self.assertEqual(names[names.index("outer") + 1], "main", sample)

    def test_a_map_names_the_code_and_its_later_line_wins(self):
        self.assert_right(boot["map"], 100)
        self.assert_called_from_main(in_jit("map"))
        self.assertEqual(inner_functions(in_jit("map")), ["second"])
        self.assertRegex(warnings("map"), r"^[^\n]*the map has no times[^\n]*\n$")
        self.assertNotIn("exact", {sample["verdict"] for sample in in_jit("map")})

    def test_a_jitdump_has_times_and_tables(self):
        self.assert_right(boot["dump"], 100)
        self.assertEqual(inner_functions(in_jit("dump")), ["first", "second"])
        self.assertEqual({(sample["verdict"], sample["end"]) for sample in in_jit("dump")},
                         {("exact", "root")})
        self.assertEqual(warnings("dump"), "")

    def test_a_forked_child_has_its_own_map(self):
        self.assert_right(boot["fork"], 100)
        samples = in_jit("fork")
        self.assertEqual([inner_functions(sample for sample in samples if sample["pid"] == pid)
                          for pid in sorted({sample["pid"] for sample in samples})],
                         [["first"], ["second"]])

    def test_unnamed_code_is_unwound_and_summed_up_once(self):
        self.assert_right(boot["none"], 100)
        self.assertRegex(warnings("none"), rf"^[^\n]* {len(in_jit('none'))} samples \(.*\) have "
                         r"JIT code without a name; .*--perf-prof[^\n]*\n$")

    def test_the_trace_is_followed_through_code_that_is_replaced(self):
        capture = boot["trace"].capture
        self.assertEqual(warnings("trace"), "")
        made = [sample for sample in tool.samples(capture, "--itrace=i97")
                if sample.get("synthesized") and sample["stack"][0]["dso"] == "//anon"]
        self.assertEqual(inner_functions(made), ["first", "second"])
        self.assert_called_from_main(made)
        self.assertEqual({(sample["verdict"], sample["end"]) for sample in made},
                         {("exact", "root")})

    def test_the_trace_is_not_followed_through_copies_from_memory(self):
        self.assert_right(boot["trace by map"], 100)
        self.assertIn("cannot be followed through JIT code", warnings("trace by map"))

    def test_code_in_a_container_is_named_with_each_kind_of_target(self):
        for name in ("contained", "attached", "all"):
            self.assertEqual(inner_functions(in_jit(name))[-1], "second", name)
            for sample in in_jit(name):
                self.assertIn("outer", tool.symbols(sample)[:2], name)

    def test_links_fifos_and_stale_maps_are_not_stored(self):
        samples = in_jit("foreign maps")
        self.assertEqual(len({sample["pid"] for sample in samples}), 4)
        self.assertEqual({tool.symbols(sample)[0] for sample in samples}, {None})

    def test_a_pipe_lacks_the_files_and_says_so(self):
        with boot["map"].capture.open("rb") as capture:
            done = tool.run("sh", "-c", f"cat | {tool.UNSKEW} script --json -i -", stdin=capture)
        self.assertIn("cannot be read from a pipe", done.stderr)
        self.assertEqual([[frame["ip"] for frame in json.loads(line)["stack"]]
                          for line in done.stdout.splitlines()],
                         [[frame["ip"] for frame in sample["stack"]]
                          for sample in boot["map"].samples])


tap.main()

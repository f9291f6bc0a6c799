# SPDX-License-Identifier: GPL-2.0-only
"""Stacks that switch: Go, OCaml, boost.context, a signal stack and musl's threads."""

import json
import re
import unittest
from collections import Counter
from pathlib import Path

import runtimes
import tap
import tool
import trace_truth
from scoring import Boot, ScoredCase, allowed_misses

PROGRAMS = Path("programs").resolve()
EVENT = "-e cycles:upp -c 5003"
ROUNDS = {"go-old-cgo": 120, "go-new-stripped": 120, "ocaml-4": 600, "ocaml-effects": 600,
          "ocaml-domains": 600, "boost": 1000}
boot = Boot("runtimes", "--quick", "--smp", "2", "--trace-truth", "trace-truth",
            "--share", str(PROGRAMS))
missing = {}

GO_CALLERS = {
    "leafProduce": r"produce main\.\w+ goexit",
    "leafConsume": r"consume main\.\w+ goexit",
    "leafGrown": r"(grow ){41}short main\.\w+ goexit",
    "leafRecovered": r"short main\.\w+ goexit",
    "leafPreempted": r"main main goexit",
}
FROM_C = r"caml_program caml_start_program caml_startup_common .* _start"
SCHEDULED = rf"caml_runstack schedule entry {FROM_C}"
# What the sources say of the callers of each leaf, with the names of packages and modules left out.
CALLERS = {
    "go-old-cgo": {**GO_CALLERS, "leafCalledBack": r"(.*cgocallback .*)?through_c \w+ asmcgocall "
                   r"cgocall _Cfunc_through_c foreign short main\.\w+ goexit"},
    "go-new-stripped": GO_CALLERS,
    "ocaml-4": {"leaf_caught": f"catch step entry {FROM_C}",
                "leaf_failed": f"parse step entry {FROM_C}",
                "leaf_nested": f"nest nest nest step entry {FROM_C}"},
    "ocaml-effects": {"leaf_plain": f"plain fun {SCHEDULED}",
                      "leaf_inner": f"inner caml_runstack nested fun {SCHEDULED}",
                      "leaf_handler": f"fun nested fun {SCHEDULED}"},
    "boost": {"leaf_left": r"left .*fiber_entry.* make_fcontext",
              "leaf_right": r"right .*fiber_entry.* make_fcontext",
              "leaf_main": "main .* _start"},
}


def setUpModule():
    commands = {}
    for name, rounds in ROUNDS.items():
        try:
            commands[name] = f"{runtimes.build(name, PROGRAMS)} {rounds}"
            boot.record(name, f"{EVENT} --fp --pt -- {commands[name]}")
        except unittest.SkipTest as reason:
            missing[name] = str(reason)
    for name, options in {"no option": "", "fp": "--fp", "lbr": "--lbr call-stack"}.items():
        if name != "lbr":
            boot.record(f"signals {name}",
                        f"-e cycles:upp -c 1009 {options} -- {tool.WORKLOADS}/signal_stack-fp 40")
        if "go-old-cgo" in commands:
            boot.record(f"go {name}", f"{EVENT} {options} -- {commands['go-old-cgo']}")
    if "ocaml-effects" in commands:
        boot.record("alike", f"{EVENT} --pt -- {commands['ocaml-effects']} alike")
    tool.run("musl-gcc", "-O2", "-D_GNU_SOURCE", "-static", "-o", PROGRAMS / "musl",
             tool.SELFTESTS / "workloads/threads.c")
    boot.record("musl", f"-e cycles:upp -c 1009 -- {PROGRAMS}/musl 3000")
    boot.shell("labctl window 1:200")
    for name in ("ocaml-effects", "boost"):
        if name in commands:
            boot.record(f"{name} window", f"-e instructions:upp -c 2003 --pt -- {commands[name]}")
    boot.run()


def recorded(name, program=None):
    if (program or name) in missing:
        raise unittest.SkipTest(missing[program or name])
    return boot[name]


def short(symbol):
    return re.sub(r"^(main|runtime|Exceptions|Effects)\.|_\d+$", "", str(symbol))


def synthesized(recording):
    done = tool.unskew("check", "-q", "--json", "-i", recording.capture, "--truth", recording.truth,
                       "--itrace=i499", "--trace-truth", boot.directory / "trace-truth")
    return json.loads(done.stdout)["methods"]["synthesized"]


class WithTrace:
    name = ""

    def test_samples_are_right_to_the_root(self):
        self.assert_right(recorded(self.name), 99)

    def test_synthesized_samples_are_right_to_the_root(self):
        score = synthesized(recorded(self.name))
        tap.note(f"{self.name}: {score['right']} of {score['samples']} synthesized are right")
        self.assertGreater(score["samples"], 3000)
        self.assertEqual(score["exact_wrong"], 0)
        self.assertLessEqual(score["samples"] - score["right"],
                             allowed_misses(score["samples"], 99))


class WithLeaves(WithTrace):
    def test_the_truth_has_the_callers_that_follow_from_the_leaf(self):
        recording = recorded(self.name)
        names = {frame["ip"]: short(frame["symbol"]) for sample in recording.samples
                 for frame in sample["stack"]}
        seen = set()
        for event in (json.loads(line)["event"] for line in recording.truth.open()):
            if event and names.get(event["ip"]) in CALLERS[self.name]:
                leaf, *callers = (names.get(address, address) for address in event["stack"])
                self.assertRegex(" ".join(callers), f"^{CALLERS[self.name][leaf]}$")
                self.assertNotIn("partial", event)
                seen.add(leaf)
        self.assertEqual(seen, set(CALLERS[self.name]))


class OldGoWithC(WithLeaves, ScoredCase):
    name = "go-old-cgo"


class NewGoStripped(WithLeaves, ScoredCase):
    name = "go-new-stripped"


class OCamlExceptions(WithLeaves, ScoredCase):
    name = "ocaml-4"


class OCamlEffects(WithLeaves, ScoredCase):
    name = "ocaml-effects"


class OCamlDomains(WithTrace, ScoredCase):
    name = "ocaml-domains"


class Boost(WithLeaves, ScoredCase):
    name = "boost"


class Limits(ScoredCase):
    def test_a_window_is_undone_across_switches(self):
        for name in ("boost", "ocaml-effects"):
            self.assert_right(recorded(f"{name} window", name), 98)

    def test_stacks_that_the_trace_cannot_tell_apart_end_early(self):
        recording = recorded("alike", "ocaml-effects")
        score = synthesized(recording)
        self.assertEqual((score["wrong"], recording.method()["wrong"]), (0, 0))
        self.assertGreater(score["short"], 0)

    def test_the_frames_of_a_resumed_stack_are_in_doubt(self):
        made = trace_truth.synthesized(recorded("boost").capture, "--itrace=i499")
        judged = Counter((sample["verdict"], *sample.get("doubts", ())) for sample in made
                         if tool.symbols(sample)[0] == "leaf_left")
        # A fiber is proved only in the turns in which it starts or ends, or a sample strikes.
        self.assertLessEqual(set(judged), {("checked", "resumed-stack"), ("exact",)})
        self.assertGreater(judged["checked", "resumed-stack"], judged.total() / 2)


class WithoutTrace(ScoredCase):
    def ends_inside(self, recording, function):
        ends = Counter(sample["end"] for sample in recording.inside(function))
        self.assertGreater(ends.total(), 5)
        return ends

    def test_a_stack_ends_at_the_switch_and_the_cure_is_named(self):
        for name, function in (("signals", "on_alternate_stack"), ("go", "leaf_in_c")):
            recording = recorded(f"{name} no option", name == "go" and "go-old-cgo")
            self.assert_honest(recording)
            self.assertEqual(recording.method()["wrong"], 0)
            self.assertEqual(set(self.ends_inside(recording, function)), {"stack-switch"})
            self.assertRegex(tool.unskew("report", "-i", recording.capture).stderr,
                             "switches to another stack.*--fp, --lbr call-stack or --pt")

    def test_frame_pointers_lead_out_of_a_signal_stack(self):
        self.assert_honest(boot["signals fp"])
        self.assertEqual({tuple(tool.symbols(sample)[2:4])
                          for sample in boot["signals fp"].inside("on_alternate_stack")},
                         {("interrupted", "main")})

    def test_frame_pointers_and_the_lbr_lead_out_of_the_system_stack(self):
        for way in ("fp", "lbr"):
            recording = recorded(f"go {way}", "go-old-cgo")
            self.assert_honest(recording)
            callers = {" ".join(map(short, tool.symbols(sample)[3:7]))
                       for sample in recording.inside("leaf_in_c")}
            self.assertEqual(callers, {"asmcgocall cgocall _Cfunc_through_c foreign"}, way)

    def test_musls_threads_have_a_root(self):
        self.assert_right(boot["musl"], 99)


class Timeline(unittest.TestCase):
    def tracks_of_calls(self, name):
        text = tool.unskew("export", "--to", "timeline", "-i", recorded(name).capture).stdout
        tracks = {}
        for event in json.loads(text)["traceEvents"]:
            if event["ph"] == "X":
                tracks.setdefault(short(event["name"]), []).append(event["tid"])
        return {function: (len(each), len(set(each))) for function, each in tracks.items()}

    def test_each_fiber_has_a_track_and_each_call_one_slice(self):
        calls = self.tracks_of_calls("boost")
        self.assertEqual([calls[name] for name in ("left", "leaf_left", "leaf_short", "leaf_main")],
                         [(3, 3), (3000, 3), (251, 251), (1001, 1)])

    def test_an_exception_ends_the_slices_up_to_its_handler(self):
        calls = self.tracks_of_calls("ocaml-4")
        self.assertEqual([calls[name] for name in ("step", "catch", "nest", "leaf_nested")],
                         [(600, 1), (600, 1), (3600, 1), (600, 1)])

    def test_a_fiber_keeps_its_track_under_any_host(self):
        calls = self.tracks_of_calls("ocaml-effects")
        self.assertEqual([calls[name] for name in ("plain", "leaf_plain", "nested", "inner")],
                         [(2, 2), (1200, 2), (1, 1), (600, 600)])


tap.main()

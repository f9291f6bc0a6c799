# SPDX-License-Identifier: GPL-2.0-only
"""Programs that break stack walkers, sampled on every instruction of the part that matters."""

import re
import shutil

import tap
import tool
from scoring import Boot, ScoredCase

W = tool.WORKLOADS
LINKED = [f"plt-{linker}-{mode}" for linker in ("bfd", "lld", "mold")
          for mode in ("pie", "fixed", "static")]
FAULTY = ("no_fde", "ignores_pushes", "forgets_state", "no_epilogue_cfi")
boot = Boot("cases", "--quick")


def record(name, iterations, options="", program=None, period=211, environment=""):
    boot.record(name, f"-e instructions:upp -c {period} {options} -- "
                f"{W / (program or name)} {iterations}", environment)


def setUpModule():
    record("calls", 15000)
    record("big_frames-probed", 400, period=503)
    record("big copy", 1500, "--stack-size 256k", "big_frames", 503)
    record("big_frames-fp", 1500, "--fp", period=503)
    record("deep-fp", 3000, "--fp --stack-size 4k", period=1009)
    record("vdso", 2000)
    for name in ("plt-ibt", "plt-none", *LINKED):
        record(name, 500 if "static" in name or "none" in name else 80, period=307,
               environment="LD_BIND_NOT=1")
    record("signals", 60)
    record("restorer", 500)
    record("calls-frameless-leaves", 15000, "--fp --stack-size 0")
    record("realign", 5000)
    record("realign-forced", 2000)
    record("bad_cfi", 15000)
    record("calls-debug-frame", 1000)
    record("reload", 4000)
    record("nonlocal", 20, period=1009)
    record("calls-retpoline", 2000)
    record("vfork", 400, period=101)
    boot.shell(f"mkdir /tmp/private; cp {W}/calls /tmp/deleted")
    boot.record("namespace", "-e instructions:upp -c 1009 -- unshare -m sh -c 'mount -t tmpfs none "
                f"/tmp/private; cp {W}/calls /tmp/private; exec /tmp/private/calls 5000'")
    boot.shell("exec 7</tmp/deleted; rm /tmp/deleted")
    boot.record("deleted", "-e instructions:upp -c 1009 -- /proc/self/fd/7 5000")
    boot.shell(f"cp {W}/calls moved")
    boot.record("plain", "-e instructions:upp -c 1009 -- ./moved 3000")
    boot.record("embedded", "-e instructions:upp -c 1009 --embed -- ./moved 3000")
    boot.run()


class Cases(ScoredCase):
    def assert_every_instruction(self, recording, functions, program=None):
        """The second of a fused pair is never a sample's own IP, and padding never runs."""
        for function in functions:
            code = tool.instructions(W / (program or recording.name), function)
            sampled = {int(sample["ip"], 16) % 4096 for sample in recording.samples
                       if tool.symbols(sample)[0] == function}
            missed = [text for address, text in code.items() if address % 4096 not in sampled
                      and not re.match(r"j(?!mp)|.*nop|xchg %ax,%ax", text)]
            self.assertTrue(code)
            self.assertEqual(missed, [], function)

    def assert_all_right(self, name, function):
        recording = boot[name]
        self.assert_right(recording, 99.9)
        self.assertTrue(recording.inside(function), f"no sample in {function}")

    def test_calls_returns_pushes_pops_and_tail_jumps_are_right(self):
        self.assert_all_right("calls", "tail")
        self.assert_every_instruction(boot["calls"], ("leaf", "small", "tail", "saves"))

    def test_a_frame_larger_than_the_copy_cuts_the_stack(self):
        recording = boot["big_frames-probed"]
        self.assert_honest(recording)
        self.assertEqual(recording.method()["wrong"], 0)
        for function, end in (("holds_20k", "root"), ("holds_130k", "stack-cut")):
            self.assertEqual({sample["end"] for sample in recording.inside(function)
                              if tool.symbols(sample)[0] == "leaf"}, {end})
        self.assert_all_right("big copy", "holds_130k")

    def assert_carried_on_by_fp(self, name, function, depth):
        recording = boot[name]
        self.assert_honest(recording)
        self.assertEqual(recording.method()["wrong"], 0)
        below = [sample for sample in recording.inside(function)
                 if tool.symbols(sample)[0] != function and len(sample["stack"]) > 2]
        self.assertTrue(below)
        for sample in below:
            self.assertGreaterEqual(tool.symbols(sample).index("main"), depth)
            self.assertIn("fp", {frame["source"] for frame in sample["stack"]})

    def test_frame_pointers_carry_on_where_the_copy_ends(self):
        self.assert_carried_on_by_fp("big_frames-fp", "holds_130k", 2)
        self.assert_carried_on_by_fp("deep-fp", "descend", 3000)

    def test_the_vdso_of_another_kernel_is_unwound(self):
        self.assert_all_right("vdso", "read_clock")
        self.assertIn("[vdso]", {sample["stack"][0]["dso"] for sample in boot["vdso"].samples})

    def test_each_linkers_plt_is_unwound(self):
        for name in ("plt-ibt", "plt-none", *LINKED):
            with self.subTest(name):
                self.assert_all_right(name, "call_library")
                if "static" not in name and "none" not in name:
                    self.assertTrue(any(len(sample["stack"]) > 6
                                        for sample in boot[name].inside("call_library")))

    def test_signal_handlers_lead_back_to_the_root(self):
        self.assert_all_right("restorer", "bare_restorer")
        recording = boot["signals"]
        self.assert_honest(recording)
        self.assertEqual(recording.method()["wrong"], 0)
        self.assertEqual({sample["end"] for sample in recording.inside("on_own_stack")
                          if "syscall" not in str(sample["stack"][0]["symbol"])} - {"stack-cut"},
                         {"root"})

    def test_frame_pointer_walk_keeps_the_direct_caller(self):
        recording = boot["calls-frameless-leaves"]
        self.assert_honest(recording)
        self.assertEqual(recording.method("fp")["wrong"], 0)
        self.assert_every_instruction(recording, ("leaf", "small", "saves"))
        for sample in tool.samples(recording.capture, "--stacks", "fp"):
            if tool.symbols(sample)[0] in ("leaf", "small", "saves"):
                self.assertIn("main", tool.symbols(sample))

    def test_realigned_stacks_are_right(self):
        self.assert_all_right("realign", "realigned")
        self.assert_all_right("realign-forced", "realigned")
        self.assert_every_instruction(boot["realign"], ("realigned",))

    def test_bad_cfi_gives_the_true_stack_and_never_exact(self):
        recording = boot["bad_cfi"]
        self.assert_all_right("bad_cfi", "no_fde")
        self.assertEqual(recording.method()["wrong"], 0)
        self.assert_every_instruction(recording, FAULTY)
        by_code = [sample for sample in recording.samples for callee, caller
                   in zip(sample["stack"], sample["stack"][1:3])
                   if callee["symbol"] == "leaf" and caller["symbol"] in FAULTY[:3]]
        self.assertEqual({sample["verdict"] for sample in by_code}, {"checked"})

    def test_debug_frame_serves_without_eh_frame(self):
        self.assert_all_right("calls-debug-frame", "saves")

    def test_libraries_at_one_address_are_told_apart(self):
        self.assert_all_right("reload", "first_work")
        pages = [{int(sample["ip"], 16) // 4096 for sample in boot["reload"].inside(name)}
                 for name in ("first_work", "second_work")]
        self.assertEqual(pages[0], pages[1])

    def test_files_that_are_deleted_or_in_another_mount_namespace_are_found(self):
        self.assert_all_right("namespace", "saves")
        self.assert_all_right("deleted", "saves")

    def test_another_build_is_refused_unless_the_capture_embeds_it(self):
        shutil.copy(W / "calls-fp", boot.directory / "moved")
        self.assert_all_right("embedded", "saves")
        self.assertEqual(boot["plain"].inside("saves"), [])
        self.assertRegex(tool.unskew("report", "-i", boot["plain"].capture).stderr,
                         r"missing binaries cost \d.*moved.*another build")
        self.assertTrue(any("saves" in tool.symbols(sample) for sample
                            in tool.samples(boot["plain"].capture, "--binaries", W)))

    def test_nonlocal_exits_give_no_false_proof(self):
        self.assert_honest(boot["nonlocal"])
        self.assertTrue(boot["nonlocal"].inside("coroutine"))

    def test_retpolines_and_return_thunks_are_right(self):
        self.assert_all_right("calls-retpoline", "__x86_return_thunk")

    def test_a_return_address_in_a_register_is_found(self):
        recording = boot["vfork"]
        self.assert_honest(recording)
        self.assertEqual(recording.method()["wrong"], 0)
        in_vfork = [sample for sample in recording.samples
                    if "vfork" in str(tool.symbols(sample)[0])]
        self.assertGreater(len({sample["ip"] for sample in in_vfork}), 2)
        for sample in in_vfork:
            self.assertEqual(tool.symbols(sample)[1:3], ["spawn", "main"])


tap.main()

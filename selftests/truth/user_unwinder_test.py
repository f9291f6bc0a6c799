# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's own user callchains: record -g keeps them, and check finds their live bugs."""

import unittest
from pathlib import Path

import guest
import tap
import tool
from findings import assert_real, check
from scoring import Boot, paced

PROGRAM = tool.WORKLOADS / "probed-fp"
CODE = {name: tool.instructions(PROGRAM, name) for name in ("probed", "outer")}
OLD = Boot("old", "--kernel", "6.1", "--quick", "--share", str(Path.cwd()))
NEW = Boot("new", "--kernel", "latest", "--quick", "--share", str(Path.cwd()))
EVENTS = {"cycles:u": paced("calls-fp"), "cycles:upp": paced("calls-frameless-leaves"),
          "cpu-clock": f"-- {PROGRAM} 10000"}  # last, as the truth has no line for its samples

# The guest's perf can neither defer a callchain nor keep one beside a stack copy.
SHIM = r"""
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
long syscall(long number, struct perf_event_attr *attr, long b, long c, long d, long e, long f)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

    if (number == SYS_perf_event_open && attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
        attr->exclude_callchain_user = 0;
        (&attr->read_format)[1] |= 1UL << 38 | 1UL << 39; /* defer_callchain, defer_output */
    }
    return real(number, attr, b, c, d, e, f);
}
"""


def record_deferred(name, arguments):
    NEW.shell("LD_PRELOAD=../shim.so perf record -q --no-bpf-event -N --buildid-mmap "
              f"-o {name}.data {arguments} >/dev/null")


def setUpModule():
    if guest.KERNEL:
        raise unittest.SkipTest("it boots kernels of its own choice")
    tool.run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-x", "c", "-", "-o", "shim.so",
             input=SHIM)
    for boot in (OLD, NEW):
        boot.shell("echo 2 >/proc/sys/kernel/kptr_restrict; T=/sys/kernel/tracing")
        boot.shell(f"echo r:hook/leave {PROGRAM}:{min(CODE['probed']):#x} >>$T/uprobe_events")
        boot.shell(f"echo p:entry/outer {PROGRAM}:{min(CODE['outer']):#x} >>$T/uprobe_events")
        boot.shell("echo 1 >$T/events/hook/enable")
        boot.record("hooked", f"-g -e cycles:u -c 5003 -- {PROGRAM} 40")
        boot.shell("echo 0 >$T/events/hook/enable; echo 0 >/proc/sys/kernel/kptr_restrict")
        # Some PMIs then land in entry code, where perf starts from the last entry's registers.
        boot.shell("labctl window 0:16")
        for event, arguments in EVENTS.items():
            boot.record(event, f"-g -e {event} {arguments}")
    NEW.shell("echo 2 >/proc/sys/kernel/kptr_restrict")
    record_deferred("deferred", f"-e cycles:u -c 5003 -g -- {PROGRAM} 40")
    record_deferred("entry", f"-e entry:outer --call-graph dwarf -- {PROGRAM} 20")
    OLD.run()
    NEW.run()


def faults(capture):
    return {each["function"]: each for each in check(capture)["findings"]
            if each["kind"] == "callchain-wrong"}


class Recorded(unittest.TestCase):
    def test_each_kind_of_event_has_chains_and_none_is_at_fault(self):
        for boot in (OLD, NEW):
            for event in EVENTS:
                samples = tool.samples(boot[event].capture, "--raw")
                chains = [sample for sample in samples if sample.get("callchain")]
                self.assertGreater(len(chains), len(samples) // 4, event)
                self.assertEqual(faults(boot[event].capture), {}, event)

    def test_it_is_the_true_chain_where_the_frame_is_set_up(self):
        samples = [sample for sample in tool.samples(NEW["hooked"].capture, "--raw")
                   if tool.symbols(sample)[0] == "probed"]
        whole = [sample for sample in samples
                 if sample["callchain"][:3] == [frame["ip"] for frame in sample["stack"][1:4]]]
        self.assertGreater(len(whole), 0.9 * len(samples))


class Bugs(unittest.TestCase):
    def test_a_uretprobes_trampoline_is_found_as_a_caller_on_the_old_kernel_alone(self):
        found = faults(OLD["hooked"].capture)
        self.assertEqual(found.keys(), {"probed"})
        assert_real(found["probed"], OLD["hooked"].capture, OLD["hooked"].truth)
        self.assertEqual(faults(NEW["hooked"].capture), {})

    def test_a_caller_that_is_skipped_at_a_uprobe_is_found(self):
        """Linux 7.3 skips the caller if the chain is deferred. A later one may not."""
        capture = NEW.directory / "entry.data"
        sample = tool.samples(capture, "--raw")[0]
        self.assertEqual(tool.symbols(sample)[:2], ["outer", "main"])
        skips = sample["callchain"][0] != sample["stack"][1]["ip"]
        tap.note(f"the kernel skips the caller: {skips}")
        self.assertEqual({name: each["offsets"] for name, each in faults(capture).items()},
                         {"outer": [0]} if skips else {})


class Deferred(unittest.TestCase):
    def test_samples_have_their_callers(self):
        samples = [tool.symbols(sample) for sample in tool.samples(NEW.directory / "deferred.data")]
        inner = [stack for stack in samples if stack[0] == "inner"]
        self.assertTrue(inner)
        self.assertEqual([stack for stack in inner if "main" not in stack], [])


tap.main()

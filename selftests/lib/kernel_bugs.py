# SPDX-License-Identifier: GPL-2.0-only
"""Bugs that Linux's unwinder has had, how each is brought back, and what check has to say of it."""

from typing import NamedTuple, Sequence

import tool
from edit_orc import CALL, END_OF_STACK, REG_SP, REGS, REGS_PARTIAL, UNDEFINED, Edit


class Bug(NamedTuple):
    fix: str
    function: str  # where it has to be found
    culprit: str
    edits: Sequence[Edit] = ()

    def findings(self, result: tool.Json) -> list[tool.Json]:
        return [found for found in result["findings"] if "by_design" not in found
                and (found["function"], found["culprit"]) == (self.function, self.culprit)]


USER_EXIT = "swapgs_restore_regs_and_return_to_usermode"

# The parts of the stock load that reach all of them.
LOAD = ("signals", "tracing")

# Each in another place, so that one sweep of Linux 6.12 can have them all.
PLANTED = (
    Bug("x86/unwind/orc: Fix premature unwind stoppage due to IRET frames",
        "asm_exc_general_protection", "table",
        [Edit("asm_exc_general_protection", kind, "type", UNDEFINED)
         for kind in (REGS, REGS_PARTIAL)]),
    # The hint at the switch to the entry stack is gone, so the one for the popped registers lasts.
    Bug("x86/entry/64: Fix unwind hints in kernel exit path", USER_EXIT, "table",
        [Edit(USER_EXIT, END_OF_STACK, field, value)
         for field, value in (("type", REGS), ("sp_reg", REG_SP), ("sp_offset", -112))]),
    Bug("x86/entry/64: Fix unwind hints in __switch_to_asm()", "__switch_to_asm", "table",
        [Edit("__switch_to_asm", CALL, "bp_reg", 0)]),
    Bug("objtool: Fix ORC 'signal' propagation", "asm_exc_page_fault", "table",
        [Edit("asm_exc_page_fault", REGS, "signal", 0)]),
    # The return address is still sought in its first slot, where DI has replaced it.
    Bug("x86/entry: Fix ORC unwinder for PUSH_REGS with save_ret=1", "error_entry", "table",
        [Edit("error_entry", REGS_PARTIAL, field, value)
         for field, value in (("type", CALL), ("signal", 0), ("sp_offset+", -8))]),
)

# With selftests/bench/unfixed.patch.
REVERTED = (
    Bug("x86/unwind: Recover kretprobe trampoline entry", "arch_rethook_trampoline", "unwinder"),
    Bug("x86/unwind/orc: Unwind ftrace trampolines with correct ORC entry", "ftrace_trampoline",
        "unwinder"),
)

LIVE = {
    "6.1": (Bug("x86/entry: Fix unwinding from kprobe on PUSH/POP instruction", "asm_exc_int3",
                "table"),
            Bug("x86/fgraph,bpf: Fix stack ORC unwind from kprobe_multi return probe",
                "return_to_handler", "table")),
    "latest": (Bug("x86/fgraph: Fix the unwind hint at the end of return_to_handler()",
                   "return_to_handler", "table"),),
}

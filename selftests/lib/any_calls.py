# SPDX-License-Identifier: GPL-2.0-only
"""A library in which any function can call any other, so that a test can give samples any stack."""

from pathlib import Path
from typing import Sequence

import tool
from perf_data import PerfData, symbol_addresses

FUNCTION = ("push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16; cld; nop; call *%rax;"
            "pop %rbx; .cfi_def_cfa_offset 8; ret")
ROOT = ".cfi_undefined rip; nop; nop; nop; call *%rax; hlt"
# Offsets in each function.
PUSH, CLD, NOP, POP = 0, 1, 2, 5
SAVED_BX = 0x10
# Names that would act as markup, as a terminal's escape, or on the direction of the text.
HOSTILE = (b"</script><script>alert(1)</script>", b"\"quote'\\<img src=x onerror=alert(1)>",
           b"new\nline\x1b[31m", b"not\xffutf8", "left\u202eright".encode(), b"__proto__")
SPELLED = ("</script><script>alert(1)</script>", "\"quote'\\<img src=x onerror=alert(1)>",
           "new\\x0aline\\x1b[31m", "not\\xffutf8", "left\\u202eright", "__proto__")


class Library:
    def __init__(self, path: str, names: Sequence[str | bytes]) -> None:
        self.path = path
        codes = {"root": ROOT, **{f"f{index}": FUNCTION for index in range(len(names))}}
        text = "".join(f".type {name}, @function; {name}: .cfi_startproc; {code}; .cfi_endproc;"
                       f".size {name}, . - {name}\n" for name, code in codes.items())
        # The table of addresses shows that each can be called through a pointer.
        text += ".data\n" + "".join(f".quad {name}\n" for name in codes)
        tool.run("gcc", "-shared", "-nostdlib", "-Wa,--noexecstack", "-x", "assembler", "-",
                 "-o", path, input=text)
        plain = symbol_addresses(path)
        self.starts = {name: plain[f"f{index}"] for index, name in enumerate(names)}
        self.starts["root"] = plain["root"]
        # objcopy reads its arguments from a file too, and there a backslash quotes any byte.
        Path("renames").write_bytes(b"".join(
            b"--redefine-sym=f%d=%s\n" % (index, b"".join(
                b"\\%c" % byte for byte in (name.encode() if isinstance(name, str) else name)))
            for index, name in enumerate(names)))
        tool.run("objcopy", "@renames", path)

    def capture(self, *events: str, comm: bytes = b"program") -> PerfData:
        data = PerfData(events or ("cycles:u",))
        data.comm(comm)
        data.map(self.path)
        return data

    def sample(self, data: PerfData, calls: Sequence[str | bytes], count: int = 1, *,
               at: int = CLD, event: int = 0, period: int = 100, rooted: bool = True) -> None:
        """`calls` is from the outermost function to the sampled one.

        From precise 2 on, the stack is from after the instruction `at`, as it is on hardware.
        """
        after = data.events[event].endswith("pp")
        stack = [word for name in reversed(["root"][:rooted] + [*calls[:-1]])
                 for word in (SAVED_BX, self.starts[name] + POP)] or [SAVED_BX]
        popped = {PUSH: not after, POP: after}.get(at, 0)
        data.sample(self.starts[calls[-1]] + at, stack[popped:], event=event, period=period)
        data.records += data.records[-1:] * (count - 1)

# SPDX-License-Identifier: GPL-2.0-only
"""Shell commands that plant faults in a guest's ORC table, by the module selftests/edit_orc."""

import shutil
from pathlib import Path
from typing import NamedTuple, Sequence

import guest
import tool

# From asm/orc_types.h of Linux 6.12.
UNDEFINED, END_OF_STACK, CALL, REGS, REGS_PARTIAL = range(5)
REG_SP = 5

TABLE = {"ips": "__start_orc_unwind_ip", "ips_end": "__stop_orc_unwind_ip",
         "entries": "__start_orc_unwind"}
PARAMETER = "/sys/module/edit_orc/parameters/edit"
UNDO = f"echo undo >{PARAMETER}\n"


class Edit(NamedTuple):
    """Sets a field in each entry of this type that starts in the function."""
    function: str
    type: int
    field: str
    value: int


def build(directory: Path, linux: str) -> Path:
    shutil.copytree(tool.SELFTESTS / "edit_orc", directory)
    guest.make_module(directory, linux)
    return directory.resolve() / "edit_orc.ko"


def load(module: Path, edits: Sequence[Edit]) -> str:
    """Loads the module. It reads /proc/kallsyms only once, as that takes the guest seconds."""
    names = " ".join(f"-e {name}" for name in {*TABLE.values(), *(each.function for each in edits)})
    table = " ".join(f"{key}=0x$(bounds {name} | cut -d' ' -f1)" for key, name in TABLE.items())
    return f"""
grep -wF -A8 {names} /proc/kallsyms >/tmp/orc-symbols
bounds() {{
    awk -v name="$1" 'start && $1 "" != start {{ print start, $1; exit }}
                      $3 == name {{ start = $1 "" }}' /tmp/orc-symbols
}}
/lab/busybox insmod {module} {table}
"""


def plant(edits: Sequence[Edit]) -> str:
    return "".join(f'echo "$(bounds {each.function}) {each.type} {each.field} {each.value}" '
                   f">{PARAMETER}\n" for each in edits)

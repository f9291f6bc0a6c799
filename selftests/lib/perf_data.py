# SPDX-License-Identifier: GPL-2.0-only
"""Writes perf.data files with exact contents, after perf's perf.data-file-format.txt."""

import os
import re
import struct
from pathlib import Path
from typing import Optional, Sequence

import tool

IP, TID, TIME, CALLCHAIN, CPU, PERIOD = 1, 2, 4, 0x20, 0x80, 0x100
REGS_USER, STACK_USER, IDENTIFIER = 0x1000, 0x2000, 0x10000
SAMPLE_TYPE = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN | REGS_USER | STACK_USER
BP_SP_IP = 0x1c0
SAMPLE_ID_ALL, EXCLUDE_KERNEL = 1 << 18, 1 << 5
MISC_USER, MISC_EXACT_IP, MISC_BUILD_ID = 2, 1 << 14, 1 << 14
MISC_KERNEL, CONTEXT_KERNEL, CONTEXT_USER = 1, 2**64 - 128, 2**64 - 512
CONTEXT_USER_DEFERRED = 2**64 - 640
BASE, STACK = 0x7f0000000000, 0x7ffc00000000
PID = 4242


def padded(text: bytes, unit: int = 8) -> bytes:
    return text + bytes(unit - len(text) % unit)


def record(kind: int, body: bytes, misc: int = MISC_USER) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def build_id(binary: object) -> bytes:
    found = re.search(r"Build ID: (\w+)", tool.run("readelf", "-n", binary).stdout)
    return bytes.fromhex(found[1]) if found else b""


def symbol_addresses(binary: object) -> dict[str, int]:
    """At run time, for a position-independent file that PerfData.map() has placed at BASE."""
    lines = [line.split(" ", 2) for line in tool.run("nm", "--defined-only", binary)
             .stdout.splitlines()]
    return {line[2]: BASE + int(line[0], 16) for line in lines if len(line) == 3}


def code_segments(binary: object) -> list[tuple[int, int, int]]:
    """The address, size and offset with which a loader maps each executable segment."""
    found = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E",
                       tool.run("readelf", "-lW", binary).stdout)
    numbers = [[int(number, 16) for number in groups] for groups in found]
    return [(address // 4096 * 4096, (address % 4096 + size + 4095) // 4096 * 4096,
             offset // 4096 * 4096) for offset, address, size in numbers]


def after_calls(binary: object, function: str) -> list[int]:
    code = list(tool.instructions(binary, function).items())
    return [BASE + following for (_, text), (following, _) in zip(code, code[1:])
            if text.startswith("call")]


class PerfData:
    def __init__(self, events: Sequence[str] = ("cycles:u",), attr_size: int = 128) -> None:
        self.events = events
        self.attr_size = attr_size
        self.records: list[bytes] = []
        self.time = 1000
        self.arch = b"x86_64"
        self.cpu = 0
        self.build_ids: dict[bytes, bytes] = {}  # the header's, by path

    def sideband(self, kind: int, body: bytes, misc: int = MISC_USER, pid: int = PID) -> None:
        self.time += 1000
        self.records.append(record(kind, body + struct.pack("<IIQQQ", pid, pid, self.time, self.cpu,
                                                            1), misc))

    def comm(self, name: bytes, is_exec: bool = False) -> None:
        self.sideband(3, struct.pack("<II", PID, PID) + padded(name), MISC_USER | is_exec << 13)

    def fork(self, child: int, parent: int = PID) -> None:
        self.sideband(7, struct.pack("<IIIIQ", child, parent, child, parent, self.time))

    def exit(self, child: int) -> None:
        self.sideband(4, struct.pack("<IIIIQ", child, PID, child, PID, self.time))

    def lost(self, count: int) -> None:
        self.sideband(2, struct.pack("<QQ", 1, count))

    def ksymbol(self, name: bytes, address: int, size: int, removed: bool = False) -> None:
        self.sideband(17, struct.pack("<QIHH", address, size, 1, removed) + padded(name),
                      MISC_KERNEL)

    def lost_in_all(self, count: int) -> None:
        """The total with which perf ends a file."""
        self.records.append(record(13, struct.pack("<QIIQQQ", count, 0, 0, 0, 0, 1)))

    def mapping_by_inode(self, path: bytes, start: int, size: int, offset: int,
                         inode: tuple[int, int, int]) -> None:
        """`inode` is the device, the number and the generation."""
        self.sideband(10, struct.pack("<IIQQQIIQQII", PID, PID, start, size, offset,
                                      os.major(inode[0]), os.minor(inode[0]), *inode[1:], 5, 2) +
                      padded(path))

    def mapping(self, path: bytes, start: int, size: int, offset: int = 0,
                identity: bytes = b"", pid: int = PID) -> None:
        self.sideband(10, struct.pack("<IIQQQB3x20sII", pid, pid, start, size, offset,
                                      len(identity), identity, 5, 2) + padded(path),
                      (MISC_KERNEL if start >> 63 else MISC_USER) |
                      (MISC_BUILD_ID if identity else 0))

    def map(self, binary: object, path: Optional[str] = None, with_id: bool = True) -> None:
        path = path or str(Path(str(binary)).resolve())
        for address, size, offset in code_segments(binary):
            self.mapping(path.encode(), BASE + address, size, offset,
                         build_id(binary) if with_id else b"")

    def sample(self, ip: int, stack: Sequence[int] = (), chain: Sequence[int] = (), *,
               event: int = 0, period: int = 100, pid: int = PID,
               time: Optional[int] = None, bp: int = 0, cookie: int = 0) -> None:
        """`stack` is the words from SP up, and `chain` a recorded frame-pointer chain."""
        self.time += 1000
        in_kernel = ip >> 63
        entries = [CONTEXT_KERNEL if in_kernel else CONTEXT_USER, *chain] if chain else []
        entries += [CONTEXT_USER_DEFERRED, cookie] if cookie else []
        words = struct.pack(f"<{len(stack)}Q", *stack)
        body = struct.pack(f"<QQIIQQQQ{len(entries)}Q", event + 1, ip, pid, pid, time or self.time,
                           self.cpu, period, len(entries), *entries)
        body += struct.pack("<QQQQQ", 2, bp, STACK, ip, len(words))
        body += words + struct.pack("<Q", len(words)) if words else b""
        exact = MISC_EXACT_IP if self.events[event].endswith("pp") else 0
        self.records.append(record(9, body, (MISC_KERNEL if in_kernel else MISC_USER) | exact))

    def deferred(self, cookie: int, chain: Sequence[int]) -> None:
        self.sideband(22, struct.pack(f"<QQ{len(chain)}Q", cookie, len(chain), *chain))

    def end_round(self) -> None:
        self.records.append(record(68, b""))

    def attr(self, name: str) -> bytes:
        precise = len(name) - len(name.rstrip("p"))
        flags = SAMPLE_ID_ALL | EXCLUDE_KERNEL | precise << 15
        kind = 2 if name.startswith("probe_") else 0
        return struct.pack("<IIQQQQQ32xQI", kind, self.attr_size, 0, 100, SAMPLE_TYPE, 0, flags,
                           BP_SP_IP, 8192).ljust(self.attr_size, b"\0")

    def features(self) -> dict[int, bytes]:
        def string(text: bytes) -> bytes:
            return struct.pack("<I", len(padded(text, 4))) + padded(text, 4)

        names = b"".join(self.attr(name) + struct.pack("<I", 1) + string(name.encode()) +
                         struct.pack("<Q", index + 1) for index, name in enumerate(self.events))
        ids = b"".join(record(0, struct.pack("<i24s", -1, value) + padded(path))
                       for path, value in self.build_ids.items())
        return {**({2: ids} if ids else {}), 6: string(self.arch),
                12: struct.pack("<II", len(self.events), self.attr_size) + names}

    def as_pipe(self) -> bytes:
        attrs = [record(64, self.attr(name) + struct.pack("<Q", index + 1))
                 for index, name in enumerate(self.events)]
        features = [record(80, padded(struct.pack("<Q", number) + body))
                    for number, body in self.features().items()]
        return b"".join([b"PERFILE2", struct.pack("<Q", 16), *attrs, *features, *self.records])

    def as_file(self, finished: bool = True) -> bytes:
        ids = b"".join(struct.pack("<Q", index + 1) for index in range(len(self.events)))
        attrs = b"".join(self.attr(name) + struct.pack("<QQ", 104 + 8 * index, 8)
                         for index, name in enumerate(self.events))
        data, start = b"".join(self.records), 104 + len(ids) + len(attrs)
        features = self.features() if finished else {}
        table, at = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table += struct.pack("<QQ", at, len(body))
            at += len(body)
        header = struct.pack("<8sQQQQQQ16xQ24x", b"PERFILE2", 104, self.attr_size + 16,
                             104 + len(ids), len(attrs), start, len(data) * finished,
                             sum(1 << number for number in features))
        return b"".join([header, ids, attrs, data, table, *features.values()])

    def write(self, path: str = "perf.data") -> str:
        Path(path).write_bytes(self.as_file())
        return path

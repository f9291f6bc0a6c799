# SPDX-License-Identifier: GPL-2.0-only
"""Files at and past each stated limit, under a cap of 1 GiB on the address space."""

import lzma
import resource
import struct
import subprocess
import unittest
import zlib
from pathlib import Path

import tap
import tool
from perf_data import STACK, PerfData, record, symbol_addresses

MIB = 1 << 20
BLOCK = 128 << 10
SAMPLE, MAPPING, COMM, BINARY, SYMBOLS, CODE, TRACE = 0, 1, 2, 6, 7, 8, 9
PART_STACK, PART_LBR, PART_CHAINS = 1, 8, 16
SP_AND_IP = 1 << 7 | 1 << 16

# A signal frame can name itself as the place that was interrupted, which makes an endless stack.
RESTORER = """.type restorer, @function
restorer: mov $15, %eax; syscall; .size restorer, . - restorer
"""


def setUpModule():
    tool.run("gcc", "-nostdlib", "-shared", "-Wl,--build-id", "-o", "restorer.so", "-xassembler",
             "-", input=RESTORER)


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB,) * 2)


# Contents are lists of pieces: bytes, or a number that stands for so many zeroes.
def size_of(pieces):
    return sum(piece if isinstance(piece, int) else len(piece) for piece in pieces)


def zstd_blocks(pieces):
    blocks = []
    for piece in pieces:
        for at in range(0, size_of([piece]), BLOCK):
            size = min(BLOCK, size_of([piece]) - at)
            kind, body = (2, b"\0") if isinstance(piece, int) else (0, piece[at:at + size])
            blocks.append((size << 3 | kind).to_bytes(3, "little") + body)
    return b"".join(blocks) + b"\1\0\0"


def numbers(*values):
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7f | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def text(content):
    return numbers(len(content) + 1) + content + b"\0"


class Usk:
    """Writes what unskew's own writer refuses to, after Documentation/file-format.md."""

    map = PerfData.map

    def __init__(self, events=1, traced=False):
        trace = numbers(traced, 0, 0, 0, 0, 0, 0, traced, 0)
        info = bytes(8) + trace + numbers(events) + (text(b"cycles:u") + bytes(9)) * events
        self.info = numbers(len(info)) + info
        self.chunks, self.records, self.clocks = [], [], 0

    def add(self, kind, *body, next_thread=False):
        body = [numbers(0, 2 * next_thread, 0), *body]
        self.records += [numbers(kind, size_of(body)), *body]
        self.clocks += 1 + (kind == SAMPLE)
        return self

    def mapping(self, path, start, size, offset, identity):
        self.add(MAPPING, numbers(start, size, offset, 0, len(identity)), identity, text(path))

    def binary(self, path, size):
        return self.add(BINARY, text(path), numbers(0, size), size).end_chunk()

    def sample(self, parts=0, *rest, ip=0, next_thread=False):
        regs = numbers(SP_AND_IP, SP_AND_IP, 2 * STACK, ip << 2) if ip else bytes(2)
        return self.add(SAMPLE, numbers(parts, 0, 0, 0), regs, bytes(3), *rest,
                        next_thread=next_thread)

    def stack(self, size, words=(), **options):
        run = numbers(len(words), 0, *(word << 2 for word in words)) if words else b""
        return self.sample(PART_STACK, numbers(0, 0, size), run, b"\0", **options)

    def end_chunk(self, last=False):
        pieces = [numbers(self.clocks, 0, 0), self.clocks, self.info, *self.records]
        frame = struct.pack("<IBI", 0xfd2fb528, 0xa0, size_of(pieces)) + zstd_blocks(pieces)
        header = struct.pack("<8sQIIIII", b"USKCHUNK", 0, len(self.chunks), last, len(frame),
                             size_of(pieces), zlib.crc32(frame))
        self.chunks += [header + struct.pack("<I", zlib.crc32(header)) + frame]
        self.records, self.clocks = [], 0
        return self

    def write(self):
        Path("case.usk").write_bytes(b"UNSKEW\r\n\1\0\0\0" + b"".join(self.end_chunk(True).chunks))
        return "case.usk"


class Case(unittest.TestCase):
    def assert_refused(self, path, words, **options):
        message = tool.unskew("report", "-i", path, status=1, preexec_fn=cap, **options).stderr
        self.assertRegex(message, rf"^.*past .*limit of {words}.*; record it again.*\n$")

    def assert_decoded(self, path, count=1, **options):
        done = tool.unskew("script", "-i", path, preexec_fn=cap, **options)
        self.assertEqual((done.stdout.count("cycles:u"), done.stderr), (count, ""))

    def assert_too_deep(self, path):
        sample, = tool.samples(path, preexec_fn=cap)
        self.assertEqual((len(sample["stack"]), sample["end"]), (131072, "too-deep"))

    def endless_frame(self):
        """The IP, and a ucontext whose SP and IP lead back to it."""
        ip = symbol_addresses("restorer.so")["restorer"]
        return ip, [0] * 20 + [STACK, ip]


class OwnFormat(Case):
    def assert_limit(self, limit, words, make, count=1):
        self.assert_decoded(make(limit).write(), count)
        self.assert_refused(make(limit + 1).write(), words)

    def test_contents_of_a_chunk(self):
        def padded_to(size):
            usk = Usk().sample()
            rest = size - size_of([6, usk.info, *usk.records, 9])
            return usk.add(99, rest)

        self.assert_limit(272 * MIB, "272 MiB in a chunk", padded_to)

    def test_one_binary(self):
        self.assert_limit(256 * MIB, "268435456 bytes in a binary",
                          lambda size: Usk().binary(b"/a", size).sample())

    def test_all_binaries(self):
        self.assert_limit(0, "512 MiB", lambda size: Usk().binary(b"/a", 256 * MIB)
                          .binary(b"/b", 256 * MIB).binary(b"/c", size).sample())

    def test_kernel_code_counts_by_the_pages_that_it_touches(self):
        def scattered(pages):
            usk = Usk()
            for page in range(pages):
                usk.add(CODE, numbers((1 << 63) + 4096 * page, 1) + b"\xc3")
            return usk.sample()

        self.assert_limit(65536, "512 MiB", scattered)

    def test_kernel_symbols_count_by_their_number(self):
        lines = b"1 t a\n" * (12 * MIB)
        self.assert_refused(Usk().add(SYMBOLS, numbers(len(lines)), lines).write(), "512 MiB")

    def test_a_text(self):
        self.assert_limit(8 * MIB, "8388608 bytes in a text",
                          lambda size: Usk().add(COMM, numbers(size), size, 1).sample())

    def test_paths_together(self):
        paths = Usk()
        for index in range(100):
            paths.add(MAPPING, numbers(4096 * index, 4096, 0, 0, 0), text(b"/%d" % index * MIB))
            paths.end_chunk()
        self.assert_refused(paths.write(), "512 MiB for tasks")

    def test_events(self):
        self.assert_limit(4096, "4096 events", lambda events: Usk(events).sample())

    def test_a_stack_copy(self):
        self.assert_limit(MIB, "1048576 bytes in a stack copy", lambda size: Usk().stack(size))

    def test_threads_and_their_windows(self):
        def threads(count, add):
            usk = Usk()
            for _ in range(count):
                add(usk)
            return usk

        self.assert_limit(65536, "65536 threads", lambda count: threads(
            count, lambda usk: usk.sample(next_thread=True)), 65536)
        self.assert_limit(128, "134217728 bytes of stack", lambda count: threads(
            count, lambda usk: usk.stack(MIB - 16384, next_thread=True)), 128)

    def test_trace_streams(self):
        def streams(count):
            usk = Usk(traced=True)
            for _ in range(count):
                usk.add(TRACE, numbers(0, 1), 1, next_thread=True)
            return usk.sample().write()

        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        if limits[1] < 9000:
            self.skipTest("each stream takes a file, and too few may be open")
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (9000, limits[1]))
        done = tool.unskew("script", "-i", streams(8192), preexec_fn=cap)
        self.assertEqual(done.stdout.count("cycles:u"), 1)
        self.assertRegex(done.stderr, r"\Aunskew: warning: the trace has no branches.*\n\Z")
        self.assertIn("more than 8192 traces",
                      tool.unskew("report", "-i", streams(8193), status=1, preexec_fn=cap).stderr)

    def test_chains_and_branches(self):
        self.assert_limit(65536, "65536 links", lambda count: Usk().sample(
            PART_CHAINS, numbers(1, count), 3 * count + 4))
        self.assert_limit(1024, "1024 branches", lambda count: Usk().sample(
            PART_LBR, numbers(0, count), 3 * count))

    def test_depth(self):
        usk, (ip, words) = Usk(), self.endless_frame()
        usk.map("restorer.so")
        self.assert_too_deep(usk.stack(8 * len(words), words, ip=ip).write())

    def test_too_little_memory_is_not_taken_for_damage(self):
        done = tool.unskew("report", "-i", Usk().binary(b"/a", 256 * MIB).write(), status=1,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS,
                                                                 (200 * MIB,) * 2))
        self.assertRegex(done.stderr, r"^.*no memory for 256 MiB.*ulimit.*\n$")


def write_sparse(pieces):
    with open("case.data", "wb") as file:
        for piece in pieces:
            if isinstance(piece, int):
                file.truncate(file.seek(piece, 1))
            else:
                file.write(piece)
    return "case.data"


def compressed(pieces, window_log=17):
    stream = struct.pack("<IBB", 0xfd2fb528, 0, window_log - 10 << 3) + zstd_blocks(pieces)
    return [record(81, stream[at:at + 60000]) for at in range(0, len(stream), 60000)]


def one_sample():
    data = PerfData()
    data.sample(0x1000)
    return data


class Perf(Case):
    def test_payloads_from_a_file_and_a_pipe(self):
        def with_payloads(*sizes):
            data = one_sample()
            data.records += [record(3, bytes(48))] * 100
            return write_sparse([data.as_pipe(), *(piece for size in sizes for piece in (
                record(71, struct.pack("<Q32x", size)), size))])

        def pipe(path):
            return self.enterContext(subprocess.Popen(["cat", path], stdout=subprocess.PIPE)).stdout

        path = with_payloads(*[256 * MIB] * 3)
        self.assert_decoded(path)
        self.assert_decoded("-", stdin=pipe(path))
        path = with_payloads(256 * MIB + 1)
        self.assert_refused(path, "256 MiB")
        self.assert_refused("-", "256 MiB", stdin=pipe(path))

    def test_a_header_section(self):
        def with_section(feature, size):
            data = one_sample()
            data.features = lambda: {feature: struct.pack("<I", 4).ljust(size, b"\0")}
            return data.write()

        self.assert_decoded(with_section(4, 64 * MIB))
        self.assert_refused(with_section(4, 64 * MIB + 1), "64 MiB")
        # Tracing data is never read, so it may have any size.
        self.assert_decoded(with_section(1, 64 * MIB + 1))

    def test_the_compression_window(self):
        def with_window(window_log):
            data = one_sample()
            data.records = compressed(data.records, window_log)
            return data.write()

        self.assert_decoded(with_window(27))
        self.assert_refused(with_window(28), "128 MiB")

    def test_more_than_memory_unpacks_and_a_record_too_late_to_sort_is_reported(self):
        def with_last_time(time):
            data = one_sample()
            data.sample(0x1000, time=time)
            first, last = data.records
            # 1.2 GiB of records of no interest, and no end of a round.
            filler = [struct.pack("<IHH", 63, 0, 64000), 64000 - 8] * 20000
            data.records = compressed([first, *filler, last])
            return data.write()

        self.assert_decoded(with_last_time(9000), 2)
        self.assertRegex(tool.unskew("script", "-i", with_last_time(10), preexec_fn=cap).stderr,
                         r"out of order .* 96 MiB.*; record with smaller buffers")

    def test_depth(self):
        data, (ip, words) = PerfData(), self.endless_frame()
        data.map("restorer.so")
        data.sample(ip, words)
        self.assert_too_deep(data.write())

    def test_mappings_that_forks_multiply(self):
        def with_children(count):
            data = PerfData()
            for page in range(100000):
                data.mapping(b"[vsyscall]", 4096 * page, 4096)
            for child in range(count):
                data.fork(100000 + child)
            data.sample(0x1000)
            return data.write()

        self.assert_decoded(with_children(10000))
        self.assert_refused(with_children(100000), "512 MiB for tasks")

    def test_an_fde_that_is_far_larger_than_its_code(self):
        tool.run("gcc", "-nostdlib", "-shared", "-o", "vast.so", "-xassembler", "-", input="""
            .type leaf, @function
            leaf: .cfi_startproc; ret; .cfi_endproc; .size leaf, 1
            .cfi_startproc; .skip 0x1234, 0x90; .cfi_endproc
        """)
        image, length = Path("vast.so").read_bytes(), struct.pack("<I", 0x1234)
        self.assertEqual(image.count(length), 1)
        Path("vast.so").write_bytes(image.replace(length, struct.pack("<I", 2**31 - 1)))
        data = PerfData(["cycles:upp"])
        data.map("vast.so")
        data.sample(symbol_addresses("vast.so")["leaf"], [0])
        [sample] = tool.samples(data.write(), preexec_fn=cap)
        self.assertEqual((tool.symbols(sample), sample["end"]), (["leaf"], "unknown-caller"))

    def test_minidebuginfo(self):
        def name_with(size):
            packer, image = lzma.LZMACompressor(preset=0), Path("restorer.so").read_bytes()
            Path("mini.xz").write_bytes(packer.compress(image.ljust(size, b"\0")) + packer.flush())
            tool.run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=mini.xz",
                     "restorer.so", "stripped.so")
            data = PerfData()
            data.map("stripped.so")
            data.sample(self.endless_frame()[0])
            return tool.symbols(tool.samples(data.write(), preexec_fn=cap)[0])[0]

        self.assertEqual(name_with(256 * MIB), "restorer")
        self.assertIsNone(name_with(256 * MIB + 1))


tap.main()

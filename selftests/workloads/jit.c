// SPDX-License-Identifier: GPL-2.0-only
/*
 * A small JIT: jit none|map|dump|fork COUNT. "outer" calls "first", which is then replaced by
 * "second", of another frame, at the same address. With "fork", a child has "second" instead.
 * In between it waits for the FIFO $GATE, if that is set.
 */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define INNER_AT 64
#define BYTES(text)                    \
	{                              \
		text, sizeof(text) - 1 \
	}

struct bytes {
	const char *data;
	uint32_t size;
};

struct function {
	const char *name;
	struct bytes code;
	struct bytes rows; /* of its FDE */
};

/* push %rbp; mov %rsp,%rbp; 1: call inner; dec %rdi; jnz 1b; pop %rbp; ret */
static const struct function outer = {
	"outer", BYTES("\x55\x48\x89\xe5\xe8\x37\0\0\0\x48\xff\xcf\x75\xf6\x5d\xc3"),
	BYTES("\x41\x0e\x10\x86\x02\x43\x0d\x06\x4b\x0c\x07\x08\xc6")
};

/* push %rbp; mov %rsp,%rbp; push %rdi; imul %rdi,%rax; leave; ret */
static const struct function first = {
	"first", BYTES("\x55\x48\x89\xe5\x57\x48\x0f\xaf\xc7\xc9\xc3"),
	BYTES("\x41\x0e\x10\x86\x02\x43\x0d\x06\x46\x0c\x07\x08\xc6")
};

/* sub $40,%rsp; add %rdi,%rax; add $40,%rsp; ret */
static const struct function second = { "second",
					BYTES("\x48\x83\xec\x28\x48\x01\xf8\x48\x83\xc4\x28\xc3"),
					BYTES("\x44\x0e\x30\x47\x0e\x08") };

static FILE *map, *dump;

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

static void put_header(uint32_t type, uint32_t size)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	PUT(uint32_t, type, 16 + size);
	PUT(uint64_t, now.tv_sec * 1000000000ULL + now.tv_nsec);
}

/* One CIE and one FDE, as if they followed the code. */
static void put_table(const struct function *function)
{
	static const char cie[24] =
		"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01";
	char rows[20] = {};
	uint32_t size = sizeof(cie) + 16 + sizeof(rows);

	memcpy(rows + 1, function->rows.data, function->rows.size);
	put_header(4, 24 + size);
	PUT(uint64_t, size, 0, size);
	fwrite(cie, sizeof(cie), 1, dump);
	PUT(uint32_t, 12 + sizeof(rows), sizeof(cie) + 4,
	    -((function->code.size + 7) / 8 * 8 + sizeof(cie) + 8), function->code.size);
	fwrite(rows, sizeof(rows), 1, dump);
}

static void compile(char *address, const struct function *function)
{
	static uint64_t index;

	memcpy(address, function->code.data, function->code.size);
	if (map)
		fprintf(map, "%lx %x %s\n", (long)address, function->code.size, function->name);
	if (!dump)
		return;
	put_table(function);
	put_header(0, 40 + strlen(function->name) + 1 + function->code.size);
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, (long)address, (long)address, function->code.size, index++);
	fwrite(function->name, strlen(function->name) + 1, 1, dump);
	fwrite(function->code.data, function->code.size, 1, dump);
}

/* Both are buffered, so nothing is in them before the program exits. */
static FILE *create(const char *prefix, const char *suffix)
{
	char path[64];

	snprintf(path, sizeof(path), "%s%d%s", prefix, getpid(), suffix);
	return fopen(path, "w+");
}

int main(int argc, char **argv)
{
	char *arena = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*run)(long) = (void (*)(long))arena;
	int forks = argc == 3 && !strcmp(argv[1], "fork"), child = forks && !fork();

	if (argc != 3)
		return 2;
	if (forks || !strcmp(argv[1], "map"))
		map = create("/tmp/perf-", ".map");
	if (!strcmp(argv[1], "dump"))
		dump = create("/tmp/jit-", ".dump");
	if (dump) {
		mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
		PUT(uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, getpid(), 0, 0, 0, 0);
	}
	compile(arena, &outer);
	compile(arena + INNER_AT, child ? &second : &first);
	run(atol(argv[2]));
	/* No real JIT frees code and fills its place within the error of a profiler's clock. */
	usleep(50000);
	if (getenv("GATE") && !fopen(getenv("GATE"), "r"))
		return 1;
	if (!forks) {
		compile(arena + INNER_AT, &second);
		run(atol(argv[2]));
	}
	wait(NULL);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Page faults from user and kernel code, and what changes a mapping. */
#include <sys/mman.h>

#include "load.h"

#define SIZE (16 * PAGE)
#define HUGE_PAGE (2L << 20)

static volatile char *shared_with_child;

static char *map(size_t size, int flags, int file)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);

	if (TRY(memory) == -1)
		exit(1);
	return memory;
}

static void touch(volatile char *memory)
{
	memory[PAGE] = memory[0];
	memory[0] = 1;
}

static void copy_on_write(void)
{
	touch(shared_with_child);
}

/* The first faults are served. For the others the kernel has to fix its own instruction up. */
static void fault_in_kernel(void)
{
	char *memory = map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	int zero = TRY(open("/dev/zero", O_RDONLY));

	TRY(read(zero, memory, 2 * PAGE));
	TRY(getcwd(memory + 2 * PAGE, PAGE) ? 0 : -1);
	TRY(syscall(SYS_time, memory + 3 * PAGE));
	TRY(mprotect(memory, SIZE, PROT_NONE));
	syscall(SYS_read, zero, memory, PAGE);
	syscall(SYS_time, memory);
	syscall(SYS_access, memory, F_OK);
	syscall(SYS_nanosleep, memory, NULL);
}

static void change_mappings(void)
{
	char *memory = map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	touch(memory);
	shared_with_child = memory;
	in_child(copy_on_write);
	touch(memory);
	TRY(mprotect(memory + PAGE, PAGE, PROT_READ));
	TRY(mprotect(memory + PAGE, PAGE, PROT_READ | PROT_WRITE));
	TRY(mlock(memory, SIZE));
	TRY(munlock(memory, SIZE));
	TRY(mincore(memory, SIZE, (void *)buffer));
	TRY(madvise(memory, PAGE, MADV_DONTNEED));
	TRY(madvise(memory, SIZE, MADV_PAGEOUT));
	TRY(madvise(memory, SIZE, MADV_FREE));
	TRY(munmap(mremap(memory, SIZE, 64 * SIZE, MREMAP_MAYMOVE), 64 * SIZE));
	memory = map(2 * HUGE_PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	TRY(madvise(memory, 2 * HUGE_PAGE, MADV_HUGEPAGE));
	touch(memory + HUGE_PAGE - PAGE);
	TRY(munmap(memory + HUGE_PAGE - PAGE, PAGE));
}

void load_faults(void)
{
	int file = TRY(open(".", O_TMPFILE | O_RDWR, 0600));
	char *memory;

	change_mappings();
	fault_in_kernel();
	TRY(ftruncate(file, SIZE));
	memory = map(SIZE, MAP_SHARED, file);
	touch(memory);
	TRY(msync(memory, SIZE, MS_SYNC));
	touch(map(SIZE, MAP_PRIVATE, file));
	touch(map(SIZE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1));
	TRY(ftruncate(file, 0));
}

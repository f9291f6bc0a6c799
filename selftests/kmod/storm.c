// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <sys/mman.h>

#include "probe.h"
#include "storm.h"

#define PAGE UNSKEW_PAGE_SIZE
#define LONGEST_REST_US 10000

u8 storm_stack[3 * STORM_SIZE] __attribute__((aligned(PAGE)));

/* Each change interrupts the sampled CPU, which under emulation would get nothing else done. */
static void rest_after(s64 start)
{
	g_usleep(MIN(4 * (g_get_monotonic_time() - start), LONGEST_REST_US));
}

static void *rage(void *backing)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (pin_to(1);;) {
		size_t offset = g_rand_int_range(random, 0, STORM_PAGES) * PAGE;
		s64 start = g_get_monotonic_time();

		if (g_rand_boolean(random))
			munmap(storm_stack + offset, PAGE);
		else
			mprotect(storm_stack + offset, PAGE, PROT_NONE);
		rest_after(start);
		start = g_get_monotonic_time();
		must(mmap(storm_stack + offset, PAGE, PROT_READ,
			  MAP_SHARED | MAP_FIXED | MAP_POPULATE, (intptr_t)backing,
			  offset) != MAP_FAILED,
		     "mmap");
		rest_after(start);
	}
	return NULL;
}

void storm_start(void)
{
	int backing = memfd_create("stack", 0);
	u64 bp = 0x123456789abcdef0;
	pthread_t thread;

	for (int frame = STORM_FRAMES - 1; frame >= 0; frame--) {
		const u64 record[] = { bp, (uintptr_t)no_calls + frame };

		bp = (uintptr_t)memcpy(storm_stack + frame * STORM_FRAME, record, sizeof(record));
	}
	must(write(backing, storm_stack, STORM_SIZE) == STORM_SIZE, "write");
	must(!pthread_create(&thread, NULL, rage, (void *)(intptr_t)backing), "pthread_create");
	pin_to(0);
}

static u64 random_bp(void)
{
	u64 garbage = (u64)mrand48() << 32 ^ lrand48();

	switch (lrand48() % 4) {
	case 0:
		return garbage;
	case 1:
		return (uintptr_t)storm_stack + garbage % (2 * STORM_SIZE);
	default:
		return (uintptr_t)storm_stack + garbage % STORM_FRAMES * STORM_FRAME;
	}
}

void storm_spin(void)
{
	spin_with(storm_stack, random_bp());
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>

#include "base/arena.h"

#define HUGE_PAGE (2UL << 20)
#define MIN_CHUNK 1024

/* Chunks grow with the arena, so that a binary of which little is known takes little. */
static void add_chunk(struct arena *arena, size_t needed)
{
	size_t size = MAX(needed, arena->total < HUGE_PAGE / 2 ? MAX(arena->total / 2, MIN_CHUNK) :
								 HUGE_PAGE);
	bool huge = size >= HUGE_PAGE;

	arena->next = g_aligned_alloc(1, size, huge ? HUGE_PAGE : CACHE_LINE);
	if (huge)
		madvise(arena->next, size, MADV_HUGEPAGE);
	arena->chunks = g_slist_prepend(arena->chunks, arena->next);
	arena->left = size;
	arena->total += size;
}

void *unskew_arena_alloc(struct arena *arena, size_t size)
{
	size = (size + CACHE_LINE - 1) & ~(CACHE_LINE - 1);
	if (size > arena->left)
		add_chunk(arena, size);
	arena->left -= size;
	arena->next += size;
	return arena->next - size;
}

void unskew_arena_clear(struct arena *arena)
{
	g_slist_free_full(arena->chunks, g_aligned_free);
	*arena = (struct arena){};
}

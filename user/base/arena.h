/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory for many small objects that are freed together. A large arena asks for huge pages: the
 * unwinder jumps about in it, and small pages would cost it faults and misses of the TLB.
 */
#ifndef UNSKEW_BASE_ARENA_H
#define UNSKEW_BASE_ARENA_H

#include "base/base.h"

/* Zeroed, it is empty. */
struct arena {
	GSList *chunks;
	u8 *next;
	size_t left;
	size_t total;
};

/* The memory is not cleared. It starts on a cache line. */
void *unskew_arena_alloc(struct arena *arena, size_t size);
void unskew_arena_clear(struct arena *arena);

#endif

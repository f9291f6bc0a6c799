/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a place in a sorted array. bsearch() and GLib find only equal keys. */
#ifndef UNSKEW_BASE_SORTED_H
#define UNSKEW_BASE_SORTED_H

#include "base/base.h"

/* Orders items that start with a u64. */
static inline int sorted_compare_u64(const void *a, const void *b)
{
	return COMPARE(load_u64(a), load_u64(b));
}

/* How many of the @nr items of @size bytes, sorted by @key_of, have a key of at most @limit. */
static inline size_t sorted_count_up_to(const void *items, size_t nr, size_t size,
					u64 (*key_of)(const void *item), u64 limit)
{
	size_t low = 0, high = nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (key_of((const u8 *)items + middle * size) <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#endif

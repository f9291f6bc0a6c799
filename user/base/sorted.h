/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Arrays in the order of an address. bsearch() and GLib find only equal keys, and sort slowly. */
#ifndef UNSKEW_BASE_SORTED_H
#define UNSKEW_BASE_SORTED_H

#include "base/base.h"

struct keyed {
	u64 key;
	void *item;
};

/* Equal keys stay in their order. */
void unskew_sort_keyed(struct keyed *list, size_t nr);

/* Orders items that start with a u64. */
static inline int sorted_compare_u64(const void *a, const void *b)
{
	return COMPARE(load_u64(a), load_u64(b));
}

/* How many of the @nr items of @size bytes, sorted by @key_of, have a key of at most @limit. */
static inline size_t sorted_count_up_to(const void *items, size_t nr, size_t size,
					u64 (*key_of)(const void *item), u64 limit)
{
	size_t low = 0;

	if (!nr)
		return 0;
	/* In this form the compiler needs no branch, which would be mispredicted half the time. */
	for (; nr > 1; nr -= nr / 2)
		low += key_of((const u8 *)items + (low + nr / 2) * size) <= limit ? nr / 2 : 0;
	return low + (key_of((const u8 *)items + low * size) <= limit);
}

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
/* A radix sort. With qsort(), a large library's functions would take longer to order than to read. */
#include "base/sorted.h"

#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)
#define FEW 32

static void sort_few(struct keyed *list, size_t nr)
{
	for (size_t i = 1; i < nr; i++) {
		struct keyed moved = list[i];
		size_t at = i;

		for (; at && list[at - 1].key > moved.key; at--)
			list[at] = list[at - 1];
		list[at] = moved;
	}
}

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t nr, u32 shift)
{
	size_t places[DIGITS + 1] = {};

	for (size_t i = 0; i < nr; i++)
		places[(from[i].key >> shift) % DIGITS + 1]++;
	for (u32 digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < nr; i++)
		to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void unskew_sort_keyed(struct keyed *list, size_t nr)
{
	g_autofree struct keyed *spare = NULL;
	bool in_order = true, in_spare = false;
	u64 varying = 0;

	for (size_t i = 1; i < nr; i++) {
		varying |= list[i].key ^ list[0].key;
		in_order &= list[i - 1].key <= list[i].key;
	}
	if (in_order || nr <= FEW) {
		sort_few(list, nr);
		return;
	}
	spare = g_new(struct keyed, nr);
	for (; varying; in_spare = !in_spare) {
		u32 shift = __builtin_ctzll(varying);

		sort_by_digit(in_spare ? spare : list, in_spare ? list : spare, nr, shift);
		varying &= ~((u64)(DIGITS - 1) << shift);
	}
	if (in_spare)
		memcpy(list, spare, nr * sizeof(*list));
}

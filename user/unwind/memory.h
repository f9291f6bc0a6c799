/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one checked way to read a stack copy. */
#ifndef UNSKEW_UNWIND_MEMORY_H
#define UNSKEW_UNWIND_MEMORY_H

#include "unwind/stack.h"

static inline bool stack_copy_has_hole(const struct stack_copy *copy, u64 address)
{
	u64 page = address / CAPTURE_PAGE_SIZE - copy->base / CAPTURE_PAGE_SIZE;

	return page < MAX_STACK_PAGES && (copy->holes[page / 64] & BIT(page % 64));
}

/* Of @copy and those beyond it, the one that has the word at @address; else the last. */
static inline const struct stack_copy *stack_copy_with(const struct stack_copy *copy, u64 address)
{
	while (G_UNLIKELY(copy->outer) && !stack_copy_covers(copy, address))
		copy = copy->outer;
	return copy;
}

/* Returns END_NOT_YET, or why the word is not there. */
static inline enum stack_end stack_copy_read(const struct stack_copy *copy, u64 address, u64 *word)
{
	copy = stack_copy_with(copy, address);
	if (!stack_copy_covers(copy, address))
		return copy->size ? END_STACK_CUT : END_NO_STACK;
	if (stack_copy_has_hole(copy, address) || stack_copy_has_hole(copy, address + 7))
		return END_STACK_HOLE;
	*word = load_u64(copy->data + (address - copy->base));
	return END_NOT_YET;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How soon the code can get from one place to others, without leaving its frame. */
#ifndef UNSKEW_REPAIR_WAYS_H
#define UNSKEW_REPAIR_WAYS_H

#include "unwind/stack.h"

#define MAX_WAY_ENDS 8

struct way {
	bool exists;
	bool calls; /* it passes a call, which may have written below SP */
	u32 length; /* in instructions, roughly */
};

struct ways {
	struct way to_end[MAX_WAY_ENDS];
	struct way to_return;
};

/*
 * Finds short ways, of up to about @limit instructions, from @start to each of the @nr @ends. A
 * frame with a return address is reached by making its call. With @must_move, @start itself is
 * reached only by coming back to it.
 */
void unskew_find_ways(const struct space *space, u64 start, bool must_move, u32 limit,
		      const struct frame *ends, u32 nr, struct ways *ways);

#endif

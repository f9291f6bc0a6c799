/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How often stacks end before their root. This shows an unwinder that gives up where no finding can. */
#ifndef UNSKEW_CHECK_EARLY_ENDS_H
#define UNSKEW_CHECK_EARLY_ENDS_H

#include "unwind/stack.h"

enum side {
	SIDE_KERNEL,
	SIDE_USER,
	NR_SIDES,
};

#define ALL_SIDES (BIT(NR_SIDES) - 1)

extern const char *const unskew_side_names[NR_SIDES];

struct early_ends {
	u64 stacks;
	u64 early;
};

/* These two leave out a stack that a limit of the recording or a missing file has cut. */
void unskew_early_ends_add_chain(struct early_ends *ends, const struct chain *chain, bool stops);
void unskew_early_ends_add_stack(struct early_ends *ends, const struct stack *stack);
/* Whether more end early @now, by more than two runs of one load differ. */
bool unskew_early_ends_rose(const struct early_ends *before, const struct early_ends *now);

#endif

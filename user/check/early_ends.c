// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "check/early_ends.h"

/*
 * Samples are not independent: one interrupt at a bad place cuts the stacks of all that its handler
 * runs. So a rise has to be large as well as significant.
 */
#define MIN_RISE 0.05
#define MIN_DEVIATIONS 4

const char *const unskew_side_names[NR_SIDES] = { "kernel", "user" };

void unskew_early_ends_add_chain(struct early_ends *ends, const struct chain *chain, bool stops)
{
	if (!chain->stop || chain->stop == CHAIN_FULL || chain->stop == CHAIN_UNRECORDED)
		return;
	ends->stacks++;
	ends->early += stops || chain->stop != CHAIN_ROOT;
}

void unskew_early_ends_add_stack(struct early_ends *ends, const struct stack *stack)
{
	if (!stack->nr || is_kernel_address(stack_last(stack)->ip))
		return;
	switch (stack->end) {
	case END_NO_CFI:
	case END_NO_MAPPING:
	case END_BAD_FRAME:
	case END_UNKNOWN_CALLER:
		ends->early++;
		G_GNUC_FALLTHROUGH;
	case END_ROOT:
		ends->stacks++;
		break;
	default:
		break;
	}
}

bool unskew_early_ends_rose(const struct early_ends *before, const struct early_ends *now)
{
	double m = (double)before->stacks, n = (double)now->stacks, rise, pooled;

	if (!before->stacks || !now->stacks)
		return false;
	rise = (double)now->early / n - (double)before->early / m;
	pooled = ((double)before->early + (double)now->early) / (m + n);
	return rise > MIN_RISE &&
	       rise > MIN_DEVIATIONS * sqrt(pooled * (1 - pooled) * (1 / m + 1 / n));
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_chain.h"

void unskew_kernel_callers(const struct chain *chain, enum frame_source source,
			   const struct space *space, struct stack *stack)
{
	for (u32 i = 0; i < chain->nr; i++) {
		const struct chain_link *link = &chain->links[i];

		if (stack->nr)
			stack_last(stack)->cfa = link->sp;
		stack_push(stack, link->ip,
			   space_site(space, link->ip, !(link->flags & LINK_INTERRUPTED)), source);
	}
	if (source == SOURCE_KERNEL &&
	    (chain->stop == CHAIN_ROOT || chain->stop == CHAIN_UNRECORDED))
		stack->end = END_ROOT;
	else
		stack->end = unskew_chain_end(chain);
}

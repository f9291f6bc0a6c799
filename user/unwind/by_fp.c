// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "unwind/by_fp.h"

#define FRAME_RECORD_SIZE 16

static int compare_sp(const void *sp, const void *link)
{
	return COMPARE(*(const u64 *)sp, ((const struct chain_link *)link)->sp);
}

const struct chain_link *unskew_fp_link(const struct chain *chain, u64 bp)
{
	u64 sp = bp + FRAME_RECORD_SIZE;
	const struct chain_link *link =
		chain->nr ? bsearch(&sp, chain->links, chain->nr, sizeof(*link), compare_sp) : NULL;

	/* A chain that has gone to another stack is in order only piece by piece. */
	for (u32 i = 0; !link && i < chain->nr; i++)
		if (chain->links[i].sp == sp)
			link = &chain->links[i];
	return link;
}

enum stack_end unskew_fp_step(const struct chain *chain, const struct regs *regs,
			      const struct stack_copy *copy, struct regs *caller)
{
	u64 bp = regs->value[REG_BP], sp = bp + FRAME_RECORD_SIZE, word;
	const struct chain_link *link;

	caller->valid = 0;
	if (!regs_has(regs, REG_BP) || chain->stop == CHAIN_ABSENT)
		return unskew_chain_end(chain);
	link = unskew_fp_link(chain, bp);
	/* The walk breaks at a function that uses BP for data. Above it, the copy still holds. */
	if (link)
		word = link->ip;
	else if (bp % 8 || stack_copy_read(copy, bp + 8, &word))
		return unskew_chain_end(chain);
	regs_set(caller, REG_IP, word);
	regs_set(caller, REG_SP, sp);
	if (link && link + 1 < chain->links + chain->nr)
		regs_set(caller, REG_BP, link[1].sp - FRAME_RECORD_SIZE);
	else if (!stack_copy_read(copy, bp, &word))
		regs_set(caller, REG_BP, word);
	return END_NOT_YET;
}

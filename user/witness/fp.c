// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "witness/fp.h"

#define FRAME_RECORD_SIZE 16

enum stack_end unskew_chain_end(const struct chain *chain)
{
	static const u8 ends[NR_CHAIN_STOPS] = {
		[CHAIN_ABSENT] = END_NO_WITNESS,
		[CHAIN_ROOT] =
			END_FP_END, /* any register can be null: only the code shows a root */
		[CHAIN_FULL] = END_TOO_DEEP,
		[CHAIN_UNALIGNED] = END_FP_UNALIGNED,
		[CHAIN_NOT_RISING] = END_FP_NOT_RISING,
		[CHAIN_OFF_STACK] = END_FP_OFF_STACK,
		[CHAIN_FRAME_TOO_LARGE] = END_FP_FRAME_TOO_LARGE,
		[CHAIN_UNREADABLE] = END_FP_UNREADABLE,
		[CHAIN_NOT_CODE] = END_BAD_FRAME,
		[CHAIN_UNWINDER_ERROR] = END_KERNEL_ERROR,
		[CHAIN_UNRECORDED] = END_FP_END,
	};

	return ends[chain->stop];
}

static int compare_sp(const void *sp, const void *link)
{
	return COMPARE(*(const u64 *)sp, ((const struct chain_link *)link)->sp);
}

enum stack_end unskew_fp_step(const struct chain *chain, const struct regs *regs,
			      const struct stack_copy *copy, struct regs *caller)
{
	u64 bp = regs->value[REG_BP], sp = bp + FRAME_RECORD_SIZE, word;
	const struct chain_link *link = NULL;

	caller->valid = 0;
	if (!regs_has(regs, REG_BP) || chain->stop == CHAIN_ABSENT)
		return unskew_chain_end(chain);
	if (chain->nr)
		link = bsearch(&sp, chain->links, chain->nr, sizeof(*link), compare_sp);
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

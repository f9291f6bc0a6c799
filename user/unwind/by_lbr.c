// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_lbr.h"
#include "x86/jumps.h"

#define MAX_RUN_BYTES 16384

int unskew_lbr_run_length(const struct space *space, u64 start, u64 end, u32 *writes)
{
	int count = 0;

	if (end - start > MAX_RUN_BYTES)
		return -1;
	for (; start < end; count++) {
		struct site *site = space_site(space, start, false);

		if (!site || (site->insn.kind != INSN_PLAIN && site->insn.kind != INSN_BRANCH &&
			      site->insn.kind != INSN_SYSCALL))
			return -1;
		*writes |= unskew_site_writes(site);
		start += site->insn.length;
	}
	return start == end ? count : -1;
}

u64 unskew_branch_source(const struct space *space, const struct branch *branch)
{
	const struct site *site = space_site(space, branch->from, false);

	return branch->from + (site && site->insn.fusible ? site->insn.length : 0);
}

static void push_call(struct stack *stack, const struct space *space, u64 return_address)
{
	stack_push(stack, return_address, space_site(space, return_address, true), SOURCE_LBR);
	stack_doubt_last(stack, DOUBT_ONE_WITNESS);
}

void unskew_lbr_callers(const struct lbr *lbr, enum lbr_mode mode, const struct space *space,
			struct stack *stack)
{
	u32 returned = 0;

	stack->end = mode == LBR_ANY || mode == LBR_CALL_STACK ? END_LBR_END : END_NO_WITNESS;
	for (u32 i = 0; i < lbr->nr && stack->end == END_LBR_END; i++) {
		const struct branch *branch = &lbr->branches[i];
		struct site *site;
		u64 next;

		if (!user_took(branch))
			continue;
		site = space_site(space, branch->from, false);
		if (!site || site->insn.kind == INSN_UNKNOWN) {
			stack->end = site ? END_NO_BINARY : END_NO_MAPPING;
			break;
		}
		/* Older calls were made on another stack, or have been left without a return. */
		if (mode == LBR_ANY &&
		    (site->insn.kind == INSN_RETURN || site->insn.kind == INSN_INDIRECT_JUMP) &&
		    site_may_switch(site) && site->loaded_sp)
			break;
		next = branch->from + site->insn.length;
		if (site->insn.kind == INSN_RETURN)
			returned++;
		/* The return that ends a return thunk is its function's, not this call's. */
		if (!insn_is_call(&site->insn) || unskew_call_is_jump(site->binary, &site->insn))
			continue;
		if (returned)
			returned--;
		else if (!unskew_is_retpoline(site->binary, site->vaddr))
			push_call(stack, space, next);
	}
}

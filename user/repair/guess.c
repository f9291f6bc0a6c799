// SPDX-License-Identifier: GPL-2.0-or-later
#include "repair/guess.h"
#include "unwind/by_fp.h"

void unskew_push_inferred(struct walk *walk, const struct caller *caller, bool ambiguous)
{
	regs_set(&walk->at.regs, REG_IP, caller->address);
	stack_push(walk->stack, caller->address, caller->site, SOURCE_CODE);
	stack_last(walk->stack)->ambiguous = ambiguous;
	stack_doubt_last(walk->stack, DOUBT_INFERRED_CALLER);
}

bool unskew_drop_guesses(struct stack *stack)
{
	u32 nr = stack->nr;

	while (stack->nr > 1 && (stack_last(stack)->doubts & DOUBT_INFERRED_CALLER) &&
	       !is_kernel_address(stack_last(stack)->ip))
		stack->nr--;
	return stack->nr < nr;
}

/* A function with no frame pointer has its return address in memory that only a chain shows. */
static bool find_hidden_caller(struct walk *walk, const struct guesser *guesser)
{
	struct regs *regs = &walk->at.regs;
	const struct chain_link *link =
		regs_has(regs, REG_BP) ?
			unskew_fp_link(&walk->evidence->sample->chains[CHAIN_USER_FP],
				       regs->value[REG_BP]) :
			NULL;
	struct site *site = stack_last(walk->stack)->site;

	/* One that switches for good may have loaded another stack's BP. */
	if (!link || site_is_framed(site) || site_may_switch(site) || site->is_trampoline ||
	    !unskew_infer_hidden_caller(walk, guesser->odds, link->ip))
		return false;
	regs->valid &= BIT(REG_BP) | BIT(REG_IP);
	return true;
}

/* Returns whether a caller has been added. */
static bool guess(struct walk *walk, const struct guesser *guesser)
{
	struct stack *stack = walk->stack;

	if (stack->end == END_STACK_SWITCH)
		return find_hidden_caller(walk, guesser);
	/* Start-up code has no frame pointers, but each of its functions is called from one place. */
	if (walk->by_fp && (stack->end == END_STACK_CUT || stack->end == END_NO_REGS)) {
		if (find_hidden_caller(walk, guesser))
			return true;
		if (!unskew_infer_only_caller(walk)) {
			walk->at.regs.valid = 0;
			return true;
		}
	}
	if (!(walk->flags & WALK_INFER) || !walk->beyond.valid)
		return false;
	walk->at.regs = walk->beyond;
	if (!unskew_infer_caller(walk, guesser))
		return true;
	if (stack->end != END_BAD_FRAME)
		stack->end = END_UNKNOWN_CALLER;
	return false;
}

void unskew_walk_guessing(struct walk *walk, const struct guesser *guesser)
{
	const struct sample *sample = walk->evidence->sample;

	if (sample->chains[CHAIN_USER_FP].stop == CHAIN_UNRECORDED &&
	    (!sample->user_stack.size || (walk->flags & WALK_FP))) {
		unskew_walk_recorded(walk, guesser->odds);
		return;
	}
	do
		unskew_walk_on(walk);
	while (guess(walk, guesser));
	if (walk->stack->end == END_BAD_FRAME && unskew_drop_guesses(walk->stack))
		walk->stack->end = END_UNKNOWN_CALLER;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "chain.h"
#include "compat.h"
#include "regs.h"
#include "unwind.h"

static enum unskew_stop follow(struct unskew_output *out, struct unskew_chain *chain,
			       struct unwind_state *state)
{
	for (; !unwind_done(state); unwind_next_frame(state)) {
		struct pt_regs *entry = unwind_get_entry_regs(state, NULL);
		u32 flags = entry ? UNSKEW_LINK_INTERRUPTED : 0;
		unsigned long ip;

		if (entry && user_mode(entry))
			break;
		ip = unwind_get_return_address(state);
		if (!ip)
			return UNSKEW_STOP_NOT_CODE;
		if (unwind_error(state))
			flags |= UNSKEW_LINK_GUESSED;
		if (!unskew_chain_add(out, chain, ip, unskew_unwind_sp(state), flags))
			return UNSKEW_STOP_FULL;
	}
	return unwind_error(state) ? UNSKEW_STOP_UNWINDER_ERROR : UNSKEW_STOP_ROOT;
}

/* get_stack_info() is not exported, but the unwinder keeps its answer. */
static struct unskew_range find_stack(const struct unwind_state *state, unsigned long sp)
{
	struct unskew_range task_stack = unskew_stack_of_task();
	struct unskew_range found = { (unsigned long)state->stack_info.begin,
				      (unsigned long)state->stack_info.end };

	if (unskew_range_holds(task_stack, sp, 0))
		return task_stack;
	if (unskew_range_holds(found, sp, 0))
		return found;
	return (struct unskew_range){};
}

struct unskew_range unskew_unwind_from_pmi(struct unskew_output *out, struct unskew_chain *chain,
					   struct pt_regs *regs)
{
	struct unwind_state state;
	struct unskew_range stack;

	unwind_start(&state, current, regs, NULL);
	stack = find_stack(&state, regs->sp);
	chain->stop = follow(out, chain, &state);
	return stack;
}

void unskew_unwind_from_pebs(struct unskew_output *out, struct unskew_chain *chain,
			     const struct unskew_regs *pebs)
{
	struct pt_regs regs = { .cs = __KERNEL_CS, .ss = __KERNEL_DS };
	struct unwind_state state;

	for (int reg = 0; reg < UNSKEW_NR_REGS; reg++)
		*unskew_reg_slot(&regs, reg) = pebs->value[reg];
	unwind_start(&state, current, &regs, NULL);
	chain->stop = follow(out, chain, &state);
}

/* This is the only exported way to __kernel_text_address(). */
bool unskew_unwind_is_code(unsigned long address)
{
	struct unwind_state state = { .stack_info.type = STACK_TYPE_TASK, .ip = address };

	return unwind_get_return_address(&state);
}

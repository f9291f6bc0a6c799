// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A walk by frame pointers skips the caller of a function that was stopped without a frame: in a
 * prologue, an epilogue or a frameless leaf. The code tells where that caller is on the stack.
 */
#include "unwind/kernel.h"
#include "unwind/step.h"

static bool read_caller(const struct evidence *evidence, u64 slot, struct frame *caller)
{
	*caller = (struct frame){ .source = SOURCE_CODE, .doubts = DOUBT_INFERRED_CALLER };
	if (stack_copy_read(&evidence->sample->kernel_stack, slot, &caller->ip) ||
	    !is_kernel_address(caller->ip))
		return false;
	caller->site = space_site(evidence->space, caller->ip, true);
	return caller->site;
}

/* Where the code cannot be followed: a direct call of this very function, which BP lies above. */
static u64 cfa_near_sp(const struct evidence *evidence, const struct frame *frame, u64 sp)
{
	for (u64 cfa = sp + 8; cfa <= sp + 8 * SKIPPED_CALLER_WORDS && cfa != frame->cfa;
	     cfa += 8) {
		struct frame caller;

		if (read_caller(evidence, cfa - 8, &caller) &&
		    unskew_flow_fit(evidence->space, caller.site, frame_function(frame)) ==
			    FIT_DIRECT)
			return cfa;
	}
	return frame->cfa;
}

static u64 find_cfa(const struct evidence *evidence, const struct frame *frame, u64 sp)
{
	const struct rule *rule = site_rule(frame->site);

	if (rule && rule_is_ordinary(rule) && rule->cfa.base == REG_SP)
		return sp + rule->cfa.offset;
	if (rule && rule->framed)
		return frame->cfa;
	return cfa_near_sp(evidence, frame, sp);
}

static void restore_caller(const struct evidence *evidence, struct stack *stack, u32 index, u64 sp)
{
	u64 cfa = find_cfa(evidence, &stack->frames[index], sp);
	struct frame *frame = &stack->frames[index], caller;

	if (cfa == frame->cfa)
		return;
	if (!read_caller(evidence, cfa - 8, &caller)) {
		stack->nr = index + 1;
		stack->end = END_UNKNOWN_CALLER;
		return;
	}
	evidence_note(evidence,
		      "the kernel's frame %u has no frame pointer: its caller is put back", index);
	caller.cfa = frame->cfa;
	frame->cfa = cfa;
	unskew_stack_insert(stack, index + 1, caller);
}

void unskew_kernel_restore_callers(const struct evidence *evidence, u64 sp, struct stack *stack)
{
	for (u32 i = 0; i < stack->nr; sp = stack->frames[i++].cfa) {
		const struct site *site = stack->frames[i].site;

		if (site && !site->is_return)
			restore_caller(evidence, stack, i, sp);
	}
}

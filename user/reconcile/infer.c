// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds a lost return address: perf does not copy the one that a return has just popped, and a
 * window may overwrite one. Each call that can reach the function is tried against the rest of
 * the stack.
 */
#include "image/callers.h"
#include "reconcile/walk.h"

enum support {
	CONTRADICTED,
	UNTESTED, /* its frame reaches past the end of the copy */
	SUPPORTED,
};

struct choice {
	enum support support;
	const struct caller *caller;
	bool several_calls;
	bool several_functions;
};

bool unskew_infer_fits(struct space *space, struct site *caller, struct function *callee)
{
	enum fit fit = unskew_flow_fit(space, caller, callee);

	if (fit != FIT_INDIRECT || !callee || !callee->binary->elf)
		return fit;
	return unskew_callers_of(space, callee)->through_pointer;
}

static enum support try_caller(const struct walk *walk, const struct caller *caller)
{
	struct evidence *evidence = walk->evidence;
	const struct stack_copy *copy = &evidence->sample->user_stack;
	struct stack *stack = &evidence->trial;
	struct walk trial = {
		.evidence = evidence,
		.stack = stack,
		.flags = WALK_STALE,
		.regs = walk->regs,
		.past_signal = walk->past_signal,
	};

	stack_reset(stack);
	stack_push(stack, caller->address, caller->site, SOURCE_CODE);
	regs_set(&trial.regs, REG_IP, caller->address);
	unskew_walk_on(&trial);
	if (stack->end == END_BAD_FRAME)
		return CONTRADICTED;
	if (stack->nr == 1)
		/* perf's copy ends early only at the top of the stack, where no frame can be. */
		return stack->end == END_ROOT || stack->frames[0].cfa > copy->base ? UNTESTED :
										     CONTRADICTED;
	if (!stack->frames[1].site->binary->native)
		return UNTESTED;
	return unskew_infer_fits(evidence->space, stack->frames[1].site, caller->site->function) ?
		       SUPPORTED :
		       CONTRADICTED;
}

static void consider(const struct walk *walk, const struct callers *callers, struct choice *choice)
{
	for (guint i = 0; i < callers->calls->len; i++) {
		const struct caller *caller = &g_array_index(callers->calls, struct caller, i);
		enum support support;

		if (choice->several_functions && choice->support == SUPPORTED)
			return;
		support = try_caller(walk, caller);
		if (support > choice->support) {
			*choice = (struct choice){ .support = support, .caller = caller };
		} else if (support && support == choice->support &&
			   caller->address != choice->caller->address) {
			choice->several_calls = true;
			choice->several_functions |= caller->site->function !=
						     choice->caller->site->function;
		}
	}
}

enum stack_end unskew_infer_caller(struct walk *walk)
{
	struct function *callee = frame_function(stack_last(walk->stack));
	struct evidence *evidence = walk->evidence;
	GPtrArray *notes = g_steal_pointer(&evidence->notes);
	struct choice choice = { CONTRADICTED };
	const struct callers *callers;

	if (callee) {
		callers = unskew_callers_of(evidence->space, callee);
		consider(walk, callers, &choice);
		if (callers->through_pointer)
			consider(walk, unskew_callers_of(evidence->space, NULL), &choice);
	}
	evidence->notes = notes;
	if (!choice.caller || choice.several_functions) {
		evidence_note(evidence, "the return address of frame %u is lost, and %s",
			      walk->stack->nr - 1,
			      choice.caller ? "calls in several functions fit" : "no call fits");
		return END_UNKNOWN_CALLER;
	}
	evidence_note(evidence,
		      "the return address of frame %u is lost; %s fits the rest of the stack",
		      walk->stack->nr - 1,
		      choice.several_calls ? "just one function" : "just one call");
	regs_set(&walk->regs, REG_IP, choice.caller->address);
	stack_push(walk->stack, choice.caller->address, choice.caller->site, SOURCE_CODE);
	stack_last(walk->stack)->ambiguous = choice.several_calls;
	stack_lower_verdict(walk->stack, VERDICT_CHECKED);
	return END_NOT_YET;
}

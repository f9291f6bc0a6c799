// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/kernel.h"
#include "unwind/kernel_names.h"
#include "unwind/kernel_walk.h"
#include "unwind/step.h"

/* A perf.data has no SP or code to judge a root by. Its user frames are still worth having. */
static bool may_be_root(const struct kernel_walk *walk)
{
	const struct sample *sample = walk->evidence->sample;
	const struct site *site = walk->step.site;

	if (!site || !site->function)
		return sample->user.valid && !(sample->flags & SAMPLE_KERNEL_THREAD);
	return !site_has_code(site) &&
	       (unskew_kernel_is_entry(site) || site_has_role(site, ROLE_FORK));
}

static enum stack_end end_of(const struct kernel_walk *walk, const struct answer *answer)
{
	if (answer->kind == ANSWER_ROOT)
		return walk->step.code_holds || may_be_root(walk) ? END_ROOT : END_KERNEL_ERROR;
	if (answer_ip(answer))
		return END_BAD_FRAME;
	if (walk->on_chain && walk->next_link == walk->chain->nr && walk->chain->stop != CHAIN_ROOT)
		return unskew_chain_end(walk->chain);
	if (walk->step.site && unskew_call_is_unseen(walk->step.site))
		return END_NO_BINARY;
	return END_KERNEL_ERROR;
}

static void add_caller(const struct evidence *evidence, const struct answer *answer,
		       struct stack *stack)
{
	stack_last(stack)->cfa = answer_sp(answer);
	stack_push(stack, answer_ip(answer), answer->site, answer->source);
	stack_doubt_last(stack, answer->doubts);
	if (unskew_call_is_unseen(answer->site))
		stack_doubt_last(stack,
				 window_is_empty(evidence) ? DOUBT_UNSEEN_CALL : DOUBT_NO_CODE);
	if (answer->doubts & (DOUBT_WRONG_TABLE | DOUBT_NO_TABLE))
		evidence_note(evidence,
			      "the kernel's unwinder lacks frame %u: that is from the code",
			      stack->nr - 1);
}

void unskew_kernel_frames(const struct evidence *evidence, const struct regs *regs,
			  enum chain_kind kind, struct stack *stack)
{
	struct kernel_walk walk;
	struct answer answer;

	unskew_kernel_walk_start(&walk, evidence, regs, kind);
	stack_push(stack, regs->value[REG_IP], walk.step.site, SOURCE_SAMPLE);
	for (unskew_kernel_walk_choose(&walk, &answer); answer.kind == ANSWER_CALLER;
	     unskew_kernel_walk_choose(&walk, &answer)) {
		if (stack->nr == MAX_KERNEL_FRAMES) {
			stack->end = END_TOO_DEEP;
			return;
		}
		add_caller(evidence, &answer, stack);
		unskew_kernel_walk_on(&walk, &answer);
	}
	stack->end = end_of(&walk, &answer);
	if (answer.kind == ANSWER_ROOT)
		stack_doubt_last(stack, answer.doubts);
	else if (stack->end == END_BAD_FRAME)
		evidence_note(evidence, "the kernel's frame %u follows no call that fits",
			      stack->nr);
}

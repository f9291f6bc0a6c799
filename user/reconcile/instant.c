// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/instant.h"
#include "reconcile/step_back.h"
#include "unwind/kernel.h"
#include "unwind/kernel_names.h"

static struct guesser guesser_of(struct reconciler *reconciler)
{
	return (struct guesser){ &reconciler->experience.odds, &reconciler->scratch.guess };
}

static void walk_from_regs(struct reconciler *reconciler, struct walk *walk,
			   enum frame_source source)
{
	struct guesser guesser = guesser_of(reconciler);

	if (unskew_walk_start(walk, source))
		unskew_walk_guessing(walk, &guesser);
}

static void append_user_stack(struct reconciler *reconciler, u32 flags, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	struct walk walk = unskew_walk_new(evidence, flags, unskew_user_regs(sample), stack);

	if (sample->flags & SAMPLE_USER_REGS_UNSURE) {
		evidence_note(evidence,
			      "the PMI struck entry code, before the user registers were saved");
		stack->end = END_NO_REGS;
		return;
	}
	if (sample->flags & SAMPLE_32BIT)
		walk.max_depth = stack->nr + 1;
	walk_from_regs(reconciler, &walk, stack->nr ? SOURCE_KERNEL : SOURCE_SAMPLE);
	if (sample->flags & SAMPLE_32BIT)
		stack->end = END_NOT_X86_64;
}

static void kernel_stack(struct reconciler *reconciler, u32 flags, const struct regs *regs,
			 enum chain_kind kind, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	bool has_user = sample->user.valid && !(sample->flags & SAMPLE_KERNEL_THREAD);

	if ((flags & WALK_FP) && !(sample->flags & SAMPLE_FROM_PERF))
		kind = CHAIN_KERNEL_FP;
	/* The kernel has no unwind data for its retpolines, so the module has tried past them. */
	if (kind == CHAIN_KERNEL_PMI && sample->chains[CHAIN_KERNEL_RESUMED].nr &&
	    site_has_role(space_site(evidence->space, regs->value[REG_IP], false), ROLE_THUNK))
		kind = CHAIN_KERNEL_RESUMED;
	unskew_kernel_frames(evidence, regs, kind, stack);
	if (stack->end == END_ROOT && (sample->flags & SAMPLE_NEXT_STACK))
		stack->end = END_NO_REGS;
	if (stack->end != END_ROOT)
		return;
	/* A task's user registers stand still while it is in the kernel. */
	if (has_user || (sample->flags & SAMPLE_USER_REGS_UNSURE))
		append_user_stack(reconciler, flags & ~WALK_STALE, stack);
	else if (!(sample->flags & SAMPLE_KERNEL_THREAD) && evidence->space->mappings->len)
		stack->end = END_NO_REGS;
}

void unskew_stack_at_pmi(struct reconciler *reconciler, u32 flags, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct regs *pmi = &evidence->sample->pmi;

	stack_reset(stack);
	if (regs_in_kernel(pmi) && regs_has(pmi, REG_IP))
		kernel_stack(reconciler, flags, pmi, CHAIN_KERNEL_PMI, stack);
	else
		append_user_stack(reconciler, flags, stack);
}

void unskew_user_stack_at_pmi(struct reconciler *reconciler, struct stack *stack)
{
	stack_reset(stack);
	append_user_stack(reconciler, 0, stack);
}

void unskew_stack_leaf(const struct evidence *evidence, enum stack_end end, struct stack *stack)
{
	struct site *site = sampled_site(evidence);

	stack_reset(stack);
	stack_push(stack, evidence->sample->ip, site, SOURCE_SAMPLE);
	stack->end = site_is_root(site) ? END_ROOT : end;
}

static void user_stack_at_event(struct reconciler *reconciler, u32 flags, const struct stack *guide,
				struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	const struct regs *regs = &sample->pebs;
	struct guesser guesser = guesser_of(reconciler);
	struct walk walk;

	if (!regs_has(regs, REG_SP) || is_kernel_address(regs->value[REG_SP]))
		regs = unskew_user_regs(sample);
	walk = unskew_walk_new(evidence, flags, regs, stack);
	if (regs != &sample->pebs && !window_is_empty(evidence))
		regs_forget(&walk.at.regs, REG_IP);
	if (guide && guide->nr > 1) {
		walk.guide = guide->frames + 1;
		walk.nr_guide = guide->nr - 1;
	}
	if (sample->flags & SAMPLE_32BIT)
		unskew_stack_leaf(evidence, END_NOT_X86_64, stack);
	else if (regs != &sample->pebs && (sample->flags & SAMPLE_USER_REGS_UNSURE))
		unskew_stack_leaf(evidence, END_NO_REGS, stack);
	else
		unskew_walk_from_event(&walk, &guesser);
}

static void kernel_stack_at_event(struct reconciler *reconciler, u32 flags, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	const struct regs *pebs = &sample->pebs;
	struct walk walk = unskew_walk_new(evidence, flags, pebs, stack);

	/* Where the two sets agree, the module has made only one walk. */
	if (window_is_empty(evidence) || evidence->hidden_window)
		unskew_stack_at_pmi(reconciler, flags, stack);
	else if (regs_has(pebs, REG_IP) && !is_kernel_address(pebs->value[REG_IP]))
		walk_from_regs(reconciler, &walk, SOURCE_SAMPLE);
	else if (regs_has(pebs, REG_IP) && !(flags & WALK_FP))
		kernel_stack(reconciler, flags, pebs, CHAIN_KERNEL_PEBS, stack);
	if (!stack->nr)
		unskew_stack_leaf(evidence, END_NO_REGS, stack);
	else if (!unskew_step_back(evidence, stack))
		unskew_stack_leaf(evidence, END_BAD_FRAME, stack);
}

void unskew_stack_at_event(struct reconciler *reconciler, u32 flags, const struct stack *guide,
			   struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;

	stack_reset(stack);
	if (is_kernel_address(evidence->sample->ip))
		kernel_stack_at_event(reconciler, flags, stack);
	else
		user_stack_at_event(reconciler, flags, guide, stack);
}

void unskew_stack_splice(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct stack *pmi = &reconciler->scratch.pmi;
	const struct function *function;

	unskew_stack_at_pmi(reconciler, 0, &reconciler->scratch.pmi);
	unskew_stack_leaf(evidence, pmi->end, stack);
	stack->doubts |= DOUBT_SPLICED;
	if (!pmi->nr)
		return;
	function = frame_function(&stack->frames[0]);
	if (stack->frames[0].ip == pmi->frames[0].ip ||
	    (function && function == frame_function(&pmi->frames[0]))) {
		unskew_stack_append(stack, pmi, 1);
	} else {
		stack_push(stack, 0, NULL, SOURCE_SKEW);
		unskew_stack_append(stack, pmi, 0);
	}
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Uses the calls that the LBR holds as a stack. */
#include "reconcile/instant.h"
#include "reconcile/step_back.h"
#include "reconcile/window.h"
#include "unwind/by_lbr.h"

/* longjmp and exceptions leave calls in the LBR that will never return. */
static void cut_at_misfit(const struct evidence *evidence, struct stack *stack)
{
	for (u32 i = 0; i < stack->nr; i++) {
		struct site *site = stack->frames[i].site;

		if (i && !unskew_edge_fit(evidence->space, site,
					  frame_function(&stack->frames[i - 1]))) {
			stack->nr = i;
			stack->end = END_BAD_FRAME;
		} else if (site_is_root(site)) {
			stack->nr = i + 1;
			stack->end = END_ROOT;
		}
	}
}

/* Without the next IP, the sampled instruction and the LBR have to give it. */
static u64 ip_at_lbr(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	const struct regs *regs = sample->lbr.at_pebs ? &sample->pebs : unskew_user_regs(sample);
	const struct site *site = sampled_site(evidence);

	if (regs_has(regs, REG_IP))
		return regs->value[REG_IP];
	if (!site || !(sample->flags & SAMPLE_EVENTING_IP))
		return sample->ip;
	if (sample->lbr.nr && sample->lbr.branches[0].from == sample->ip)
		return sample->lbr.branches[0].to;
	if (site->insn.kind == INSN_JUMP)
		return sample->ip + (site->insn.operand - site->vaddr);
	return site->insn.kind == INSN_RETURN ? 0 : sample->ip + site->insn.length;
}

void unskew_stack_by_lbr(const struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	u64 ip = ip_at_lbr(evidence);

	stack_reset(stack);
	stack_push(stack, ip, space_site(evidence->space, ip, false), SOURCE_SAMPLE);
	unskew_lbr_callers(&sample->lbr, evidence->event->lbr, evidence->space, stack);
	if (!ip || is_kernel_address(sample->ip)) {
		unskew_stack_leaf(evidence, ip ? END_NO_WITNESS : END_UNKNOWN_CALLER, stack);
		return;
	}
	/* Across a window it is the PMI's stack, which holds only if the edge to the leaf fits. */
	if (!unskew_step_back(evidence, stack))
		unskew_stack_set_leaf(stack, sample->ip, sampled_site(evidence));
	cut_at_misfit(evidence, stack);
}

bool unskew_window_by_calls(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	struct stack *by_lbr = &reconciler->scratch.guide, *guided = &reconciler->scratch.rival;

	unskew_stack_by_lbr(evidence, by_lbr);
	if (by_lbr->nr < 2 || by_lbr->end == END_BAD_FRAME)
		return false;
	if (by_lbr->end == END_ROOT && stack_equal(by_lbr, stack)) {
		evidence_note(evidence,
			      "the LBR of the PEBS record holds the same calls, to the root");
		stack->proof = PROOF_LBR;
		unskew_stack_confirm(stack, by_lbr);
		return true;
	}
	unskew_stack_at_event(reconciler, WALK_STALE, by_lbr, guided);
	evidence_note(evidence, "the LBR of the PEBS record gives %u return addresses",
		      by_lbr->nr - 1);
	if (guided->end == END_ROOT || (guided->end != END_BAD_FRAME && guided->nr > by_lbr->nr))
		unskew_stack_copy(stack, guided);
	else if (by_lbr->end == END_ROOT)
		unskew_stack_copy(stack, by_lbr);
	else
		return false;
	return true;
}

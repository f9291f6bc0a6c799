// SPDX-License-Identifier: GPL-2.0-or-later
/* Uses the calls that the LBR holds as a stack. */
#include "reconcile/instant.h"
#include "reconcile/step_back.h"
#include "reconcile/window.h"
#include "unwind/by_lbr.h"

/* So many frames are used of an LBR that may be stale. Few windows overwrite more than these. */
#define MAX_DOUBTFUL_FRAMES 8U

/* Whether the call before @site goes to a function that leaves for another stack, or jumps to one. */
static bool calls_switch(struct site *site)
{
	struct function *callee = site && site->insn.kind == INSN_CALL ?
					  unskew_function_at(site->binary, site->insn.operand) :
					  NULL;
	const GArray *exits = callee ? unskew_flow_exits(callee) : NULL;

	if (exits && exits->len == 1 && g_array_index(exits, struct destination, 0).function)
		callee = g_array_index(exits, struct destination, 0).function;
	return callee && site_may_switch(unskew_site_get(callee->binary, callee->start, false));
}

/* longjmp, exceptions and switches of stacks leave calls in the LBR that will never return. */
static void cut_at_misfit(const struct evidence *evidence, struct stack *stack)
{
	for (u32 i = 0; i < stack->nr; i++) {
		struct site *site = stack->frames[i].site;
		enum fit fit = i ? unskew_edge_fit(evidence->space, site,
						   frame_function(&stack->frames[i - 1])) :
				   FIT_DIRECT;

		if (!fit || (fit == FIT_INDIRECT && calls_switch(site))) {
			stack->nr = i;
			stack->end = END_BAD_FRAME;
		} else if (site_is_root(site)) {
			stack->nr = i + 1;
			stack->end = END_ROOT;
		}
	}
}

/* The IP at the LBR's instant, or 0. If the registers lack it, the sampled instruction may tell. */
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

/*
 * Whether the stack's copy has another word in the slot of the last return address that the LBR has
 * given. Few windows reach as far up as that slot, so it can be believed.
 */
static bool memory_refutes(const struct evidence *evidence, const struct stack *guided, u32 given)
{
	const struct frame *last = &guided->frames[given - 1];
	u64 word;

	return last[-1].cfa &&
	       !stack_copy_read(&evidence->sample->user_stack, last[-1].cfa - sizeof(u64), &word) &&
	       word != last->ip;
}

/* Walks from the PEBS registers with the first @nr frames of @by_lbr, and on from memory. */
static bool walk_with_calls(struct reconciler *reconciler, const struct stack *by_lbr, u32 nr,
			    struct stack *guided)
{
	struct stack guide = *by_lbr;

	guide.nr = nr;
	unskew_stack_at_event(reconciler, WALK_STALE, &guide, guided);
	if (guided->nr > nr)
		return nr == by_lbr->nr ? guided->end != END_BAD_FRAME : guided->end == END_ROOT;
	return guided->end == END_ROOT && guided->nr > 1 &&
	       !memory_refutes(reconciler->evidence, guided, guided->nr);
}

/* The index of the first frame from @first on that has this return address, or 0. */
static u32 find_call(const struct stack *stack, u32 first, u64 ip)
{
	for (u32 i = first; i < stack->nr; i++)
		if (stack->frames[i].ip == ip)
			return i;
	return 0;
}

/*
 * The window may have overwritten a saved frame pointer too, and then no walk gets past it. The
 * outermost call that the PMI's stack has as well, and only once, is taken to have lasted.
 */
static bool join_pmi_stack(struct reconciler *reconciler, const struct stack *by_lbr,
			   struct stack *stack)
{
	struct stack *pmi = &reconciler->scratch.pmi;

	unskew_user_stack_at_pmi(reconciler, pmi);
	for (u32 i = pmi->nr; i-- > 1;) {
		u64 ip = pmi->frames[i].ip;
		u32 shared = find_call(by_lbr, 1, ip);

		if (!shared || find_call(pmi, 1, ip) != i || find_call(pmi, i + 1, ip))
			continue;
		unskew_stack_copy(stack, by_lbr);
		stack->nr = shared + 1;
		unskew_stack_append(stack, pmi, i + 1);
		return true;
	}
	return false;
}

bool unskew_window_by_calls(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	struct stack *by_lbr = &reconciler->scratch.guide, *guided = &reconciler->scratch.rival;
	bool may_be_stale = evidence->sample->flags & SAMPLE_LBR_MAY_BE_STALE;
	/* Another event's PMI can freeze it just before the record is taken. */
	bool may_be_frozen = evidence->event->shares_pmis && evidence->event->lbr == LBR_ANY;

	unskew_stack_by_lbr(evidence, by_lbr);
	if (by_lbr->nr > 1 && by_lbr->end == END_ROOT && stack_equal(by_lbr, stack)) {
		evidence_note(evidence,
			      "the LBR of the PEBS record holds the same calls, to the root");
		stack->proof = may_be_stale || may_be_frozen ? PROOF_NONE : PROOF_LBR;
		unskew_stack_confirm(stack, by_lbr);
		return true;
	}
	/* The inner calls are the newest. Outer ones may be left from a longjmp, or be stale. */
	for (u32 nr = may_be_stale ? MIN(by_lbr->nr, MAX_DOUBTFUL_FRAMES) : by_lbr->nr; nr > 1;
	     nr--) {
		if (walk_with_calls(reconciler, by_lbr, nr, guided)) {
			evidence_note(evidence,
				      "the LBR of the PEBS record gives %u return addresses",
				      nr - 1);
			unskew_stack_copy(stack, guided);
			return true;
		}
		if (by_lbr->end == END_ROOT && !may_be_stale)
			break;
	}
	if (by_lbr->nr > 1 && by_lbr->end == END_ROOT)
		unskew_stack_copy(stack, by_lbr);
	else if (evidence->event->lbr != LBR_CALL_STACK ||
		 !join_pmi_stack(reconciler, by_lbr, stack))
		return false;
	evidence_note(evidence, "the LBR of the PEBS record gives callers that no walk reaches");
	return true;
}

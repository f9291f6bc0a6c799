// SPDX-License-Identifier: GPL-2.0-or-later
/* The methods: the best stack, and each view alone. */
#include "base/text.h"
#include "reconcile/best.h"
#include "reconcile/instant.h"
#include "repair/odds.h"
#include "unwind/by_chain.h"

const char *const unskew_method_names[NR_METHODS] = {
	[METHOD_BEST] = "best",	    [METHOD_NAIVE] = "naive", [METHOD_PMI] = "pmi",
	[METHOD_SPLICE] = "splice", [METHOD_PEBS] = "pebs",   [METHOD_FP] = "fp",
	[METHOD_LBR] = "lbr",	    [METHOD_PT] = "pt",	      [METHOD_KERNEL] = "kernel",
};

void unskew_evidence_clear(struct evidence *evidence)
{
	unskew_stack_clear(&evidence->pmi);
	unskew_stack_clear(&evidence->guide);
	unskew_stack_clear(&evidence->rival);
	unskew_stack_clear(&evidence->trial);
	g_clear_pointer(&evidence->edges, g_hash_table_unref);
	g_clear_pointer(&evidence->hidden_callers, g_hash_table_unref);
}

void unskew_evidence_add_note(struct evidence *evidence, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	unskew_text_add_once(evidence->notes, format, args);
	va_end(args);
}

void unskew_evidence_learn(struct evidence *evidence, const struct stack *stack)
{
	const struct sample *sample = evidence->sample;

	/* Only captures that lose return addresses have a use for it. */
	if (stack->verdict <= VERDICT_CHECKED &&
	    (!unskew_window_is_empty(evidence) ||
	     sample->chains[CHAIN_USER_FP].stop == CHAIN_UNRECORDED))
		unskew_odds_learn(evidence, stack);
}

bool unskew_window_is_empty(const struct evidence *evidence)
{
	return !is_precise(evidence) || (evidence->sample->flags & SAMPLE_WINDOW_EMPTY);
}

bool unskew_method_applies(const struct evidence *evidence, enum method method)
{
	const struct sample *sample = evidence->sample;

	switch (method) {
	case METHOD_BEST:
	case METHOD_NAIVE:
		return true;
	case METHOD_PMI:
	case METHOD_SPLICE:
		return regs_has(&sample->pmi, REG_IP);
	case METHOD_PEBS:
		return regs_has(&sample->pebs, REG_SP);
	case METHOD_FP:
		return sample->chains[CHAIN_USER_FP].stop || sample->chains[CHAIN_KERNEL_FP].stop;
	case METHOD_LBR:
		return evidence->event->lbr == LBR_ANY || evidence->event->lbr == LBR_CALL_STACK;
	case METHOD_PT:
		return evidence->traced && !is_kernel_address(sample->ip);
	case METHOD_KERNEL:
		return sample->chains[CHAIN_KERNEL_PMI].stop;
	default:
		return false;
	}
}

/* As perf does it: the sample's IP, and for the rest whatever registers go with the stack copy. */
static void naive_view(struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	const struct chain *chain = &sample->chains[CHAIN_USER_FP];
	const struct regs *regs = unskew_user_regs(sample);
	struct walk walk = { .evidence = evidence, .stack = stack, .flags = WALK_BLIND };

	stack_reset(stack);
	if (is_kernel_address(sample->ip)) {
		stack_push(stack, sample->ip, space_site(evidence->space, sample->ip, false),
			   SOURCE_SAMPLE);
		unskew_kernel_callers(&sample->chains[CHAIN_KERNEL_PMI], SOURCE_KERNEL,
				      evidence->space, stack);
		if (!regs->valid)
			return;
	} else if (!regs_has(regs, REG_SP)) {
		regs = &sample->pebs;
	}
	walk.regs = *regs;
	if (!stack->nr)
		regs_set(&walk.regs, REG_IP, sample->ip);
	if (!sample->user_stack.size && chain->stop)
		walk.max_depth = stack->nr + 1;
	unskew_walk_from_regs(&walk, stack->nr ? SOURCE_KERNEL : SOURCE_SAMPLE);
	if (walk.max_depth)
		unskew_kernel_callers(chain, SOURCE_FP, evidence->space, stack);
}

static void kernel_view(struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	u64 ip = regs_has(&sample->pmi, REG_IP) ? sample->pmi.value[REG_IP] : sample->ip;

	stack_reset(stack);
	stack_push(stack, ip, space_site(evidence->space, ip, false), SOURCE_SAMPLE);
	unskew_kernel_callers(&sample->chains[CHAIN_KERNEL_PMI], SOURCE_KERNEL, evidence->space,
			      stack);
}

static void view(struct evidence *evidence, enum method method, struct stack *stack)
{
	u32 stale = unskew_window_is_empty(evidence) ? 0 : WALK_STALE;

	switch (method) {
	case METHOD_NAIVE:
		naive_view(evidence, stack);
		break;
	case METHOD_PMI:
		unskew_stack_at_pmi(evidence, 0, stack);
		break;
	case METHOD_SPLICE:
		unskew_stack_splice(evidence, stack);
		break;
	case METHOD_PEBS:
		unskew_stack_at_event(evidence, stale, NULL, stack);
		break;
	case METHOD_FP:
		unskew_stack_at_event(evidence, stale | WALK_FP, NULL, stack);
		break;
	case METHOD_LBR:
		unskew_stack_by_lbr(evidence, stack);
		break;
	case METHOD_PT:
		/* The walk only tells the event's depth, by which its place in the trace is found. */
		unskew_stack_at_event(evidence, stale, NULL, stack);
		if (!unskew_window_by_trace(evidence, &evidence->traced->own, stack))
			unskew_stack_leaf(evidence, END_TRACE_GAP, stack);
		break;
	default:
		kernel_view(evidence, stack);
		break;
	}
}

void unskew_reconcile(struct evidence *evidence, enum method method, struct stack *stack)
{
	if (method == METHOD_BEST) {
		evidence->window = -1;
		unskew_stack_best(evidence, stack);
		return;
	}
	if (unskew_method_applies(evidence, method))
		view(evidence, method, stack);
	else
		stack->nr = 0;
	if (!stack->nr)
		unskew_stack_leaf(evidence, END_NO_WITNESS, stack);
	stack->verdict = VERDICT_NONE;
}

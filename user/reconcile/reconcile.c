// SPDX-License-Identifier: GPL-2.0-or-later
/* The methods: the best stack, and each view alone. */
#include "image/sframe.h"
#include "reconcile/best.h"
#include "reconcile/code_doubts.h"
#include "reconcile/instant.h"
#include "reconcile/verdict.h"
#include "reconcile/window.h"
#include "reconcile/window_kernel.h"
#include "unwind/by_chain.h"
#include "unwind/by_orc.h"

const char *const unskew_method_names[NR_METHODS] = {
	[METHOD_BEST] = "best",	    [METHOD_NAIVE] = "naive",	[METHOD_PMI] = "pmi",
	[METHOD_SPLICE] = "splice", [METHOD_PEBS] = "pebs",	[METHOD_FP] = "fp",
	[METHOD_LBR] = "lbr",	    [METHOD_PT] = "pt",		[METHOD_KERNEL] = "kernel",
	[METHOD_ORC] = "orc",	    [METHOD_SFRAME] = "sframe",
};

void unskew_reconciler_clear(struct reconciler *reconciler)
{
	struct scratch *scratch = &reconciler->scratch;

	unskew_stack_clear(&scratch->pmi);
	unskew_stack_clear(&scratch->guide);
	unskew_stack_clear(&scratch->rival);
	unskew_stack_clear(&scratch->trial);
	unskew_stack_clear(&scratch->guess);
	unskew_stack_clear(&scratch->traced.own);
	unskew_stack_clear(&scratch->traced.joined);
	unskew_stack_clear(&scratch->kernel_trace.own);
	unskew_stack_clear(&scratch->kernel_trace.joined);
	g_clear_pointer(&scratch->traced.branches.turnings, g_array_unref);
	unskew_odds_clear(&reconciler->experience.odds);
}

void unskew_reconciler_learn(struct reconciler *reconciler, const struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;

	/*
	 * The odds serve only to guess lost return addresses, so samples that lose none teach
	 * nothing.
	 */
	if ((!window_is_empty(evidence) ||
	     evidence->sample->chains[CHAIN_USER_FP].stop == CHAIN_UNRECORDED) &&
	    (unskew_judge(stack).verdict <= VERDICT_CHECKED || (stack->doubts & DOUBT_IBS)))
		unskew_odds_learn(&reconciler->experience.odds, stack);
}

static bool has_sframe(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	u64 ip = is_user_address(sample->ip) ? sample->ip : unskew_user_regs(sample)->value[REG_IP];
	const struct site *site = space_site(evidence->space, ip, false);

	return sample->user_stack.size && site && unskew_sframe_is_present(site->binary);
}

bool unskew_method_applies(const struct reconciler *reconciler, enum method method)
{
	const struct evidence *evidence = reconciler->evidence;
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
		return is_kernel_address(sample->ip) ? reconciler->kernel_trace != NULL :
						       evidence->traced != NULL;
	case METHOD_KERNEL:
		return sample->chains[CHAIN_KERNEL_PMI].stop;
	case METHOD_ORC:
		return unskew_orc_applies(evidence);
	case METHOD_SFRAME:
		return has_sframe(evidence);
	default:
		return false;
	}
}

/* As perf does it: the sample's IP, and for the rest whatever registers go with the stack copy. */
static void naive_view(const struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	const struct chain *chain = &sample->chains[CHAIN_USER_FP];
	const struct regs *regs = unskew_user_regs(sample);
	struct walk walk;

	stack_reset(stack);
	if (is_kernel_address(sample->ip)) {
		stack_push(stack, sample->ip, sampled_site(evidence), SOURCE_SAMPLE);
		unskew_kernel_callers(&sample->chains[CHAIN_KERNEL_PMI], SOURCE_KERNEL,
				      evidence->space, stack);
		if (!regs->valid)
			return;
	} else if (!regs_has(regs, REG_SP)) {
		regs = &sample->pebs;
	}
	walk = unskew_walk_new(evidence, WALK_BLIND, regs, stack);
	if (!stack->nr)
		regs_set(&walk.at.regs, REG_IP, sample->ip);
	if (!sample->user_stack.size && chain->stop)
		walk.max_depth = stack->nr + 1;
	if (unskew_walk_start(&walk, stack->nr ? SOURCE_KERNEL : SOURCE_SAMPLE))
		unskew_walk_on(&walk);
	if (walk.max_depth)
		unskew_kernel_callers(chain, SOURCE_FP, evidence->space, stack);
}

static void kernel_view(const struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	u64 ip = regs_has(&sample->pmi, REG_IP) ? sample->pmi.value[REG_IP] : sample->ip;

	stack_reset(stack);
	stack_push(stack, ip, space_site(evidence->space, ip, false), SOURCE_SAMPLE);
	unskew_kernel_callers(&sample->chains[CHAIN_KERNEL_PMI], SOURCE_KERNEL, evidence->space,
			      stack);
}

static void view(struct reconciler *reconciler, enum method method, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	u32 stale = window_is_empty(evidence) ? 0 : WALK_STALE;
	struct evidence hooked;

	switch (method) {
	case METHOD_NAIVE:
		hooked = *evidence;
		hooked.sample = evidence->recorded ?: evidence->sample;
		naive_view(&hooked, stack);
		break;
	case METHOD_PMI:
		unskew_stack_at_pmi(reconciler, 0, stack);
		stack->proof = PROOF_ONE_INSTANT;
		break;
	case METHOD_SPLICE:
		unskew_stack_splice(reconciler, stack);
		break;
	case METHOD_PEBS:
		unskew_stack_at_event(reconciler, stale, NULL, stack);
		break;
	case METHOD_FP:
		unskew_stack_at_event(reconciler, stale | WALK_FP, NULL, stack);
		break;
	case METHOD_SFRAME:
		unskew_stack_at_event(reconciler, stale | WALK_SFRAME, NULL, stack);
		break;
	case METHOD_LBR:
		unskew_stack_by_lbr(evidence, stack);
		break;
	case METHOD_PT:
		if (is_kernel_address(evidence->sample->ip)) {
			unskew_stack_by_kernel_trace(reconciler, stack);
			break;
		}
		/* The walk only tells the event's depth, by which its place in the trace is found. */
		unskew_stack_at_event(reconciler, stale, NULL, stack);
		if (!unskew_window_by_trace(reconciler, &evidence->traced->own, stack))
			unskew_stack_leaf(evidence, END_TRACE_GAP, stack);
		break;
	case METHOD_ORC:
		unskew_stack_by_orc(evidence, stack);
		break;
	default:
		kernel_view(evidence, stack);
		break;
	}
}

void unskew_reconcile(struct reconciler *reconciler, enum method method, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;

	if (method == METHOD_BEST)
		unskew_stack_best(reconciler, stack);
	else if (unskew_method_applies(reconciler, method))
		view(reconciler, method, stack);
	else
		stack->nr = 0;
	if (method == METHOD_BEST && reconciler->kernel_trace &&
	    is_kernel_address(evidence->sample->ip))
		unskew_best_by_kernel_trace(reconciler, stack);
	if (!stack->nr)
		unskew_stack_leaf(evidence, END_NO_WITNESS, stack);
	if (method == METHOD_BEST || method == METHOD_PMI)
		unskew_doubt_code(evidence, stack);
}

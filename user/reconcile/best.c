// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/best.h"
#include "reconcile/instant.h"
#include "reconcile/step_back.h"
#include "reconcile/window.h"
#include "repair/work_back.h"
#include "unwind/by_chain.h"

/* Whether a walk ended for a reason that a later instant's memory can have caused. */
static bool is_broken(const struct stack *stack)
{
	return stack->end == END_BAD_FRAME || stack->end == END_UNKNOWN_CALLER ||
	       stack->end == END_NO_REGS || stack->end == END_KERNEL_ERROR ||
	       stack->end == END_NO_WITNESS;
}

static void splice(struct reconciler *reconciler, const char *why, struct stack *stack)
{
	evidence_note(reconciler->evidence, "%s: the sample's IP is put over the PMI's callers",
		      why);
	unskew_stack_splice(reconciler, stack);
}

/*
 * For a sample with both register sets, which differ. The registers are the event's but the memory
 * is the PMI's, so the walk alone proves nothing, and a proof can come only from the LBR or a
 * trace.
 */
static void across_window(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	bool user = !is_kernel_address(sample->ip);
	enum lbr_mode lbr = user ? evidence->event->lbr : LBR_OFF;

	if (!evidence->hidden_window)
		evidence_note(evidence,
			      "the register sets differ: instructions ran before the PMI");
	unskew_stack_at_event(reconciler, WALK_STALE | WALK_INFER, NULL, stack);
	/* An LBR from the PEBS record has no window to cross. */
	if ((lbr && sample->lbr.at_pebs && unskew_window_by_calls(reconciler, stack)) ||
	    (user && evidence->traced &&
	     unskew_window_by_trace(reconciler, &evidence->traced->joined, stack)) ||
	    (lbr == LBR_ANY && !sample->lbr.at_pebs &&
	     unskew_window_by_late_lbr(reconciler, stack)))
		return;
	if (is_broken(stack))
		splice(reconciler, "the walk from the PEBS registers breaks", stack);
	else
		evidence_note(evidence, "every call edge from the PEBS registers fits the code");
}

/*
 * The PMI's stack, without its kernel frames if the event is in user code. A perf.data may lack the
 * PMI's IP, and then the callers are sought in the stack's copy.
 */
static void stack_after_ibs(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct regs *user = unskew_user_regs(evidence->sample);

	if (is_kernel_address(evidence->sample->ip))
		unskew_stack_at_pmi(reconciler, 0, stack);
	else if (!regs_has(user, REG_IP) && regs_has(user, REG_SP))
		unskew_find_callers(evidence, user, stack);
	else
		unskew_user_stack_at_pmi(reconciler, stack);
}

static void from_ibs(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	struct stack *at_pmi = &reconciler->scratch.pmi;

	evidence_note(evidence, "IBS gives only an IP: its callers are worked back from the PMI's");
	unskew_stack_leaf(evidence, END_NO_REGS, stack);
	if (evidence->event->lbr == LBR_ANY && !is_kernel_address(evidence->sample->ip) &&
	    unskew_window_by_late_lbr(reconciler, stack))
		return;
	stack_after_ibs(reconciler, at_pmi);
	if (at_pmi->nr)
		unskew_work_back(evidence, &reconciler->experience.odds, at_pmi, stack);
	else
		unskew_stack_leaf(evidence, at_pmi->end, stack);
}

static void splice_from_perf(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *real = reconciler->evidence;
	struct sample sample = *real->sample;
	struct evidence assumed = *real;

	/* An old kernel's callchain starts at the sample's IP, not at the PMI's. */
	if (!regs_has(&sample.pmi, REG_IP) && sample.chains[CHAIN_KERNEL_PMI].stop)
		regs_set(&sample.pmi, REG_IP, sample.ip);
	assumed.sample = &sample;
	reconciler->evidence = &assumed;
	splice(reconciler, "the file has no registers or code to step back with", stack);
	reconciler->evidence = real;
}

/* perf keeps one register set, so only the PMI's IP, where it is known, can show a window. */
static void from_perf(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	const struct regs *pmi = &sample->pmi;
	bool eventing = sample->flags & SAMPLE_EVENTING_IP, adjacent = true;

	if (regs_has(pmi, REG_IP))
		adjacent = eventing ? unskew_can_follow(evidence, pmi->value[REG_IP]) :
				      pmi->value[REG_IP] == sample->ip;
	if (is_kernel_address(sample->ip) ||
	    (!regs_has(&sample->pebs, REG_SP) && regs_has(pmi, REG_IP) &&
	     (!adjacent || is_kernel_address(pmi->value[REG_IP])))) {
		splice_from_perf(reconciler, stack);
		return;
	}
	evidence_note(evidence, "perf.data has one register set: the window is taken to be empty");
	unskew_stack_at_event(reconciler, WALK_STALE | WALK_INFER, NULL, stack);
}

/*
 * Whether the sampled instruction is a system call that the PMI has struck. Its PEBS record is from
 * inside the kernel, so a user-only session does not get it.
 */
static bool is_in_sampled_syscall(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	const struct site *site = sampled_site(evidence);
	const struct regs *regs = unskew_user_regs(sample);

	return (sample->flags & SAMPLE_PMI_IN_KERNEL) && site && site->insn.kind == INSN_SYSCALL &&
	       regs_has(regs, REG_IP) && regs->value[REG_IP] == sample->ip + site->insn.length;
}

/*
 * Whether the LBR of the PEBS record shows other calls than @stack. That LBR has the event's own
 * calls, so this gives away a window after which the registers have merely recurred.
 */
static bool lbr_has_other_calls(struct reconciler *reconciler, const struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	struct stack *by_lbr = &reconciler->scratch.guide;
	u32 common;

	if (!is_precise(evidence) || !evidence->sample->lbr.at_pebs)
		return false;
	unskew_stack_by_lbr(evidence, by_lbr);
	common = unskew_stack_common(stack, by_lbr);
	/* Calls that longjmp() has left in the LBR hardly ever lead straight to this function. */
	return common && common < MIN(stack->nr, by_lbr->nr) &&
	       unskew_edge_fit(evidence->space, by_lbr->frames[common].site,
			       frame_function(&by_lbr->frames[common - 1])) == FIT_DIRECT;
}

/*
 * For a sample whose registers and memory are of one instant: it is not precise, or its window is
 * empty. That is the proof, unless the LBR shows that a window was hidden.
 */
static void at_one_place(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct traced *traced = evidence->traced;
	bool precise = is_precise(evidence);

	evidence_note(evidence, precise ? "both register sets agree: the window is empty" :
					  "the event is not precise: there is one instant");
	reconciler->window = precise ? 0 : -1;
	unskew_stack_at_event(reconciler, 0, NULL, stack);
	if (traced && !is_kernel_address(evidence->sample->ip) &&
	    (stack->end != END_ROOT || stack_has_doubt(stack, UINT32_MAX) || traced->disagreement))
		unskew_window_by_trace(reconciler, &traced->joined, stack);
	if (traced)
		stack->doubts |= traced->joined.doubts & DOUBT_TRACE_DISAGREES;
	if (!lbr_has_other_calls(reconciler, stack)) {
		stack->proof = precise ? PROOF_EMPTY_WINDOW : PROOF_ONE_INSTANT;
		return;
	}
	evidence_note(evidence, "but the LBR of the PEBS record has other calls than the stack");
	reconciler->window = -1;
	/* A call stack may be another coroutine's. Single branches would show the switch. */
	if (evidence->event->lbr == LBR_ANY)
		unskew_window_by_calls(reconciler, stack);
	stack->doubts |= DOUBT_HIDDEN_WINDOW;
}

/* The LBR's call stack is a second source for each frame, and goes on where the copy ends. */
static void join_lbr(struct reconciler *reconciler, struct stack *stack)
{
	struct stack *by_lbr = &reconciler->scratch.guide;

	if (stack->end == END_ROOT && !stack_has_doubt(stack, DOUBTS_OF_RULE))
		return;
	unskew_stack_by_lbr(reconciler->evidence, by_lbr);
	unskew_stack_confirm(stack, by_lbr);
	/* Stale calls lie at the bottom of any LBR of a program that switches stacks. */
	if (by_lbr->end == END_BAD_FRAME && stack->end == END_STACK_SWITCH)
		by_lbr->end = END_LBR_END;
	if (stack->end == END_ROOT || by_lbr->nr <= stack->nr || by_lbr->end == END_BAD_FRAME ||
	    unskew_stack_common(stack, by_lbr) < stack->nr)
		return;
	evidence_note(reconciler->evidence, "the LBR carries the stack on from frame %u",
		      stack->nr);
	unskew_stack_append(stack, by_lbr, stack->nr);
}

/* Passes on the callchains of a file from another architecture. */
static void as_recorded(const struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	u64 entry = sample->user.value[REG_IP];
	const struct space *space = evidence->space;

	unskew_stack_leaf(evidence, END_NOT_X86_64, stack);
	unskew_kernel_callers(&sample->chains[CHAIN_KERNEL_PMI], SOURCE_KERNEL, space, stack);
	if (regs_has(&sample->user, REG_IP) && entry != sample->ip)
		stack_push(stack, entry, space_site(space, entry, false), SOURCE_KERNEL);
	unskew_kernel_callers(&sample->chains[CHAIN_USER_FP], SOURCE_FP, space, stack);
	stack->end = END_NOT_X86_64;
	if (stack->nr > 1)
		stack->frames[1].doubts |= DOUBT_NO_CODE;
	else
		stack->proof = PROOF_ONE_INSTANT;
}

/*
 * Whether the IP in the PEBS registers can follow the sampled instruction. If it cannot, the
 * registers are another sample's, or the code is not what ran.
 */
static bool next_ip_follows(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	const struct site *site = sampled_site(evidence);
	u64 next = sample->pebs.value[REG_IP];

	if (!is_precise(evidence) || !regs_has(&sample->pebs, REG_IP) || !site ||
	    site->insn.kind == INSN_UNKNOWN)
		return true;
	return sample->flags & SAMPLE_EVENTING_IP ? unskew_can_follow(evidence, next) :
						    next == sample->ip;
}

/* What keeps the sample from any proof, whatever its stack. */
static u32 doubts_of_sample(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;

	if (!is_precise(evidence))
		return 0;
	if (is_ibs(evidence->event))
		return DOUBT_IBS;
	if ((sample->flags & SAMPLE_FROM_PERF) || !regs_has(&sample->pebs, REG_SP))
		return DOUBT_ONE_REGISTER_SET;
	return next_ip_follows(evidence) ? 0 : DOUBT_NEXT_IP;
}

void unskew_stack_best(struct reconciler *reconciler, struct stack *stack)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	bool from_file = sample->flags & SAMPLE_FROM_PERF;
	const struct site *site;
	u32 doubts;

	reconciler->window = -1;
	if (evidence->foreign || (from_file && (sample->flags & SAMPLE_32BIT))) {
		as_recorded(evidence, stack);
		return;
	}
	site = sampled_site(evidence);
	doubts = doubts_of_sample(evidence);
	if (doubts & DOUBT_NEXT_IP) {
		splice(reconciler, "the next IP cannot follow the sampled instruction", stack);
	} else if (window_is_empty(evidence)) {
		at_one_place(reconciler, stack);
	} else if ((doubts & DOUBT_IBS) && site && site_has_code(site)) {
		from_ibs(reconciler, stack);
	} else if (from_file && (doubts & DOUBT_IBS)) {
		splice_from_perf(reconciler, stack);
	} else if (from_file) {
		from_perf(reconciler, stack);
	} else if (regs_has(&sample->pebs, REG_SP)) {
		across_window(reconciler, stack);
	} else if (is_in_sampled_syscall(evidence)) {
		evidence_note(evidence, "the PMI struck in the system call that was sampled");
		unskew_stack_at_event(reconciler, 0, NULL, stack);
	} else {
		splice(reconciler, "the sample has an IP, but no registers to go with it", stack);
	}
	if (evidence->event->lbr == LBR_CALL_STACK &&
	    (sample->lbr.at_pebs || from_file || window_is_empty(evidence)))
		join_lbr(reconciler, stack);
	stack->doubts |= doubts;
	if (evidence->hidden_window && !stack->proof)
		stack->doubts |= DOUBT_HIDDEN_WINDOW;
}

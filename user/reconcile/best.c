// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/best.h"
#include "reconcile/instant.h"
#include "unwind/by_chain.h"

/* Whether a walk ended for a reason that a later instant's memory can have caused. */
static bool is_broken(const struct stack *stack)
{
	return stack->end == END_BAD_FRAME || stack->end == END_UNKNOWN_CALLER ||
	       stack->end == END_NO_REGS || stack->end == END_KERNEL_ERROR ||
	       stack->end == END_NO_WITNESS;
}

static void splice(struct evidence *evidence, const char *why, struct stack *stack)
{
	evidence_note(evidence, "%s: the sample's IP is put over the PMI's callers", why);
	unskew_stack_splice(evidence, stack);
}

static void across_window(struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	bool user = !is_kernel_address(sample->ip);
	enum lbr_mode lbr = user ? evidence->event->lbr : LBR_OFF;

	evidence_note(evidence, "the register sets differ: instructions ran before the PMI");
	unskew_stack_at_event(evidence, WALK_STALE | WALK_INFER, NULL, stack);
	stack_lower_verdict(stack, VERDICT_CHECKED);
	/* An LBR from the PEBS record has no window to cross. */
	if (lbr && sample->lbr.at_pebs && unskew_window_by_calls(evidence, stack))
		return;
	if (user && evidence->traced &&
	    unskew_window_by_trace(evidence, &evidence->traced->joined, stack))
		return;
	if (lbr == LBR_ANY && !sample->lbr.at_pebs) {
		struct branch_record record = { .branches = sample->lbr.branches,
						.nr = sample->lbr.nr };

		unskew_user_stack_at_pmi(evidence, &evidence->pmi);
		if (unskew_window_by_branches(evidence, &record, stack))
			return;
	}
	if (is_broken(stack))
		splice(evidence, "the walk from the PEBS registers breaks", stack);
	else
		evidence_note(evidence, "every call edge from the PEBS registers fits the code");
}

static void splice_from_perf(struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	struct sample assumed = *sample;

	/* An old kernel's callchain starts at the sample's IP, not at the PMI's. */
	if (!regs_has(&sample->pmi, REG_IP) && sample->chains[CHAIN_KERNEL_PMI].stop)
		regs_set(&assumed.pmi, REG_IP, sample->ip);
	evidence->sample = &assumed;
	splice(evidence, "the file has no registers or code to step back with", stack);
	evidence->sample = sample;
}

/* perf keeps one register set, so only the PMI's IP, where it is known, can show a window. */
static void from_perf(struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	const struct regs *pmi = &sample->pmi;
	bool eventing = sample->flags & SAMPLE_EVENTING_IP, adjacent = true;

	if (regs_has(pmi, REG_IP))
		adjacent = eventing ? unskew_can_follow(evidence, pmi->value[REG_IP]) :
				      pmi->value[REG_IP] == sample->ip;
	if (is_kernel_address(sample->ip) ||
	    (!regs_has(&sample->pebs, REG_SP) && regs_has(pmi, REG_IP) &&
	     (!adjacent || is_kernel_address(pmi->value[REG_IP])))) {
		splice_from_perf(evidence, stack);
		return;
	}
	evidence_note(evidence, "perf.data has one register set: the window is taken to be empty");
	unskew_stack_at_event(evidence, WALK_STALE | WALK_INFER, NULL, stack);
	stack_lower_verdict(stack, VERDICT_CHECKED);
}

/* Its PEBS record is from inside the kernel, so a user-only session does not get it. */
static bool is_in_sampled_syscall(const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	const struct site *site = space_site(evidence->space, sample->ip, false);
	const struct regs *regs = unskew_user_regs(sample);

	return (sample->flags & SAMPLE_PMI_IN_KERNEL) && site && site->insn.kind == INSN_SYSCALL &&
	       regs_has(regs, REG_IP) && regs->value[REG_IP] == sample->ip + site->insn.length;
}

static void join_trace(struct evidence *evidence, struct stack *stack)
{
	const struct traced *traced = evidence->traced;

	if (stack->end != END_ROOT && !is_kernel_address(evidence->sample->ip))
		unskew_window_by_trace(evidence, &traced->joined, stack);
	if (traced->disagreement)
		stack_lower_verdict(stack, VERDICT_CHECKED);
}

static void carry_on_by_lbr(struct evidence *evidence, struct stack *stack)
{
	struct stack *by_lbr = &evidence->guide;

	unskew_stack_by_lbr(evidence, by_lbr);
	if (by_lbr->nr <= stack->nr || by_lbr->end == END_BAD_FRAME ||
	    unskew_stack_common(stack, by_lbr) < stack->nr)
		return;
	evidence_note(evidence, "the LBR carries the stack on from frame %u", stack->nr);
	unskew_stack_append(stack, by_lbr, stack->nr);
	stack_lower_verdict(stack, VERDICT_CHECKED);
}

/* Passes on the callchains of a file from another architecture. */
static void as_recorded(struct evidence *evidence, struct stack *stack)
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
	stack->verdict = stack->nr > 1 ? VERDICT_SPLICED : VERDICT_EXACT;
}

void unskew_stack_best(struct evidence *evidence, struct stack *stack)
{
	const struct sample *sample = evidence->sample;
	bool from_file = sample->flags & SAMPLE_FROM_PERF;

	if (evidence->foreign || (from_file && (sample->flags & SAMPLE_32BIT))) {
		as_recorded(evidence, stack);
		return;
	}
	if (unskew_window_is_empty(evidence)) {
		evidence_note(evidence, is_precise(evidence) ?
						"both register sets agree: the window is empty" :
						"the event is not precise: there is one instant");
		evidence->window = is_precise(evidence) ? 0 : -1;
		unskew_stack_at_event(evidence, 0, NULL, stack);
		if (evidence->traced)
			join_trace(evidence, stack);
	} else if (from_file) {
		from_perf(evidence, stack);
	} else if (regs_has(&sample->pebs, REG_SP)) {
		across_window(evidence, stack);
	} else if (is_in_sampled_syscall(evidence)) {
		evidence_note(evidence, "the PMI struck in the system call that was sampled");
		unskew_stack_at_event(evidence, 0, NULL, stack);
		stack_lower_verdict(stack, VERDICT_CHECKED);
	} else {
		splice(evidence, "the sample has an IP, but no registers to go with it", stack);
	}
	if (stack->end != END_ROOT && evidence->event->lbr == LBR_CALL_STACK &&
	    (sample->lbr.at_pebs || from_file || unskew_window_is_empty(evidence)))
		carry_on_by_lbr(evidence, stack);
}

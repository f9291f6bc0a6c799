// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's own unwinder and its ORC tables, against the running code and the raw stacks. Where
 * those have no answer, a trace of the kernel stands in for them.
 */
#include "check/audit.h"
#include "unwind/by_kernel_code.h"
#include "unwind/by_orc.h"
#include "unwind/hooks.h"
#include "unwind/kernel_names.h"
#include "unwind/kernel_walk.h"

/* A fault may show only at a later frame, so nothing is reported until the walk has ended. */
struct judged {
	struct kernel_step step;
	struct answer traced; /* ANSWER_NONE unless a trace has seen the call or the interrupt */
	struct site *site; /* that is at fault, or was checked; NULL if neither */
	bool faulty;
	struct fault fault;
};

static struct judged *judged_at(const struct audit *audit, u32 frame)
{
	return &g_array_index(audit->kernel_steps, struct judged, frame);
}

static struct claim claim_of(const struct kernel_step *step, const struct answer *answer)
{
	bool has_caller = answer->kind == ANSWER_CALLER;

	return (struct claim){
		.witness = unskew_source_names[answer->source],
		.ip = has_caller ? answer_ip(answer) : 0,
		.site = has_caller ? answer->site : NULL,
		.rule = answer->rule,
		.depth = has_caller && answer_sp(answer) && regs_has(&step->regs, REG_SP) ?
				 answer_sp(answer) - step->regs.value[REG_SP] :
				 0,
	};
}

static void add_frame_pointer(const struct evidence *evidence, const struct kernel_step *step,
			      struct fault *fault)
{
	const struct chain *chain = &evidence->sample->chains[CHAIN_KERNEL_FP];

	for (u32 i = 0; i < chain->nr; i++) {
		if (chain->links[i].sp == answer_sp(&step->code) &&
		    chain->links[i].ip == answer_ip(&step->code)) {
			struct claim claim = claim_of(step, &step->code);

			claim.witness = unskew_source_names[SOURCE_FP];
			claim.rule = NULL;
			fault_add_witness(fault, &claim);
			return;
		}
	}
}

static void add_trace(const struct judged *here, struct fault *fault)
{
	const struct kernel_step *step = &here->step;
	struct claim claim = claim_of(step, &here->traced);

	if (step->code_holds && step->code.source != SOURCE_PT &&
	    here->traced.kind == step->code.kind && claim.ip == answer_ip(&step->code))
		fault_add_witness(fault, &claim);
}

/* For a fault that the callers do not show. */
static const char *detail_of(const struct kernel_step *step, const struct answer *accused)
{
	if (accused != &step->orc || !step->code_holds || !answer_ip(accused) ||
	    answer_ip(accused) != answer_ip(&step->code))
		return NULL;
	if (unskew_kernel_loses_bp(step))
		return "The caller gets a wrong BP.";
	if (accused->interrupted == step->code.interrupted)
		return NULL;
	return accused->interrupted ? "A return address is taken for an interrupted IP." :
				      "An interrupted IP is taken for a return address.";
}

static struct fault describe(const struct evidence *evidence, const struct kernel_step *step,
			     const struct answer *accused, u32 frame)
{
	struct fault fault = {
		.kind = accused->kind == ANSWER_CALLER ? FAULT_KERNEL_WRONG : FAULT_KERNEL_STOPS,
		.ip = step->regs.value[REG_IP],
		.frame = frame,
		.accused = claim_of(step, accused),
		.detail = detail_of(step, accused),
		.at_root = step->code.kind == ANSWER_ROOT,
	};
	struct claim code = claim_of(step, &step->code);

	if (step->code_holds) {
		fault_add_witness(&fault, &code);
		add_frame_pointer(evidence, step, &fault);
	}
	return fault;
}

static void blame(struct judged *judged, const struct fault *fault, enum culprit culprit)
{
	judged->site = judged->step.site;
	judged->faulty = true;
	judged->fault = *fault;
	judged->fault.culprit = culprit;
	judged->fault.has_entry = judged->step.entry;
	if (judged->step.entry)
		judged->fault.entry = *judged->step.entry;
}

/* The last entry before @frame to restore BP, if it has read that from below the stack's copy. */
static struct judged *unseen_source_of_bp(struct judged *here, u32 frame)
{
	while (frame--) {
		const struct kernel_step *step = &(--here)->step;

		if (!step->entry || step->entry->type == ORC_REGS)
			break;
		if (step->entry->bp_base != ORC_BASE_UNDEFINED)
			return regs_has(&step->orc.regs, REG_BP) ? NULL : here;
	}
	return NULL;
}

/* The entry here is right. Either one that led here is not, or the unwinder is at fault. */
static void blame_elsewhere(const struct evidence *evidence, struct judged *here,
			    const struct fault *fault)
{
	const struct kernel_step *step = &here->step;
	struct judged *inner = step->entry->sp_base == ORC_BASE_BP ?
				       unseen_source_of_bp(here, fault->frame) :
				       NULL;

	if (inner) {
		blame(inner, fault, CULPRIT_TABLE);
		inner->fault.detail = "BP is read from below SP, and a later frame rests on it.";
		return;
	}
	if (step->at_int3 && here[-1].step.entry && here[-1].step.entry->signal) {
		blame(here - 1, fault, CULPRIT_TABLE);
		here[-1].fault.detail =
			"The next frame is unwound as if the instruction under the int3 had run.";
		return;
	}
	blame(here, fault, CULPRIT_UNWINDER);
	/* A hook that the unwinder has not undone is no fault of the function that was hooked. */
	if (unskew_trampoline_around(step->site) == NO_HOOK &&
	    unskew_trampoline_at(evidence->space, fault->accused.ip) != NO_HOOK) {
		here->site = space_site(evidence->space, fault->accused.ip, false);
		here->fault.has_entry = false;
		here->fault.detail =
			"The trampoline is given in place of the hooked function's caller.";
	}
}

/* Whether the two differ only as the capture lacks the code that would show which is right. */
static bool is_undecided(const struct kernel_step *step, const struct answer *accused)
{
	if (step->code_holds)
		return step->code.site && unskew_call_is_unseen(step->code.site) &&
		       !unskew_kernel_agrees(step, accused);
	return accused != &step->chain || accused->kind != ANSWER_CALLER || accused->doubts ||
	       answer_ip(accused) == answer_ip(&step->code);
}

/*
 * Without the stack's bytes the ORC entry gives no caller. It is still at fault if it is of the
 * wrong type for this frame, or if it gives the very SP at which the kernel read its wrong caller.
 */
static enum culprit culprit_by_trace(const struct kernel_step *step)
{
	bool at_entry = step->code.interrupted || step->code.kind == ANSWER_ROOT;

	if (at_entry != orc_has_regs(step->entry) ||
	    (answer_sp(&step->orc) && answer_sp(&step->orc) == answer_sp(&step->chain)))
		return CULPRIT_TABLE;
	return CULPRIT_UNKNOWN;
}

/*
 * Holds the kernel's caller for one frame against the code's. It sets the frame's @site if the
 * evidence can decide, and for a wrong caller it blames the ORC table, the lack of an entry, or the
 * unwinder. The blame may go to an inner frame.
 */
static void judge(const struct audit *audit, u32 frame)
{
	const struct evidence *evidence = &audit->decoder->evidence;
	struct judged *here = judged_at(audit, frame);
	const struct kernel_step *step = &here->step;
	const struct answer *accused = unskew_kernel_witness(step);
	struct fault fault;

	if (!step->site || !site_has_code(step->site) || !accused->kind ||
	    (accused == &step->chain && !step->chain_unbroken) || is_undecided(step, accused) ||
	    (step->code.doubts & DOUBT_UNCONFIRMED_RULE))
		return;
	/* That a call fits is too little to count as a check, but one that does not is a fault. */
	if (!step->code_holds && unskew_answer_fits(evidence, accused, step->site))
		return;
	here->site = step->site;
	if (step->code_holds && unskew_kernel_agrees(step, accused))
		return;
	fault = describe(evidence, step, accused, frame);
	add_trace(here, &fault);
	if (!step->entry)
		blame(here, &fault, step->site->binary->orc ? CULPRIT_NO_ENTRY : CULPRIT_UNKNOWN);
	else if (step->code.source == SOURCE_PT && !step->orc.kind)
		blame(here, &fault, culprit_by_trace(step));
	else if (step->code_holds ? unskew_kernel_agrees(step, &step->orc) :
				    unskew_answer_fits(evidence, &step->orc, step->site))
		blame_elsewhere(evidence, here, &fault);
	else
		blame(here, &fault, CULPRIT_TABLE);
}

/*
 * Marks each fault in which the kernel has given the caller's caller, as it does for some entry
 * stubs.
 */
static void note_skipped_frames(const struct audit *audit)
{
	for (u32 i = 1; i < audit->kernel_steps->len; i++) {
		struct judged *inner = judged_at(audit, i - 1);
		const struct kernel_step *next = &judged_at(audit, i)->step;
		const struct answer *accused = unskew_kernel_witness(&inner->step);

		inner->fault.skips_frame = inner->faulty && next->code_holds &&
					   (next->code.kind == ANSWER_ROOT ?
						    accused->kind == ANSWER_ROOT :
						    answer_ip(accused) == answer_ip(&next->code));
	}
}

/*
 * Sets @here->traced from @own, the trace's stack. Returns false if the walk has left the trace's
 * frames.
 */
static bool ask_trace(const struct stack *own, u32 frame, struct judged *here)
{
	const struct frame *caller = &own->frames[frame + 1];
	struct answer *answer = &here->traced;

	if (frame >= own->nr || own->frames[frame].ip != here->step.regs.value[REG_IP])
		return false;
	answer->source = SOURCE_PT;
	if (frame + 1 == own->nr) {
		answer->kind = own->end == END_ROOT ? ANSWER_ROOT : ANSWER_NONE;
	} else if (frame_is_traced(caller) && caller->site) {
		answer->kind = ANSWER_CALLER;
		answer->site = caller->site;
		answer->interrupted = !caller->site->is_return;
		regs_set(&answer->regs, REG_IP, caller->ip);
	}
	return true;
}

/* Where the code has no answer, the trace's takes its place. */
static void let_trace_answer(struct judged *here)
{
	struct kernel_step *step = &here->step;

	step->code = here->traced;
	step->code_holds = true;
	/* Where the chain is right, the entry has led to it. Only its signal bit is left to judge. */
	if (step->entry && !step->orc.kind && step->chain.kind == ANSWER_CALLER &&
	    answer_ip(&step->chain) == answer_ip(&step->code) &&
	    !site_has_role(step->site, ROLE_INT3_STUB)) {
		step->orc = step->chain;
		step->orc.source = SOURCE_ORC;
		step->orc.interrupted = step->entry->signal;
	}
}

void unskew_audit_kernel(struct audit *audit)
{
	const struct evidence *evidence = &audit->decoder->evidence;
	const struct regs *regs = &evidence->sample->pmi;
	const struct kernel_trace *trace = audit->decoder->reconciler.kernel_trace;
	bool on_trace = trace && !trace->refuted;
	struct kernel_walk walk;
	struct answer answer;

	if (!evidence->sample->chains[CHAIN_KERNEL_PMI].stop || !regs_has(regs, REG_IP) ||
	    !is_kernel_address(regs->value[REG_IP]))
		return;
	if (!audit->kernel_steps)
		audit->kernel_steps = g_array_new(FALSE, TRUE, sizeof(struct judged));
	g_array_set_size(audit->kernel_steps, 0);
	unskew_kernel_walk_start(&walk, evidence, regs, CHAIN_KERNEL_PMI);
	for (u32 frame = 0; frame < MAX_KERNEL_FRAMES; frame++) {
		const struct kernel_step *step;
		struct judged *here;

		g_array_set_size(audit->kernel_steps, frame + 1);
		here = judged_at(audit, frame);
		here->step = walk.step;
		step = &here->step;
		on_trace = on_trace && ask_trace(&trace->own, frame, here);
		if (!step->code_holds && here->traced.kind)
			let_trace_answer(here);
		if (site_is_unsure(step->site) || site_is_unsure(step->code.site) ||
		    (!step->code_holds && site_is_unsure(step->chain.site)))
			break;
		judge(audit, frame);
		unskew_kernel_walk_choose(&walk, &answer);
		/* The walk's own answer has more registers, and so is taken if it is the same. */
		if (step->code.source == SOURCE_PT &&
		    (answer.kind != step->code.kind ||
		     answer_ip(&answer) != answer_ip(&step->code)))
			answer = step->code;
		walk.step.chain_unbroken &= !here->faulty || step->code.source != SOURCE_PT;
		/* Past a frame that may be wrong, nothing can be held against the kernel. */
		if (answer.kind != ANSWER_CALLER || (!step->code_holds && !step->chain_unbroken))
			break;
		unskew_kernel_walk_on(&walk, &answer);
	}
	note_skipped_frames(audit);
	for (u32 frame = 0; frame < audit->kernel_steps->len; frame++) {
		const struct judged *judged = judged_at(audit, frame);

		if (judged->site)
			unskew_audit_report(audit, judged->site,
					    judged->faulty ? &judged->fault : NULL);
	}
}

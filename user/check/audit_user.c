// SPDX-License-Identifier: GPL-2.0-or-later
/* The CFI of user code, against the instructions, the frame pointers, the LBR and PT. */
#include "check/audit.h"
#include "image/sframe.h"
#include "unwind/by_fp.h"
#include "unwind/by_lbr.h"
#include "x86/jumps.h"

struct position {
	struct site *site;
	struct regs regs;
};

struct user_audit {
	struct audit *audit;
	struct evidence *evidence;
	struct position here;
	struct position callee;
	u32 frame;
	bool assumed; /* the IP that goes with the registers is not on record */
};

/*
 * A retpoline's return pairs with its own call, which puts the LBR's calls and returns out of step.
 */
static bool in_retpoline(const struct site *site)
{
	return site && site->function && unskew_is_retpoline(site->binary, site->function->start);
}

static bool lbr_in_step(const struct user_audit *walk)
{
	const struct lbr *lbr = &walk->evidence->sample->lbr;

	for (u32 i = 0; i < lbr->nr; i++)
		if (in_retpoline(space_site(walk->evidence->space, lbr->branches[i].from, false)))
			return false;
	return !in_retpoline(walk->here.site);
}

/*
 * The LBR and the trace may keep a call that a longjmp has left. Its return address is then gone
 * from the stack.
 */
static bool is_on_stack(const struct user_audit *walk, u64 address)
{
	const struct stack_copy *copy = &walk->evidence->sample->user_stack;
	u64 word;

	for (u64 at = walk->here.regs.value[REG_SP]; !stack_copy_read(copy, at, &word); at += 8)
		if (word == address)
			return true;
	return false;
}

/* The LBR is of use if it is from the PMI, or from an instant with the same stack. */
static void take_lbr(struct user_audit *walk)
{
	const struct evidence *evidence = walk->evidence;
	const struct lbr *lbr = &evidence->sample->lbr;
	struct stack *stack = &walk->audit->lbr;

	stack_reset(stack);
	stack_push(stack, walk->here.regs.value[REG_IP], walk->here.site, SOURCE_SAMPLE);
	if (!walk->assumed && (!lbr->at_pebs || window_is_empty(evidence)))
		unskew_lbr_callers(lbr, evidence->event->lbr, evidence->space, stack);
}

static struct claim view_claim(const struct user_audit *walk, const struct stack *view,
			       enum frame_source source)
{
	struct claim claim = { .witness = unskew_source_names[source] };
	const struct frame *caller;

	if (!view || walk->frame + 1 >= view->nr)
		return claim;
	/* Past a longjmp or a signal, it no longer speaks of this frame. */
	caller = &view->frames[walk->frame + 1];
	if (caller->source == source && caller[-1].ip == walk->here.regs.value[REG_IP] &&
	    (source != SOURCE_LBR || lbr_in_step(walk)) && is_on_stack(walk, caller->ip)) {
		claim.ip = caller->ip;
		claim.site = caller->site;
	}
	return claim;
}

/* Code need not keep a frame pointer: it counts only where it leads to a direct call of this. */
static struct claim fp_claim(const struct user_audit *walk)
{
	const struct sample *sample = walk->evidence->sample;
	struct claim claim = { .witness = unskew_source_names[SOURCE_FP] };
	struct regs caller;

	if (unskew_fp_step(&sample->chains[CHAIN_USER_FP], &walk->here.regs, &sample->user_stack,
			   &caller))
		return claim;
	claim.site = space_site(walk->evidence->space, caller.value[REG_IP], true);
	claim.depth = caller.value[REG_SP] - walk->here.regs.value[REG_SP];
	if (claim.depth > 0 && unskew_audit_fit(walk->audit, &claim, walk->here.site) == FIT_DIRECT)
		claim.ip = caller.value[REG_IP];
	return claim;
}

/* Makes a fault that accuses @cfi, with each other witness whose caller fits. */
static struct fault gather(const struct user_audit *walk, const struct claim *cfi,
			   const struct claim *code)
{
	const struct traced *traced = walk->evidence->traced;
	const struct claim claims[] = {
		*code,
		view_claim(walk, traced ? &traced->own : NULL, SOURCE_PT),
		view_claim(walk, &walk->audit->lbr, SOURCE_LBR),
		fp_claim(walk),
	};
	struct fault fault = {
		.kind = cfi->rule ? FAULT_WRONG_CFI : FAULT_MISSING_CFI,
		.ip = walk->here.regs.value[REG_IP],
		.frame = walk->frame,
		.accused = *cfi,
	};

	for (size_t i = 0; i < ARRAY_SIZE(claims); i++)
		if (unskew_audit_fit(walk->audit, &claims[i], walk->here.site))
			fault_add_witness(&fault, &claims[i]);
	return fault;
}

/*
 * A CFA that rests on a register is only as good as the callee's account of where it saved that. If
 * the step fits with the registers that the callee's code restores, this reports the callee's CFI
 * and returns true.
 */
static bool blame_callee(struct user_audit *walk, const struct rule *rule)
{
	struct audit *audit = walk->audit;
	const struct position *callee = &walk->callee;
	struct fault fault = { .kind = FAULT_WRONG_REGISTER, .frame = walk->frame - 1 };
	struct regs restored, unused;
	struct claim code, next;

	if (!walk->frame || rule->cfa.base == REG_SP)
		return false;
	code = unskew_audit_apply(audit, SOURCE_CODE, callee->site->code, &callee->regs, &restored);
	if (code.ip != walk->here.regs.value[REG_IP])
		return false;
	next = unskew_audit_apply(audit, SOURCE_CFI, rule, &restored, &unused);
	if (!unskew_audit_fit(audit, &next, walk->here.site))
		return false;
	fault.ip = callee->regs.value[REG_IP];
	fault.accused =
		unskew_audit_apply(audit, SOURCE_CFI, callee->site->cfi, &callee->regs, &unused);
	fault_add_witness(&fault, &code);
	unskew_audit_report(audit, callee->site, &fault);
	return true;
}

/* Where the code cannot be followed to a return, the other witnesses decide. */
static bool outvoted(const struct user_audit *walk, const struct fault *fault, enum fit fit)
{
	const struct site *site = walk->here.site;

	if (fit == FIT_DIRECT || (site->cfi && !rule_is_ordinary(site->cfi)))
		return false;
	for (u32 i = 0; i < fault->nr_others; i++) {
		const struct claim *other = &fault->others[i];

		/* In a function without one, the frame pointer may be that of an outer call. */
		if (other->ip == fault->accused.ip || (fit && other->depth))
			return false;
		if (unskew_audit_fit(walk->audit, other, site) == FIT_DIRECT)
			return true;
	}
	return !fit && regs_has(&walk->here.regs, REG_SP) && fault->accused.ip &&
	       !(fault->accused.site && insn_is_call(&fault->accused.site->insn));
}

/* @caller is what @right, of the CFI or the code, gives. */
static bool sframe_is_wrong(const struct user_audit *walk, const struct claim *right,
			    const struct regs *caller, struct claim *sframe)
{
	const struct site *site = walk->here.site;
	const struct rule *rule = unskew_sframe_rule(site->binary, site_place(site));
	struct regs regs;

	if (!rule)
		return false;
	*sframe = unskew_audit_apply(walk->audit, SOURCE_SFRAME, rule, &walk->here.regs, &regs);
	if (rule->root || !regs_has(&regs, REG_SP))
		return rule->root;
	return sframe->depth != right->depth || (sframe->ip && sframe->ip != right->ip) ||
	       (regs_has(&regs, REG_BP) && regs_has(caller, REG_BP) &&
		regs.value[REG_BP] != caller->value[REG_BP]);
}

/* Reports a step in which the CFI is right or absent, so that only SFrame can be wrong. */
static bool blame_sframe(const struct user_audit *walk, const struct claim *cfi,
			 const struct claim *code, const struct regs *caller)
{
	struct claim sframe;
	struct fault fault;

	if (!sframe_is_wrong(walk, cfi->rule ? cfi : code, caller, &sframe))
		return false;
	fault = gather(walk, &sframe, code);
	fault.kind = FAULT_WRONG_SFRAME;
	fault_add_witness(&fault, cfi);
	unskew_audit_report(walk->audit, walk->here.site, &fault);
	return true;
}

/*
 * Returns false if the step has not led up the stack, so that the walk could go round in circles.
 */
static bool move_on(struct user_audit *walk, const struct claim *claim, const struct regs *caller)
{
	walk->callee = walk->here;
	walk->here = (struct position){ claim->site, *caller };
	return claim->depth > 0 || claim->rule->signal || !claim->rule->saved[0].in_memory;
}

/*
 * Judges the CFI of the current frame, reports it as right or faulty if the evidence can decide,
 * and moves on to the caller. Past wrong CFI it goes on by the code's rule. Returns false where the
 * walk ends.
 */
static bool step(struct user_audit *walk)
{
	struct audit *audit = walk->audit;
	struct site *site = walk->here.site;
	struct regs by_cfi, by_code;
	struct claim cfi, code;
	struct footing at = { .regs = walk->here.regs,
			      .copy = &walk->evidence->sample->user_stack };
	struct fault fault;
	struct step taken = { 0 };
	bool confirmed;
	enum fit fit;

	if (!site || !site->binary->native || unskew_site_examine(site)->switches ||
	    site_is_root(site))
		return false;
	if (site->rule)
		unskew_step_at(site, &at, &taken);
	confirmed = site->rule && !taken.doubts;
	cfi = unskew_audit_apply(audit, SOURCE_CFI, site->cfi, &walk->here.regs, &by_cfi);
	code = unskew_audit_apply(audit, SOURCE_CODE, site->code, &walk->here.regs, &by_code);
	if ((taken.doubts & (DOUBT_WRONG_TABLE | DOUBT_NO_TABLE)) &&
	    unskew_audit_fit(audit, &code, site)) {
		fault = gather(walk, &cfi, &code);
		if (site->cfi || !blame_sframe(walk, &cfi, &code, &by_code))
			unskew_audit_report(audit, site, &fault);
		return move_on(walk, &code, &by_code);
	}
	fit = unskew_audit_fit(audit, &cfi, site);
	if (!fit && site->cfi && !walk->assumed && blame_callee(walk, site->cfi))
		return false;
	/* The copy ends here, or this stack was made up by hand, as a coroutine's is. */
	if (site->cfi && (!regs_has(&by_cfi, REG_IP) || (!fit && confirmed)))
		return false;
	if (!confirmed && !walk->assumed && fit != FIT_DIRECT) {
		fault = gather(walk, &cfi, &code);
		if (outvoted(walk, &fault, fit)) {
			unskew_audit_report(audit, site, &fault);
			return false;
		}
	}
	if (!fit)
		return false;
	if (!blame_sframe(walk, &cfi, &code, &by_cfi))
		unskew_audit_report(audit, site, NULL);
	return move_on(walk, &cfi, &by_cfi);
}

/*
 * perf keeps no IP for the registers of a precise sample. It is taken to be that of the next
 * instruction, which is known only if the sampled one is no branch.
 */
static bool assume_ip(struct user_audit *walk)
{
	const struct sample *sample = walk->evidence->sample;
	const struct site *site = space_site(walk->evidence->space, sample->ip, false);
	u64 ip = sample->ip;

	if (!site || is_kernel_address(ip))
		return false;
	if (sample->flags & SAMPLE_EVENTING_IP) {
		if (site->insn.kind != INSN_PLAIN)
			return false;
		ip += site->insn.length;
	}
	if (regs_has(&sample->pebs, REG_SP))
		walk->here.regs = sample->pebs;
	regs_set(&walk->here.regs, REG_IP, ip);
	walk->assumed = true;
	return true;
}

void unskew_audit_user(struct audit *audit)
{
	struct evidence *evidence = &audit->decoder->evidence;
	struct user_audit walk = { .audit = audit, .evidence = evidence };
	struct regs *regs = &walk.here.regs;

	*regs = *unskew_user_regs(evidence->sample);
	if (!(regs_has(regs, REG_IP) && regs_has(regs, REG_SP)) && !assume_ip(&walk))
		return;
	if (!regs_has(regs, REG_SP) || is_kernel_address(regs->value[REG_IP]))
		return;
	walk.here.site = space_site(evidence->space, regs->value[REG_IP], false);
	take_lbr(&walk);
	while (walk.frame < MAX_STACK_DEPTH && step(&walk))
		walk.frame++;
}

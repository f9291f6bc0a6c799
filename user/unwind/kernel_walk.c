// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_kernel_code.h"
#include "unwind/by_orc.h"
#include "unwind/kernel_names.h"
#include "unwind/kernel_walk.h"
#include "unwind/step.h"
#include "x86/jumps.h"

#define MAX_COPY_DISTANCE 256

static bool same_caller(const struct answer *a, const struct answer *b)
{
	return a->kind == ANSWER_CALLER && b->kind == ANSWER_CALLER &&
	       answer_ip(a) == answer_ip(b) &&
	       (!answer_sp(a) || !answer_sp(b) || answer_sp(a) == answer_sp(b));
}

bool unskew_kernel_loses_bp(const struct kernel_step *step)
{
	const struct regs *code = &step->code.regs, *orc = &step->orc.regs;

	return step->code_holds && same_caller(&step->code, &step->orc) && regs_has(code, REG_BP) &&
	       regs_has(orc, REG_BP) && code->value[REG_BP] != orc->value[REG_BP];
}

bool unskew_kernel_agrees(const struct kernel_step *step, const struct answer *answer)
{
	if (step->code.kind != ANSWER_ROOT)
		return same_caller(&step->code, answer) &&
		       step->code.interrupted == answer->interrupted &&
		       !unskew_kernel_loses_bp(step);
	/* To give up at the root loses nothing, unless it was for registers that are not there. */
	return answer->kind == ANSWER_ROOT ||
	       (answer->kind == ANSWER_STOP && (!step->orc.kind || step->orc.kind == ANSWER_ROOT ||
						step->entry->type == ORC_UNDEFINED));
}

const struct answer *unskew_kernel_witness(const struct kernel_step *step)
{
	/* The chain shows neither BP nor whether the next entry is looked up as for a call. */
	bool hides_fault =
		same_caller(&step->orc, &step->chain) &&
		(step->orc.interrupted != step->chain.interrupted || unskew_kernel_loses_bp(step));

	if (step->orc.kind && (!step->chain_unbroken || !step->chain.kind || hides_fault))
		return &step->orc;
	return &step->chain;
}

/* A function that realigns its stack, and ftrace, point BP at a copy of the return address. */
static bool link_leads_to(const struct kernel_walk *walk, const struct chain_link *link,
			  const struct answer *answer)
{
	bool by_fp = walk->kind == CHAIN_KERNEL_FP ||
		     (walk->evidence->sample->flags & SAMPLE_KERNEL_BY_FP);

	return link->ip == answer_ip(answer) &&
	       (!link->sp || answer_sp(answer) - link->sp <= (by_fp ? MAX_COPY_DISTANCE : 0));
}

static void read_link(const struct kernel_walk *walk, u32 index, struct answer *answer)
{
	const struct chain_link *link = &walk->chain->links[index];

	answer_set_caller(answer, walk->evidence->space, link->ip, link->flags & LINK_INTERRUPTED);
	if (link->sp)
		regs_set(&answer->regs, REG_SP,
			 link_leads_to(walk, link, &walk->step.code) ? answer_sp(&walk->step.code) :
								       link->sp);
	if (link->flags & LINK_GUESSED)
		answer->doubts = DOUBT_FRAME_POINTER;
	if (walk->kind == CHAIN_KERNEL_RESUMED && !index)
		answer->doubts = DOUBT_INFERRED_CALLER;
}

/* Once the chain has left out a frame or has gone wrong, the code's SP finds the link to go on with. */
static void ask_chain(struct kernel_walk *walk, struct answer *answer)
{
	const struct chain *chain = walk->chain;
	u64 sp = answer_sp(&walk->step.code);

	*answer = (struct answer){ .source = walk->kind == CHAIN_KERNEL_FP ? SOURCE_FP :
									     SOURCE_KERNEL };
	if (!walk->on_chain) {
		for (u32 i = walk->next_link; i < chain->nr && sp && !answer->kind; i++)
			if (chain->links[i].sp == sp)
				read_link(walk, i, answer);
	} else if (walk->next_link < chain->nr) {
		read_link(walk, walk->next_link, answer);
	} else if (chain->stop == CHAIN_ROOT || chain->stop == CHAIN_UNRECORDED) {
		answer->kind = ANSWER_ROOT;
	} else if (chain->stop != CHAIN_ABSENT && chain->stop != CHAIN_FULL) {
		answer->kind = ANSWER_STOP;
	}
}

static bool ask_code(const struct kernel_walk *walk, struct site *site, struct answer *answer)
{
	unskew_answer_by_code(walk->evidence, site, &walk->step.regs, answer);
	if (!unskew_answer_fits(walk->evidence, answer, site))
		return answer->kind == ANSWER_ROOT;
	/* With neither code nor a name, it may be any pointer. Freed init code keeps its names. */
	return answer->site->function || site_has_code(answer->site);
}

/*
 * An int3 stands in for an instruction that has not run yet, but leaves the IP behind itself. The
 * handler moves that IP at some point, so the stack has to show which of the two rules holds.
 */
static void ask_code_at_int3(struct kernel_walk *walk)
{
	struct kernel_step *step = &walk->step;
	struct site *before =
		space_site(walk->evidence->space, step->regs.value[REG_IP] - 1, false);
	struct answer answer;

	if (!ask_code(walk, before, &answer) ||
	    (step->code_holds && same_caller(&answer, &step->code)))
		return;
	if (step->code_holds && before->insn.kind != INSN_TRAP)
		answer.doubts |= DOUBT_UNCONFIRMED_RULE;
	step->site = before;
	step->code = answer;
	step->code_holds = true;
	step->at_int3 = true;
}

static void ask(struct kernel_walk *walk, bool after_int3)
{
	struct kernel_step *step = &walk->step;

	step->at_int3 = false;
	step->code_holds = ask_code(walk, step->site, &step->code);
	if (after_int3)
		ask_code_at_int3(walk);
	step->entry = unskew_answer_by_orc(walk->evidence,
					   walk->kind == CHAIN_KERNEL_FP ? NULL : step->site,
					   &step->regs, &step->orc);
	/* For the same reason, that stub's entries may have it either way. */
	if (step->orc.kind == ANSWER_CALLER && step->code.interrupted &&
	    orc_has_regs(step->entry) && site_has_role(step->site, ROLE_INT3_STUB))
		answer_set_caller(&step->orc, walk->evidence->space, answer_ip(&step->orc), true);
	ask_chain(walk, &step->chain);
}

void unskew_kernel_walk_start(struct kernel_walk *walk, const struct evidence *evidence,
			      const struct regs *regs, enum chain_kind kind)
{
	*walk = (struct kernel_walk){ evidence, kind, .chain = &evidence->sample->chains[kind] };
	walk->step.regs = *regs;
	walk->step.site = space_site(evidence->space, regs->value[REG_IP], false);
	/* The kernel's unwinder does not read a stack that is not yet the current task's. */
	walk->on_chain = !(evidence->sample->flags & SAMPLE_NEXT_STACK);
	walk->step.chain_unbroken = walk->on_chain;
	ask(walk, false);
}

static u32 doubts_of_code(const struct kernel_step *step)
{
	const struct answer *witness = unskew_kernel_witness(step);

	if (unskew_kernel_agrees(step, witness))
		return witness->doubts & DOUBT_INFERRED_CALLER;
	if (!witness->kind)
		return step->code.kind == ANSWER_ROOT ? 0 : DOUBT_NO_TABLE;
	return witness->kind == ANSWER_STOP ? DOUBT_NO_TABLE : DOUBT_WRONG_TABLE;
}

/*
 * do_syscall_64() moves SP at random, so its rule needs BP, which takes a stack copy. That entry code
 * calls it directly is as good: there is no other frame that could be missing.
 */
static bool is_called_by_entry(const struct kernel_walk *walk, const struct answer *answer)
{
	const struct kernel_step *step = &walk->step;

	return !step->code.kind && site_rule(step->site) && !unskew_kernel_is_entry(step->site) &&
	       unskew_kernel_is_entry(answer->site) &&
	       unskew_edge_fit(walk->evidence->space, answer->site, step->site->function) ==
		       FIT_DIRECT;
}

/* The chain takes the words that a thunk keeps on the stack for callers. */
static void skip_thunk_words(const struct kernel_walk *walk, struct answer *answer)
{
	const struct site *site = walk->step.site;

	for (u32 i = walk->next_link + 1; walk->on_chain && i < walk->chain->nr; i++) {
		const struct site *next = answer->site;
		bool is_target = site && !site->is_return && site_has_role(site, ROLE_THUNK) &&
				 site_starts_function(next);

		if (!next || answer->interrupted ||
		    (!is_target && !unskew_call_is_jump(next->binary, &next->insn)))
			return;
		read_link(walk, i, answer);
		answer->doubts |= is_target ? DOUBT_INFERRED_CALLER : 0;
	}
}

static void choose_table(const struct kernel_walk *walk, struct answer *answer)
{
	const struct kernel_step *step = &walk->step;
	const struct answer *code = &step->code;

	*answer = step->chain;
	skip_thunk_words(walk, answer);
	/* The table has BP too. After an error the chain only guesses. */
	if (same_caller(answer, &step->orc) || answer->kind <= ANSWER_STOP ||
	    (answer->doubts & DOUBT_FRAME_POINTER))
		*answer = step->orc;
	if (answer->kind != ANSWER_CALLER)
		return;
	/* Without the stack's bytes, the code can still confirm the size of the frame. */
	if (answer_sp(code) && !answer_ip(code) && answer_sp(code) == answer_sp(answer)) {
		u64 ip = answer_ip(answer);

		answer->regs = code->regs;
		regs_set(&answer->regs, REG_IP, ip);
		answer->doubts |= code->doubts;
	} else if (!answer->site || !is_called_by_entry(walk, answer)) {
		answer->doubts |= DOUBT_UNCONFIRMED_RULE;
	}
}

void unskew_kernel_walk_choose(const struct kernel_walk *walk, struct answer *answer)
{
	const struct kernel_step *step = &walk->step;

	if (step->code_holds) {
		*answer = step->code;
		answer->doubts |= doubts_of_code(step);
		if (!answer->doubts && !answer->interrupted)
			answer->source = unskew_kernel_witness(step)->source;
		return;
	}
	choose_table(walk, answer);
	if (answer->kind == ANSWER_ROOT)
		answer->doubts |= DOUBT_KERNEL_ROOT;
	if (answer->kind != ANSWER_CALLER || unskew_answer_fits(walk->evidence, answer, step->site))
		return;
	/* The fix-up of an exception is entered by no jump, and a static call may have changed since. */
	if (same_caller(answer, &step->code) && window_is_empty(walk->evidence) &&
	    unskew_answer_fits(walk->evidence, answer, NULL))
		answer->doubts = (answer->doubts & ~DOUBT_UNCONFIRMED_RULE) | DOUBT_UNSEEN_CALL;
	else
		answer->kind = ANSWER_STOP;
}

static void find_on_chain(struct kernel_walk *walk, const struct answer *answer)
{
	walk->on_chain = false;
	for (u32 i = walk->next_link; i < walk->chain->nr && !walk->on_chain; i++) {
		if (link_leads_to(walk, &walk->chain->links[i], answer)) {
			walk->next_link = i + 1;
			walk->on_chain = true;
		}
	}
}

void unskew_kernel_walk_on(struct kernel_walk *walk, const struct answer *answer)
{
	struct kernel_step *step = &walk->step;
	bool after_int3 = answer->interrupted && site_has_role(step->site, ROLE_INT3_STUB);

	step->chain_unbroken &= same_caller(answer, &step->chain) &&
				unskew_kernel_witness(step) == &step->chain;
	find_on_chain(walk, answer);
	step->regs = answer->regs;
	step->site = answer->site;
	ask(walk, after_int3);
}

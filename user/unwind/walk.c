// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_fp.h"
#include "unwind/by_rule.h"
#include "unwind/walk.h"

enum stack_end unskew_walk_accept(struct walk *walk, u64 ip, bool is_return, bool check_edge,
				  enum frame_source source)
{
	struct space *space = walk->evidence->space;
	struct site *site = is_kernel_address(ip) ? NULL : space_site(space, ip, is_return);

	if (walk->flags & WALK_BLIND) {
		stack_push(walk->stack, ip, site, source);
		return END_NOT_YET;
	}
	if (!site)
		return END_BAD_FRAME;
	if (is_return && !insn_is_call(&site->insn) && !site->is_trampoline) {
		if (site->binary->native)
			return END_BAD_FRAME;
		if (check_edge)
			stack_lower_verdict(walk->stack, VERDICT_CHECKED);
	} else if (is_return && check_edge &&
		   !unskew_flow_fit(space, site, frame_function(stack_last(walk->stack)))) {
		return END_BAD_FRAME;
	}
	stack_push(walk->stack, ip, site, source);
	return END_NOT_YET;
}

static enum stack_end move_to(struct walk *walk, const struct regs *caller, bool is_return,
			      bool check_edge, enum frame_source source)
{
	enum stack_end end =
		unskew_walk_accept(walk, caller->value[REG_IP], is_return, check_edge, source);

	if (!end)
		walk->regs = *caller;
	return end;
}

static enum stack_end step_by_fp(struct walk *walk)
{
	const struct sample *sample = walk->evidence->sample;
	struct regs caller;
	enum stack_end end = unskew_fp_step(&sample->chains[CHAIN_USER_FP], &walk->regs,
					    &sample->user_stack, &caller);

	if (end)
		return end;
	if (caller.value[REG_SP] <= walk->regs.value[REG_SP])
		return END_FP_NOT_RISING;
	stack_last(walk->stack)->cfa = caller.value[REG_SP];
	end = move_to(walk, &caller, true, true, SOURCE_FP);
	walk->by_fp |= !end;
	return end;
}

static enum below_sp below_sp(const struct walk *walk)
{
	if (walk->flags & WALK_BLIND)
		return BELOW_SP_LOST;
	return walk->flags & WALK_STALE ? BELOW_SP_POPPED : BELOW_SP_INTACT;
}

/* Leaves in @caller what is known even if the return address is not. */
static enum stack_end step_by_rule(struct walk *walk, const struct site *site,
				   const struct rule *rule, struct regs *caller)
{
	const struct stack_copy *copy = &walk->evidence->sample->user_stack;
	enum stack_end end = unskew_cfi_step(rule, &walk->regs, copy, below_sp(walk), caller);
	enum frame_source source = rule == site->code ? SOURCE_CODE : SOURCE_CFI;
	u64 sp = walk->regs.value[REG_SP], cfa;

	if (!caller->valid)
		return end;
	cfa = caller->value[REG_SP];
	if (!rule->signal && (cfa < sp || (cfa == sp && rule->saved[0].in_memory))) {
		caller->valid = 0;
		return END_BAD_FRAME;
	}
	stack_last(walk->stack)->cfa = cfa;
	if (walk->nr_guide && !rule->signal) {
		regs_set(caller, REG_IP, walk->guide->ip);
		source = walk->guide->source;
		end = move_to(walk, caller, true, true, source);
		walk->guide += !end;
		walk->nr_guide -= !end;
		return end;
	}
	if (end == END_STACK_CUT && copy->reaches_top && cfa > copy->base && !walk->past_signal)
		return END_BAD_FRAME;
	if (end)
		return end;
	walk->past_signal |= rule->signal;
	return move_to(walk, caller, !rule->signal, !site->confirmed || (walk->flags & WALK_STALE),
		       source);
}

/* The two may name the same place by different registers. */
static bool cfi_holds(const struct walk *walk, const struct site *site)
{
	const struct stack_copy *copy = &walk->evidence->sample->user_stack;
	struct regs by_code, by_cfi;

	if (!site->cfi)
		return false;
	unskew_cfi_step(site->code, &walk->regs, copy, below_sp(walk), &by_code);
	unskew_cfi_step(site->cfi, &walk->regs, copy, below_sp(walk), &by_cfi);
	return by_cfi.valid && (!by_code.valid || by_code.value[REG_SP] == by_cfi.value[REG_SP]);
}

static enum stack_end step_by_code(struct walk *walk, const struct site *site, struct regs *caller)
{
	enum stack_end end = step_by_rule(walk, site, site->code, caller);
	struct regs by_cfi;

	evidence_note(walk->evidence,
		      "at %#" PRIx64 " the CFI is %s: the code was followed to its return",
		      site->vaddr, site->cfi ? "wrong" : "missing");
	stack_lower_verdict(walk->stack, VERDICT_CHECKED);
	if (end == END_BAD_FRAME && site->cfi && !step_by_rule(walk, site, site->cfi, &by_cfi))
		return END_NOT_YET;
	return end;
}

/* Nothing says that such a function has a frame pointer, so its caller may be skipped. */
static enum stack_end step_without_rule(struct walk *walk, const struct site *site)
{
	struct stack *stack = walk->stack;
	struct function *callee = site->function;
	struct site *caller;

	if (!(walk->flags & (WALK_CFI | WALK_BLIND)) && !step_by_fp(walk)) {
		caller = stack_last(stack)->site;
		stack_lower_verdict(stack, unskew_flow_fit(walk->evidence->space, caller, callee) ==
							   FIT_DIRECT ?
						   VERDICT_CHECKED :
						   VERDICT_SPLICED);
		return END_NOT_YET;
	}
	if (site->binary->elf)
		return site->binary->native ? END_NO_CFI : END_NOT_X86_64;
	return site->binary->kind == BINARY_FILE ? END_NO_BINARY : END_NO_CFI;
}

static bool return_address_is_lost(const struct walk *walk, enum stack_end end, u64 cfa)
{
	const struct stack_copy *copy = &walk->evidence->sample->user_stack;

	return end == END_BAD_FRAME || (end == END_STACK_CUT && cfa <= copy->base);
}

static enum stack_end step(struct walk *walk)
{
	struct site *site = stack_last(walk->stack)->site;
	const struct rule *rule;
	enum stack_end end;
	struct regs caller;

	if (walk->flags & WALK_RECORDED)
		return unskew_recorded_step(walk);
	if (!site)
		return END_NO_MAPPING;
	rule = unskew_site_examine(site)->cfi;
	if (site->code && !(walk->flags & (WALK_BLIND | WALK_CFI)) && !cfi_holds(walk, site))
		rule = site->code;
	if (!rule)
		return step_without_rule(walk, site);
	if (rule->root)
		return END_ROOT;
	if (site->switches)
		stack_lower_verdict(walk->stack, VERDICT_CHECKED);
	if ((walk->flags & WALK_FP) && rule->framed && !walk->nr_guide)
		return step_by_fp(walk);
	end = rule == site->code ? step_by_code(walk, site, &caller) :
				   step_by_rule(walk, site, rule, &caller);
	if (G_LIKELY(!end))
		return end;
	if (end != END_BAD_FRAME && rule->framed && !(walk->flags & (WALK_BLIND | WALK_CFI)) &&
	    !step_by_fp(walk))
		return END_NOT_YET;
	/* Start-up code has no frame pointers, but each of its functions is called from one place. */
	if (walk->by_fp && (end == END_STACK_CUT || end == END_NO_REGS) &&
	    !unskew_infer_only_caller(walk)) {
		walk->regs.valid = 0;
		return END_NOT_YET;
	}
	if (!(walk->flags & WALK_INFER) || !caller.valid || walk->nr_guide || rule->signal ||
	    !return_address_is_lost(walk, end, caller.value[REG_SP]))
		return end;
	walk->regs = caller;
	if (!unskew_infer_caller(walk))
		return END_NOT_YET;
	return end == END_BAD_FRAME ? end : END_UNKNOWN_CALLER;
}

void unskew_walk_on(struct walk *walk)
{
	u32 max_depth = walk->max_depth ?: MAX_STACK_DEPTH;
	enum stack_end end;

	do
		end = walk->stack->nr < max_depth ? step(walk) : END_TOO_DEEP;
	while (!end);
	walk->stack->end = end;
}

void unskew_walk_from_regs(struct walk *walk, enum frame_source source)
{
	u64 ip = walk->regs.value[REG_IP];

	if (!regs_has(&walk->regs, REG_IP)) {
		walk->stack->end = END_NO_REGS;
		return;
	}
	stack_push(walk->stack, ip, space_site(walk->evidence->space, ip, false), source);
	unskew_walk_on(walk);
}

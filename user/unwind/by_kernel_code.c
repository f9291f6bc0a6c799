// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_entry.h"
#include "unwind/by_kernel_code.h"
#include "unwind/hooks.h"
#include "unwind/kernel_names.h"
#include "unwind/step.h"
#include "x86/emulate.h"
#include "x86/jumps.h"

#define MAX_THUNK_WORDS 2

static void read_caller(const struct evidence *evidence, u64 cfa, struct answer *answer)
{
	u64 ip;

	regs_set(&answer->regs, REG_SP, cfa);
	regs_forget(&answer->regs, REG_IP);
	answer->site = NULL;
	if (!stack_copy_read(&evidence->sample->kernel_stack, cfa - 8, &ip))
		answer_set_caller(answer, evidence->space, ip, false);
}

static void by_rule(const struct evidence *evidence, struct site *site, const struct regs *regs,
		    struct answer *answer)
{
	const struct rule *rule = site_rule(site);
	struct regs *caller = &answer->regs;

	if (!rule)
		return;
	unskew_cfi_step(rule, regs, &evidence->sample->kernel_stack, BELOW_SP_INTACT, caller);
	if (!caller->valid)
		return;
	answer->kind = ANSWER_CALLER;
	answer->rule = rule;
	if (regs_has(caller, REG_IP))
		answer_set_caller(answer, evidence->space, caller->value[REG_IP], false);
}

/*
 * A retpoline ends in a return, which may go through a return thunk. There the word at SP is where it
 * jumps to, and only that word tells.
 */
static void skip_jump_targets(const struct evidence *evidence, struct answer *answer)
{
	for (int i = 0; i < MAX_THUNK_WORDS && answer->site; i++) {
		if ((!site_starts_function(answer->site) &&
		     (insn_is_call(&answer->site->insn) || !site_has_code(answer->site))) ||
		    unskew_kernel_starts_task(answer->site))
			return;
		answer->rule = NULL;
		answer->doubts |= DOUBT_INFERRED_CALLER;
		read_caller(evidence, answer_sp(answer) + 8, answer);
	}
}

/* The trampolines have no branches. Returns false if @site is not on their way. */
static bool depth_in_trampoline(const struct site *site, s64 *depth)
{
	u64 at = site->function->start;
	struct emulation state;
	struct full_insn insn;

	unskew_emulation_start(&state);
	while (at < site->vaddr && unskew_insn_decode_full(site->binary, at, &insn)) {
		if (unskew_is_retpoline(site->binary, at)) {
			unskew_emulation_push_unknown(&state);
			at = MAX(insn.flow.operand, at + 1);
		} else {
			unskew_emulation_step(&state, &insn, at);
			at += insn.flow.length;
		}
	}
	*depth = -(s64)state.regs[REG_SP].offset;
	return at == site->vaddr && value_is_from(state.regs[REG_SP], REG_SP);
}

/* The hooked function has returned into the trampoline, which so starts with its caller's SP. */
static void by_hook(const struct evidence *evidence, const struct site *site, enum hook_kind kind,
		    const struct regs *regs, struct answer *answer)
{
	s64 depth;
	u64 cfa, ip;

	if (!regs_has(regs, REG_SP) || !depth_in_trampoline(site, &depth))
		return;
	cfa = regs->value[REG_SP] + depth;
	ip = unskew_hooked_address(evidence->sample, evidence->space, kind, cfa - 8);
	answer->kind = ANSWER_CALLER;
	answer->regs = *regs;
	answer->regs.valid &= CALLEE_SAVED_REGS;
	/* A rethook puts the address back before it forgets it. */
	if (ip || kind == HOOK_RETHOOK)
		read_caller(evidence, cfa, answer);
	else
		regs_set(&answer->regs, REG_SP, cfa);
	if (ip)
		answer_set_caller(answer, evidence->space, ip, false);
}

void unskew_answer_by_code(const struct evidence *evidence, struct site *site,
			   const struct regs *regs, struct answer *answer)
{
	enum hook_kind hook = unskew_trampoline_around(site);

	*answer = (struct answer){ .source = SOURCE_CODE };
	if (!site)
		return;
	if (unskew_kernel_is_entry(site))
		unskew_answer_by_entry(evidence, site, regs, answer);
	else if (site_has_role(site, ROLE_SAVER))
		unskew_answer_for_saver(evidence, regs, answer);
	else if (hook != NO_HOOK)
		by_hook(evidence, site, hook, regs, answer);
	else
		by_rule(evidence, site, regs, answer);
	if (!site->is_return && site_has_role(site, ROLE_THUNK))
		skip_jump_targets(evidence, answer);
}

bool unskew_answer_fits(const struct evidence *evidence, const struct answer *answer,
			const struct site *site)
{
	struct function *callee = site ? site->function : NULL;

	/* Some other function was called, and has returned or jumped to here. */
	if (unskew_trampoline_around(site) != NO_HOOK || site_has_role(site, ROLE_SLOTS))
		callee = NULL;
	/* A tracer writes its trampoline a moment before it lists the hook. */
	if (!answer->interrupted && site_starts_function(answer->site) &&
	    unskew_trampoline_at(evidence->space, answer_ip(answer)) != NO_HOOK)
		return false;
	return answer->kind == ANSWER_CALLER &&
	       unskew_edge_fit(evidence->space, answer->site, callee);
}

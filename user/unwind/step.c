// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include "unwind/kernel_names.h"
#include "unwind/step.h"
#include "x86/jit_rule.h"

#define INT3 0xcc
#define PATCH_SIZE 5

static u32 regs_read_by(const struct location *location)
{
	u32 regs = location->base < NR_REGS ? BIT(location->base) : 0;

	for (s32 i = 0; location->base == BASE_EXPRESSION && i < location->offset; i++)
		if (location->ops[i].atom >= DW_OP_breg0 && location->ops[i].atom <= DW_OP_breg15)
			regs |= BIT(location->ops[i].atom - DW_OP_breg0);
	return regs;
}

static bool rests_on_unsure(const struct rule *rule, const struct footing *from)
{
	return from->unsure && (regs_read_by(&rule->cfa) & from->unsure);
}

void unskew_step_by_rule(const struct rule *rule, const struct footing *from, struct step *step)
{
	u64 sp = from->regs.value[REG_SP], cfa;

	step->rule = rule;
	step->doubts = DOUBT_UNCONFIRMED_RULE;
	step->end = unskew_cfi_step(rule, &from->regs, from->copy, from->below_sp, &step->caller);
	step->unsure = from->unsure & rule->kept;
	/* Whatever has been read from a later instant's stack may have been overwritten. */
	if (from->below_sp == BELOW_SP_POPPED)
		step->unsure |= CALLEE_SAVED_REGS & ~rule->kept;
	if (!step->caller.valid || rule->signal)
		return;
	cfa = step->caller.value[REG_SP];
	if (cfa < sp || (cfa == sp && rule->saved[0].in_memory)) {
		step->caller.valid = 0;
		step->end = END_BAD_FRAME;
	}
}

static bool same_value(const struct regs *a, const struct regs *b, enum reg reg)
{
	return regs_has(a, reg) == regs_has(b, reg) &&
	       (!regs_has(a, reg) || a->value[reg] == b->value[reg]);
}

/* The code's word on a saved register holds, and the table fills in where the code has none. */
static void merge_saved(struct step *step, const struct step *by_table, const struct step *by_code)
{
	step->caller = by_code->caller;
	step->unsure = by_table->unsure & by_code->unsure;
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++) {
		if (same_value(&by_table->caller, &by_code->caller, reg))
			continue;
		step->unsure |= BIT(reg) & CALLEE_SAVED_REGS;
		if (!regs_has(&by_code->caller, reg))
			regs_set(&step->caller, reg, by_table->caller.value[reg]);
	}
}

static void step_by_both(const struct site *site, const struct footing *from, struct step *step)
{
	struct step by_table, by_code;

	unskew_step_by_rule(site->cfi, from, &by_table);
	unskew_step_by_rule(site->code, from, &by_code);
	if (by_code.caller.valid && same_value(&by_table.caller, &by_code.caller, REG_SP) &&
	    same_value(&by_table.caller, &by_code.caller, REG_IP)) {
		*step = by_table;
		merge_saved(step, &by_table, &by_code);
		if (!rests_on_unsure(site->cfi, from) || !rests_on_unsure(site->code, from))
			step->doubts = 0;
	} else if (site->rule == site->cfi && by_table.caller.valid &&
		   (!by_code.caller.valid || site->code->cfa.base == BASE_EXPRESSION)) {
		/* The code's rule lacks a register, or rests on a guess: it refutes nothing. */
		*step = by_table;
	} else {
		*step = by_code;
		if (site->rule == site->code ||
		    (by_table.caller.valid && !rests_on_unsure(site->cfi, from)))
			step->doubts = DOUBT_WRONG_TABLE;
	}
}

/* A JIT's callee may have put arguments between its frame and the SP with which it was called. */
static void step_in_jit_code(const struct site *site, const struct footing *from, struct step *step)
{
	const struct rule *rule = site->code;

	if (rule->framed && (from->unsure & BIT(REG_SP)))
		rule = unskew_frame_pointer_rule(site->binary);
	unskew_step_by_rule(rule, from, step);
	step->doubts = DOUBT_NO_TABLE;
	if (!rule->framed || rule->cfa.base != REG_SP)
		step->unsure |= BIT(REG_SP);
}

void unskew_step_at(struct site *site, const struct footing *from, struct step *step)
{
	const struct rule *table = unskew_site_examine(site)->cfi;

	if (G_LIKELY(!site->disputed && !rests_on_unsure(table, from))) {
		unskew_step_by_rule(table, from, step);
		step->doubts = 0;
		if (site->code && step->caller.valid)
			step->caller.valid |= from->regs.valid & site->code->kept & BIT(REG_11);
	} else if (!table && site->generated) {
		step_in_jit_code(site, from, step);
	} else if (!table || table->root) {
		unskew_step_by_rule(site->code, from, step);
		step->doubts = table ? DOUBT_WRONG_TABLE : DOUBT_NO_TABLE;
	} else if (site->code) {
		step_by_both(site, from, step);
	} else {
		unskew_step_by_rule(table, from, step);
	}
	if (site->in_switch)
		step->doubts |= DOUBT_STACK_SWITCH;
	if (site->switches)
		step->unsure |= CALLEE_SAVED_REGS;
}

/* The code that started the kernel has been freed, and overwritten with int3. */
static bool is_freed(const struct site *site)
{
	return unskew_insn_at(site->binary, site->vaddr - 1).kind == INSN_TRAP &&
	       unskew_insn_at(site->binary, site->vaddr - 2).kind == INSN_TRAP;
}

/* A frame outlives a patch of its call, which may be from before the recording, or under way. */
static bool may_have_been_call(const struct site *site)
{
	static const u8 nop[PATCH_SIZE] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	u64 place = site->vaddr - PATCH_SIZE;
	u8 code[PATCH_SIZE];

	return site->function && place >= site->function->start &&
	       unskew_binary_read(site->binary, place, code, PATCH_SIZE) == PATCH_SIZE &&
	       (code[0] == INT3 || !memcmp(code, nop, PATCH_SIZE) ||
		code_is_patched(site->binary, place));
}

bool unskew_call_is_unseen(const struct site *caller)
{
	if (!caller->is_return || insn_is_call(&caller->insn))
		return false;
	if (caller->binary->kind != BINARY_KERNEL)
		return !caller->binary->native;
	return !unskew_kernel_starts_task(caller) &&
	       (!site_has_code(caller) || is_freed(caller) || may_have_been_call(caller));
}

enum fit unskew_edge_fit(const struct space *space, struct site *caller, struct function *callee)
{
	if (!caller)
		return FIT_NO;
	if (G_LIKELY(caller->is_return && insn_is_call(&caller->insn)))
		return unskew_flow_fit(space, caller, callee);
	/* An interrupt or a signal can strike anywhere. */
	if (!caller->is_return || unskew_call_is_unseen(caller))
		return FIT_INDIRECT;
	return caller->is_trampoline || unskew_kernel_starts_task(caller) ? FIT_DIRECT : FIT_NO;
}

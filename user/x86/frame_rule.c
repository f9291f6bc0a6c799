// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include "x86/frame_rule.h"

/* The caller's SP is just above the return address, to which SP points at the entry. */
#define CFA_OFFSET 8

/* SP needs no earlier frame to be right. BP is the least likely of the others to be scratch. */
static const u8 preferred_regs[NR_GENERAL_REGS] = {
	REG_SP, REG_BP, REG_BX, REG_12, REG_13, REG_14, REG_15, REG_10,
	REG_11, REG_AX, REG_SI, REG_DI, REG_CX, REG_DX, REG_8,	REG_9,
};

/* Expresses @value as a register plus an offset. */
static bool reach(const struct emulation *state, struct value value, struct location *location)
{
	for (size_t i = 0; i < ARRAY_SIZE(preferred_regs); i++) {
		struct value held = state->regs[preferred_regs[i]];

		if (value_is_from(held, value.base)) {
			location->base = preferred_regs[i];
			location->offset = value.offset - held.offset;
			return true;
		}
	}
	return false;
}

static const struct store *slot_with_sp(const struct emulation *state, struct location *address)
{
	const struct store *slot = unskew_emulation_parked_sp(state);

	return slot && reach(state, slot->address, address) ? slot : NULL;
}

bool unskew_frame_has_cfa(const struct emulation *state)
{
	struct location unused;

	return reach(state, value_sum(REG_SP, 0), &unused) || slot_with_sp(state, &unused);
}

static bool find_cfa(struct binary *binary, const struct emulation *state, struct location *cfa)
{
	struct location address;
	const struct store *slot = slot_with_sp(state, &address);

	if (reach(state, value_sum(REG_SP, CFA_OFFSET), cfa) &&
	    (!slot || cfa->base == REG_SP || cfa->base == REG_BP))
		return true;
	if (slot) {
		const Dwarf_Op ops[] = {
			{ .atom = DW_OP_breg0 + address.base, .number = (s64)address.offset },
			{ .atom = DW_OP_breg0 + (slot->scale ? slot->index : REG_SP) },
			{ .atom = DW_OP_lit0 + slot->scale },
			{ .atom = DW_OP_mul },
			{ .atom = DW_OP_plus },
			{ .atom = DW_OP_deref },
			{ .atom = DW_OP_plus_uconst,
			  .number = (s64)(CFA_OFFSET - slot->content.offset) },
		};

		*cfa = unskew_location_of_ops(binary, ops, ARRAY_SIZE(ops));
	}
	return slot;
}

static bool find_slot(const struct emulation *state, struct value wanted, struct location *location)
{
	for (const struct store *slot = state->stores; slot < state->stores + state->nr_stores;
	     slot++) {
		if (slot->scale || !value_equal(slot->content, wanted))
			continue;
		location->base = BASE_CFA;
		location->offset = slot->address.offset - CFA_OFFSET;
		location->in_memory = slot->address.base == REG_SP ||
				      reach(state, slot->address, location);
		if (location->in_memory)
			return true;
	}
	return false;
}

/* A register is better than a slot, which a window may have overwritten. */
static bool add_saved(const struct emulation *state, enum reg reg, struct rule *rule)
{
	struct value wanted = value_sum(reg, 0);
	struct location location = { .reg = reg };
	bool found;

	if (reg != REG_IP && value_equal(state->regs[reg], wanted)) {
		rule->kept |= BIT(reg);
		return true;
	}
	/* vfork() pops its return address, whose slot the child will overwrite. */
	if (reg == REG_IP && state->regs[REG_SP].base == REG_SP && state->regs[REG_SP].offset > 0)
		found = reach(state, wanted, &location);
	else
		found = find_slot(state, wanted, &location) || reach(state, wanted, &location);
	if (found)
		rule->saved[rule->nr_saved++] = location;
	return found;
}

static bool has_frame_pointer(const struct emulation *state)
{
	struct value bp = state->regs[REG_BP];

	return value_equal(unskew_emulation_load(state, bp), value_sum(REG_BP, 0)) &&
	       value_equal(unskew_emulation_load(state, unskew_value_add(bp, 8)),
			   value_sum(REG_IP, 0));
}

const struct rule *unskew_frame_rule(struct binary *binary, const struct emulation *state)
{
	struct rule rule = { .framed = has_frame_pointer(state) };

	if (!find_cfa(binary, state, &rule.cfa) || !add_saved(state, REG_IP, &rule))
		return NULL;
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (CALLEE_SAVED_REGS & BIT(reg))
			add_saved(state, reg, &rule);
	if (value_equal(state->regs[REG_11], value_sum(REG_11, 0)))
		rule.kept |= BIT(REG_11);
	return unskew_rule_intern(binary, &rule);
}

/* Follows the expressions that fetch a parked SP: a register, and then loads and sums. */
static struct value evaluate_ops(const struct emulation *state, const Dwarf_Op *op,
				 const Dwarf_Op *end)
{
	struct value value = { 0 };

	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg15)
		value = unskew_value_add(state->regs[op->atom - DW_OP_breg0], (s32)op->number);
	if (op->number != (u64)(s32)op->number)
		return (struct value){ 0 };
	while (++op < end) {
		if (op->atom == DW_OP_deref)
			value = unskew_emulation_load(state, value);
		else if (op->atom == DW_OP_plus_uconst && op->number <= INT32_MAX)
			value = unskew_value_add(value, (s64)op->number);
		else
			return (struct value){ 0 };
	}
	return value;
}

/* The value of @location, or if that is in memory, its address. */
static struct value locate(const struct emulation *state, const struct location *location)
{
	if (location->base == BASE_EXPRESSION)
		return evaluate_ops(state, location->ops, location->ops + location->offset);
	if (location->base == BASE_CFA)
		return unskew_value_add(value_sum(REG_SP, CFA_OFFSET), location->offset);
	if (location->base < NR_GENERAL_REGS)
		return unskew_value_add(state->regs[location->base], location->offset);
	return (struct value){ 0 };
}

static struct value evaluate(const struct emulation *state, const struct location *location)
{
	struct value value = locate(state, location);

	return location->in_memory ? unskew_emulation_load(state, value) : value;
}

static bool restores(const struct emulation *state, const struct rule *table, enum reg reg)
{
	const struct location *location = rule_location(table, reg);

	if (reg == REG_SP)
		return !location &&
		       value_equal(evaluate(state, &table->cfa), value_sum(REG_SP, CFA_OFFSET));
	if (location)
		return value_equal(evaluate(state, location), value_sum(reg, 0));
	return (table->kept & BIT(reg)) && value_equal(state->regs[reg], value_sum(reg, 0));
}

u32 unskew_frame_disputes(const struct emulation *state, const struct rule *table)
{
	u32 disputed = 0;

	for (int reg = 0; reg <= REG_IP; reg++)
		if ((UNWOUND_REGS & BIT(reg)) && !restores(state, table, reg))
			disputed |= BIT(reg);
	return disputed;
}

/* An anchor may be at any distance from the entry's SP, the right one included. */
static bool differs(struct value value, struct value wanted)
{
	return value.kind == VALUE_SUM && value.base <= REG_IP && !value_equal(value, wanted);
}

/* It takes a slot in which the value is known to be, so a register that is never saved passes. */
static bool misplaces(const struct emulation *state, const struct rule *table, enum reg reg)
{
	const struct location *location = rule_location(table, reg);
	struct value wanted = value_sum(reg, 0);
	struct location slot;

	if (location && differs(evaluate(state, location), wanted))
		return true;
	if (!find_slot(state, wanted, &slot))
		return false;
	if (!location)
		return table->kept & BIT(reg);
	return location->in_memory && locate(state, location).base == locate(state, &slot).base;
}

u32 unskew_frame_refutes(const struct emulation *state, const struct rule *table)
{
	u32 disputed = unskew_frame_disputes(state, table), refuted = 0;

	if (disputed & BIT(REG_SP))
		return !rule_location(table, REG_SP) && differs(evaluate(state, &table->cfa),
								value_sum(REG_SP, CFA_OFFSET)) ?
			       BIT(REG_SP) :
			       0;
	for (int reg = 0; reg <= REG_IP; reg++)
		if ((disputed & BIT(reg)) && misplaces(state, table, reg))
			refuted |= BIT(reg);
	return refuted;
}

bool unskew_frame_may_agree(const struct emulation *state, const struct rule *table)
{
	/* An expression is for a frame that SP alone does not describe. */
	if (table->cfa.base == BASE_EXPRESSION)
		return !value_is_from(state->regs[REG_SP], REG_SP);
	return !table->root && restores(state, table, REG_SP);
}

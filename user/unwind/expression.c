// SPDX-License-Identifier: GPL-2.0-or-later
/* libdw parses DWARF expressions, but does not export its evaluator. */
#include <dwarf.h>

#include "unwind/by_rule.h"

#define MAX_VALUES 16

static bool combine(u8 atom, u64 a, u64 b, u64 *result)
{
	switch (atom) {
	case DW_OP_plus:
		*result = a + b;
		return true;
	case DW_OP_minus:
		*result = a - b;
		return true;
	case DW_OP_mul:
		*result = a * b;
		return true;
	case DW_OP_and:
		*result = a & b;
		return true;
	case DW_OP_or:
		*result = a | b;
		return true;
	case DW_OP_xor:
		*result = a ^ b;
		return true;
	case DW_OP_shl:
		*result = b < 64 ? a << b : 0;
		return true;
	case DW_OP_shr:
		*result = b < 64 ? a >> b : 0;
		return true;
	case DW_OP_ge:
	case DW_OP_lt:
		*result = ((s64)a >= (s64)b) == (atom == DW_OP_ge);
		return true;
	case DW_OP_le:
	case DW_OP_gt:
		*result = ((s64)a <= (s64)b) == (atom == DW_OP_le);
		return true;
	case DW_OP_eq:
	case DW_OP_ne:
		*result = (a == b) == (atom == DW_OP_eq);
		return true;
	default:
		return false;
	}
}

/* For an operation that only pushes a value; END_NO_CFI for any other. */
static enum stack_end operand(const Dwarf_Op *op, const struct regs *regs, u64 cfa, u64 *value)
{
	u64 reg = op->atom == DW_OP_bregx ? op->number : (u64)op->atom - DW_OP_breg0;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = cfa;
	else if (reg <= REG_IP && regs_has(regs, reg))
		*value = regs->value[reg] + (op->atom == DW_OP_bregx ? op->number2 : op->number);
	else
		return reg <= REG_IP ? END_NO_REGS : END_NO_CFI;
	return END_NOT_YET;
}

enum stack_end unskew_cfi_evaluate(const Dwarf_Op *ops, u32 count, const struct regs *regs,
				   const struct stack_copy *copy, u64 cfa, u64 *result)
{
	u64 values[MAX_VALUES] = { 0 };
	u32 depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		enum stack_end end = END_NOT_YET;

		if (depth == MAX_VALUES)
			return END_NO_CFI;
		if (depth && op->atom == DW_OP_deref) {
			end = stack_copy_read(copy, values[depth - 1], &values[depth - 1]);
		} else if (depth && op->atom == DW_OP_plus_uconst) {
			values[depth - 1] += op->number;
		} else if (depth && op->atom == DW_OP_dup) {
			values[depth] = values[depth - 1];
			depth++;
		} else if ((depth && op->atom == DW_OP_drop) ||
			   (depth > 1 && combine(op->atom, values[depth - 2], values[depth - 1],
						 &values[depth - 2]))) {
			depth--;
		} else {
			end = operand(op, regs, cfa, &values[depth++]);
		}
		if (end)
			return end;
	}
	*result = depth ? values[depth - 1] : 0;
	return depth ? END_NOT_YET : END_NO_CFI;
}

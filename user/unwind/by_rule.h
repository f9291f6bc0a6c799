/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Applies a rule to a frame's registers and the stack copy. */
#ifndef UNSKEW_UNWIND_BY_RULE_H
#define UNSKEW_UNWIND_BY_RULE_H

#include "unwind/memory.h"

/* What a slot below SP holds, for a register that the CFI still lists as saved there. */
enum below_sp {
	BELOW_SP_INTACT, /* the memory is from the same instant as the registers */
	BELOW_SP_POPPED, /* it may be overwritten, but the register has been restored */
	BELOW_SP_LOST, /* as perf sees it */
};

/*
 * Sets @caller, whose SP is the CFA. If the return address cannot be read, the result says why,
 * and @caller has no IP; if the CFA is unknown as well, it has nothing.
 */
enum stack_end unskew_cfi_step(const struct rule *rule, const struct regs *regs,
			       const struct stack_copy *copy, enum below_sp below_sp,
			       struct regs *caller);

/* Evaluates a DWARF expression of the kinds that CFI uses. */
enum stack_end unskew_cfi_evaluate(const Dwarf_Op *ops, u32 count, const struct regs *regs,
				   const struct stack_copy *copy, u64 cfa, u64 *result);

#endif

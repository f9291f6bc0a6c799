// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_rule.h"

static inline enum stack_end locate(const struct location *location, const struct regs *regs,
				    const struct stack_copy *copy, u64 cfa, u64 *value)
{
	if (location->base == BASE_EXPRESSION)
		return unskew_cfi_evaluate(location->ops, location->offset, regs, copy, cfa, value);
	if (location->base != BASE_CFA && !regs_has(regs, location->base))
		return END_NO_REGS;
	*value =
		(location->base == BASE_CFA ? cfa : regs->value[location->base]) + location->offset;
	return END_NOT_YET;
}

static inline enum stack_end restore(const struct location *location, const struct regs *regs,
				     const struct stack_copy *copy, enum below_sp below_sp, u64 cfa,
				     u64 *value)
{
	enum stack_end end = locate(location, regs, copy, cfa, value);
	u64 address = *value;

	if (end || !location->in_memory)
		return end;
	end = stack_copy_read(copy, address, value);
	if (G_LIKELY(address >= regs->value[REG_SP]) || (!end && below_sp == BELOW_SP_INTACT))
		return end;
	if (below_sp == BELOW_SP_LOST || location->reg == REG_IP || !regs_has(regs, location->reg))
		return END_STACK_CUT;
	*value = regs->value[location->reg];
	return END_NOT_YET;
}

enum stack_end unskew_cfi_step(const struct rule *rule, const struct regs *regs,
			       const struct stack_copy *copy, enum below_sp below_sp,
			       struct regs *caller)
{
	enum stack_end end, result = END_NOT_YET;
	u64 cfa = 0;

	caller->valid = 0;
	end = regs_has(regs, REG_SP) ? locate(&rule->cfa, regs, copy, 0, &cfa) : END_NO_REGS;
	if (end)
		return end;
	*caller = *regs;
	caller->valid &= rule->kept;
	regs_set(caller, REG_SP, cfa);
	for (u32 i = 0; i < rule->nr_saved; i++) {
		const struct location *location = &rule->saved[i];
		u64 value = 0;

		end = restore(location, regs, copy, below_sp, cfa, &value);
		if (!end)
			regs_set(caller, location->reg, value);
		else if (location->reg == REG_IP || location->reg == REG_SP)
			result = end;
	}
	return result;
}

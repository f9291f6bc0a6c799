/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86-64 register sets, of which any part may be unknown. */
#ifndef UNSKEW_BASE_REGS_H
#define UNSKEW_BASE_REGS_H

#include "base/base.h"

/* DWARF's numbers, so that CFI indexes a set directly. */
enum reg {
	REG_AX,
	REG_DX,
	REG_CX,
	REG_BX,
	REG_SI,
	REG_DI,
	REG_BP,
	REG_SP,
	REG_8,
	REG_9,
	REG_10,
	REG_11,
	REG_12,
	REG_13,
	REG_14,
	REG_15,
	REG_IP,
	REG_FLAGS,
	NR_REGS,
};

#define NR_GENERAL_REGS 16
#define GENERAL_REGS 0xffffU

struct regs {
	u64 value[NR_REGS];
	u32 valid; /* a bit for each enum reg; 0 for a set that was not captured */
};

/* As perf spells them, in lower case: "ax", "r8", "ip", "flags". */
extern const char *const unskew_reg_names[NR_REGS];

static inline bool regs_has(const struct regs *regs, enum reg reg)
{
	return regs->valid & BIT(reg);
}

static inline void regs_set(struct regs *regs, enum reg reg, u64 value)
{
	regs->value[reg] = value;
	regs->valid |= BIT(reg);
}

static inline void regs_forget(struct regs *regs, enum reg reg)
{
	regs->valid &= ~BIT(reg);
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Between struct pt_regs and the register sets of a sample. */
#ifndef UNSKEW_REGS_H
#define UNSKEW_REGS_H

#include <linux/bits.h>
#include <linux/stddef.h>
#include <asm/ptrace.h>
#include <uapi/unskew.h>

static inline bool unskew_is_kernel_address(u64 address)
{
	return (s64)address < 0;
}

static inline unsigned long *unskew_reg_slot(const struct pt_regs *regs, enum unskew_reg reg)
{
	static const u8 offsets[UNSKEW_NR_REGS] = {
		offsetof(struct pt_regs, ax),  offsetof(struct pt_regs, dx),
		offsetof(struct pt_regs, cx),  offsetof(struct pt_regs, bx),
		offsetof(struct pt_regs, si),  offsetof(struct pt_regs, di),
		offsetof(struct pt_regs, bp),  offsetof(struct pt_regs, sp),
		offsetof(struct pt_regs, r8),  offsetof(struct pt_regs, r9),
		offsetof(struct pt_regs, r10), offsetof(struct pt_regs, r11),
		offsetof(struct pt_regs, r12), offsetof(struct pt_regs, r13),
		offsetof(struct pt_regs, r14), offsetof(struct pt_regs, r15),
		offsetof(struct pt_regs, ip),  offsetof(struct pt_regs, flags),
	};

	return (void *)regs + offsets[reg];
}

static inline bool unskew_regs_have(const struct unskew_regs *set, enum unskew_reg reg)
{
	return set->valid & BIT(reg);
}

static inline void unskew_regs_set(struct unskew_regs *set, enum unskew_reg reg, u64 value)
{
	set->value[reg] = value;
	set->valid |= BIT(reg);
}

static inline void unskew_regs_load(struct unskew_regs *set, const struct pt_regs *regs)
{
	/* Unrolled, the table of offsets is gone, and with it two thirds of the instructions. */
#pragma GCC unroll 18
	for (int reg = 0; reg < UNSKEW_NR_REGS; reg++)
		set->value[reg] = *unskew_reg_slot(regs, reg);
	set->valid = UNSKEW_ALL_REGS;
}

static inline void unskew_regs_keep(struct unskew_regs *set, u32 mask)
{
	if (!(set->valid & ~mask))
		return;
	set->valid &= mask;
	for (int reg = 0; reg < UNSKEW_NR_REGS; reg++) {
		if (!unskew_regs_have(set, reg))
			set->value[reg] = 0;
	}
}

#endif

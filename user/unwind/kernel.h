/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds the walks that the kernel made of its own stack against its running code. */
#ifndef UNSKEW_UNWIND_KERNEL_H
#define UNSKEW_UNWIND_KERNEL_H

#include "unwind/evidence.h"

/* Fills an empty @stack with the kernel frames of a chain, as far as they can be believed. */
void unskew_kernel_frames(const struct evidence *evidence, const struct regs *regs,
			  enum chain_kind kind, struct stack *stack);
/* Puts back the callers that frame pointers hide from @stack, whose leaf has this @sp. */
void unskew_kernel_restore_callers(const struct evidence *evidence, u64 sp, struct stack *stack);

#endif

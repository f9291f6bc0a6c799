/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's part of a stack. */
#ifndef UNSKEW_UNWIND_KERNEL_H
#define UNSKEW_UNWIND_KERNEL_H

#include "unwind/evidence.h"

/* Fills an empty @stack with the kernel frames from @regs on. @kind is the chain that starts there. */
void unskew_kernel_frames(const struct evidence *evidence, const struct regs *regs,
			  enum chain_kind kind, struct stack *stack);

#endif

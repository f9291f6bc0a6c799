/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The walks that the kernel made of its own stack. */
#ifndef UNSKEW_UNWIND_BY_CHAIN_H
#define UNSKEW_UNWIND_BY_CHAIN_H

#include "unwind/stack.h"

/* Appends @chain as it is. A clean end of the kernel's unwinder gives END_ROOT. */
void unskew_kernel_callers(const struct chain *chain, enum frame_source source,
			   const struct space *space, struct stack *stack);

#endif

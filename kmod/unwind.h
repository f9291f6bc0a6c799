/* SPDX-License-Identifier: GPL-2.0-only */
/* The running kernel's own unwinder. Context: the overflow handler. */
#ifndef UNSKEW_UNWIND_H
#define UNSKEW_UNWIND_H

#include <asm/ptrace.h>

#include "stack.h"

/*
 * The kernel stack that holds @sp, which is empty if there is none. @outer_sp gets the place on
 * another stack that was left for it, or 0.
 */
struct unskew_range unskew_unwind_find_stack(unsigned long sp, unsigned long *outer_sp);
/* These two append the callers of a register set to @chain, and set its stop. */
void unskew_unwind_from_pmi(struct unskew_output *out, struct unskew_chain *chain,
			    struct pt_regs *regs);
void unskew_unwind_from_pebs(struct unskew_output *out, struct unskew_chain *chain,
			     const struct unskew_regs *pebs);
/*
 * If @failed, the walk from @regs, never left the interrupted code, as in a retpoline thunk, this
 * walks on from what looks like that code's return address.
 */
void unskew_unwind_resume(struct unskew_output *out, struct unskew_chain *chain,
			  const struct unskew_chain *failed, const struct pt_regs *regs,
			  struct unskew_range stack);
/* Whether @address is in the text of the kernel, of a module or of generated code. */
bool unskew_unwind_is_code(unsigned long address);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The whole stack at one of a sample's instants: kernel frames, if any, and then user frames. */
#ifndef UNSKEW_RECONCILE_INSTANT_H
#define UNSKEW_RECONCILE_INSTANT_H

#include "unwind/walk.h"

/* Each resets @stack. @flags are enum walk_flag. */
void unskew_stack_at_pmi(struct evidence *evidence, u32 flags, struct stack *stack);
/* At the sample's own IP, from the PEBS registers; where it has none, from those it has. */
void unskew_stack_at_event(struct evidence *evidence, u32 flags, const struct stack *guide,
			   struct stack *stack);
/* The sample's IP alone. */
void unskew_stack_leaf(struct evidence *evidence, enum stack_end end, struct stack *stack);
/* The sample's IP over the PMI's callers. */
void unskew_stack_splice(struct evidence *evidence, struct stack *stack);

/* Fills an empty @stack with the kernel frames of a chain, as far as they can be believed. */
void unskew_kernel_frames(struct evidence *evidence, const struct regs *regs, enum chain_kind kind,
			  struct stack *stack);

/* Puts back the callers that frame pointers hide from @stack, whose leaf has this @sp. */
void unskew_kernel_restore_callers(struct evidence *evidence, u64 sp, struct stack *stack);

/* The PMI's stack without its kernel frames. */
void unskew_user_stack_at_pmi(struct evidence *evidence, struct stack *stack);

/*
 * Both replace @stack, the walk from the PEBS registers, if the branches know better. The first
 * works back from @evidence->pmi, and uses it up.
 */
bool unskew_window_by_branches(struct evidence *evidence, const struct branch_record *record,
			       struct stack *stack);
bool unskew_window_by_calls(struct evidence *evidence, struct stack *stack);
/* Replaces @stack by @at_pmi, taken back to the event along the trace, if that can be done. */
bool unskew_window_by_trace(struct evidence *evidence, const struct stack *at_pmi,
			    struct stack *stack);
/* The LBR's own view. */
void unskew_stack_by_lbr(struct evidence *evidence, struct stack *stack);

#endif

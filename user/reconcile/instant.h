/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The whole stack at one of a sample's instants: kernel frames, if any, and then user frames. */
#ifndef UNSKEW_RECONCILE_INSTANT_H
#define UNSKEW_RECONCILE_INSTANT_H

#include "reconcile/reconcile.h"

/*
 * The stack at the PMI. Like every function here, it resets @stack and leaves it without a proof.
 * @flags are of enum walk_flag.
 */
void unskew_stack_at_pmi(struct reconciler *reconciler, u32 flags, struct stack *stack);
/* The PMI's stack without its kernel frames. */
void unskew_user_stack_at_pmi(struct reconciler *reconciler, struct stack *stack);
/*
 * The stack at the sample's own IP. It is walked from the PEBS registers, or from the PMI's if the
 * sample has none. @guide may be NULL; else its callers stand in for the return addresses in
 * memory, which a window may have overwritten.
 */
void unskew_stack_at_event(struct reconciler *reconciler, u32 flags, const struct stack *guide,
			   struct stack *stack);
/* The sample's IP alone. */
void unskew_stack_leaf(const struct evidence *evidence, enum stack_end end, struct stack *stack);
/* The sample's IP over the PMI's callers. */
void unskew_stack_splice(struct reconciler *reconciler, struct stack *stack);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_RECONCILE_BEST_H
#define UNSKEW_RECONCILE_BEST_H

#include "reconcile/reconcile.h"

/*
 * Fills @stack with the stack at the sample's own IP, from every witness that the sample has. It
 * cannot fail: what is not known shows as doubts, and as the stack's end.
 *
 * A proof is set only if the frames are known to be those of the event's instant: the event is not
 * precise, its window is empty, or the LBR or a trace allows no other stack. Whether each step
 * between two frames is right is said apart from that, by the frames' doubts.
 *
 * unskew_find_hidden_window() has to have seen the sample. This uses the reconciler's scratch
 * stacks, and sets its @window.
 */
void unskew_stack_best(struct reconciler *reconciler, struct stack *stack);

#endif

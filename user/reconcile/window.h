/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Crosses the window between the PEBS record and the PMI, by the LBR or by a trace. */
#ifndef UNSKEW_RECONCILE_WINDOW_H
#define UNSKEW_RECONCILE_WINDOW_H

#include "reconcile/reconcile.h"

/*
 * The next four replace @stack, which is the walk from the PEBS registers or the bare leaf of IBS,
 * if their witness knows better, and return whether it does. They grant a proof only if the witness
 * allows no other stack.
 */
/*
 * Undoes the branches of @record on the PMI's stack, which has to be in the scratch and is used up.
 * The proof needs all places at which the event can have happened to have the same frames, and
 * @record to reach back beyond the event or the run-on.
 */
bool unskew_window_by_branches(struct reconciler *reconciler, const struct branch_record *record,
			       struct stack *stack);
/*
 * Does the same to @at_pmi with the trace's branches. In an empty window it only steps back over
 * the sampled instruction, and the proof is the caller's to grant.
 */
bool unskew_window_by_trace(struct reconciler *reconciler, const struct stack *at_pmi,
			    struct stack *stack);
/*
 * Uses the calls of an LBR that is from the PEBS record. The proof needs them to be those of
 * @stack, down to the root, and the LBR to be neither stale nor frozen by another event.
 */
bool unskew_window_by_calls(struct reconciler *reconciler, struct stack *stack);
/* Uses an LBR that runs until the PMI, or nearly so. It grants a proof only in the first case. */
bool unskew_window_by_late_lbr(struct reconciler *reconciler, struct stack *stack);

/* The LBR's own view. */
void unskew_stack_by_lbr(const struct evidence *evidence, struct stack *stack);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an event in the kernel in the code that the trace shows before its PMI. */
#ifndef UNSKEW_RECONCILE_WINDOW_KERNEL_H
#define UNSKEW_RECONCILE_WINDOW_KERNEL_H

#include "reconcile/reconcile.h"

/*
 * Improves @stack, the best one that the sample alone gives, by reconciler->kernel_trace, which
 * must not be NULL. It takes the callers with which the trace shows the sampled instruction to have
 * run.
 *
 * Across a window, the proof needs all such places within the run-on to have the same callers, and
 * the history to reach back that far. @stack keeps its frames if the trace shows no such place, is
 * refuted, or may have ended before the event.
 */
void unskew_best_by_kernel_trace(struct reconciler *reconciler, struct stack *stack);
/* The trace's own stack at the event. */
void unskew_stack_by_kernel_trace(struct reconciler *reconciler, struct stack *stack);

#endif

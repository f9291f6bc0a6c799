/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef UNSKEW_RECONCILE_BEST_H
#define UNSKEW_RECONCILE_BEST_H

#include "reconcile/reconcile.h"

/* The stack at the sample's own IP, from every witness there is, with its proof. */
void unskew_stack_best(struct reconciler *reconciler, struct stack *stack);

#endif

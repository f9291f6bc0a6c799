/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The half step: a precise IP is from before its instruction, and the registers from after it. */
#ifndef UNSKEW_RECONCILE_STEP_BACK_H
#define UNSKEW_RECONCILE_STEP_BACK_H

#include "repair/guess.h"

/*
 * Fills an empty stack with that at the sample's own IP. @walk's registers are from the PEBS
 * instant, so for an eventing IP this steps back over the sampled instruction.
 */
void unskew_walk_from_event(struct walk *walk, const struct guesser *guesser);
/* The same step for a finished stack, whose leaf is the next IP. False if it makes no sense. */
bool unskew_step_back(const struct evidence *evidence, struct stack *stack);
/* Whether the sampled instruction, or its fused pair, can be followed by @next. */
bool unskew_can_follow(const struct evidence *evidence, u64 next);

#endif

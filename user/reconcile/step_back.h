/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The half step: a precise IP is from before its instruction, and the registers from after it. */
#ifndef UNSKEW_RECONCILE_STEP_BACK_H
#define UNSKEW_RECONCILE_STEP_BACK_H

#include "repair/guess.h"

/*
 * Fills @walk's empty stack with the one at the sample's own IP. @walk's registers are from the
 * PEBS instant. So for an eventing IP, the sampled instruction is first undone: a call's push is
 * taken back, and a return's frame is put back.
 */
void unskew_walk_from_event(struct walk *walk, const struct guesser *guesser);
/*
 * Takes the same step on a finished @stack, whose leaf is the IP after the sampled instruction.
 * Returns false, and leaves the frames alone, if that instruction cannot have led to this stack.
 */
bool unskew_step_back(const struct evidence *evidence, struct stack *stack);
/* Whether the sampled instruction, or its fused pair, can be followed by @next. */
bool unskew_can_follow(const struct evidence *evidence, u64 next);

#endif

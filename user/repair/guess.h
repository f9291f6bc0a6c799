/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries a walk on past lost return addresses. Each frame that is guessed is doubted. */
#ifndef UNSKEW_REPAIR_GUESS_H
#define UNSKEW_REPAIR_GUESS_H

#include "repair/odds.h"
#include "unwind/walk.h"

struct guesser {
	struct odds *odds;
	struct stack *trial; /* room to try a caller in */
};

/* Appends the callers of the last frame, as unskew_walk_on() does, and guesses where that stops. */
void unskew_walk_guessing(struct walk *walk, const struct guesser *guesser);

/* For the files of this folder. */
/* Does what unskew_walk_guessing() does, for a sample that has only perf's callchain. */
void unskew_walk_recorded(struct walk *walk, struct odds *odds);
/*
 * Each appends the last frame's caller: the call that fits the rest of the stack, or the only call
 * there is. They return END_NOT_YET if they have, and else END_UNKNOWN_CALLER.
 */
enum stack_end unskew_infer_caller(struct walk *walk, const struct guesser *guesser);
enum stack_end unskew_infer_only_caller(struct walk *walk);
/*
 * Appends the caller of a frame that has no frame pointer, and returns whether it has found one.
 * @link is the next return address in the chain, or 0.
 */
bool unskew_infer_hidden_caller(struct walk *walk, struct odds *odds, u64 link);
/* Appends @caller, with the doubt that every guess has. @ambiguous says that others fit too. */
void unskew_push_inferred(struct walk *walk, const struct caller *caller, bool ambiguous);
/* Drops the guessed frames at the end of @stack, and returns whether there were any. */
bool unskew_drop_guesses(struct stack *stack);
/* Stricter than unskew_flow_fit(): no pointer leads to a function whose address is never taken. */
bool unskew_infer_fits(struct space *space, struct site *caller, struct function *callee);

#endif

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
/* The same for a sample that has only perf's callchain. */
void unskew_walk_recorded(struct walk *walk, struct odds *odds);
/* Each appends the last frame's caller: by the rest of the stack, or as the only call there is. */
enum stack_end unskew_infer_caller(struct walk *walk, const struct guesser *guesser);
enum stack_end unskew_infer_only_caller(struct walk *walk);
/* The same for a frame with no frame pointer, by the return address @link that follows in a chain. */
bool unskew_infer_hidden_caller(struct walk *walk, struct odds *odds, u64 link);
void unskew_push_inferred(struct walk *walk, const struct caller *caller, bool ambiguous);
/* Drops the guessed frames at the end of @stack, and returns whether there were any. */
bool unskew_drop_guesses(struct stack *stack);
/* Stricter than unskew_flow_fit(): no pointer leads to a function whose address is never taken. */
bool unskew_infer_fits(struct space *space, struct site *caller, struct function *callee);

#endif

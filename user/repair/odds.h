/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Weighs the calls that fit a lost return address. By the code alone, any of thousands of calls
 * through pointers may reach a function whose address is taken, and some of them fit any stack by
 * chance. The other samples show which calls really happen.
 */
#ifndef UNSKEW_REPAIR_ODDS_H
#define UNSKEW_REPAIR_ODDS_H

#include "unwind/stack.h"
#include "x86/callers.h"

#define MAX_BALLOT_FUNCTIONS 16

/* What has been learnt from the samples so far. */
struct odds {
	GHashTable *edges;
	u64 stacks_learned;
	GHashTable *hidden_callers; /* answers that recorded.c has worked out from these */
};

/* The weights of the calls that fit, summed for each function that they are in. */
struct ballot {
	double total;
	u32 nr_calls;
	u32 nr_functions;
	struct vote {
		struct caller caller; /* the likeliest of its function's */
		double weight;
		double function_weight;
	} votes[MAX_BALLOT_FUNCTIONS];
};

/* Counts the innermost call edges of a stack, but for those that were inferred. */
void unskew_odds_learn(struct odds *odds, const struct stack *stack);
/*
 * A weight for the call from @caller to @callee: 1 if it has been seen, and towards 0 the less
 * likely it is.
 */
double unskew_odds_of_edge(const struct odds *odds, struct space *space, struct site *caller,
			   struct function *callee);
/* The same for all the edges together that have not been seen yet. */
double unskew_odds_of_new_caller(const struct odds *odds, const struct function *callee);
/* The sites, and the functions, that have been seen at the other end of an edge; or NULL. */
const GPtrArray *unskew_odds_callers_seen(const struct odds *odds, const struct function *callee);
const GPtrArray *unskew_odds_callees_seen(const struct odds *odds, const struct site *caller);
void unskew_odds_clear(struct odds *odds);
void unskew_ballot_add(struct ballot *ballot, const struct caller *caller, double weight);
/* NULL unless one function has nearly all the weight. */
const struct caller *unskew_ballot_winner(const struct ballot *ballot);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The calls that are worth trying in the place of a lost return address. A function's direct calls
 * are all tried if they are few. Where they are not, and for the calls through pointers, of which a
 * process has up to hundreds of thousands, the stack shows where to look: the caller is a function
 * that one of the return addresses further up, a link, can lead to.
 */
#ifndef UNSKEW_REPAIR_CANDIDATES_H
#define UNSKEW_REPAIR_CANDIDATES_H

#include "repair/odds.h"

/* Values for @cfa_offset below: a frame that is not found from SP, and any frame at all. */
#define CFA_NOT_BY_SP 0
#define CFA_ANY (-1)

struct candidates {
	const struct odds *odds;
	struct space *space;
	struct function *callee;
	enum fit fit; /* how they reach it: directly, or through a pointer */
	GArray *calls;
	bool is_small; /* all that the callee's own binary has are among them */
};

/* Starts the list with the calls that need no link. Returns whether links can add any. */
bool unskew_candidates_start(struct candidates *candidates, const struct odds *odds,
			     struct space *space, struct function *callee, enum fit fit);
/* Adds the calls that @link leads to, and whose frame ends @cfa_offset bytes above their SP. */
void unskew_candidates_add_below(struct candidates *candidates, struct site *link, s32 cfa_offset);
/* The calls so far, as struct caller, each once. @candidates keeps the array. */
const GArray *unskew_candidates_list(struct candidates *candidates);
/* The weight of all calls that are not among them, for when there is no link to rule them out. */
double unskew_candidates_untried(const struct candidates *candidates);
void unskew_candidates_clear(struct candidates *candidates);

typedef struct candidates candidates_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(candidates_t, unskew_candidates_clear)

#endif

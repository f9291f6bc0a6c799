/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The true stack, from the calls and returns that have run and never from a table. A return is
 * matched to its call by the slot that the two share. A switch of stacks takes effect at the jump
 * or return that ends it.
 */
#ifndef STEPPER_SHADOW_H
#define STEPPER_SHADOW_H

#include "child.h"

enum call_kind {
	CALL_MADE,
	CALL_INTERRUPTED, /* the place that a signal has struck */
	CALL_ROOT, /* these two are no frames, but end a chain */
	CALL_UNSEEN,
};

/* Never changed or freed, so that a pointer keeps the stack of a past instruction. */
struct call {
	const struct call *caller;
	enum call_kind kind;
	u64 ip;
	u64 slot; /* at the end of a chain, the top of its stack */
};

struct shadow {
	const struct call *top;
	GPtrArray *suspended; /* the top call of each stack that has been left */
	u64 last_sp;
	bool sp_loaded; /* since the last call, return or indirect jump */
	bool sp_left; /* and with a value that is in no frame of this stack */
};

void shadow_start(struct shadow *shadow, const struct child *child, bool at_root);
/* Follows the step that @child has just taken. */
void shadow_follow(struct shadow *shadow, const struct child *child);

#endif

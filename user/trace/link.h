/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A traced stack is a chain of links that never change once they are known, so keeping the stack
 * of a past instruction costs one reference. Where the trace has not shown the caller, the chain
 * ends in an open link. Filling that in, from a later return or sample, mends every past stack
 * that shares it: this is how recovery works backwards.
 */
#ifndef UNSKEW_TRACE_LINK_H
#define UNSKEW_TRACE_LINK_H

#include "unwind/stack.h"

enum link_state {
	LINK_KNOWN,
	LINK_OPEN,
	LINK_LOST, /* a gap came before anything filled it in */
	LINK_ROOT, /* no frame: the one above it has no caller */
};

struct link {
	struct link *caller;
	u64 ip;
	struct site *site;
	u32 references;
	u32 doubts;
	u8 state;
	u8 source;
	bool keeps_sp; /* as for a thread, when its function made this call */
	bool recovered; /* it was open once */
	bool guessed; /* it and its callers are from a suspended stack that is likely to be this one */
};

/* Makes a link with one reference. It takes over a reference to @caller, which may be NULL. */
struct link *unskew_link_new(struct link *caller, enum link_state state);
/* Drops a reference, and frees the links that have none left. @link may be NULL. */
void unskew_link_put(struct link *link);
/* Makes an open link known, with a new open one below it unless it has a caller. */
void unskew_link_fill(struct link *link, const struct frame *frame, u32 doubts);
/* Gives an open link the frame of @from, and no caller. */
void unskew_link_copy(struct link *link, const struct link *from);
/* Makes an open link a guess that the stack goes on with @top. */
void unskew_link_graft(struct link *link, const struct link *top);
/* A new reference to the stack of @top, as a guess. */
struct link *unskew_link_guess(struct link *top);
/* A new reference to the callers of @last, which are a guess if a link from @top to there is one. */
struct link *unskew_link_beyond(const struct link *top, const struct link *last);
/* A return or a sample has shown the frame of @link. If that was a guess, its callers still are. */
void unskew_link_confirm(struct link *link);
/* Marks the open link under @top, if there is one, as lost: no waiting will fill it in. */
void unskew_link_lose(struct link *top);
/* Whether waiting could tell more of the stack. */
bool unskew_link_is_open(const struct link *top);
/*
 * Appends the frames of @top to @stack, as far as they are known, and sets its end. A frame that is
 * guessed gets DOUBT_RESUMED_STACK.
 */
void unskew_link_append(const struct link *top, struct stack *stack);

static inline struct link *link_init(struct link *link, struct link *caller, enum link_state state)
{
	*link = (struct link){
		.caller = caller, .references = 1, .state = state, .source = SOURCE_PT
	};
	return link;
}

/* Whether its call is the first on a fiber's stack. */
static inline bool link_is_host(const struct link *link)
{
	return link->site && link->site->role == RUNTIME_HOSTS;
}

static inline struct link *link_get(struct link *link)
{
	link->references++;
	return link;
}

#endif

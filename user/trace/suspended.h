/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stacks that a process has suspended. A trace has no SP, so it cannot say which of them a switch
 * resumes. The returns that follow rule some out, and what all the others agree on is taken as a
 * guess.
 */
#ifndef UNSKEW_TRACE_SUSPENDED_H
#define UNSKEW_TRACE_SUSPENDED_H

#include "trace/slices.h"

/* A whole stack, or the innermost links of one: a fiber that any stack can take over. */
struct suspension {
	struct link *top;
	u32 length; /* of a part; 0 for a whole stack */
	u32 tid; /* for a part, the thread that has suspended it */
};

/* A stack that has been resumed, and not yet been told from the others. */
struct resumption {
	struct link *seen; /* its top at that time, which returns and samples fill in; or NULL */
	struct link *base; /* for a part, the stack that has taken it over */
	u32 tid;
	bool may_be_new; /* it went on where none of them waits, as a stack that has never run does */
};

enum settlement {
	SETTLED,
	UNSETTLED, /* no suspended stack fits, or several that differ */
	ONE_FIBER, /* several fibers fit, and none of them hosts another */
};

/* The threads of a process share it, and each holds a reference. */
struct suspended *unskew_suspended_new(void);
struct suspended *unskew_suspended_get(struct suspended *suspended);
void unskew_suspended_put(struct suspended *suspended);
void unskew_suspended_forget(struct suspended *suspended);
/* Takes over @track, which may be NULL. */
void unskew_suspended_add(struct suspended *suspended, const struct suspension *stack,
			  struct track *track);
/* Takes back one that was added. Returns false if it is gone. */
bool unskew_suspended_remove(struct suspended *suspended, const struct suspension *stack,
			     struct track **track);
bool unskew_suspended_wait_at(const struct suspended *suspended, u64 ip);
/*
 * If all stacks that fit @resumption are alike, removes one, gives its track, and fills in the
 * frames that have not been seen. Else, and only with @last_chance, it fills in those that all of
 * them have.
 */
enum settlement unskew_suspended_settle(struct suspended *suspended,
					const struct resumption *resumption, bool last_chance,
					struct track **track);
/* Any of them may have run unseen, so no slice can go on. */
void unskew_suspended_end_tracks(struct suspended *suspended);

#endif

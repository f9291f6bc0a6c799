/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One thread's stack, as the trace moves it. Returns are matched by their target. */
#ifndef UNSKEW_TRACE_THREAD_H
#define UNSKEW_TRACE_THREAD_H

#include "trace/flow.h"
#include "trace/suspended.h"

#define HISTORY_BRANCHES 8192
#define HISTORY_BUFFER (2 * HISTORY_BRANCHES)

/* A branch that has changed the stack in another way than by one call or return. */
struct turning {
	u64 branch; /* how many the history had seen before it */
	struct link *before;
};

/* The taken branches since the last PMI, newest first, from @buffer[@newest] to its end. */
struct history {
	struct branch *buffer;
	u32 newest;
	bool complete; /* it goes back all the way to that PMI */
	u64 instructions;
	u64 nr_branches;
	GArray *turnings; /* oldest first; NULL if there are none */
};

/* What an abort of the last transaction would bring back. */
struct transaction {
	struct link *top; /* NULL if its start was not seen */
	u32 depth;
	const struct link *kept; /* the innermost of those links that is still on the stack */
};

struct traced_thread {
	u32 tid;
	struct link *top;
	struct link *spares; /* links that returns have freed, chained by their callers */
	u32 depth; /* the links that calls and signals have made */
	bool placed; /* there has been no gap since the thread was last seen */
	u64 ip; /* where it is, or will go on from after the kernel */
	struct site *site; /* in the function that it was last seen in */
	u64 time;
	u64 handler; /* of the last signal */
	bool running;
	bool in_syscall;
	bool in_thunk;
	bool just_forked;
	/*
	 * The trace has shown the running function from its call on, and only ordinary blocks in it.
	 * Then it is still on its caller's stack, and its code need not be examined for a switch.
	 */
	bool keeps_sp;
	bool has_switched; /* by its last branch, so another CPU may have to catch up */
	struct suspended *suspended;
	struct resumption resumption;
	struct link *unseen_host; /* below the running fiber, if that one's links stop short */
	struct suspension last_suspended;
	struct link *below_last; /* if that is a fiber, the stack that was left */
	struct transaction transaction;
	struct history history;
	struct slices slices;
};

/* @parent is that of a new process, else NULL. @listener may be NULL. */
struct traced_thread *unskew_traced_new(u32 pid, u32 tid, const struct traced_thread *parent,
					struct suspended *suspended,
					struct slice_listener *listener, bool keeps_history);
void unskew_traced_free(struct traced_thread *thread);
/*
 * The thread runs user code again, from @ip. If that is not where it left, a signal's handler
 * starts or ends there, or else its callers are forgotten.
 */
void unskew_traced_enter(struct traced_thread *thread, const struct space *space, u64 ip, u64 time);
/*
 * Moves the stack by the branch that ends @step. Unless the code shows a switch of stacks, a return
 * pops the link that has its address. If that is not the innermost, it has to be the only one in a
 * whole stack. Else the callers are forgotten: they are never kept on trust.
 */
void unskew_traced_branch(struct traced_thread *thread, const struct space *space,
			  const struct pt_step *step);
/* The thread has left user code in @step, by a system call or an interrupt. */
void unskew_traced_leave(struct traced_thread *thread, const struct pt_step *step);
void unskew_traced_begin_transaction(struct traced_thread *thread);
void unskew_traced_abort(struct traced_thread *thread, const struct space *space,
			 const struct pt_step *step);
/* The trace no longer shows what it does. */
void unskew_traced_lose(struct traced_thread *thread);
/* Its place is known, but no longer its callers. */
void unskew_traced_forget_callers(struct traced_thread *thread);
/* Empties the history. @complete says that it starts at a PMI. */
void unskew_history_restart(struct history *history, bool complete);

/* For switches.c. */
void unskew_traced_pop(struct traced_thread *thread);
void unskew_traced_return(struct traced_thread *thread, const struct space *space, u64 ip,
			  bool is_return);
/* The branch at hand is a turning. Call it before the stack changes. */
void unskew_traced_note_turn(struct traced_thread *thread);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows a thread from one stack to another. The code shows where SP is loaded from elsewhere. From
 * the call, jump or return that ends such a switch, the stack is unknown until something shows which
 * one it is: the place at which it goes on, a return, or a sample.
 */
#ifndef UNSKEW_TRACE_SWITCHES_H
#define UNSKEW_TRACE_SWITCHES_H

#include "trace/thread.h"

/* Returns false, and does nothing, unless the jump or return of @step ends a switch. */
bool unskew_switch_at_jump(struct traced_thread *thread, const struct space *space,
			   const struct pt_step *step);
/* A call may be the first on a new stack. It is left to the caller to push. */
void unskew_switch_at_call(struct traced_thread *thread, const struct pt_step *step);
/* Tries to tell which stack was resumed last, if that is still open. */
void unskew_switch_settle(struct traced_thread *thread, bool last_chance);
/* Drops what the thread keeps from its last switch. */
void unskew_switch_forget(struct traced_thread *thread);

#endif

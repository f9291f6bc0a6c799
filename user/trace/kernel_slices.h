/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A task's kernel calls as slices of time. They lie on the track of its running user stack, inside
 * the user slices, and so share their clock.
 */
#ifndef UNSKEW_TRACE_KERNEL_SLICES_H
#define UNSKEW_TRACE_KERNEL_SLICES_H

#include "trace/slices.h"

struct kernel_slices {
	const struct slice_listener *listener;
	struct slice blank; /* it names the track for a task without user slices */
	struct slices *user; /* while their clock is borrowed; else NULL */
	/*
	 * The calls that have not returned, outermost first. One without a site is a mark: there the
	 * trace began to show the task, and calls that it finds under way start with it.
	 */
	GArray *open;
	u64 clock;
	u64 user_since; /* of the user slices, when they were last looked at */
	bool after_gap;
};

void unskew_kernel_slices_init(struct kernel_slices *slices, const struct slice_listener *listener,
			       u32 pid, u32 tid);
void unskew_kernel_slices_clear(struct kernel_slices *slices);
/* These two go around each stretch of kernel code. @user is NULL if the task has no such slices. */
void unskew_kernel_slices_borrow_clock(struct kernel_slices *slices, struct slices *user);
void unskew_kernel_slices_return_clock(struct kernel_slices *slices);
/* If the user slices have ended, starts them again, around any kernel slices that are open. */
void unskew_kernel_slices_resume_user(struct kernel_slices *slices);

void unskew_kernel_slices_mark(struct kernel_slices *slices, u64 time);
void unskew_kernel_slices_call(struct kernel_slices *slices, struct site *callee, u64 time);
/* If the innermost call went to a thunk, it is named after @callee instead. Returns whether. */
bool unskew_kernel_slices_name_call(struct kernel_slices *slices, struct site *callee);
/* @site names the slice if its call was not seen. */
void unskew_kernel_slices_return(struct kernel_slices *slices, struct site *site, u64 time);
/* Ends the calls that @function has under way. Its own goes on, if that is above the last mark. */
void unskew_kernel_slices_leave_to(struct kernel_slices *slices, const struct function *function,
				   u64 time);
/* Drops the last mark, which has to be innermost: the calls under it are running again. */
void unskew_kernel_slices_unmark(struct kernel_slices *slices);
/* Ends all, where the trace no longer shows them. */
void unskew_kernel_slices_end(struct kernel_slices *slices, u64 time);

#endif

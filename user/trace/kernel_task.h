/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One task's kernel stack, as the trace moves it. It is a chain of links like a user stack, and
 * goes on into that: the outermost kernel link has the user IP as its caller, and that has the
 * user stack with which the task entered the kernel.
 *
 * The trace often finds a task in mid-call: after a gap, and whenever it gets a CPU again. Then its
 * stack starts as an open link, which each return fills in. A task that is switched out has its
 * frames from the scheduler on parked, and they are joined again by the return to the scheduler.
 */
#ifndef UNSKEW_TRACE_KERNEL_TASK_H
#define UNSKEW_TRACE_KERNEL_TASK_H

#include "trace/kernel_slices.h"
#include "trace/thread.h"

#define MAX_PARKED 4

/* Frames that wait for a return to @function, which has @callers. */
struct parked {
	const struct function *function;
	struct link *callers; /* NULL once they are joined to the running stack, */
	const struct link *joint; /* under this link */
};

/* A new process has its parent's user frames, or a stack of its own. Only what it does next tells. */
struct birth {
	struct link *callers; /* stands in for them, and is open until then; else NULL */
	struct link *parents;
	u64 ip;
};

struct kernel_task {
	u32 pid;
	u32 tid;
	struct link *top; /* NULL while it runs user code, is parked, or has not been seen */
	u32 depth; /* the links that calls and interrupts have made */
	struct parked parked[MAX_PARKED]; /* outermost first */
	u32 nr_parked;
	u64 in_retpoline; /* bit 0 is for the running code, and each next for what that interrupted */
	struct site *site; /* in the function that it was last seen in, which is no thunk */
	struct site *returned_to; /* where the last call has returned to */
	bool entry_inferred; /* its user IP is not from the trace */
	bool execed; /* in this system call, so that its user frames are gone */
	bool may_have_execed; /* the same, unless a gap has hidden the next one */
	bool exited;
	struct birth birth;
	struct kernel_slices slices;

	/* Valid from unskew_kernel_task_attach() to unskew_kernel_task_detach(). */
	struct traced_thread *thread; /* or NULL */
	const struct space *space;
	u64 time;
};

/* @listener may be NULL. */
struct kernel_task *unskew_kernel_task_new(u32 pid, u32 tid, const struct slice_listener *listener);
void unskew_kernel_task_free(struct kernel_task *task);
/* All of the functions below have to be called between these two. */
void unskew_kernel_task_attach(struct kernel_task *task, struct traced_thread *thread,
			       const struct space *space);
void unskew_kernel_task_detach(struct kernel_task *task);

/* Its thread has just left user code for @ip. */
void unskew_kernel_task_enter(struct kernel_task *task, u64 ip);
/* The trace shows it from somewhere in the kernel on. */
void unskew_kernel_task_resume(struct kernel_task *task);
/* Returns false if the branch does not fit the stack, which is then forgotten. */
bool unskew_kernel_task_branch(struct kernel_task *task, const struct pt_step *step);
void unskew_kernel_task_interrupt(struct kernel_task *task, const struct pt_step *step,
				  u64 handler);
/* It returns to user code. Returns false if kernel frames were left. */
bool unskew_kernel_task_leave(struct kernel_task *task, const struct pt_step *step);

enum parking {
	PARKED_NOT, /* the trace may go on anywhere, or never */
	PARKED_BRIEFLY, /* it goes on in this task, on this CPU */
	PARKED_IN_SCHEDULER,
};

/* The trace stops showing it, at @site. */
enum parking unskew_kernel_task_park(struct kernel_task *task, const struct site *site);
/* It is still running, but its kernel callers are no longer known. */
void unskew_kernel_task_forget(struct kernel_task *task);
/* The trace no longer shows what it does. */
void unskew_kernel_task_lose(struct kernel_task *task);

/* A sample shows that it has entered the kernel from @ip, at @root or NULL. Its thread is lost. */
void unskew_kernel_task_place(struct kernel_task *task, u64 ip, const struct site *root);
/* Makes an open link of the running stack known, and joins what is parked under that frame. */
void unskew_kernel_task_fill(struct kernel_task *task, struct link *link,
			     const struct frame *frame);
/* Joins an open link, which is shown to be behind the last kernel frame, to the user stack. */
void unskew_kernel_task_close(struct kernel_task *task, struct link *link, const struct site *root);
/* Moves an interrupt that an instruction has asked for behind that instruction. */
void unskew_kernel_finish_trap(struct pt_step *step, const struct site *handler);

static inline bool link_is_kernel(const struct link *link)
{
	return link->state == LINK_KNOWN && is_kernel_address(link->ip);
}

static inline bool link_is_interrupted(const struct link *link)
{
	return link->state == LINK_KNOWN && link->site && !link->site->is_return;
}

static inline bool link_is_unknown(const struct link *link)
{
	return link->state == LINK_OPEN || link->state == LINK_LOST;
}

#endif

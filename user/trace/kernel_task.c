// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/kernel_task.h"
#include "unwind/answer.h"
#include "unwind/hooks.h"
#include "unwind/kernel_names.h"

#define BRANCH_LENGTH 5
/* On a stack of its own, the first call is this near behind the system call. */
#define MAX_CLONE_SIZE 256

struct kernel_task *unskew_kernel_task_new(u32 pid, u32 tid, const struct slice_listener *listener)
{
	struct kernel_task *task = g_new0(struct kernel_task, 1);

	task->pid = pid;
	task->tid = tid;
	unskew_kernel_slices_init(&task->slices, listener, pid, tid);
	return task;
}

/* Drops a kernel stack. An open link among the user's links under it is left to the thread. */
static void release(struct link *top)
{
	struct link *link = top;

	if (!top)
		return;
	while (link_is_kernel(link))
		link = link->caller;
	if (link->state == LINK_OPEN)
		link->state = LINK_LOST;
	unskew_link_put(top);
}

static void drop_stack(struct kernel_task *task)
{
	unskew_kernel_slices_end(&task->slices, task->time);
	release(g_steal_pointer(&task->top));
	while (task->nr_parked)
		release(task->parked[--task->nr_parked].callers);
}

static void forget_birth(struct kernel_task *task)
{
	release(task->birth.callers);
	unskew_link_put(task->birth.parents);
	task->birth = (struct birth){};
}

void unskew_kernel_task_free(struct kernel_task *task)
{
	forget_birth(task);
	drop_stack(task);
	unskew_kernel_slices_clear(&task->slices);
	g_free(task);
}

void unskew_kernel_task_attach(struct kernel_task *task, struct traced_thread *thread,
			       const struct space *space)
{
	task->thread = thread;
	task->space = space;
	unskew_kernel_slices_borrow_clock(&task->slices, thread ? &thread->slices : NULL);
}

void unskew_kernel_task_detach(struct kernel_task *task)
{
	unskew_kernel_slices_return_clock(&task->slices);
	task->thread = NULL;
	task->space = NULL;
}

void unskew_kernel_task_resume(struct kernel_task *task)
{
	task->top = unskew_link_new(NULL, LINK_OPEN);
	task->depth = 0;
	task->in_retpoline = 0;
	task->returned_to = task->site = NULL;
	unskew_kernel_slices_mark(&task->slices, task->time);
}

void unskew_kernel_task_forget(struct kernel_task *task)
{
	drop_stack(task);
	unskew_kernel_task_resume(task);
}

void unskew_kernel_task_lose(struct kernel_task *task)
{
	drop_stack(task);
	forget_birth(task);
	task->execed = false;
	task->slices.after_gap = true;
}

/* The innermost frames that are not joined to the running stack yet, or NULL. */
static struct parked *waiting_frames(struct kernel_task *task)
{
	for (u32 i = task->nr_parked; i--;)
		if (task->parked[i].callers)
			return &task->parked[i];
	return NULL;
}

void unskew_kernel_task_fill(struct kernel_task *task, struct link *link, const struct frame *frame)
{
	struct parked *parked = waiting_frames(task);

	if (parked && frame_function(frame) == parked->function) {
		link->caller = g_steal_pointer(&parked->callers);
		parked->joint = link;
	}
	unskew_link_fill(link, frame, frame->doubts);
}

static void fill(struct kernel_task *task, struct link *link, u64 ip, bool is_return, u32 doubts)
{
	struct frame frame = { .ip = ip,
			       .site = space_site(task->space, ip, is_return),
			       .source = SOURCE_PT,
			       .doubts = doubts };

	unskew_kernel_task_fill(task, link, &frame);
}

/* Returns the link that ends the chain, and sets *@ip to that of the frame before it, or to 0. */
static const struct link *last_link(const struct link *link, u64 *ip)
{
	for (*ip = 0; link->state == LINK_KNOWN; link = link->caller)
		*ip = link->ip;
	return link;
}

/*
 * A new task's user stack has moved for the first time, which shows whether it has its parent's
 * frames or a stack of its own.
 */
static void settle_birth(struct kernel_task *task)
{
	const struct birth *birth = &task->birth;
	const struct link *parents = birth->parents;
	u64 outermost;
	const struct link *inherited = last_link(parents, &outermost);
	const struct link *last = last_link(task->thread->top, &outermost);

	if (last == inherited && parents->state == LINK_KNOWN) {
		unskew_link_copy(birth->callers, parents);
		birth->callers->caller = link_get(parents->caller);
	} else if (last->state == LINK_ROOT && outermost - birth->ip < MAX_CLONE_SIZE) {
		birth->callers->state = LINK_ROOT;
	}
	if (birth->callers->state == LINK_OPEN)
		birth->callers->state = LINK_LOST;
	forget_birth(task);
}

static void join_user_stack(struct kernel_task *task, struct link *link, u64 ip, bool inferred)
{
	if (task->birth.callers && task->thread->top != task->birth.parents)
		settle_birth(task);
	link->caller = link_get(task->birth.callers ?: task->thread->top);
	fill(task, link, ip, false, inferred ? DOUBT_INFERRED_CALLER : 0);
}

/* Only a CPU's start and a new task's lead to a root that is no way in from user code. */
static bool is_kernel_thread(const struct kernel_task *task, const struct site *root)
{
	return root && !task->space->mappings->len && unskew_kernel_is_start(root);
}

void unskew_kernel_task_close(struct kernel_task *task, struct link *link, const struct site *root)
{
	const struct traced_thread *thread = task->thread;

	if (!link_is_unknown(link) || waiting_frames(task))
		return;
	if (task->execed || is_kernel_thread(task, root)) {
		link->state = LINK_ROOT;
		return;
	}
	if (!thread || !thread->placed || thread->running)
		return;
	if (root && unskew_kernel_is_start(root) && !task->entry_inferred && !task->birth.callers)
		task->birth = (struct birth){ unskew_link_new(NULL, LINK_OPEN),
					      link_get(thread->top), thread->ip };
	join_user_stack(task, link, thread->ip, task->entry_inferred);
}

void unskew_kernel_task_enter(struct kernel_task *task, u64 ip)
{
	drop_stack(task);
	task->entry_inferred = false;
	task->execed = task->may_have_execed = false;
	unskew_kernel_task_resume(task);
	unskew_kernel_task_close(task, task->top, NULL);
	task->top->recovered = false;
	unskew_kernel_slices_call(&task->slices, space_site(task->space, ip, false), task->time);
}

/*
 * Whether a task that returns to @user has made an exec. A gap may have hidden that, but no other
 * system call leads to a program's start.
 */
static bool ends_exec(const struct site *user, const struct site *root)
{
	return user && user->binary->elf && user->vaddr == user->binary->entry &&
	       site_has_role(root, ROLE_ROOT);
}

void unskew_kernel_task_place(struct kernel_task *task, u64 ip, const struct site *root)
{
	struct site *before = space_site(task->space, ip - SYSCALL_LENGTH, false);
	bool in_syscall = before && before->insn.kind == INSN_SYSCALL;
	struct pt_step step = {
		.ip = in_syscall ? ip - SYSCALL_LENGTH : ip,
		.site = in_syscall ? before : space_site(task->space, ip, false),
		.count = in_syscall,
		.to = ip,
		.time = task->time,
	};

	step.block = step.site ? site_block(step.site) : NULL;
	task->execed = ends_exec(step.site, root);
	if (!step.block || task->execed)
		return;
	unskew_kernel_slices_resume_user(&task->slices);
	unskew_traced_enter(task->thread, task->space, step.ip, step.time);
	unskew_traced_leave(task->thread, &step);
	task->entry_inferred = true;
}

void unskew_kernel_finish_trap(struct pt_step *step, const struct site *handler)
{
	const struct insn *last = &step->block->last->insn;

	/* While an instruction is patched, an int3 that no record shows stands in for it. */
	if (site_has_role(handler, ROLE_INT3_STUB)) {
		step->to++;
	} else if (last->kind == INSN_SYSCALL && step->count + 1 == step->block->count &&
		   unskew_kernel_is_int80(handler)) {
		step->to += last->length;
		step->count++;
	}
}

static void push(struct kernel_task *task, u64 ip, struct site *site, u64 callee)
{
	if (task->depth == MAX_KERNEL_FRAMES)
		unskew_kernel_task_forget(task);
	task->depth++;
	task->top = unskew_link_new(task->top, LINK_KNOWN);
	task->top->ip = ip;
	task->top->site = site;
	if (task->slices.listener)
		unskew_kernel_slices_call(&task->slices, space_site(task->space, callee, false),
					  task->time);
}

static void pop(struct kernel_task *task)
{
	struct link *link = task->top;

	if (task->slices.listener)
		unskew_kernel_slices_return(&task->slices, task->site, task->time);
	if (task->nr_parked && task->parked[task->nr_parked - 1].joint == link) {
		task->nr_parked--;
		unskew_kernel_slices_unmark(&task->slices);
	}
	task->site = link->site;
	if (!link_is_interrupted(link))
		task->returned_to = link->site;
	task->depth -= !!task->depth;
	task->top = link_get(link->caller);
	unskew_link_put(link);
}

/* The trace did not show the call or the interrupt from which the task returns to @ip. */
static void return_to_unseen(struct kernel_task *task, u64 ip, bool is_return, u32 doubts)
{
	fill(task, task->top, ip, is_return, doubts);
	pop(task);
	if (unskew_kernel_is_root(task->site))
		unskew_kernel_task_close(task, task->top, task->site);
}

/* A tail call ends one slice and starts another. */
static void jump(struct kernel_task *task, u64 ip)
{
	struct site *to = task->slices.listener ? space_site(task->space, ip, false) : NULL;

	/* The thunks and the labels of entry code belong to the function that goes through them. */
	if (!site_starts_function(to) || function_is_cold(to->function) ||
	    site_has_role(to, ROLE_THUNK) || unskew_kernel_slices_name_call(&task->slices, to) ||
	    (task->site && to->function == task->site->function) || unskew_kernel_is_entry(to))
		return;
	unskew_kernel_slices_return(&task->slices, task->site, task->time);
	unskew_kernel_slices_call(&task->slices, to, task->time);
}

/* If the IRET to user mode faults, the stub makes that a fault of user code before its handler runs. */
static bool handles_bad_iret(const struct kernel_task *task, const struct pt_step *step)
{
	const struct link *top = task->top;

	return link_is_interrupted(top) && top->site->insn.kind == INSN_FAR &&
	       link_is_kernel(top) && top->caller->state == LINK_KNOWN &&
	       !link_is_kernel(top->caller) && unskew_kernel_is_exception(step->block->last) &&
	       !site_has_role(space_site(task->space, step->to, false), ROLE_SAVER);
}

static void call(struct kernel_task *task, const struct pt_step *step)
{
	const struct block *block = step->block;
	u64 next = step->ip + block->size;

	if (block->thunk_call)
		task->in_retpoline |= 1;
	if (block->thunk_call || block->makes_no_frame || step->to == next)
		return;
	if (link_is_unknown(task->top) && unskew_kernel_is_root(block->last))
		unskew_kernel_task_close(task, task->top, block->last);
	if (handles_bad_iret(task, step))
		pop(task);
	push(task, next, block->return_site, step->to);
}

static bool returns_to(const struct link *link, u64 ip)
{
	return link_is_kernel(link) && link->ip == ip && !link_is_interrupted(link);
}

/*
 * Besides ending a call, a return can be a retpoline's jump, or lead to the trampoline of a return
 * hook, which takes its function's place. Both go to the start of a function. So does ftrace's
 * return, for a live patch or a direct call, but nothing shows whether that has dropped a frame.
 */
static bool ret(struct kernel_task *task, const struct pt_step *step)
{
	struct site *to;
	bool in_retpoline = task->in_retpoline & 1;

	task->in_retpoline &= ~1ULL;
	if (returns_to(task->top, step->to)) {
		pop(task);
		return true;
	}
	to = space_site(task->space, step->to, true);
	if (!to)
		return false;
	if (link_is_unknown(task->top) && unskew_kernel_starts_task(to)) {
		return_to_unseen(task, step->to, true, 0);
	} else if (site_starts_function(to)) {
		if (!in_retpoline && unskew_trampoline_at(task->space, step->to) == NO_HOOK)
			return false;
		jump(task, step->to);
	} else if (!insn_is_call(&to->insn)) {
		/* Or else the call has been patched out since, or a BPF program jumps into another. */
		return in_retpoline;
	} else if (link_is_unknown(task->top)) {
		return_to_unseen(task, step->to, true,
				 site_has_role(task->site, ROLE_BPF) ? DOUBT_INFERRED_CALLER : 0);
	} else if (link_is_kernel(task->top) && returns_to(task->top->caller, step->to)) {
		/* A trampoline of BPF that has called its function also returns for it. */
		pop(task);
		pop(task);
	} else {
		return false;
	}
	return true;
}

/*
 * The handler of an int3 has emulated the instruction under it, and goes on at a function's start.
 * The code shows whether that was a call, unless it has the int3 itself, as for a kprobe.
 */
static bool follow_emulation(struct kernel_task *task, u64 int3, u64 ip)
{
	struct site *site = space_site(task->space, int3, false);

	if (!site || site->insn.kind == INSN_TRAP)
		return false;
	if (site->insn.kind == INSN_JUMP || site->insn.kind == INSN_BRANCH ||
	    site->insn.kind == INSN_RETURN) {
		jump(task, ip);
		return true;
	}
	/* ftrace and static calls turn a no-op into a call, and back. */
	if (site->insn.length != BRANCH_LENGTH)
		return false;
	push(task, int3 + BRANCH_LENGTH, space_site(task->space, int3 + BRANCH_LENGTH, true), ip);
	return true;
}

/* A handler that changes the IP fixes up a fault, steps a probed instruction, or emulates one. */
static bool follow_redirection(struct kernel_task *task, u64 interrupted, u64 ip)
{
	struct site *to = space_site(task->space, ip, false);

	if (returns_to(task->top, ip)) {
		pop(task);
		return true;
	}
	if (!site_starts_function(to) || function_is_cold(to->function) ||
	    site_has_role(to, ROLE_SLOTS) || unskew_trampoline_around(to) != NO_HOOK)
		return true;
	return follow_emulation(task, interrupted - 1, ip);
}

static bool iret(struct kernel_task *task, const struct pt_step *step)
{
	u64 interrupted = task->top->ip;

	/* sync_core() serializes the CPU by an IRET to the next instruction. */
	if (step->to == step->ip + step->block->size)
		return true;
	task->in_retpoline >>= 1;
	if (link_is_unknown(task->top)) {
		return_to_unseen(task, step->to, false,
				 unskew_kernel_keeps_ip(task->returned_to) ? 0 :
									     DOUBT_INFERRED_CALLER);
		return true;
	}
	if (!link_is_kernel(task->top) || !link_is_interrupted(task->top))
		return false;
	pop(task);
	return step->to == interrupted || follow_redirection(task, interrupted, step->to);
}

/*
 * The site to name a way out of the kernel by. All ways in share their @exit, so the stub that has
 * called the handler says more.
 */
static struct site *stub_of(const struct kernel_task *task, struct site *exit)
{
	return unskew_kernel_is_entry(task->returned_to) ||
			       unskew_kernel_keeps_ip(task->returned_to) ?
		       task->returned_to :
		       exit;
}

static bool follow_branch(struct kernel_task *task, const struct pt_step *step)
{
	struct site *from = step->block->last;

	if (step->block->kind == INSN_FAR)
		task->site = stub_of(task, from);
	else if (step->block->kind != INSN_BRANCH && !site_has_role(from, ROLE_THUNK))
		task->site = from;
	switch (step->block->kind) {
	case INSN_CALL:
	case INSN_INDIRECT_CALL:
		call(task, step);
		return true;
	case INSN_RETURN:
		return ret(task, step);
	case INSN_FAR:
		return iret(task, step);
	case INSN_INDIRECT_JUMP:
		if (unskew_trampoline_around(from) != NO_HOOK)
			return ret(task, step);
		break;
	default:
		break;
	}
	if (task->slices.listener && step->to != step->ip + step->block->size)
		jump(task, step->to);
	return true;
}

bool unskew_kernel_task_branch(struct kernel_task *task, const struct pt_step *step)
{
	if (follow_branch(task, step))
		return true;
	unskew_kernel_task_forget(task);
	return false;
}

void unskew_kernel_task_interrupt(struct kernel_task *task, const struct pt_step *step, u64 handler)
{
	task->in_retpoline <<= 1;
	push(task, step->to, space_site(task->space, step->to, false), handler);
}

bool unskew_kernel_task_leave(struct kernel_task *task, const struct pt_step *step)
{
	struct traced_thread *thread = task->thread;
	bool sound = !link_is_kernel(task->top) && !task->nr_parked;
	struct site *to = space_site(task->space, step->to, false);

	task->execed |= ends_exec(to, task->returned_to);
	unskew_kernel_task_close(task, task->top, NULL);
	/* It goes on where it had entered, unless a signal's handler starts. */
	if (sound && thread && link_is_unknown(task->top) && !site_starts_function(to))
		join_user_stack(task, task->top, step->to, true);
	unskew_kernel_slices_return(&task->slices, stub_of(task, step->block->last), task->time);
	drop_stack(task);
	unskew_kernel_slices_resume_user(&task->slices);
	task->execed = task->may_have_execed = false;
	return sound;
}

enum parking unskew_kernel_task_park(struct kernel_task *task, const struct site *site)
{
	struct link *callers = task->top;
	/* Tasks outside the recorder's pid namespace have the idle task's tid, but not its frames. */
	bool idle = !task->tid;

	while (!unskew_kernel_is_scheduler(site, idle) && !unskew_kernel_restarts_trace(site)) {
		if (!link_is_kernel(callers))
			return PARKED_NOT;
		site = callers->site;
		callers = callers->caller;
	}
	if (task->nr_parked == MAX_PARKED)
		return PARKED_NOT;
	task->parked[task->nr_parked++] =
		(struct parked){ site->function, link_get(callers), NULL };
	unskew_kernel_slices_leave_to(&task->slices, site->function, task->time);
	unskew_link_put(g_steal_pointer(&task->top));
	return unskew_kernel_restarts_trace(site) ? PARKED_BRIEFLY : PARKED_IN_SCHEDULER;
}

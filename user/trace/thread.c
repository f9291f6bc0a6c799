// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/switches.h"

/* A little trace can stand for any number of calls that never return. */
#define MAX_TRACED_DEPTH (8 * MAX_STACK_DEPTH)

void unskew_history_restart(struct history *history, bool complete)
{
	history->newest = HISTORY_BUFFER;
	history->complete = complete;
	history->instructions = 0;
	g_clear_pointer(&history->turnings, g_array_unref);
}

static void clear_turning(void *turning)
{
	unskew_link_put(((struct turning *)turning)->before);
}

static void remember(struct history *history, u64 from, u64 to)
{
	if (!history->newest) {
		history->newest = HISTORY_BUFFER - HISTORY_BRANCHES;
		history->complete = false;
		memcpy(history->buffer + history->newest, history->buffer,
		       HISTORY_BRANCHES * sizeof(struct branch));
	}
	history->buffer[--history->newest] = (struct branch){ from, to, 0 };
	history->nr_branches++;
}

struct traced_thread *unskew_traced_new(u32 pid, u32 tid, const struct traced_thread *parent,
					struct suspended *suspended,
					struct slice_listener *listener, bool keeps_history)
{
	struct traced_thread *thread = g_new0(struct traced_thread, 1);

	if (parent && parent->placed && parent->in_syscall) {
		*thread = (struct traced_thread){
			.top = link_get(parent->top),
			.depth = parent->depth,
			.placed = true,
			.ip = parent->ip,
			.site = parent->site,
			.time = parent->time,
			.in_syscall = true,
			.just_forked = true,
		};
	} else {
		thread->top = unskew_link_new(NULL, LINK_OPEN);
	}
	thread->tid = tid;
	thread->history.buffer = keeps_history ? g_new(struct branch, HISTORY_BUFFER) : NULL;
	unskew_history_restart(&thread->history, false);
	thread->suspended = unskew_suspended_get(suspended);
	unskew_slices_init(&thread->slices, listener, pid, tid);
	return thread;
}

static void forget_transaction(struct traced_thread *thread)
{
	unskew_link_put(thread->transaction.top);
	thread->transaction = (struct transaction){};
}

void unskew_traced_note_turn(struct traced_thread *thread)
{
	struct history *history = &thread->history;
	struct turning turning = { .branch = history->nr_branches - 1 };

	thread->has_switched = true;
	thread->keeps_sp = false;
	forget_transaction(thread);
	if (!history->buffer)
		return;
	if (!history->turnings) {
		history->turnings = g_array_new(FALSE, FALSE, sizeof(turning));
		g_array_set_clear_func(history->turnings, clear_turning);
	}
	if (history->turnings->len == 2 * HISTORY_BUFFER)
		g_array_remove_range(history->turnings, 0, HISTORY_BUFFER);
	turning.before = link_get(thread->top);
	g_array_append_val(history->turnings, turning);
}

static void drop_stack(struct traced_thread *thread)
{
	unskew_switch_settle(thread, true);
	unskew_switch_forget(thread);
	unskew_slices_end(&thread->slices, thread->site, thread->top, thread->time);
	unskew_link_lose(thread->top);
	unskew_link_put(thread->top);
	forget_transaction(thread);
	thread->depth = 0;
	thread->keeps_sp = false;
	thread->in_thunk = false;
}

void unskew_traced_free(struct traced_thread *thread)
{
	drop_stack(thread);
	unskew_link_put(thread->spares);
	unskew_slices_clear(&thread->slices);
	unskew_suspended_put(thread->suspended);
	unskew_history_restart(&thread->history, false);
	g_free(thread->history.buffer);
	g_free(thread);
}

void unskew_traced_lose(struct traced_thread *thread)
{
	drop_stack(thread);
	thread->top = unskew_link_new(NULL, LINK_OPEN);
	unskew_suspended_end_tracks(thread->suspended);
	thread->placed = false;
	thread->running = false;
	unskew_history_restart(&thread->history, false);
}

void unskew_traced_forget_callers(struct traced_thread *thread)
{
	drop_stack(thread);
	thread->top = unskew_link_new(NULL, LINK_OPEN);
	if (thread->slices.listener)
		thread->slices.since = ++thread->slices.clock;
}

static struct link *push(struct traced_thread *thread, enum link_state state)
{
	struct link *link = thread->spares;

	if (thread->depth == MAX_TRACED_DEPTH)
		unskew_traced_forget_callers(thread);
	thread->depth++;
	thread->keeps_sp = false;
	if (link) {
		thread->spares = link->caller;
		thread->top = link_init(link, thread->top, state);
	} else {
		thread->top = unskew_link_new(thread->top, state);
	}
	if (thread->slices.listener)
		unskew_slices_call(&thread->slices, thread->time);
	return thread->top;
}

void unskew_traced_pop(struct traced_thread *thread)
{
	struct link *link = thread->top;

	if (thread->slices.listener)
		unskew_slices_return(&thread->slices, thread->site, thread->time);
	if (thread->transaction.top && link == thread->transaction.kept)
		thread->transaction.kept = link->caller;
	thread->depth -= !!thread->depth;
	thread->keeps_sp = false;
	thread->site = link->site;
	if (G_UNLIKELY(link->guessed))
		forget_transaction(thread);
	if (link->references == 1 && !link->guessed) {
		thread->top = link->caller;
		link->caller = thread->spares;
		thread->spares = link;
		return;
	}
	thread->top = link->guessed ? unskew_link_guess(link->caller) : link_get(link->caller);
	unskew_link_put(link);
}

/*
 * If @site has no caller, an open stack ends there. So does the one that a new process has
 * inherited: posix_spawn()'s child never goes back to it.
 */
static void notice_root(struct traced_thread *thread, struct site *site)
{
	bool open = thread->top->state != LINK_KNOWN && !thread->top->caller;

	if ((open || thread->just_forked) && thread->top->state != LINK_ROOT &&
	    site_is_root(site)) {
		if (!open)
			unskew_traced_forget_callers(thread);
		thread->top->state = LINK_ROOT;
	}
}

/* A return has passed over frames. If just one has its address, it is from that. */
static void unwind_to(struct traced_thread *thread, u64 ip)
{
	const struct link *link;
	u32 depth = 0, found = 0, matches = 0;

	for (link = thread->top; link->state == LINK_KNOWN; link = link->caller) {
		depth++;
		found = link->ip == ip ? depth : found;
		matches += link->ip == ip;
	}
	if (matches != 1 || link->state != LINK_ROOT)
		unskew_traced_forget_callers(thread);
	else
		while (found--)
			unskew_traced_pop(thread);
}

void unskew_traced_return(struct traced_thread *thread, const struct space *space, u64 ip,
			  bool is_return)
{
	struct link *top = thread->top;
	struct frame frame = { .ip = ip, .source = SOURCE_PT };
	bool keeps_sp = top->keeps_sp;

	if (top->state == LINK_OPEN || top->state == LINK_LOST) {
		frame.site = space_site(space, ip, is_return);
		if (frame.site &&
		    (!is_return || insn_is_call(&frame.site->insn) || frame.site->is_trampoline))
			unskew_link_fill(top, &frame, 0);
		/* A fiber has ended, and what lies below it depends on which it was. */
		if (top->state == LINK_KNOWN && link_is_host(top))
			unskew_switch_settle(thread, false);
	}
	if (top->state != LINK_KNOWN || top->ip != ip) {
		unwind_to(thread, ip);
		return;
	}
	if (G_UNLIKELY(top->guessed))
		forget_transaction(thread);
	unskew_link_confirm(top);
	unskew_traced_pop(thread);
	thread->keeps_sp = keeps_sp;
}

/* The kernel pushes a frame for the interrupted place, and one for a restorer that is not seen yet. */
static void deliver_signal(struct traced_thread *thread, const struct space *space, u64 handler)
{
	struct frame interrupted = { .ip = thread->ip,
				     .site = space_site(space, thread->ip, false),
				     .source = SOURCE_PT };

	thread->handler = handler;
	push(thread, LINK_OPEN)->doubts = DOUBT_INFERRED_CALLER;
	/* A system call may be set to restart, which moves its IP. */
	if (!thread->in_syscall)
		unskew_link_fill(thread->top, &interrupted, 0);
	push(thread, LINK_OPEN);
}

/*
 * A signal was pending when the last handler ended. That handler may have changed the interrupted
 * place, which the trace has not shown yet.
 */
static void deliver_next_signal(struct traced_thread *thread)
{
	thread->top->doubts |= DOUBT_INFERRED_CALLER;
	push(thread, LINK_OPEN);
}

static void resume_elsewhere(struct traced_thread *thread, const struct space *space, u64 ip)
{
	bool from_sigreturn = thread->in_syscall && thread->site->is_trampoline;
	const struct site *site = space_site(space, ip, false);
	bool at_handler = site_starts_function(site);

	if (from_sigreturn && (!at_handler || thread->top->ip == ip))
		unskew_traced_return(thread, space, ip, false);
	else if (from_sigreturn && site->role == RUNTIME_INJECTED)
		unskew_slices_tail_call(&thread->slices, thread->site, thread->time);
	else if (from_sigreturn && ip == thread->handler && thread->top->caller)
		deliver_next_signal(thread);
	else if (at_handler && !from_sigreturn)
		deliver_signal(thread, space, ip);
	else
		unskew_traced_forget_callers(thread);
	thread->keeps_sp = false;
	unskew_history_restart(&thread->history, false);
}

void unskew_traced_enter(struct traced_thread *thread, const struct space *space, u64 ip, u64 time)
{
	bool restarted = thread->in_syscall && ip == thread->ip - SYSCALL_LENGTH;

	if (thread->running)
		unskew_traced_lose(thread);
	thread->time = time;
	if (thread->slices.listener && !thread->slices.since)
		unskew_slices_begin(&thread->slices, time);
	if (thread->placed && ip != thread->ip && !restarted)
		resume_elsewhere(thread, space, ip);
	thread->site = space_site(space, ip, false);
	if (!thread->placed)
		notice_root(thread, thread->site);
	thread->placed = true;
	thread->running = true;
	thread->ip = ip;
}

void unskew_traced_leave(struct traced_thread *thread, const struct pt_step *step)
{
	thread->running = false;
	thread->keeps_sp &= step->is_ordinary;
	thread->in_syscall = step->count == step->block->count;
	thread->ip = step->to;
	thread->site = thread->in_syscall ? step->block->last : step->site;
	thread->time = step->time;
	thread->history.instructions += step->count;
}

void unskew_traced_begin_transaction(struct traced_thread *thread)
{
	forget_transaction(thread);
	thread->transaction =
		(struct transaction){ link_get(thread->top), thread->depth, thread->top };
}

/* Lock elision returns from the function that began the transaction, so frames may come back. */
static void roll_back(struct traced_thread *thread)
{
	struct transaction *transaction = &thread->transaction;

	while (thread->top != transaction->kept)
		unskew_traced_pop(thread);
	for (const struct link *link = transaction->top;
	     link != transaction->kept && thread->slices.listener; link = link->caller)
		unskew_slices_call(&thread->slices, thread->time);
	unskew_link_put(thread->top);
	thread->top = transaction->top;
	thread->depth = transaction->depth;
	*transaction = (struct transaction){};
}

void unskew_traced_abort(struct traced_thread *thread, const struct space *space,
			 const struct pt_step *step)
{
	thread->site = step->site;
	thread->time = step->time;
	if (thread->transaction.top)
		roll_back(thread);
	else
		unskew_traced_forget_callers(thread);
	thread->in_thunk = false;
	thread->keeps_sp = false;
	thread->site = space_site(space, step->to, false);
	unskew_history_restart(&thread->history, false);
}

/* A jump that keeps the stack is a tail call if it goes to the start of another function. */
static void jump(struct traced_thread *thread, const struct space *space,
		 const struct pt_step *step)
{
	struct site *from = step->block->last, *to;

	if ((step->block->kind != INSN_BRANCH && unskew_switch_at_jump(thread, space, step)) ||
	    !thread->slices.listener)
		return;
	to = space_site(space, step->to, false);
	if (to && to->function != from->function && site_starts_function(to) &&
	    !function_is_cold(to->function))
		unskew_slices_tail_call(&thread->slices, from, thread->time);
}

static void call(struct traced_thread *thread, const struct pt_step *step, u64 next)
{
	struct site *site = step->block->return_site;
	struct link *link;
	bool keeps_sp;

	thread->in_thunk = step->block->thunk_call;
	if (thread->in_thunk || step->to == next)
		return;
	notice_root(thread, step->block->last);
	keeps_sp = thread->keeps_sp;
	if (!keeps_sp)
		unskew_switch_at_call(thread, step);
	thread->just_forked = false;
	if (!keeps_sp && site->role == RUNTIME_HOSTS && step->block->kind == INSN_INDIRECT_CALL)
		unskew_slices_start(&thread->slices, true, thread->time);
	link = push(thread, LINK_KNOWN);
	link->ip = next;
	link->site = site;
	link->keeps_sp = keeps_sp;
	thread->keeps_sp = true;
	/* Nothing says that this function will come back from the stack that it is on. */
	if (!keeps_sp && site->switched && site->in_switch)
		link->doubts = DOUBT_STACK_SWITCH;
}

static void ret(struct traced_thread *thread, const struct space *space, const struct pt_step *step)
{
	bool in_thunk = thread->in_thunk;

	thread->in_thunk = false;
	thread->just_forked = false;
	if (in_thunk && site_starts_function(space_site(space, step->to, false)))
		jump(thread, space, step);
	else if (thread->keeps_sp)
		unskew_traced_return(thread, space, step->to, true);
	else if (!unskew_switch_at_jump(thread, space, step))
		unskew_traced_return(thread, space, step->to,
				     step->block->last->role != RUNTIME_INJECTED);
}

void unskew_traced_branch(struct traced_thread *thread, const struct space *space,
			  const struct pt_step *step)
{
	const struct block *block = step->block;
	u64 next = step->ip + block->size;

	thread->site = block->last;
	thread->time = step->time;
	thread->has_switched = false;
	thread->keeps_sp &= step->is_ordinary;
	thread->history.instructions += step->count;
	if (thread->history.buffer && (step->to != next || block->kind > INSN_BRANCH))
		remember(&thread->history, next - block->last->insn.length, step->to);
	if (block->kind == INSN_CALL || block->kind == INSN_INDIRECT_CALL)
		call(thread, step, next);
	else if (block->kind == INSN_RETURN)
		ret(thread, space, step);
	else if (block->kind > INSN_BRANCH || (thread->slices.listener && step->to != next))
		jump(thread, space, step);
	/* A gap may come before the next block is decoded. */
	if (thread->slices.listener)
		thread->site = space_site(space, step->to, false);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/switches.h"
#include "x86/runtime.h"

static void clear_resumption(struct resumption *resumption)
{
	unskew_link_put(g_steal_pointer(&resumption->seen));
	unskew_link_put(g_steal_pointer(&resumption->base));
}

void unskew_switch_settle(struct traced_thread *thread, bool last_chance)
{
	struct resumption *resumption = &thread->resumption;
	struct track *track = NULL;
	enum settlement settlement;

	if (!resumption->seen)
		return;
	settlement = unskew_suspended_settle(thread->suspended, resumption, last_chance, &track);
	if (settlement != SETTLED && !last_chance)
		return;
	if (settlement == ONE_FIBER)
		thread->unseen_host = g_steal_pointer(&resumption->base);
	if (settlement == UNSETTLED && resumption->may_be_new)
		track = unskew_track_new(&thread->slices);
	unskew_slices_adopt(&thread->slices, track);
	clear_resumption(resumption);
}

static void forget_last(struct traced_thread *thread)
{
	unskew_link_put(g_steal_pointer(&thread->last_suspended.top));
	unskew_link_put(g_steal_pointer(&thread->below_last));
}

void unskew_switch_forget(struct traced_thread *thread)
{
	clear_resumption(&thread->resumption);
	forget_last(thread);
	unskew_link_put(g_steal_pointer(&thread->unseen_host));
}

/* Every switch starts with this, so that the stack that it leaves is as whole as it will get. */
static void begin_switch(struct traced_thread *thread)
{
	unskew_switch_settle(thread, true);
	unskew_traced_note_turn(thread);
}

static void set_stack(struct traced_thread *thread, struct link *top)
{
	unskew_link_put(thread->top);
	thread->top = top;
	thread->depth = 0;
	unskew_link_put(g_steal_pointer(&thread->unseen_host));
}

static void add_suspension(struct traced_thread *thread, struct suspension stack,
			   struct track *track)
{
	link_get(stack.top);
	forget_last(thread);
	thread->last_suspended = stack;
	unskew_suspended_add(thread->suspended, &stack, track);
}

/* Keeps the running stack for later, or lets it go. The caller gives the thread another. */
static void leave_stack(struct traced_thread *thread, bool keep)
{
	struct suspension stack = { .top = thread->top };

	unskew_link_lose(thread->top);
	if (keep && thread->top->state == LINK_KNOWN)
		add_suspension(thread, stack,
			       unskew_slices_suspend(&thread->slices, thread->site, thread->top, 0,
						     thread->time));
	else
		unskew_slices_abandon(&thread->slices, thread->site, thread->top, thread->time);
}

void unskew_switch_at_call(struct traced_thread *thread, const struct pt_step *step)
{
	struct site *site = unskew_site_examine(step->block->return_site);

	if (G_LIKELY(!site->switched) || !site_is_root(site) || thread->top->state == LINK_ROOT)
		return;
	begin_switch(thread);
	/* The child of a clone() has no stack of its own to leave. */
	leave_stack(thread, !thread->just_forked);
	set_stack(thread, unskew_link_new(NULL, LINK_ROOT));
}

/* Pops the links above @frame, and that too: its function is the one that runs from now on. */
static void land_in(struct traced_thread *thread, const struct link *frame)
{
	u32 count = 1;

	for (const struct link *link = thread->top; link != frame; link = link->caller)
		count++;
	while (count--)
		unskew_traced_pop(thread);
}

static bool is_in(const struct link *link, const struct function *function)
{
	return link->site && link->site->function == function;
}

/* The frame of @function, if the stack is whole and has just one. */
static const struct link *sole_frame_in(const struct link *link, const struct function *function)
{
	const struct link *found = NULL;

	for (; link->state == LINK_KNOWN; link = link->caller) {
		if (found && is_in(link, function))
			return NULL;
		found = is_in(link, function) ? link : found;
	}
	return link->state == LINK_ROOT ? found : NULL;
}

/*
 * Whether the frame at @site may be the one that has installed @handler. A handler's record is
 * pushed on the frame of its own function, which makes that larger than it is at the handler.
 * Without rules to tell, any frame of that function may have one.
 */
static bool has_handler(struct site *site, struct site *handler)
{
	const struct rule *inside = unskew_site_examine(site)->cfi;
	const struct rule *outside = unskew_site_examine(handler)->cfi;

	return site->function == handler->function &&
	       (!inside || !outside || inside->cfa.base != REG_SP || outside->cfa.base != REG_SP ||
		inside->cfa.offset > outside->cfa.offset);
}

/* The runtime keeps a list of handlers, and the innermost gets the exception. */
static void raise_to(struct traced_thread *thread, struct site *from, struct site *handler)
{
	const struct link *link = thread->top;

	if (has_handler(from, handler))
		return;
	while (link->state == LINK_KNOWN && !(link->site && has_handler(link->site, handler)))
		link = link->caller;
	if (link->state == LINK_KNOWN)
		land_in(thread, link);
	else
		unskew_traced_forget_callers(thread);
}

static void leave_unknown_fiber(struct traced_thread *thread)
{
	if (!thread->unseen_host) {
		unskew_traced_forget_callers(thread);
		return;
	}
	unskew_link_lose(thread->top);
	unskew_slices_leave_fiber(&thread->slices, thread->site, thread->top, thread->time);
	unskew_slices_tail_call(&thread->slices, thread->site, thread->time);
	set_stack(thread, unskew_link_guess(thread->unseen_host));
}

/* An effect goes to its handler by a tail call, from the frame that runs the innermost fiber. */
static void suspend_fiber(struct traced_thread *thread)
{
	struct suspension part = { .top = thread->top, .length = 1, .tid = thread->tid }, inner;
	struct link *host = thread->top;
	struct track *track, *inner_track = NULL;

	for (; host->state == LINK_KNOWN && !link_is_host(host); host = host->caller)
		part.length++;
	if (host->state != LINK_KNOWN) {
		leave_unknown_fiber(thread);
		return;
	}
	track = unskew_slices_suspend(&thread->slices, thread->site, thread->top, part.length,
				      thread->time);
	/* A handler that passes the effect on is suspended with the fiber that it came from. */
	inner = thread->last_suspended;
	if (thread->top == thread->below_last &&
	    unskew_suspended_remove(thread->suspended, &inner, &inner_track)) {
		track = unskew_track_join(inner_track, inner.top, track, part.top);
		part.top = inner.top;
		part.length += inner.length;
	}
	add_suspension(thread, part, track);
	thread->site = host->site;
	set_stack(thread, unskew_link_beyond(thread->top, host));
	thread->below_last = link_get(thread->top);
	unskew_slices_tail_call(&thread->slices, thread->site, thread->time);
}

static void resume(struct traced_thread *thread, struct link *base)
{
	unskew_link_lose(thread->top);
	set_stack(thread, unskew_link_new(NULL, LINK_OPEN));
	thread->resumption = (struct resumption){ .seen = link_get(thread->top),
						  .base = base,
						  .tid = thread->tid };
	unskew_slices_hold(&thread->slices, base, thread->time);
}

/* Go recovers from a panic on the scheduler's stack, and then jumps into the one that it came from. */
static bool land_in_last(struct traced_thread *thread, const struct function *function)
{
	struct suspension last = thread->last_suspended;
	struct track *track;

	if (!last.top || last.length || !sole_frame_in(last.top, function) ||
	    !unskew_suspended_remove(thread->suspended, &last, &track))
		return false;
	leave_stack(thread, false);
	set_stack(thread, unskew_link_guess(last.top));
	unskew_slices_hold(&thread->slices, false, thread->time);
	unskew_slices_adopt(&thread->slices, track);
	land_in(thread, sole_frame_in(thread->top, function));
	return true;
}

/* Puts the return address that a runtime leaves on a new stack over its root, if that is known. */
static bool plant(struct traced_thread *thread, const struct space *space,
		  const struct pt_step *step)
{
	struct site *from = step->block->last;
	u64 vaddr = unskew_runtime_planted_caller(from);
	u64 ip = step->ip + step->block->size - from->insn.length + (vaddr - from->vaddr);
	struct frame frame = { .ip = ip, .source = SOURCE_PT };

	if (!vaddr)
		return false;
	frame.site = space_site(space, ip, true);
	set_stack(thread, unskew_link_new(unskew_link_new(NULL, LINK_ROOT), LINK_OPEN));
	unskew_link_fill(thread->top, &frame, 0);
	thread->top->recovered = false;
	return true;
}

/* A function that starts behind a switch is the first on a new stack, or is run on top of an old one. */
static void start_function(struct traced_thread *thread, const struct space *space,
			   const struct pt_step *step, struct site *to)
{
	if (site_is_root(to))
		set_stack(thread, unskew_link_new(NULL, LINK_ROOT));
	if (site_is_root(to) || plant(thread, space, step)) {
		unskew_slices_start(&thread->slices, false, thread->time);
		return;
	}
	resume(thread, NULL);
	thread->resumption.may_be_new = true;
	unskew_slices_call(&thread->slices, thread->time);
}

/* No runtime has said what the switch is for, so the place at which it lands has to. */
static void land(struct traced_thread *thread, const struct space *space,
		 const struct pt_step *step, struct site *to)
{
	bool keeps = step->block->last->keeps_stack;
	bool is_awaited = unskew_suspended_wait_at(thread->suspended, step->to);
	const struct site *as_return = space_site(space, step->to, true);
	const struct link *frame;

	if (!is_awaited && (site_starts_function(to) || site_is_root(to))) {
		leave_stack(thread, keeps);
		start_function(thread, space, step, to);
		return;
	}
	/* longjmp() and exceptions land in the middle of a frame that is still on the stack. */
	if (!keeps && !is_awaited) {
		frame = sole_frame_in(thread->top, to->function);
		if (frame)
			land_in(thread, frame);
		if (frame || land_in_last(thread, to->function))
			return;
	}
	leave_stack(thread, keeps);
	resume(thread, NULL);
	/* The frame that a longjmp() lands in may be one of those that a gap or a signal hides. */
	thread->resumption.may_be_new = !keeps && !is_awaited;
	if (is_awaited || (keeps && as_return && insn_is_call(&as_return->insn)))
		unskew_traced_return(thread, space, step->to, true);
}

/* Code that nothing could follow may still leave with another frame than a tail call would. */
static bool leaves_in_mid_frame(struct site *from, struct site *to)
{
	const struct rule *first, *second;

	if (to->function == from->function || (from->function && from->function->is_plt) ||
	    site_starts_function(to))
		return false;
	first = site_rule(from);
	second = site_rule(to);
	return first && second && !second->root &&
	       !(rule_is_ordinary(first) &&
		 location_is(&first->cfa, second->cfa.base, second->cfa.offset));
}

bool unskew_switch_at_jump(struct traced_thread *thread, const struct space *space,
			   const struct pt_step *step)
{
	struct site *from = step->block->last, *to;
	bool direct = step->block->kind == INSN_JUMP;
	bool may_switch = !thread->keeps_sp && (unskew_site_examine(from)->loaded_sp || from->role);

	if (!may_switch && step->block->kind != INSN_INDIRECT_JUMP)
		return false;
	to = space_site(space, step->to, false);
	if (!to || (direct && !(from->loaded_sp && site_starts_function(to))))
		return false;
	if (from->role == RUNTIME_ROOT && unskew_runtime_planted_caller(from)) {
		unskew_traced_note_turn(thread);
		unskew_slices_call(&thread->slices, thread->time);
		return plant(thread, space, step);
	}
	if (from->role == RUNTIME_RAISES && !direct) {
		begin_switch(thread);
		raise_to(thread, from, to);
	} else if (from->role == RUNTIME_SUSPENDS && from->loaded_sp) {
		begin_switch(thread);
		suspend_fiber(thread);
	} else if (from->role == RUNTIME_RESUMES && !direct) {
		begin_switch(thread);
		resume(thread, link_get(thread->top));
	} else if ((!thread->keeps_sp && site_has_switched(from)) ||
		   (step->block->kind == INSN_INDIRECT_JUMP && leaves_in_mid_frame(from, to))) {
		begin_switch(thread);
		land(thread, space, step, to);
	} else {
		return false;
	}
	return true;
}

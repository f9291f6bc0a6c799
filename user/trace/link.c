// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/link.h"

struct link *unskew_link_new(struct link *caller, enum link_state state)
{
	return link_init(g_new(struct link, 1), caller, state);
}

void unskew_link_put(struct link *link)
{
	while (link && !--link->references) {
		struct link *caller = link->caller;

		g_free(link);
		link = caller;
	}
}

void unskew_link_fill(struct link *link, const struct frame *frame, u32 doubts)
{
	link->state = LINK_KNOWN;
	link->recovered = true;
	link->ip = frame->ip;
	link->site = frame->site;
	link->source = frame->source;
	link->doubts |= doubts;
	if (!link->caller)
		link->caller = unskew_link_new(
			NULL,
			link->site && link->site->role == RUNTIME_PLANTED ? LINK_ROOT : LINK_OPEN);
}

void unskew_link_copy(struct link *link, const struct link *from)
{
	u32 references = link->references;

	*link = *from;
	link->references = references;
	link->caller = NULL;
	link->keeps_sp = false;
	link->recovered = true;
}

void unskew_link_graft(struct link *link, const struct link *top)
{
	if (top->state != LINK_KNOWN)
		return;
	unskew_link_copy(link, top);
	link->caller = link_get(top->caller);
	link->guessed = true;
}

struct link *unskew_link_guess(struct link *top)
{
	struct link *link;

	if (top->state != LINK_KNOWN)
		return link_get(top);
	link = unskew_link_new(NULL, LINK_OPEN);
	unskew_link_graft(link, top);
	return link;
}

struct link *unskew_link_beyond(const struct link *top, const struct link *last)
{
	while (top != last && !top->guessed)
		top = top->caller;
	return top->guessed ? unskew_link_guess(last->caller) : link_get(last->caller);
}

void unskew_link_confirm(struct link *link)
{
	struct link *caller = link->caller;

	if (G_LIKELY(!link->guessed))
		return;
	link->guessed = false;
	link->caller = unskew_link_guess(caller);
	unskew_link_put(caller);
}

void unskew_link_lose(struct link *top)
{
	for (struct link *link = top; link; link = link->caller)
		if (link->state == LINK_OPEN)
			link->state = LINK_LOST;
}

bool unskew_link_is_open(const struct link *top)
{
	while (top->state == LINK_KNOWN)
		top = top->caller;
	return top->state == LINK_OPEN;
}

void unskew_link_append(const struct link *top, struct stack *stack)
{
	for (; top->state == LINK_KNOWN && stack->nr < MAX_STACK_DEPTH; top = top->caller) {
		stack_push(stack, top->ip, top->site, top->source);
		stack_doubt_last(stack, top->doubts | (top->guessed ? DOUBT_RESUMED_STACK : 0));
	}
	if (top->state == LINK_KNOWN)
		stack->end = END_TOO_DEEP;
	else
		stack->end = top->state == LINK_ROOT ? END_ROOT : END_TRACE_GAP;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/link.h"

struct link *unskew_link_new(struct link *caller, enum link_state state)
{
	struct link *link = g_new(struct link, 1);

	*link = (struct link){
		.caller = caller, .references = 1, .state = state, .source = SOURCE_PT
	};
	return link;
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
		link->caller = unskew_link_new(NULL, LINK_OPEN);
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
		stack_doubt_last(stack, top->doubts);
	}
	if (top->state == LINK_KNOWN)
		stack->end = END_TOO_DEEP;
	else
		stack->end = top->state == LINK_ROOT ? END_ROOT : END_TRACE_GAP;
}

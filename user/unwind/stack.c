// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/stack.h"

const char *const unskew_source_names[NR_SOURCES] = {
	[SOURCE_SAMPLE] = "sample", [SOURCE_CFI] = "cfi",	[SOURCE_CODE] = "code",
	[SOURCE_FP] = "fp",	    [SOURCE_LBR] = "lbr",	[SOURCE_PT] = "pt",
	[SOURCE_KERNEL] = "kernel", [SOURCE_SKEW] = "skew",	[SOURCE_ORC] = "orc",
	[SOURCE_ENTRY] = "entry",   [SOURCE_SFRAME] = "sframe",
};

const char *const unskew_end_names[NR_ENDS] = {
	[END_ROOT] = "root",
	[END_STACK_CUT] = "stack-cut",
	[END_STACK_HOLE] = "stack-hole",
	[END_NO_STACK] = "no-stack",
	[END_NO_REGS] = "no-regs",
	[END_NO_CFI] = "no-cfi",
	[END_NO_BINARY] = "no-binary",
	[END_NO_MAPPING] = "no-mapping",
	[END_BAD_FRAME] = "bad-frame",
	[END_UNKNOWN_CALLER] = "unknown-caller",
	[END_TOO_DEEP] = "too-deep",
	[END_NOT_X86_64] = "not-x86-64",
	[END_NO_WITNESS] = "no-witness",
	[END_FP_END] = "fp-end",
	[END_FP_UNALIGNED] = "fp-unaligned",
	[END_FP_NOT_RISING] = "fp-not-rising",
	[END_FP_OFF_STACK] = "fp-off-stack",
	[END_FP_FRAME_TOO_LARGE] = "fp-frame-too-large",
	[END_FP_UNREADABLE] = "fp-unreadable",
	[END_LBR_END] = "lbr-end",
	[END_KERNEL_ERROR] = "kernel-error",
	[END_TRACE_GAP] = "trace-gap",
	[END_NO_SFRAME] = "no-sframe",
	[END_STACK_SWITCH] = "stack-switch",
};

void unskew_stack_grow(struct stack *stack, u32 capacity)
{
	if (capacity <= stack->capacity)
		return;
	stack->capacity = MAX(2 * capacity, 64);
	stack->frames = g_renew(struct frame, stack->frames, stack->capacity);
}

void unskew_stack_clear(struct stack *stack)
{
	g_free(stack->frames);
	*stack = (struct stack){ 0 };
}

void unskew_stack_append(struct stack *stack, const struct stack *from, u32 first)
{
	if (first < from->nr) {
		unskew_stack_grow(stack, stack->nr + from->nr - first);
		memcpy(stack->frames + stack->nr, from->frames + first,
		       (from->nr - first) * sizeof(struct frame));
		for (u32 i = 0; i < first; i++)
			stack->frames[stack->nr].doubts |= from->frames[i].doubts;
		stack->nr += from->nr - first;
	}
	stack->doubts |= from->doubts;
	stack->end = from->end;
}

void unskew_stack_copy(struct stack *to, const struct stack *from)
{
	stack_reset(to);
	to->proof = from->proof;
	unskew_stack_append(to, from, 0);
}

void unskew_stack_insert(struct stack *stack, u32 index, struct frame frame)
{
	unskew_stack_grow(stack, stack->nr + 1);
	memmove(stack->frames + index + 1, stack->frames + index,
		(stack->nr++ - index) * sizeof(frame));
	stack->frames[index] = frame;
}

static void hand_on_doubts(struct stack *stack, u32 index)
{
	if (index + 1 < stack->nr)
		stack->frames[index + 1].doubts |= stack->frames[index].doubts;
}

void unskew_stack_set_leaf(struct stack *stack, u64 ip, struct site *site)
{
	struct frame *leaf = &stack->frames[0];

	hand_on_doubts(stack, 0);
	*leaf = (struct frame){ ip, leaf->cfa, site, SOURCE_SAMPLE,
				.cfa_proved = leaf->cfa_proved };
}

void unskew_stack_confirm(struct stack *stack, const struct stack *witness)
{
	if (stack->end != END_ROOT || witness->end != END_ROOT || !stack_equal(stack, witness))
		return;
	/* A trace's stack may hold frames that an earlier sample has filled in. */
	for (u32 i = 1; i < witness->nr; i++)
		if ((witness->frames[i].doubts & ~DOUBT_ONE_WITNESS) ||
		    witness->frames[i].source == SOURCE_CFI ||
		    witness->frames[i].source == SOURCE_FP)
			return;
	for (u32 i = 1; i < stack->nr; i++) {
		stack->frames[i].doubts &= ~DOUBTS_OF_RULE;
		/* The trace has seen the very call that was read through BP, or worked out. */
		if (witness->frames[i].source == SOURCE_PT && !stack->frames[i].ambiguous)
			stack->frames[i].doubts &= ~(DOUBT_FRAME_POINTER | DOUBT_INFERRED_CALLER);
	}
}

void unskew_stack_remove(struct stack *stack, u32 index)
{
	hand_on_doubts(stack, index);
	memmove(stack->frames + index, stack->frames + index + 1,
		(--stack->nr - index) * sizeof(struct frame));
}

u32 unskew_stack_common(const struct stack *a, const struct stack *b)
{
	u32 count = 0;

	while (count < MIN(a->nr, b->nr) && a->frames[count].ip == b->frames[count].ip)
		count++;
	return count;
}

u32 unskew_stack_difference(const struct stack *a, const struct stack *b)
{
	u32 common = unskew_stack_common(a, b);

	if (common < a->nr)
		return common < b->nr || b->end == END_ROOT ? common : 0;
	return a->end == END_ROOT && common < b->nr ? common : 0;
}

enum stack_end unskew_chain_end(const struct chain *chain)
{
	static const u8 ends[NR_CHAIN_STOPS] = {
		[CHAIN_ABSENT] = END_NO_WITNESS,
		/* Any register can be null: only the code shows a root. */
		[CHAIN_ROOT] = END_FP_END,
		[CHAIN_FULL] = END_TOO_DEEP,
		[CHAIN_UNALIGNED] = END_FP_UNALIGNED,
		[CHAIN_NOT_RISING] = END_FP_NOT_RISING,
		[CHAIN_OFF_STACK] = END_FP_OFF_STACK,
		[CHAIN_FRAME_TOO_LARGE] = END_FP_FRAME_TOO_LARGE,
		[CHAIN_UNREADABLE] = END_FP_UNREADABLE,
		[CHAIN_NOT_CODE] = END_BAD_FRAME,
		[CHAIN_UNWINDER_ERROR] = END_KERNEL_ERROR,
		[CHAIN_UNRECORDED] = END_FP_END,
	};

	return ends[chain->stop];
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/stack.h"

const char *const unskew_source_names[NR_SOURCES] = {
	[SOURCE_SAMPLE] = "sample", [SOURCE_CFI] = "cfi",   [SOURCE_CODE] = "code",
	[SOURCE_FP] = "fp",	    [SOURCE_LBR] = "lbr",   [SOURCE_PT] = "pt",
	[SOURCE_KERNEL] = "kernel", [SOURCE_SKEW] = "skew",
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
};

const char *const unskew_verdict_names[NR_VERDICTS] = {
	[VERDICT_EXACT] = "exact",
	[VERDICT_CHECKED] = "checked",
	[VERDICT_SPLICED] = "spliced",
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
		stack->nr += from->nr - first;
	}
	stack->end = from->end;
}

void unskew_stack_copy(struct stack *to, const struct stack *from)
{
	to->nr = 0;
	to->verdict = from->verdict;
	unskew_stack_append(to, from, 0);
}

void unskew_stack_insert(struct stack *stack, u32 index, struct frame frame)
{
	unskew_stack_grow(stack, stack->nr + 1);
	memmove(stack->frames + index + 1, stack->frames + index,
		(stack->nr++ - index) * sizeof(frame));
	stack->frames[index] = frame;
}

void unskew_stack_remove(struct stack *stack, u32 index)
{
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

enum stack_end unskew_chain_end(const struct chain *chain)
{
	static const u8 ends[NR_CHAIN_STOPS] = {
		[CHAIN_ABSENT] = END_NO_WITNESS,
		[CHAIN_ROOT] =
			END_FP_END, /* any register can be null: only the code shows a root */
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

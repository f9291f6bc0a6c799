/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A call stack, with where each frame came from, why it ends, and how well it is known. */
#ifndef UNSKEW_UNWIND_STACK_H
#define UNSKEW_UNWIND_STACK_H

#include "unwind/doubt.h"
#include "x86/site.h"

#define MAX_STACK_DEPTH 131072

enum frame_source {
	SOURCE_SAMPLE,
	SOURCE_CFI,
	SOURCE_CODE,
	SOURCE_FP,
	SOURCE_LBR,
	SOURCE_PT,
	SOURCE_KERNEL,
	SOURCE_SKEW,
	SOURCE_ORC,
	SOURCE_ENTRY,
	SOURCE_SFRAME,
	NR_SOURCES,
};

enum stack_end {
	END_NOT_YET, /* a step succeeded; no finished stack has this */
	END_ROOT,
	END_STACK_CUT,
	END_STACK_HOLE,
	END_NO_STACK,
	END_NO_REGS,
	END_NO_CFI,
	END_NO_BINARY,
	END_NO_MAPPING,
	END_BAD_FRAME,
	END_UNKNOWN_CALLER,
	END_TOO_DEEP,
	END_NOT_X86_64,
	END_NO_WITNESS,
	END_FP_END,
	END_FP_UNALIGNED,
	END_FP_NOT_RISING,
	END_FP_OFF_STACK,
	END_FP_FRAME_TOO_LARGE,
	END_FP_UNREADABLE,
	END_LBR_END,
	END_KERNEL_ERROR,
	END_TRACE_GAP,
	END_NO_SFRAME,
	END_STACK_SWITCH,
	NR_ENDS,
};

struct frame {
	u64 ip;
	u64 cfa; /* the caller's SP; 0 if unknown */
	struct site *site; /* NULL where no code is mapped */
	u8 source;
	bool ambiguous; /* the function is known, but @ip is just one of its calls that fit */
	bool cfa_proved;
	u32 doubts; /* about this frame, or the step that led to it */
};

struct stack {
	struct frame *frames; /* leaf first */
	u32 nr;
	u32 capacity;
	enum stack_end end;
	enum proof proof;
	u32 doubts; /* about the instant, and so about all callers */
};

extern const char *const unskew_source_names[NR_SOURCES];
extern const char *const unskew_end_names[NR_ENDS];

void unskew_stack_grow(struct stack *stack, u32 capacity);
void unskew_stack_clear(struct stack *stack);
void unskew_stack_copy(struct stack *to, const struct stack *from);
/*
 * Adds the frames of @from, starting with its frame @first, and takes over its end. All
 * of its doubts come along.
 */
void unskew_stack_append(struct stack *stack, const struct stack *from, u32 first);
void unskew_stack_insert(struct stack *stack, u32 index, struct frame frame);
/* These two hand the old frame's doubts to its caller, which was found through it. */
void unskew_stack_remove(struct stack *stack, u32 index);
void unskew_stack_set_leaf(struct stack *stack, u64 ip, struct site *site);
/* Drops the doubts about rules, if @witness has the same frames to the root, in its own right. */
void unskew_stack_confirm(struct stack *stack, const struct stack *witness);
/* How many frames, from the leaf on, have the same address in both. */
u32 unskew_stack_common(const struct stack *a, const struct stack *b);
/* The first frame at which the two differ, or 0. One that merely stops short does not differ. */
u32 unskew_stack_difference(const struct stack *a, const struct stack *b);
/* Why a stack ends where @chain does. */
enum stack_end unskew_chain_end(const struct chain *chain);

static inline void stack_reset(struct stack *stack)
{
	stack->nr = 0;
	stack->end = END_NOT_YET;
	stack->proof = PROOF_NONE;
	stack->doubts = 0;
}

static inline void stack_push(struct stack *stack, u64 ip, struct site *site,
			      enum frame_source source)
{
	if (G_UNLIKELY(stack->nr == stack->capacity))
		unskew_stack_grow(stack, stack->nr + 1);
	stack->frames[stack->nr++] = (struct frame){ .ip = ip, .site = site, .source = source };
}

static inline struct frame *stack_last(const struct stack *stack)
{
	return &stack->frames[stack->nr - 1];
}

static inline void stack_doubt_last(struct stack *stack, u32 doubts)
{
	stack_last(stack)->doubts |= doubts;
}

static inline bool stack_has_doubt(const struct stack *stack, u32 doubts)
{
	for (u32 i = 0; i < stack->nr; i++)
		if (stack->frames[i].doubts & doubts)
			return true;
	return stack->doubts & doubts;
}

static inline bool stack_equal(const struct stack *a, const struct stack *b)
{
	return a->nr == b->nr && unskew_stack_common(a, b) == a->nr;
}

static inline struct function *frame_function(const struct frame *frame)
{
	return frame->site ? frame->site->function : NULL;
}

#endif

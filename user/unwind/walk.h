/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks a user stack, choosing a witness for each step and checking what it says. */
#ifndef UNSKEW_UNWIND_WALK_H
#define UNSKEW_UNWIND_WALK_H

#include "unwind/evidence.h"
#include "unwind/step.h"

enum walk_flag {
	WALK_BLIND = 1 << 0, /* believe the CFI and check nothing, as perf does */
	WALK_STALE = 1 << 1, /* the memory may be from later than the registers */
	WALK_FP = 1 << 2, /* frame pointers, wherever a function has one */
	WALK_INFER = 1 << 3, /* repair/ may work out a return address that is lost */
	WALK_SFRAME = 1 << 4, /* SFrame, and nothing else */
};

struct walk {
	const struct evidence *evidence;
	struct stack *stack;
	u32 flags;
	struct footing at; /* the stack's last frame */
	/* Return addresses that another witness knows, which go before those in memory. */
	const struct frame *guide;
	u32 nr_guide;
	u32 max_depth; /* 0 for no limit but MAX_STACK_DEPTH */
	bool past_signal;
	bool by_fp; /* a step has been taken by frame pointer */
	bool may_cross; /* the next frame that BP points at may be on another stack */
	bool left_stack; /* the last frame is known to be on another than the copy */
	/* If the walk has ended for want of a return address alone, the caller's other registers. */
	struct regs beyond;
};

/* A walk that will add to @stack. */
struct walk unskew_walk_new(const struct evidence *evidence, u32 flags, const struct regs *regs,
			    struct stack *stack);
/* Appends the frame at the IP of the registers. Without an IP it ends the stack, and fails. */
bool unskew_walk_start(struct walk *walk, enum frame_source source);
/*
 * Appends the callers of the last frame, each with the doubts of its step, and sets the stack's
 * end. Every call edge is checked, and none that does not fit is appended.
 */
void unskew_walk_on(struct walk *walk);
/* Appends the frame of a caller, if its call can have led to the last one. */
enum stack_end unskew_walk_accept(struct walk *walk, u64 ip, bool is_return,
				  enum frame_source source, u32 doubts);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks a user stack, choosing a witness for each step and checking what it says. */
#ifndef UNSKEW_UNWIND_WALK_H
#define UNSKEW_UNWIND_WALK_H

#include "reconcile/reconcile.h"
#include "x86/callers.h"

enum walk_flag {
	WALK_BLIND = 1 << 0, /* believe the CFI and check nothing, as perf does */
	WALK_STALE = 1 << 1, /* the memory may be from later than the registers */
	WALK_INFER = 1 << 2, /* work out a return address that is lost */
	WALK_FP = 1 << 3, /* frame pointers, wherever a function has one */
	WALK_CFI = 1 << 4, /* the CFI, whatever the code says, and no frame pointers */
	WALK_RECORDED = 1 << 5, /* no registers or memory: only perf's callchain */
};

struct walk {
	struct evidence *evidence;
	struct stack *stack;
	u32 flags;
	struct regs regs; /* those of the stack's last frame */
	/* Return addresses that another witness knows, which go before those in memory. */
	const struct frame *guide;
	u32 nr_guide;
	u32 next_link;
	u32 max_depth; /* 0 for no limit but MAX_STACK_DEPTH */
	bool past_signal;
	bool by_fp; /* a step has been taken by frame pointer */
};

/* Appends the frame at the IP of @walk->regs, and its callers. */
void unskew_walk_from_regs(struct walk *walk, enum frame_source source);
/* Appends the callers of the last frame. */
void unskew_walk_on(struct walk *walk);
/*
 * Appends the stack at the sample's own IP. @walk->regs are from the PEBS instant, so for an
 * eventing IP this steps back over the sampled instruction.
 */
void unskew_walk_from_event(struct walk *walk);
/* The same step for a finished stack, whose leaf is the next IP. False if it makes no sense. */
bool unskew_step_back(struct evidence *evidence, struct stack *stack);
/* Whether the sampled instruction, or its fused pair, can be followed by @next. */
bool unskew_can_follow(const struct evidence *evidence, u64 next);

/* Checks a caller's address, and appends its frame. With @check_edge its call has to fit too. */
enum stack_end unskew_walk_accept(struct walk *walk, u64 ip, bool is_return, bool check_edge,
				  enum frame_source source);
/* Each appends the last frame's caller: by the stack, as the only call there is, by perf's chain. */
enum stack_end unskew_infer_caller(struct walk *walk);
enum stack_end unskew_infer_only_caller(struct walk *walk);
enum stack_end unskew_recorded_step(struct walk *walk);
void unskew_push_inferred(struct walk *walk, const struct caller *caller, bool ambiguous);
/* Stricter than unskew_flow_fit(): no pointer leads to a function whose address is never taken. */
bool unskew_infer_fits(struct space *space, struct site *caller, struct function *callee);

#endif

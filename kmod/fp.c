// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "chain.h"
#include "fp.h"
#include "unwind.h"

/* With CONFIG_FRAME_POINTER, the entry code points BP one byte into the struct pt_regs. */
#define ENCODED_REGS 1UL
#define MAX_SWITCHES 32

struct frame {
	unsigned long bp;
	unsigned long ip;
};

struct walk {
	struct unskew_range stack;
	unsigned long floor; /* the end of the last frame */
	u32 max_frame;
};

/*
 * If @size bytes at @bp can be the next frame, moves past them and returns UNSKEW_STOP_ABSENT,
 * which is 0. Else it returns why they cannot.
 */
static enum unskew_stop step(struct walk *walk, unsigned long bp, size_t word, size_t size)
{
	if (!bp)
		return UNSKEW_STOP_ROOT;
	if (!IS_ALIGNED(bp, word))
		return UNSKEW_STOP_UNALIGNED;
	if (!unskew_range_holds(walk->stack, bp, size))
		return UNSKEW_STOP_OFF_STACK;
	if (bp < walk->floor)
		return UNSKEW_STOP_NOT_RISING;
	if (bp - walk->floor >= walk->max_frame)
		return UNSKEW_STOP_FRAME_TOO_LARGE;
	walk->floor = bp + size;
	return UNSKEW_STOP_ABSENT;
}

static bool read_user_frame(struct frame *frame, unsigned long bp, bool is_32bit)
{
	const void __user *from = (const void __user *)bp;
	u32 narrow[2];

	if (!is_32bit)
		return !copy_from_user_nmi(frame, from, sizeof(*frame));
	if (copy_from_user_nmi(narrow, from, sizeof(narrow)))
		return false;
	*frame = (struct frame){ .bp = narrow[0], .ip = narrow[1] };
	return true;
}

/* Go, OCaml and signal handlers run on stacks that may lie anywhere, and link them up. */
static bool may_be_other_stack(enum unskew_stop stop, unsigned long bp)
{
	return (stop == UNSKEW_STOP_OFF_STACK || stop == UNSKEW_STOP_NOT_RISING ||
		stop == UNSKEW_STOP_FRAME_TOO_LARGE) &&
	       bp >= PAGE_SIZE && bp < TASK_SIZE_MAX - sizeof(struct frame);
}

/* Whether a return address is in executable code and follows a call is left to the decoder. */
enum unskew_stop unskew_fp_walk_user(struct unskew_output *out, struct unskew_chain *chain,
				     struct unskew_range stack, unsigned long bp,
				     const struct unskew_config *config, bool is_32bit)
{
	unsigned int switches = config->flags & UNSKEW_CONFIG_FP_SWITCHES ? MAX_SWITCHES : 0;
	struct walk walk = { stack, stack.start, config->fp_max_frame };
	size_t word = is_32bit ? sizeof(u32) : sizeof(u64);
	struct frame frame = { .bp = is_32bit ? (u32)bp : bp };

	for (;;) {
		enum unskew_stop stop = step(&walk, frame.bp, word, 2 * word);

		if (stop) {
			if (!may_be_other_stack(stop, frame.bp) || !switches--)
				return stop;
			walk.stack.start = frame.bp;
			walk.stack.end = unskew_stack_user_top(frame.bp, is_32bit);
			walk.floor = frame.bp + 2 * word;
		}
		if (!read_user_frame(&frame, frame.bp, is_32bit))
			return stop ?: UNSKEW_STOP_UNREADABLE;
		if (frame.ip < PAGE_SIZE || frame.ip >= TASK_SIZE_MAX ||
		    (frame.ip >= walk.stack.start && frame.ip < walk.floor))
			return stop ?: UNSKEW_STOP_NOT_CODE;
		if (!unskew_chain_add(out, chain, frame.ip, walk.floor,
				      stop ? UNSKEW_LINK_SWITCHED : 0))
			return UNSKEW_STOP_FULL;
	}
}

static enum unskew_stop read_kernel_frame(struct walk *walk, struct unskew_link *link,
					  unsigned long *bp)
{
	struct frame frame;
	enum unskew_stop stop = step(walk, *bp, sizeof(long), sizeof(frame));

	if (stop)
		return stop;
	if (copy_from_kernel_nofault(&frame, (void *)*bp, sizeof(frame)))
		return UNSKEW_STOP_UNREADABLE;
	*link = (struct unskew_link){ .ip = frame.ip, .sp = walk->floor };
	*bp = frame.bp;
	return UNSKEW_STOP_ABSENT;
}

static enum unskew_stop read_interrupt_frame(struct walk *walk, struct unskew_link *link,
					     unsigned long *bp)
{
	struct pt_regs regs;
	enum unskew_stop stop = step(walk, *bp - ENCODED_REGS, sizeof(long), sizeof(regs));

	if (stop)
		return stop;
	if (copy_from_kernel_nofault(&regs, (void *)(*bp - ENCODED_REGS), sizeof(regs)))
		return UNSKEW_STOP_UNREADABLE;
	if (user_mode(&regs))
		return UNSKEW_STOP_ROOT;
	*link = (struct unskew_link){ regs.ip, regs.sp, UNSKEW_LINK_INTERRUPTED };
	*bp = regs.bp;
	return UNSKEW_STOP_ABSENT;
}

enum unskew_stop unskew_fp_walk_kernel(struct unskew_output *out, struct unskew_chain *chain,
				       struct unskew_range stack, unsigned long bp, u32 max_frame)
{
	struct unskew_range task_stack = unskew_stack_of_task();
	struct walk walk = { stack, stack.start, max_frame };

	for (;;) {
		struct unskew_link link;
		enum unskew_stop stop;

		/* The one change of stacks that is allowed: from an interrupt's to the task's. */
		if (!unskew_range_holds(task_stack, walk.stack.start, 0) &&
		    unskew_range_holds(task_stack, bp, 0))
			walk = (struct walk){ task_stack, bp & ~ENCODED_REGS, max_frame };

		if (IS_ENABLED(CONFIG_FRAME_POINTER) && bp & ENCODED_REGS)
			stop = read_interrupt_frame(&walk, &link, &bp);
		else
			stop = read_kernel_frame(&walk, &link, &bp);
		if (stop)
			return stop;
		if (!unskew_unwind_is_code(link.ip))
			return UNSKEW_STOP_NOT_CODE;
		if (!unskew_chain_add(out, chain, link.ip, link.sp, link.flags))
			return UNSKEW_STOP_FULL;
	}
}

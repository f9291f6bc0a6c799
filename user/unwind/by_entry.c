// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/by_entry.h"
#include "unwind/entry_frame.h"
#include "unwind/kernel_names.h"
#include "unwind/memory.h"

/* A kernel that can use FRED leaves this free at the top of each task's stack. */
#define TOP_PADDING 16
/* Above SP, entry code has at most a struct pt_regs and one return address. */
#define MAX_BELOW_FRAME (SAVED_REGS_SIZE + 8)
/* The CPU aligns SP before it pushes. FRED also skips a red zone, and int3's stub leaves a gap. */
#define MAX_ABOVE_FRAME 256
#define TASK_STACK_ALIGNMENT (16U << 10)

static bool ends_stack(const struct evidence *evidence, u64 frame)
{
	const struct stack_copy *copy = stack_copy_with(&evidence->sample->kernel_stack, frame);

	return copy->reaches_top &&
	       copy->base + copy->size - (frame + IRET_FRAME_SIZE) <= TOP_PADDING;
}

/* An entry either stays on the stack that it finds, or starts at the top of another. */
static bool is_in_place(const struct evidence *evidence, enum entry_frame kind, u64 frame,
			const struct answer *answer)
{
	if (kind == FRAME_OF_KERNEL &&
	    answer_sp(answer) - (frame + IRET_FRAME_SIZE) <= MAX_ABOVE_FRAME)
		return true;
	return kind != FRAME_NONE && ends_stack(evidence, frame);
}

/*
 * Sets *@frame to the lowest IRET frame at or above SP, and @answer to what it holds. A stub that is
 * @in_call has pushed either the error code alone, or all registers.
 */
static enum entry_frame find_frame(const struct evidence *evidence, const struct regs *regs,
				   bool in_call, u64 *frame, struct answer *answer)
{
	u64 sp = regs->value[REG_SP];

	if (!regs_has(regs, REG_SP))
		return FRAME_UNREADABLE;
	for (*frame = in_call ? sp + 8 : sp; *frame - sp <= MAX_BELOW_FRAME;
	     *frame += in_call ? SAVED_REGS_SIZE - 8 : 8) {
		enum entry_frame kind = unskew_entry_frame_read(evidence, *frame, sp, regs, answer);

		if (kind == FRAME_UNREADABLE || is_in_place(evidence, kind, *frame, answer))
			return kind;
	}
	return FRAME_NONE;
}

/* Without the bytes: there is no room for any frames above the entry's own. */
static bool is_at_top(const struct regs *regs)
{
	return regs_has(regs, REG_SP) && -regs->value[REG_SP] % TASK_STACK_ALIGNMENT <=
						 SAVED_REGS_SIZE + IRET_FRAME_SIZE + TOP_PADDING;
}

void unskew_answer_by_entry(const struct evidence *evidence, struct site *site,
			    const struct regs *regs, struct answer *answer)
{
	enum entry_frame kind = FRAME_OF_USER;
	u64 frame;

	*answer = (struct answer){ .source = SOURCE_ENTRY };
	if (!unskew_kernel_is_root(site))
		kind = find_frame(evidence, regs, site->is_return, &frame, answer);
	if (kind != FRAME_OF_KERNEL)
		*answer = (struct answer){ .source = SOURCE_ENTRY };
	if (kind == FRAME_OF_USER ||
	    (kind == FRAME_UNREADABLE && is_at_top(regs) && !unskew_kernel_returns_to_kernel(site)))
		answer->kind = ANSWER_ROOT;
}

static bool is_in_stub(const struct evidence *evidence, u64 address, struct answer *answer)
{
	answer_set_caller(answer, evidence->space, address, false);
	return answer->site && unskew_kernel_is_entry(answer->site);
}

/*
 * The return address starts in DI's slot. It moves to SI while the registers are pushed, and then
 * below them.
 */
void unskew_answer_for_saver(const struct evidence *evidence, const struct regs *regs,
			     struct answer *answer)
{
	const struct stack_copy *copy = &evidence->sample->kernel_stack;
	u64 frame, stub_sp, slot, word;
	enum entry_frame kind;

	*answer = (struct answer){ .source = SOURCE_ENTRY };
	kind = find_frame(evidence, regs, false, &frame, answer);
	if (kind == FRAME_OF_USER || kind == FRAME_OF_KERNEL) {
		stub_sp = frame - 8;
		slot = frame - MAX_BELOW_FRAME;
		slot = regs->value[REG_SP] <= slot ? slot : stub_sp - 8;
		regs_set(&answer->regs, REG_SP, stub_sp);
		if ((!stack_copy_read(copy, slot, &word) && is_in_stub(evidence, word, answer)) ||
		    (regs_has(regs, REG_SI) && is_in_stub(evidence, regs->value[REG_SI], answer)))
			return;
	}
	*answer = (struct answer){ .source = SOURCE_ENTRY };
}

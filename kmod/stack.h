/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and copies stacks. Context: the overflow handler. */
#ifndef UNSKEW_STACK_H
#define UNSKEW_STACK_H

#include "ring.h"

struct unskew_range {
	unsigned long start;
	unsigned long end;
};

/* The top of the current task's user stack that holds @sp, or failing that of user space. */
unsigned long unskew_stack_user_top(unsigned long sp, bool is_32bit);
struct unskew_range unskew_stack_of_task(void);
/*
 * The stack of the task that runs next, for an @sp that is on none of the current task's stacks. It
 * is empty outside a context switch.
 */
struct unskew_range unskew_stack_of_next_task(unsigned long sp);

/*
 * Both copy up to @limit bytes, from the red zone below @pmi_sp, or below @pebs_sp if that is a
 * little lower: frames that were popped in the window may still be intact.
 */
void unskew_stack_copy_user(struct unskew_output *out, struct unskew_stack *copy, unsigned long top,
			    unsigned long pmi_sp, unsigned long pebs_sp, u32 limit);
void unskew_stack_copy_kernel(struct unskew_output *out, struct unskew_stack *copy,
			      struct unskew_range stack, unsigned long pmi_sp,
			      unsigned long pebs_sp, u32 limit);

static inline bool unskew_range_holds(struct unskew_range range, unsigned long address, size_t size)
{
	return address >= range.start && address <= range.end && size <= range.end - address;
}

#endif

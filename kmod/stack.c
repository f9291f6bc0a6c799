// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/desc.h>

#include "stack.h"

/*
 * An NMI cannot look up a VMA. The first thread's frames end at argc, and thread libraries put a
 * thread's control block, to which its TLS base points, just above its stack.
 */
unsigned long unskew_stack_user_top(unsigned long sp, bool is_32bit)
{
	const struct thread_struct *thread = &current->thread;
	unsigned long tls = is_32bit ? get_desc_base(&thread->tls_array[0]) : thread->fsbase;
	unsigned long arguments = READ_ONCE(current->mm->start_stack) + sizeof(long);
	unsigned long top = TASK_SIZE_MAX;

	if (arguments >= sp)
		top = min(top, arguments);
	if (tls >= sp)
		top = min(top, tls);
	return top;
}

struct unskew_range unskew_stack_of_task(void)
{
	unsigned long start = (unsigned long)task_stack_page(current);

	return (struct unskew_range){ start, start + THREAD_SIZE };
}

/*
 * A context switch changes SP well before it changes current. The other code that runs on no known
 * stack is next to SYSCALL and SYSRET, where the user has chosen SP, and which holds no lock.
 */
struct unskew_range unskew_stack_of_next_task(unsigned long sp)
{
	unsigned long start = round_down(sp, THREAD_SIZE);

	if (!(preempt_count() & PREEMPT_MASK) || sp < PAGE_OFFSET)
		return (struct unskew_range){};
	return (struct unskew_range){ start, start + THREAD_SIZE };
}

static bool read_user(void *to, unsigned long from, size_t size)
{
	return !copy_from_user_nmi(to, (const void __user *)from, size);
}

static bool read_kernel(void *to, unsigned long from, size_t size)
{
	return !copy_from_kernel_nofault(to, (const void *)from, size);
}

static __always_inline void copy_stack(struct unskew_output *out, struct unskew_stack *copy,
				       struct unskew_range stack, unsigned long pmi_sp,
				       unsigned long pebs_sp, u32 limit,
				       bool (*read)(void *to, unsigned long from, size_t size))
{
	unsigned long sp = pmi_sp, at, end;
	void *to;

	if (!limit || !unskew_range_holds(stack, pmi_sp, 0))
		return;
	if (pebs_sp >= stack.start && pebs_sp < pmi_sp && pmi_sp - pebs_sp <= limit / 2)
		sp = pebs_sp;
	at = sp - min_t(unsigned long, sp - stack.start, UNSKEW_RED_ZONE);
	end = at + min_t(unsigned long, stack.end - at, limit);

	to = unskew_output_extend(out, &copy->bytes, end - at, 1);
	if (!to)
		return;
	copy->base = at;
	if (end == stack.end)
		copy->flags = UNSKEW_STACK_REACHES_TOP;

	for (unsigned int page = 0; at < end; page++) {
		size_t size = min(end - at, PAGE_SIZE - offset_in_page(at));

		if (!read(to, at, size)) {
			memset(to, 0, size);
			copy->holes[page / 64] |= BIT_ULL(page % 64);
		}
		to += size;
		at += size;
	}
}

void unskew_stack_copy_user(struct unskew_output *out, struct unskew_stack *copy, unsigned long top,
			    unsigned long pmi_sp, unsigned long pebs_sp, u32 limit)
{
	struct unskew_range stack = { PAGE_SIZE, top };

	copy_stack(out, copy, stack, pmi_sp, pebs_sp, limit, read_user);
}

void unskew_stack_copy_kernel(struct unskew_output *out, struct unskew_stack *copy,
			      struct unskew_range stack, unsigned long pmi_sp,
			      unsigned long pebs_sp, u32 limit)
{
	copy_stack(out, copy, stack, pmi_sp, pebs_sp, limit, read_kernel);
}

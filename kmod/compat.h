/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the supported kernels and their configurations. */
#ifndef UNSKEW_COMPAT_H
#define UNSKEW_COMPAT_H

#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/version.h>
#include <asm/msr.h>
#include <asm/tsc.h>
#include <asm/unwind.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "unskew needs Linux 6.1 or later"
#endif
#if !defined(CONFIG_X86_64) || !defined(CONFIG_PERF_EVENTS)
#error "unskew needs CONFIG_X86_64 and CONFIG_PERF_EVENTS"
#endif
#if !defined(CONFIG_UNWINDER_ORC) && !defined(CONFIG_UNWINDER_FRAME_POINTER)
#error "unskew needs CONFIG_UNWINDER_ORC or CONFIG_UNWINDER_FRAME_POINTER"
#endif

/* A task has one perf context since 6.2, and had one for hardware and one for software events. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define UNSKEW_NR_TASK_CONTEXTS perf_nr_task_contexts
#define unskew_task_contexts(task) ((task)->perf_event_ctxp)
#else
#define UNSKEW_NR_TASK_CONTEXTS 1
#define unskew_task_contexts(task) (&(task)->perf_event_ctxp)
#endif

static inline void unskew_vma_change_flags(struct vm_area_struct *vma, vm_flags_t set,
					   vm_flags_t clear)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
#else
	vm_flags_mod(vma, set, clear);
#endif
}

static inline int unskew_msr_read(u32 msr, u64 *value)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
	return rdmsrl_safe(msr, value);
#else
	return rdmsrq_safe(msr, value);
#endif
}

/* The stack pointer once control is back in the unwinder's current frame. */
static inline unsigned long unskew_unwind_sp(const struct unwind_state *state)
{
#ifdef CONFIG_UNWINDER_ORC
	return state->sp;
#else
	return state->regs ? state->regs->sp : (unsigned long)(state->bp + 2);
#endif
}

#endif

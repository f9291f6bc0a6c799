/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the supported kernels and their configurations. */
#ifndef UNSKEW_COMPAT_H
#define UNSKEW_COMPAT_H

#include <linux/ftrace.h>
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <asm/msr.h>
#include <asm/tsc.h>
#include <asm/unwind.h>

/* Kbuild makes these from interfaces.c. */
#include <probed/CPUID_API.h>
#include <probed/PERF_CTX_DATA.h>
#include <probed/RDMSRQ_SAFE.h>
#include <probed/SAMPLE_FLAGS.h>
#include <probed/VM_FLAGS_MOD.h>

#ifdef UNSKEW_HAS_CPUID_API
#include <asm/cpuid/api.h>
#endif

#ifndef UNSKEW_HAS_SAMPLE_FLAGS
#error "unskew needs the perf of Linux 6.1 or later, or its backport; see probed/SAMPLE_FLAGS.log"
#endif
#if !defined(CONFIG_X86_64) || !defined(CONFIG_PERF_EVENTS)
#error "unskew needs CONFIG_X86_64 and CONFIG_PERF_EVENTS"
#endif
#if !defined(CONFIG_UNWINDER_ORC) && !defined(CONFIG_UNWINDER_FRAME_POINTER)
#error "unskew needs CONFIG_UNWINDER_ORC or CONFIG_UNWINDER_FRAME_POINTER"
#endif

/* A task has one perf context since 6.2, and had one for hardware and one for software events. */
#define UNSKEW_NR_TASK_CONTEXTS (sizeof_field(struct task_struct, perf_event_ctxp) / sizeof(void *))
#define unskew_task_contexts(task) ((struct perf_event_context **)&(task)->perf_event_ctxp)

static inline void unskew_vma_change_flags(struct vm_area_struct *vma, vm_flags_t set,
					   vm_flags_t clear)
{
#ifdef UNSKEW_HAS_VM_FLAGS_MOD
	vm_flags_mod(vma, set, clear);
#else
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
#endif
}

static inline int unskew_msr_read(u32 msr, u64 *value)
{
#ifdef UNSKEW_HAS_RDMSRQ_SAFE
	return rdmsrq_safe(msr, value);
#else
	return rdmsrl_safe(msr, value);
#endif
}

#ifdef CONFIG_FUNCTION_GRAPH_TRACER
/* Where the next entry goes, in bytes. Until 6.10 the index was that of the last, in an array. */
static inline long unskew_graph_stack_top(void)
{
	long index = READ_ONCE(current->curr_ret_stack), unit = sizeof(*current->ret_stack);

	return unit == sizeof(long) ? index * unit :
				      min_t(long, index + 1, FTRACE_RETFUNC_DEPTH - 1) * unit;
}
#endif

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

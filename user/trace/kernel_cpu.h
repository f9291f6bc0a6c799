/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the kernel's code on one CPU, and knows whose kernel stack it runs on.
 *
 * The trace shows where a switch of tasks is, but only the next task's record says whose turn it is,
 * and the kernel writes that a little later. So at a switch the flow waits for the record.
 */
#ifndef UNSKEW_TRACE_KERNEL_CPU_H
#define UNSKEW_TRACE_KERNEL_CPU_H

#include "trace/kernel_history.h"
#include "trace/kernel_task.h"

struct tracer;
struct traced_cpu;

struct kernel_cpu {
	struct kernel_task *task; /* that is running kernel code; else NULL */
	struct kernel_task *idle; /* all CPUs' idle tasks have one tid */
	struct kernel_task *unknown; /* stands in where no record says whose code it is */
	bool switched; /* the last task has left, and the next one's record has not come */
	/* The records have told of all switches before this time; UINT64_MAX if some are lost. */
	u64 recorded;
	struct kernel_history history;
};

/* Whether the flow has to wait for a record. */
bool unskew_kernel_cpu_waits(const struct traced_cpu *cpu);
/* Runs to the end of the span or the task's turn, past @limit, or until a batch is synthesized. */
void unskew_kernel_cpu_run(struct tracer *tracer, struct traced_cpu *cpu, u64 limit,
			   guint max_waiting);
/* Makes the running task ready for the functions of kernel_task.h, which end with its detaching. */
void unskew_kernel_cpu_attach(struct tracer *tracer, struct traced_cpu *cpu);
/* These two take a NULL @cpu, for one that is not traced. */
void unskew_kernel_cpu_apply(struct tracer *tracer, struct traced_cpu *cpu,
			     const struct record *record);
void unskew_kernel_cpu_lose(struct tracer *tracer, struct traced_cpu *cpu, u32 tid);
void unskew_kernel_cpu_lose_records(struct tracer *tracer, struct traced_cpu *cpu);
/* Ends every task's stack and slices. */
void unskew_kernel_cpus_finish(struct tracer *tracer);

#endif

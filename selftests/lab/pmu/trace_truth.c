// SPDX-License-Identifier: GPL-2.0-only
/*
 * The true callers at every traced instruction. A place in the trace is a span and a number of
 * branches. A span's id is the TSC of the PSB before it, plus the number of spans begun since. A
 * line is written where the callers may change.
 *
 * Kernel code has the user frames with which its task entered the kernel, and a switch of tasks
 * counts as a branch.
 */
#include <sys/syscall.h>

#include "frame.h"

#define DIGEST_FACTOR 1000003
#define DIGEST_MASK (BIT(52) - 1)

/* Only page offsets go into the digest, so that perf's file offsets give the same one. */
static u64 digest(const struct frame *frame, enum frame_kind end)
{
	u64 sum = 0;

	for (; frame && frame->kind < end; frame = frame->caller)
		if (frame->kind != FRAME_THUNK)
			sum = sum * DIGEST_FACTOR + frame->address % 4096 + 1;
	return sum & DIGEST_MASK;
}

static bool is_partial(const struct frame *frame)
{
	while (frame && frame->kind < FRAME_ROOT)
		frame = frame->caller;
	return !frame || frame->kind == FRAME_UNSEEN;
}

/* At some point in an exec the user frames vanish, so the kernel's alone are right as well. */
static bool is_in_exec(const struct cpu *cpu)
{
	const struct frame *frame = resume_find_entry(&cpu->task);

	return frame &&
	       (frame->entry->syscall == SYS_execve || frame->entry->syscall == SYS_execveat);
}

static void write_line(const struct cpu *cpu)
{
	const struct frame *top = cpu->task.top;
	char kernel_callers[48] = "";

	if (!settings.trace_truth || !settings.following)
		return;
	if (is_in_exec(cpu))
		snprintf(kernel_callers, sizeof(kernel_callers), ",\"kernel_callers\":%" PRIu64,
			 digest(top, FRAME_ENTRY));
	fprintf(settings.trace_truth,
		"{\"cpu\":%u,\"span_id\":%" PRIu64 ",\"branch\":%" PRIu64 ",\"callers\":%" PRIu64
		"%s%s}\n",
		cpu->index, cpu->pt.span_id, cpu->pt.branches, digest(top, FRAME_ROOT),
		kernel_callers, is_partial(top) ? ",\"partial\":true" : "");
}

static void begin_span(struct cpu *cpu)
{
	cpu->pt.span_id = cpu->pt.last_span_id;
	cpu->pt.branches = 0;
	write_line(cpu);
}

/* With the kernel traced, a PSB starts a span, so that a decoder knows its place from any. */
void trace_truth_psb(struct cpu *cpu)
{
	cpu->pt.last_span_id = cpu->pt.now;
	if (cpu->pt.ctl & PT_CTL_OS)
		begin_span(cpu);
}

void trace_truth_span(struct cpu *cpu)
{
	cpu->pt.last_span_id++;
	begin_span(cpu);
}

void trace_truth_branch(struct cpu *cpu, enum branch branch)
{
	cpu->pt.branches++;
	if (branch > BRANCH_JUMP || cpu->stack_may_change)
		write_line(cpu);
}

void trace_truth_task_switch(struct cpu *cpu)
{
	if (!cpu->pt.in_context || cpu->pt.to_lose || (cpu->pt.status & PT_STATUS_STOPPED))
		return;
	cpu->pt.branches++;
	write_line(cpu);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The true callers at every traced instruction. A place in the trace is a span and a number of
 * branches. A span's id is the TSC of the PSB before it, plus the number of spans begun since. A
 * line is written where the callers may change.
 */
#include "frame.h"

#define DIGEST_FACTOR 1000003
#define DIGEST_MASK (BIT(52) - 1)

/* Of the page offsets alone, so that perf's file offsets give the same digest. */
static u64 digest(const struct frame *frame)
{
	u64 sum = 0;

	for (; frame && frame->kind < FRAME_ENTRY; frame = frame->caller)
		if (frame->kind != FRAME_THUNK)
			sum = sum * DIGEST_FACTOR + frame->address % 4096 + 1;
	return sum & DIGEST_MASK;
}

static bool is_partial(const struct frame *frame)
{
	while (frame && frame->kind < FRAME_ENTRY)
		frame = frame->caller;
	return !frame || frame->kind == FRAME_UNSEEN;
}

static void write_line(const struct cpu *cpu)
{
	if (settings.trace_truth && settings.following)
		fprintf(settings.trace_truth,
			"{\"cpu\":%u,\"span_id\":%" PRIu64 ",\"branch\":%" PRIu64
			",\"callers\":%" PRIu64 "%s}\n",
			cpu->index, cpu->pt.span_id, cpu->pt.branches, digest(cpu->task.top),
			is_partial(cpu->task.top) ? ",\"partial\":true" : "");
}

void trace_truth_psb(struct cpu *cpu)
{
	cpu->pt.last_span_id = cpu->pt.now;
}

void trace_truth_span(struct cpu *cpu)
{
	cpu->pt.span_id = ++cpu->pt.last_span_id;
	cpu->pt.branches = 0;
	write_line(cpu);
}

void trace_truth_branch(struct cpu *cpu, enum branch branch)
{
	cpu->pt.branches++;
	if (branch > BRANCH_JUMP || cpu->stack_may_change)
		write_line(cpu);
}

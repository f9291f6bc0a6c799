// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples made from the trace. Each waits until a later return or sample has mended its stack. */
#include "trace/tracer.h"

#define MAX_WAITING 131072

/* The range of kernel code that is in doubt will be another by the time that the sample is taken. */
static u32 doubts_of_kernel_code(const struct tracer *tracer, const struct synthesized *made)
{
	bool unsure = site_is_unsure(made->site);

	if (!tracer->machine->kernel->unsure_code.size)
		return 0;
	for (const struct link *link = made->callers; link_is_kernel(link); link = link->caller)
		unsure |= site_is_unsure(link->site);
	return unsure ? DOUBT_CODE_CHANGED : 0;
}

void unskew_tracer_synthesize(struct tracer *tracer, struct traced_cpu *cpu,
			      const struct thread *task, struct link *callers,
			      const struct pt_step *step, const struct trace_place *place)
{
	struct synthesized made = { .place = *place };

	made.pid = cpu->kernel.task ? cpu->kernel.task->pid : cpu->pid;
	made.tid = cpu->kernel.task ? cpu->kernel.task->tid : cpu->tid;
	made.cpu = cpu->stream->cpu;
	made.time = step->time;
	made.comm = task->comm;
	for (; cpu->countdown < step->count; cpu->countdown += tracer->options->period) {
		made.ip = step->ip;
		for (u32 i = 0; i < cpu->countdown; i++)
			made.ip += step->block->lengths[i];
		made.site = space_site(task->space, made.ip, false);
		made.callers = link_get(callers);
		made.doubts = doubts_of_kernel_code(tracer, &made);
		g_queue_push_tail(&tracer->waiting, g_memdup2(&made, sizeof(made)));
	}
}

/* What the trace had shown by the sample's own time: the links that calls made. */
static void cut_recovered(const struct link *link, struct stack *stack)
{
	for (u32 i = 1; i < stack->nr; i++, link = link->caller) {
		if (link->recovered) {
			stack->nr = i;
			stack->end = END_TRACE_GAP;
		}
	}
}

bool unskew_tracer_take(struct tracer *tracer, struct synthesized *sample, struct stack *stack)
{
	struct synthesized *first = g_queue_peek_head(&tracer->waiting);

	if (!first || (tracer->waiting.length < MAX_WAITING && unskew_link_is_open(first->callers)))
		return false;
	*sample = *first;
	stack_reset(stack);
	stack_push(stack, sample->ip, sample->site, SOURCE_SAMPLE);
	unskew_link_append(sample->callers, stack);
	stack->proof = PROOF_TRACE;
	stack->doubts |= sample->doubts;
	if (tracer->options->no_recovery)
		cut_recovered(sample->callers, stack);
	unskew_link_put(g_steal_pointer(&sample->callers));
	g_free(g_queue_pop_head(&tracer->waiting));
	return true;
}

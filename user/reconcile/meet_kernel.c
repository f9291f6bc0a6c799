// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/code_doubts.h"
#include "reconcile/meet.h"
#include "reconcile/meet_kernel.h"
#include "unwind/kernel.h"
#include "unwind/kernel_names.h"

/* The doubts that are settled where the trace has seen the call or interrupt that made a frame. */
#define DOUBTS_OF_STEP (DOUBTS_OF_RULE | DOUBT_UNSEEN_CALL | DOUBT_INFERRED_CALLER)
#define NO_USER_REGS (SAMPLE_USER_REGS_UNSURE | SAMPLE_KERNEL_THREAD | SAMPLE_32BIT)

/* The flow has stopped in the PMI's handler, so the interrupt is still on the stack. */
static struct link *find_pmi(const struct kernel_task *task, const struct sample *sample)
{
	if (!regs_has(&sample->pmi, REG_IP) || (sample->flags & SAMPLE_NEXT_STACK))
		return NULL;
	for (struct link *link = task->top; link_is_kernel(link); link = link->caller)
		if (link_is_interrupted(link) && !link->recovered &&
		    link->ip == sample->pmi.value[REG_IP])
			return link;
	return NULL;
}

/*
 * Fills in the unknown links from @link on with the callers in @unwound. A frame with a doubt is
 * not taken, since a later return will show it for sure.
 */
static void fill_from(struct kernel_task *task, struct link *link, const struct stack *unwound)
{
	if (unwound->frames[0].doubts)
		return;
	for (u32 i = 1; i < unwound->nr; i++, link = link->caller) {
		if (link_is_unknown(link) && !unwound->frames[i].doubts)
			unskew_kernel_task_fill(task, link, &unwound->frames[i]);
		if (!link_is_kernel(link) || link->ip != unwound->frames[i].ip)
			return;
	}
	if (unwound->end == END_ROOT && !stack_last(unwound)->doubts)
		unskew_kernel_task_close(task, link, stack_last(unwound)->site);
}

/* The kernel's frames alone. They end with END_ROOT if the trace has shown that there are no more. */
static void read_trace(const struct link *link, struct stack *stack)
{
	stack_reset(stack);
	for (; link_is_kernel(link) && stack->nr < MAX_STACK_DEPTH; link = link->caller) {
		stack_push(stack, link->ip, link->site, stack->nr ? link->source : SOURCE_SAMPLE);
		stack_doubt_last(stack, link->doubts);
	}
	stack->end = link_is_unknown(link) || link_is_kernel(link) ? END_TRACE_GAP : END_ROOT;
}

static const struct link *end_of_kernel_frames(const struct link *link)
{
	while (link_is_kernel(link))
		link = link->caller;
	return link;
}

/*
 * An exception's handler may change the interrupted IP, and the trace shows that only when it
 * returns. So where the two differ at such a frame, the trace's stack is cut short.
 */
static void cut_at_redirection(struct stack *own, const struct stack *unwound)
{
	u32 common = unskew_stack_common(unwound, own);

	if (common && common < MIN(own->nr, unwound->nr) && own->frames[common].site &&
	    !own->frames[common].site->is_return && unwound->frames[common].site &&
	    unskew_kernel_is_exception(own->frames[common - 1].site)) {
		own->nr = common;
		own->end = END_TRACE_GAP;
	}
}

/* Whether the unwinder's step to frame @index, or to the root, rests on one source or on none. */
static bool step_is_doubtful(const struct stack *unwound, u32 index)
{
	if (index < unwound->nr)
		return unwound->frames[index].doubts & (DOUBTS_OF_STEP | DOUBT_FRAME_POINTER);
	return stack_last(unwound)->doubts & DOUBT_KERNEL_ROOT;
}

/*
 * Holds the unwinder's kernel frames, in @traced->joined, against the trace's. Frames that the
 * trace has seen lose the doubts of their step. Where the two differ, the trace's frames are taken,
 * with a doubt, unless the unwinder's step had two sources: then the trace is refuted.
 */
static void join(const struct evidence *evidence, struct kernel_trace *traced)
{
	const struct stack *own = &traced->own;
	struct stack *joined = &traced->joined;
	u32 common = unskew_stack_common(joined, own);

	for (u32 i = 1; i < common; i++)
		if (frame_is_traced(&own->frames[i]))
			joined->frames[i].doubts &= ~DOUBTS_OF_STEP;
	traced->disagreement = unskew_stack_difference(joined, own);
	if (traced->disagreement) {
		evidence_note(evidence,
			      "the trace and the kernel's unwinder differ at the PMI's frame %u",
			      common);
		joined->doubts |= DOUBT_TRACE_DISAGREES;
		traced->refuted = !step_is_doubtful(joined, common);
		if (traced->refuted)
			return;
		joined->nr = common;
		joined->end = own->end;
	}
	if (joined->nr == own->nr && own->end == END_ROOT) {
		stack_last(joined)->doubts &= ~DOUBT_KERNEL_ROOT;
		joined->end = END_ROOT;
	} else if (joined->nr < own->nr) {
		evidence_note(evidence, "the trace carries the kernel's frames on from frame %u",
			      common);
		unskew_stack_append(joined, own, common);
		joined->frames[common].doubts |= DOUBT_ONE_WITNESS;
	}
}

/* An exec, a signal and a restart give the task another user IP than it has entered with. */
static bool is_still_entry(const struct link *entry, const struct sample *sample)
{
	return entry->state == LINK_KNOWN &&
	       ((sample->flags & SAMPLE_USER_REGS_UNSURE) || !regs_has(&sample->user, REG_IP) ||
		sample->user.value[REG_IP] == entry->ip);
}

static void meet_at(struct reconciler *reconciler, struct tracer *tracer, struct traced_cpu *cpu,
		    struct link *pmi)
{
	const struct evidence *evidence = reconciler->evidence;
	struct kernel_trace *traced = &reconciler->scratch.kernel_trace;
	struct kernel_task *task = cpu->kernel.task;
	const struct link *entry;

	stack_reset(&traced->joined);
	unskew_kernel_frames(evidence, &evidence->sample->pmi, CHAIN_KERNEL_PMI, &traced->joined);
	unskew_doubt_code(evidence, &traced->joined);
	if (!tracer->options->no_recovery)
		fill_from(task, pmi->caller, &traced->joined);
	read_trace(pmi, &traced->own);
	cut_at_redirection(&traced->own, &traced->joined);
	traced->refuted = false;
	join(evidence, traced);
	entry = end_of_kernel_frames(pmi);
	traced->entry = !task->execed && is_still_entry(entry, evidence->sample) ? entry : NULL;
	traced->pmi = pmi;
	traced->history = &cpu->kernel.history;
	tracer->totals.disagreements += !!traced->disagreement;
	reconciler->kernel_trace = traced;
	if (!traced->refuted || tracer->options->no_recovery)
		return;
	traced->entry = traced->pmi = NULL;
	unskew_kernel_task_forget(task);
}

static bool has_lost_program(const struct kernel_task *task, const struct sample *sample)
{
	const struct chain *chain = &sample->chains[CHAIN_KERNEL_PMI];

	for (u32 i = 0; i < chain->nr; i++)
		if (unskew_kernel_is_exec(space_site(task->space, chain->links[i].ip, true),
					  !task->may_have_execed))
			return true;
	return false;
}

/* A task's user registers stand still while it is in the kernel, and so tell where it has entered. */
static void place_thread(struct kernel_task *task, const struct sample *sample)
{
	const struct chain *chain = &sample->chains[CHAIN_KERNEL_PMI];
	const struct regs *regs = unskew_user_regs(sample);
	const struct site *root =
		chain->nr ? space_site(task->space, chain->links[chain->nr - 1].ip, true) : NULL;

	if (!task->thread || task->thread->placed)
		return;
	task->execed = task->execed || has_lost_program(task, sample);
	if (!task->execed && !(sample->flags & NO_USER_REGS) && regs_has(regs, REG_IP) &&
	    is_user_address(regs->value[REG_IP]))
		unskew_kernel_task_place(task, regs->value[REG_IP], root);
}

const struct traced *unskew_meet_both_traces(struct reconciler *reconciler, struct tracer *tracer,
					     const struct record *record)
{
	struct traced_cpu *cpu = unskew_tracer_cpu(tracer, record);
	struct kernel_task *task = cpu ? cpu->kernel.task : NULL;
	const struct sample *sample = reconciler->evidence->sample;
	const struct traced *traced;
	const struct link *user_top;
	struct link *pmi;

	reconciler->kernel_trace = NULL;
	if (!task || !task->top || task == cpu->kernel.unknown || task->tid != record->tid)
		return unskew_meet_trace(reconciler, tracer, record);
	unskew_kernel_cpu_attach(tracer, cpu);
	if (!tracer->options->no_recovery)
		place_thread(task, sample);
	user_top = task->thread ? task->thread->top : NULL;
	unskew_kernel_task_detach(task);

	traced = unskew_meet_trace(reconciler, tracer, record);

	unskew_kernel_cpu_attach(tracer, cpu);
	/* The sample has refuted the user frames that the kernel's are joined to. */
	if (task->thread && task->thread->top != user_top)
		unskew_kernel_task_forget(task);
	pmi = find_pmi(task, sample);
	if (pmi)
		meet_at(reconciler, tracer, cpu, pmi);
	unskew_kernel_task_detach(task);
	return traced;
}

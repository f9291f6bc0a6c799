// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a sample and the trace meet, at the PMI: each mends what the other lacks. */
#include "reconcile/instant.h"
#include "trace/tracer.h"

#define CPI_MEMORY 0.1

/* Returns the first frame at which the two differ, or 0. */
static u32 fill_from(struct link *link, const struct stack *unwound)
{
	for (u32 i = 1; i < unwound->nr; i++, link = link->caller) {
		if (link->state == LINK_OPEN || link->state == LINK_LOST)
			unskew_link_fill(link, &unwound->frames[i], unwound->verdict);
		if (link->state != LINK_KNOWN || link->ip != unwound->frames[i].ip)
			return i;
	}
	if (unwound->end != END_ROOT)
		return 0;
	if (link->caller)
		return unwound->nr;
	link->state = LINK_ROOT;
	return 0;
}

static void mend(struct tracer *tracer, struct traced_thread *thread, struct evidence *evidence)
{
	struct traced *traced = &tracer->traced;
	struct stack *unwound = &traced->joined;
	u32 common = unskew_stack_common(unwound, &traced->own);

	if (common < unwound->nr ? common < traced->own.nr || traced->own.end == END_ROOT :
				   unwound->end == END_ROOT && common < traced->own.nr)
		traced->disagreement = common;
	if (!tracer->options->no_recovery && unwound->verdict <= VERDICT_CHECKED &&
	    (traced->disagreement || fill_from(thread->top, unwound))) {
		unskew_traced_forget_callers(thread);
		fill_from(thread->top, unwound);
	}
	if (traced->disagreement) {
		evidence_note(evidence, "the trace and the unwinder differ at the PMI's frame %u",
			      common);
		tracer->totals.disagreements++;
		stack_lower_verdict(unwound, VERDICT_CHECKED);
	} else if (traced->own.nr > unwound->nr) {
		evidence_note(evidence, "the trace carries the PMI's stack on from frame %u",
			      unwound->nr);
		unskew_stack_append(unwound, &traced->own, unwound->nr);
		stack_lower_verdict(unwound, VERDICT_CHECKED);
	}
}

static void hand_over_history(struct traced *traced, const struct traced_cpu *cpu,
			      struct history *history, const struct sample *sample)
{
	struct branch_record *record = &traced->branches;

	record->branches = history->buffer ? history->buffer + history->newest : NULL;
	record->nr = HISTORY_BUFFER - history->newest;
	record->reaches_event = history->complete && cpu->flow.timed;
	if (history->complete && history->instructions) {
		double ratio = (double)sample->period / (double)history->instructions;

		record->events_per_instruction += (ratio - record->events_per_instruction) *
						  (record->events_per_instruction ? CPI_MEMORY : 1);
	}
	unskew_history_restart(history, true);
}

void unskew_tracer_meet(struct tracer *tracer, const struct record *record,
			struct evidence *evidence)
{
	struct traced_thread *thread =
		g_hash_table_lookup(tracer->threads, GUINT_TO_POINTER(record->tid));
	const struct traced_cpu *cpu = unskew_tracer_cpu(tracer, record);
	const struct regs *regs = unskew_user_regs(&record->sample);
	struct traced *traced = &tracer->traced;

	evidence->traced = NULL;
	if (!cpu || !thread || !thread->placed || thread->running || !regs_has(regs, REG_IP) ||
	    thread->ip != regs->value[REG_IP]) {
		evidence_note(evidence, "the trace does not show this PMI");
		return;
	}
	traced->disagreement = 0;
	stack_reset(&traced->own);
	stack_push(&traced->own, thread->ip, space_site(evidence->space, thread->ip, false),
		   SOURCE_SAMPLE);
	unskew_link_append(thread->top, &traced->own);
	unskew_user_stack_at_pmi(evidence, &traced->joined);
	if (!traced->joined.nr)
		unskew_stack_copy(&traced->joined, &traced->own);
	mend(tracer, thread, evidence);
	hand_over_history(traced, cpu, &thread->history, &record->sample);
	evidence->traced = traced;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "reconcile/code_doubts.h"
#include "reconcile/instant.h"
#include "reconcile/meet.h"
#include "reconcile/verdict.h"
#include "trace/switches.h"

/* The weight of the newest sample in the running mean of events for each instruction. */
#define CPI_MEMORY 0.1
#define DOUBTS_OF_STEP (DOUBTS_OF_RULE | DOUBT_FRAME_POINTER | DOUBT_SKIPPED_CALLER)

static void read_own(const struct traced_thread *thread, const struct evidence *evidence,
		     struct stack *stack)
{
	stack_reset(stack);
	stack_push(stack, thread->ip, space_site(evidence->space, thread->ip, false),
		   SOURCE_SAMPLE);
	unskew_link_append(thread->top, stack);
}

/*
 * Fills in the unknown links from @link on with the callers in @unwound. Each gets the doubts of
 * all frames up to it. Returns the first frame at which a known link differs, or 0.
 */
static u32 fill_from(struct link *link, const struct stack *unwound)
{
	u32 doubts = unwound->doubts | unwound->frames[0].doubts;

	for (u32 i = 1; i < unwound->nr; i++, link = link->caller) {
		doubts |= unwound->frames[i].doubts;
		if (link->state == LINK_OPEN || link->state == LINK_LOST)
			unskew_link_fill(link, &unwound->frames[i], doubts);
		if (link->state != LINK_KNOWN || link->ip != unwound->frames[i].ip)
			return i;
		if (!doubts)
			unskew_link_confirm(link);
	}
	if (unwound->end != END_ROOT)
		return 0;
	if (link->caller)
		return unwound->nr;
	link->state = LINK_ROOT;
	return 0;
}

static bool is_guess(const struct stack *own, u32 index)
{
	for (u32 i = 0; i <= index && i < own->nr; i++)
		if (own->frames[i].doubts & (DOUBT_RESUMED_STACK | DOUBT_INFERRED_CALLER))
			return true;
	return false;
}

/*
 * Whether the trace itself has shown frame @index of its stack, or that there is none. A guess does
 * not count, nor does a frame that an earlier sample has filled in.
 */
static bool trace_has_seen(const struct stack *own, u32 index)
{
	return !is_guess(own, index) &&
	       (index >= own->nr || own->frames[index].source == SOURCE_PT);
}

/*
 * Holds @traced->joined, which starts as the unwinder's stack at the PMI, against @traced->own, and
 * improves each by the other. Where they differ and neither has guessed, the joined stack gets
 * DOUBT_TRACE_DISAGREES. @mended is room to work in.
 */
static void mend(struct tracer *tracer, struct traced_thread *thread, struct traced *traced,
		 const struct evidence *evidence, struct stack *mended)
{
	struct stack *unwound = &traced->joined;
	const struct stack *own = &traced->own;
	u32 differs = unskew_stack_difference(unwound, own), known;

	/* A guess is no witness, and so cannot disagree. */
	if (differs && differs < MIN(unwound->nr, own->nr) &&
	    (unwound->frames[differs].doubts & DOUBT_INFERRED_CALLER)) {
		unwound->nr = differs;
		unwound->end = END_UNKNOWN_CALLER;
		differs = 0;
	}
	traced->disagreement = differs && !is_guess(own, differs) ? differs : 0;
	if (traced->disagreement) {
		evidence_note(evidence, "the trace and the unwinder differ at the PMI's frame %u",
			      differs);
		tracer->totals.disagreements++;
	}
	/* A call that the trace has seen is better than a step that nothing has confirmed. */
	if (differs && differs < MIN(unwound->nr, own->nr) && trace_has_seen(own, differs) &&
	    (unwound->frames[differs].doubts & DOUBTS_OF_STEP)) {
		unwound->nr = differs;
		unwound->end = END_BAD_FRAME;
		differs = 0;
	}
	unskew_stack_confirm(unwound, own);
	/* Behind a switch, the unwinder has the new stack, and the trace still the old one. */
	if (!tracer->options->no_recovery && !stack_has_doubt(unwound, DOUBT_STACK_SWITCH) &&
	    unskew_judge(unwound).verdict <= VERDICT_CHECKED &&
	    (differs || fill_from(thread->top, unwound))) {
		unskew_traced_forget_callers(thread);
		fill_from(thread->top, unwound);
	}
	if (traced->disagreement && trace_has_seen(own, traced->disagreement))
		unwound->doubts |= DOUBT_TRACE_DISAGREES;
	/* What the sample has shown may tell which suspended stack this is. */
	if (thread->resumption.seen) {
		unskew_switch_settle(thread, false);
		read_own(thread, evidence, mended);
		own = unskew_stack_difference(unwound, mended) ? own : mended;
	}
	known = unwound->nr;
	if (!differs && own->nr > known) {
		evidence_note(evidence, "the trace carries the PMI's stack on from frame %u",
			      known);
		unskew_stack_append(unwound, own, known);
		unwound->frames[known].doubts |= DOUBT_ONE_WITNESS;
	}
}

/*
 * A precise sample's PMI has drained every record, so the next event lies after it. That does not
 * hold for a clock's interrupt, nor for the other samples of the same PMI.
 */
static void hand_over_history(struct traced *traced, struct history *history,
			      const struct evidence *evidence)
{
	const struct sample *sample = evidence->sample;
	struct branch_record *record = &traced->branches;
	bool shared = evidence->event->shares_pmis;
	bool same_pmi = shared && history->complete && !history->instructions;

	if (shared && !is_precise(evidence)) {
		record->nr = 0;
		record->pmi_tsc = 0;
		return;
	}
	/* Unless another thread's sample came between, the branches are still at hand. */
	if (same_pmi && record->pmi_tsc == sample->pmi_tsc &&
	    record->nr_ever == history->nr_branches)
		return;
	record->pmi_tsc = sample->pmi_tsc;
	record->branches = history->buffer ? history->buffer + history->newest : NULL;
	record->nr = HISTORY_BUFFER - history->newest;
	g_clear_pointer(&record->turnings, g_array_unref);
	record->turnings = g_steal_pointer(&history->turnings);
	record->nr_ever = history->nr_branches;
	record->from_trace = true;
	record->reaches_event = history->complete && !same_pmi;
	if (history->complete && history->instructions && !shared) {
		double ratio = (double)sample->period / (double)history->instructions;

		record->events_per_instruction += (ratio - record->events_per_instruction) *
						  (record->events_per_instruction ? CPI_MEMORY : 1);
	}
	unskew_history_restart(history, true);
}

const struct traced *unskew_meet_trace(struct reconciler *reconciler, struct tracer *tracer,
				       const struct record *record)
{
	const struct evidence *evidence = reconciler->evidence;
	struct traced_thread *thread =
		unskew_tracer_thread(tracer, record->pid, record->tid, false);
	const struct traced_cpu *cpu = unskew_tracer_cpu(tracer, record);
	const struct regs *regs = unskew_user_regs(&record->sample);
	struct traced *traced = &reconciler->scratch.traced;

	if (!cpu || !traced_cpu_is_sure_of_pmi(cpu) || !thread || !thread->placed ||
	    thread->running || !regs_has(regs, REG_IP) || thread->ip != regs->value[REG_IP]) {
		evidence_note(evidence, "the trace does not show this PMI");
		return NULL;
	}
	unskew_switch_settle(thread, false);
	read_own(thread, evidence, &traced->own);
	unskew_user_stack_at_pmi(reconciler, &traced->joined);
	if (!traced->joined.nr)
		stack_push(&traced->joined, thread->ip, traced->own.frames[0].site, SOURCE_SAMPLE);
	unskew_doubt_code(evidence, &traced->joined);
	mend(tracer, thread, traced, evidence, &reconciler->scratch.trial);
	hand_over_history(traced, &thread->history, evidence);
	return traced;
}

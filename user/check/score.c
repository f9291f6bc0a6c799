// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/perf_script.h"
#include "check/score.h"
#include "check/trace_truth.h"
#include "unwind/kernel_names.h"

/* Which true stack a row is held against. */
enum instant {
	AT_SAMPLE,
	AT_PMI,
	AT_PMI_IN_KERNEL, /* its kernel frames alone */
};

struct score *unskew_score_new(const struct scorer *scorer, enum method chosen)
{
	u32 nr = ROW_FIRST_THEIRS + scorer->theirs->len;
	struct score *score = g_malloc0(sizeof(*score) + nr * sizeof(score->rows[0]));

	score->nr_rows = nr;
	score->rows[ROW_SYNTHESIZED].name = "synthesized";
	score->rows[ROW_PERF].name = "perf";
	score->rows[ROW_BEST_KERNEL].name = "best-kernel";
	for (u32 i = 0; i < nr; i++) {
		if (i < NR_METHODS)
			score->rows[i].name = unskew_method_names[i];
		else if (i >= ROW_FIRST_THEIRS)
			score->rows[i].name = scorer->their_names->pdata[i - ROW_FIRST_THEIRS];
		if (chosen != NR_METHODS && (i == chosen || i >= ROW_PERF))
			unskew_findings_init(&score->rows[i].misses);
	}
	return score;
}

void unskew_score_free(struct score *score)
{
	for (u32 i = 0; i < score->nr_rows; i++)
		if (score->rows[i].misses.points)
			unskew_findings_clear(&score->rows[i].misses);
	g_free(score);
}

void unskew_scorer_clear(struct scorer *scorer)
{
	g_clear_pointer(&scorer->truth, unskew_truth_free);
	g_clear_pointer(&scorer->trace_truth, g_hash_table_unref);
	g_clear_pointer(&scorer->perf_script, g_hash_table_unref);
	g_ptr_array_unref(scorer->theirs);
	g_ptr_array_unref(scorer->their_names);
	g_free(scorer->wrong_register);
	unskew_stack_clear(&scorer->expected);
	unskew_stack_clear(&scorer->reference);
	unskew_stack_clear(&scorer->scratch);
}

static void add_counts(void *sum, const void *counts, size_t size)
{
	for (size_t i = 0; i < size / sizeof(u64); i++)
		((u64 *)sum)[i] += ((const u64 *)counts)[i];
}

void unskew_score_add(struct score *sum, const struct score *score)
{
	add_counts(&sum->counts, &score->counts, sizeof(sum->counts));
	for (u32 i = 0; i < sum->nr_rows; i++) {
		sum->rows[i].applies |= score->rows[i].applies;
		if (score->rows[i].applies)
			add_counts(&sum->rows[i].counts, &score->rows[i].counts,
				   sizeof(struct row_counts));
	}
}

struct grade_counts unskew_row_total(const struct row *row)
{
	struct grade_counts all = row->counts.whole;

	add_counts(&all, &row->counts.partial, sizeof(all));
	return all;
}

bool unskew_score_breaks_promise(const struct score *score)
{
	return unskew_row_total(&score->rows[METHOD_BEST]).exact_wrong ||
	       unskew_row_total(&score->rows[ROW_SYNTHESIZED]).exact_wrong ||
	       score->counts.wrong_registers || score->counts.unmatched > score->counts.beyond_cut;
}

static const struct true_instant *instant_of(const struct evidence *evidence,
					     const struct true_sample *truth, enum instant instant)
{
	if (instant != AT_SAMPLE || !is_precise(evidence))
		return &truth->pmi;
	return evidence->event->precise > 1 || is_ibs(evidence->event) ? &truth->event :
									 &truth->pebs;
}

static void keep_kernel_frames(struct stack *stack)
{
	for (u32 i = 0; i < stack->nr; i++) {
		if (stack->frames[i].ip && !is_kernel_address(stack->frames[i].ip)) {
			stack->nr = i;
			stack->end = END_ROOT;
		}
	}
}

/* Returns false if the truth has no stack of that instant. */
static bool expect(const struct evidence *evidence, const struct true_sample *truth,
		   enum instant instant, struct stack *stack)
{
	const struct true_instant *known = instant_of(evidence, truth, instant);
	const struct sample *sample = evidence->sample;
	bool at_pmi = instant != AT_SAMPLE && regs_has(&sample->pmi, REG_IP);
	bool in_kernel = is_kernel_address(at_pmi ? sample->pmi.value[REG_IP] : sample->ip);

	stack_reset(stack);
	stack->end = known->partial ? END_NO_WITNESS : END_ROOT;
	for (guint i = 0; known->stack && i < known->stack->len; i++) {
		u64 ip = g_array_index(known->stack, u64, i);

		/* A user-only session sees a PMI in the kernel from where the task entered it. */
		if (stack->nr || !is_kernel_address(ip) || in_kernel)
			stack_push(stack, ip, space_site(evidence->space, ip, stack->nr),
				   SOURCE_SAMPLE);
	}
	if (instant == AT_PMI_IN_KERNEL)
		keep_kernel_frames(stack);
	return stack->nr;
}

static void count(struct grade_counts *tally, enum grade grade, enum verdict verdict)
{
	tally->samples++;
	tally->grades[grade]++;
	tally->exact += verdict == VERDICT_EXACT && grade == GRADE_RIGHT;
	tally->exact_wrong += verdict == VERDICT_EXACT && grade == GRADE_WRONG;
}

static enum grade score_row(struct row *row, const struct decoder *decoder,
			    const struct stack *stack, const struct stack *expected,
			    enum verdict verdict)
{
	static const enum fault_kind faults[NR_GRADES] = { NR_FAULT_KINDS, FAULT_STACK_SHORT,
							   FAULT_STACK_WRONG };
	const struct evidence *evidence = &decoder->evidence;
	struct grading grading = {
		.stack = stack, .reference = expected, .witness = row->name, .referee = "truth"
	};
	enum grade by_function = unskew_grade(&grading, true);
	enum grade grade = unskew_grade(&grading, false);
	bool whole = expected->end == END_ROOT;
	struct grade_counts *tally = whole ? &row->counts.whole : &row->counts.partial;

	count(tally, grade, verdict);
	tally->frames += expected->nr;
	tally->frames_right += grading.common;
	row->counts.by_function[by_function]++;
	row->counts.wrong_unspliced += verdict != VERDICT_SPLICED && by_function == GRADE_WRONG;
	row->counts.not_right_on[unskew_insn_class(
		space_site(evidence->space, evidence->sample->ip, false))] += grade != GRADE_RIGHT;
	/* Where the truth ends too, nothing shows that a stack is short. */
	if (row->misses.points)
		unskew_grade_blame(&grading,
				   whole || grading.common < expected->nr ? faults[grade] :
									    NR_FAULT_KINDS,
				   decoder->number, &row->misses);
	return grade;
}

static enum grade score_method(struct row *row, struct scorer *scorer, struct decoder *decoder,
			       const struct true_sample *truth, enum method method)
{
	enum instant instant = method == METHOD_KERNEL || method == METHOD_ORC ? AT_PMI_IN_KERNEL :
			       method == METHOD_PMI			       ? AT_PMI :
										 AT_SAMPLE;
	bool applies = unskew_method_applies(&decoder->reconciler, method);
	bool chosen = method == decoder->options->method;
	struct stack *expected = chosen ? &scorer->expected : &scorer->reference;
	const struct stack *stack = chosen ? &decoder->stack : &scorer->scratch;

	/* These have no say in a sample of user code, or in one that has no PMI of its own. */
	if ((instant != AT_SAMPLE && !applies) ||
	    !expect(&decoder->evidence, truth, instant, expected))
		return GRADE_RIGHT;
	if (!chosen)
		unskew_reconcile(&decoder->reconciler, method, &scorer->scratch);
	row->applies |= applies;
	return score_row(row, decoder, stack, expected,
			 method == METHOD_BEST ? unskew_judge(stack).verdict : VERDICT_NONE);
}

static void score_kernel_part(struct row *row, struct scorer *scorer, struct decoder *decoder,
			      const struct true_sample *truth)
{
	struct stack *expected = &scorer->reference, *stack = &scorer->scratch;

	if (!is_kernel_address(decoder->evidence.sample->ip) ||
	    !expect(&decoder->evidence, truth, AT_SAMPLE, expected))
		return;
	unskew_reconcile(&decoder->reconciler, METHOD_BEST, stack);
	/* That is how a stack ends at the kernel's root, if the user's registers are not known. */
	if (stack->end == END_NO_REGS && unskew_kernel_is_entry(stack_last(stack)->site))
		stack->end = END_ROOT;
	keep_kernel_frames(stack);
	keep_kernel_frames(expected);
	row->applies = true;
	score_row(row, decoder, stack, expected, unskew_judge(stack).verdict);
}

/*
 * Scores perf's and the other unwinders' stacks. A sample for which one has no stack counts as
 * short.
 */
static void score_outsiders(struct score *score, struct scorer *scorer, struct decoder *decoder,
			    const struct true_sample *truth)
{
	struct stack *expected = &scorer->reference;
	struct row *row = &score->rows[ROW_PERF];

	if (scorer->perf_script && expect(&decoder->evidence, truth, AT_SAMPLE, expected)) {
		row->applies |= unskew_perf_script_stack(scorer->perf_script, decoder->record,
							 decoder->evidence.space, expected,
							 &scorer->scratch);
		score_row(row, decoder, &scorer->scratch, expected, VERDICT_NONE);
	}
	for (guint i = 0; i < scorer->theirs->len; i++) {
		struct theirs *theirs = scorer->theirs->pdata[i];
		bool at_pmi;

		row = &score->rows[ROW_FIRST_THEIRS + i];
		row->applies |= unskew_theirs_take(theirs, decoder, &at_pmi);
		if (expect(&decoder->evidence, truth, at_pmi ? AT_PMI : AT_SAMPLE, expected))
			score_row(row, decoder, &theirs->taken, expected, VERDICT_NONE);
	}
}

static bool count_match(struct sample_counts *counts, struct scorer *scorer, bool found, bool cut)
{
	counts->samples++;
	counts->unmatched += !found;
	counts->beyond_cut = found ? 0 : counts->beyond_cut + cut;
	scorer->matched = found;
	return found;
}

/* This truth is a digest of whole stacks, so it can neither confirm a part nor count frames. */
static enum grade score_synthesized(struct score *score, struct scorer *scorer,
				    const struct decoder *decoder)
{
	const struct true_callers *truth =
		unskew_trace_truth_at(scorer->trace_truth, &decoder->synthesized);
	struct row *row = &score->rows[ROW_SYNTHESIZED];
	u64 digest = unskew_callers_digest(&decoder->stack);
	enum grade grade = GRADE_SHORT;

	if (!count_match(&score->counts, scorer, truth, scorer->trace_truth_cut))
		return GRADE_WRONG;
	score->counts.partial += truth->partial;
	if (truth->partial)
		return GRADE_RIGHT;
	if (decoder->stack.end == END_ROOT)
		grade = digest == truth->digest || digest == truth->in_exec ? GRADE_RIGHT :
									      GRADE_WRONG;
	row->applies = true;
	count(&row->counts.whole, grade, decoder->judgement.verdict);
	return grade;
}

enum grade unskew_score_sample(struct score *score, struct scorer *scorer, struct decoder *decoder)
{
	struct evidence *evidence = &decoder->evidence;
	const struct true_sample *truth;
	enum grade grade = GRADE_RIGHT;

	scorer->expected.nr = 0;
	g_clear_pointer(&scorer->wrong_register, g_free);
	if (evidence->sample->flags & SAMPLE_SYNTHESIZED)
		return scorer->trace_truth ? score_synthesized(score, scorer, decoder) :
					     GRADE_RIGHT;
	if (!scorer->truth)
		return GRADE_RIGHT;
	truth = unskew_truth_match(scorer->truth, decoder->record, is_precise(evidence));
	if (!count_match(&score->counts, scorer,
			 truth && instant_of(evidence, truth, AT_SAMPLE)->stack, scorer->truth_cut))
		return GRADE_WRONG;
	scorer->wrong_register = unskew_truth_wrong_register(truth, evidence->sample);
	score->counts.wrong_registers += !!scorer->wrong_register;
	score->counts.partial += instant_of(evidence, truth, AT_SAMPLE)->partial;
	for (enum method method = 0; method < NR_METHODS; method++) {
		enum grade own = score_method(&score->rows[method], scorer, decoder, truth, method);

		if (method == decoder->options->method)
			grade = own;
	}
	score_kernel_part(&score->rows[ROW_BEST_KERNEL], scorer, decoder, truth);
	score_outsiders(score, scorer, decoder, truth);
	return grade;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/perf_script.h"
#include "check/score.h"

const char *const unskew_grade_names[NR_GRADES] = { "right", "short", "wrong" };

void unskew_score_clear(struct score *score)
{
	g_clear_pointer(&score->truth, unskew_truth_free);
	g_clear_pointer(&score->perf_script, g_hash_table_unref);
	g_free(score->wrong_register);
	unskew_stack_clear(&score->expected);
	unskew_stack_clear(&score->scratch);
}

/* With @partial, @expected stops short of the root, and says nothing of what lies beyond. */
static enum grade grade_of(const struct stack *stack, const struct stack *expected, bool partial,
			   bool by_function)
{
	for (u32 i = 0; i < MIN(stack->nr, expected->nr); i++) {
		const struct frame *frame = &stack->frames[i], *right = &expected->frames[i];

		if (frame->ip != right->ip && !(by_function && frame_function(frame) &&
						frame_function(frame) == frame_function(right)))
			return GRADE_WRONG;
	}
	if (stack->nr > expected->nr && !partial)
		return GRADE_WRONG;
	if (stack->end != END_ROOT)
		return GRADE_SHORT;
	return stack->nr >= expected->nr ? GRADE_RIGHT : GRADE_WRONG;
}

static const struct true_instant *instant_of(const struct evidence *evidence,
					     const struct true_sample *truth)
{
	if (!is_precise(evidence))
		return &truth->pmi;
	return evidence->event->precise > 1 ? &truth->event : &truth->pebs;
}

static void expect(const struct evidence *evidence, const GArray *addresses, struct stack *stack)
{
	stack_reset(stack);
	stack->end = END_ROOT;
	for (guint i = 0; i < addresses->len; i++) {
		u64 ip = g_array_index(addresses, u64, i);

		/* A user-only session sees a PMI in the kernel from where the task entered it. */
		if (stack->nr || !is_kernel_address(ip) || is_kernel_address(evidence->sample->ip))
			stack_push(stack, ip, space_site(evidence->space, ip, stack->nr),
				   SOURCE_SAMPLE);
	}
}

static void tally(struct method_score *score, const struct stack *stack, enum verdict verdict,
		  const struct stack *expected, bool partial, enum insn_class class)
{
	enum grade grade = grade_of(stack, expected, partial, false);
	enum grade by_function = grade_of(stack, expected, partial, true);

	score->grades[grade]++;
	score->by_function[by_function]++;
	score->exact += verdict == VERDICT_EXACT && grade == GRADE_RIGHT;
	score->exact_wrong += verdict == VERDICT_EXACT && grade == GRADE_WRONG;
	score->wrong_unspliced += verdict != VERDICT_SPLICED && by_function == GRADE_WRONG;
	score->not_right_on[class] += grade != GRADE_RIGHT;
}

enum grade unskew_score_sample(struct score *score, struct decoder *decoder)
{
	struct evidence *evidence = &decoder->evidence;
	const struct true_instant *instant;
	const struct true_sample *truth;
	enum insn_class class;

	/* The truth has a line for each PMI, and these had none. */
	if (evidence->sample->flags & SAMPLE_SYNTHESIZED)
		return GRADE_RIGHT;
	truth = unskew_truth_match(score->truth, decoder->record);
	instant = truth ? instant_of(evidence, truth) : NULL;
	score->samples++;
	score->expected.nr = 0;
	g_clear_pointer(&score->wrong_register, g_free);
	if (!instant || !instant->stack) {
		score->unmatched++;
		return GRADE_WRONG;
	}
	score->wrong_register = unskew_truth_wrong_register(truth, evidence->sample);
	score->wrong_registers += !!score->wrong_register;
	score->partial += instant->partial;
	expect(evidence, instant->stack, &score->expected);
	class = unskew_insn_class(space_site(evidence->space, evidence->sample->ip, false));
	for (int method = 0; method < NR_SCORED; method++) {
		const struct stack *stack = &score->scratch;

		if (method == SCORED_PERF && !score->perf_script)
			break;
		score->methods[method].applies |= method == SCORED_PERF ||
						  unskew_method_applies(evidence, method);
		if (method == SCORED_PERF)
			score->in_perf_script += unskew_perf_script_stack(
				score->perf_script, decoder->record, evidence->space,
				&score->expected, &score->scratch);
		else if (method == (int)decoder->options->method)
			stack = &decoder->stack;
		else
			unskew_reconcile(&decoder->reconciler, method, &score->scratch);
		tally(&score->methods[method], stack,
		      method == METHOD_BEST ? unskew_judge(stack).verdict : VERDICT_NONE,
		      &score->expected, instant->partial, class);
	}
	return grade_of(&decoder->stack, &score->expected, instant->partial, false);
}

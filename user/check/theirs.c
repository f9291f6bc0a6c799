// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/input.h"
#include "check/theirs.h"

struct their_stack {
	bool at_pmi;
	bool claims_root;
	u32 nr;
	u64 ips[];
};

static char *number_key(u64 sample)
{
	return g_strdup_printf("sample %" PRIu64, sample);
}

static char *time_key(u64 tid, u64 time)
{
	return g_strdup_printf("tid %" PRIu64 " at %" PRIu64, tid, time);
}

static bool read_frames(json_object *frames, struct their_stack *stack, GError **error)
{
	for (size_t i = 0; i < json_object_array_length(frames); i++) {
		json_object *frame = json_object_array_get_idx(frames, i);

		if (json_object_is_type(frame, json_type_object)) {
			if (unskew_input_says(frame, "inline", "true") ||
			    unskew_input_says(frame, "source", "skew"))
				continue;
			frame = unskew_input_member(frame, "ip");
		}
		if (!unskew_input_address(frame, &stack->ips[stack->nr++]))
			return unskew_fail(
				error, "frame %zu has no address; write it like \"0x401136\"", i);
	}
	return true;
}

static char *key_of(json_object *object)
{
	json_object *sample = unskew_input_member(object, "sample");
	u64 number, tid, time;

	if (sample)
		return unskew_input_count(sample, &number) ? number_key(number) : NULL;
	if (unskew_input_count(unskew_input_member(object, "tid"), &tid) &&
	    unskew_input_count(unskew_input_member(object, "time"), &time))
		return time_key(tid, time);
	return NULL;
}

static bool read_claims(json_object *object, struct their_stack *stack, GError **error)
{
	stack->at_pmi = unskew_input_says(object, "instant", "pmi");
	stack->claims_root = unskew_input_says(object, "end", "root");
	if (!stack->at_pmi && unskew_input_member(object, "instant") &&
	    !unskew_input_says(object, "instant", "sample"))
		return unskew_fail(error, "its \"instant\" is unknown; give \"sample\" or \"pmi\"");
	if (unskew_input_member(object, "end") !=
	    unskew_input_typed(object, "end", json_type_string))
		return unskew_fail(error, "its \"end\" is no word; give \"root\", or a reason");
	return true;
}

static bool read_line(json_object *object, void *data, GError **error)
{
	json_object *frames = unskew_input_typed(object, "stack", json_type_array);
	g_autofree struct their_stack *stack = NULL;
	g_autofree char *key = key_of(object);
	struct theirs *theirs = data;

	if (!key)
		return unskew_fail(
			error,
			"it names no sample; copy the whole number \"sample\", or \"tid\" and \"time\", from script --json");
	if (g_hash_table_contains(theirs->stacks, key))
		return unskew_fail(error, "%s comes twice; give each sample one line", key);
	if (!frames)
		return unskew_fail(error,
				   "it has no \"stack\"; give an array of addresses, leaf first");
	stack = g_malloc0(sizeof(*stack) + json_object_array_length(frames) * sizeof(u64));
	if (!read_claims(object, stack, error) || !read_frames(frames, stack, error))
		return false;
	theirs->by_number |= !!unskew_input_member(object, "sample");
	g_hash_table_insert(theirs->stacks, g_steal_pointer(&key), g_steal_pointer(&stack));
	return true;
}

struct theirs *unskew_theirs_read(const char *path, GError **error)
{
	struct theirs *theirs = g_new0(struct theirs, 1);

	theirs->stacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	if (unskew_input_json_lines(path, read_line, theirs, NULL, error))
		return theirs;
	unskew_theirs_free(theirs);
	return NULL;
}

void unskew_theirs_free(struct theirs *theirs)
{
	g_hash_table_unref(theirs->stacks);
	unskew_stack_clear(&theirs->at_pmi);
	unskew_stack_clear(&theirs->taken);
	g_free(theirs);
}

u64 unskew_theirs_judged(const struct theirs *theirs)
{
	return theirs->grades[GRADE_RIGHT] + theirs->grades[GRADE_SHORT] +
	       theirs->grades[GRADE_WRONG];
}

u64 unskew_theirs_unmatched(const struct theirs *theirs)
{
	return g_hash_table_size(theirs->stacks);
}

bool unskew_theirs_take(struct theirs *theirs, const struct decoder *decoder, bool *at_pmi)
{
	g_autofree char *key = number_key(decoder->number);
	const struct their_stack *line;

	if (!g_hash_table_contains(theirs->stacks, key)) {
		g_free(key);
		key = time_key(decoder->record->tid, decoder->record->time);
	}
	line = g_hash_table_lookup(theirs->stacks, key);
	stack_reset(&theirs->taken);
	for (u32 i = 0; line && i < line->nr; i++)
		stack_push(&theirs->taken, line->ips[i],
			   space_site(decoder->evidence.space, line->ips[i], i), SOURCE_CFI);
	theirs->taken.end = line && line->claims_root ? END_ROOT : END_NO_WITNESS;
	*at_pmi = line && line->at_pmi;
	return g_hash_table_remove(theirs->stacks, key);
}

static void judge(struct theirs *theirs, u64 sample, const struct stack *ours,
		  struct findings *findings)
{
	struct grading grading = { .stack = &theirs->taken,
				   .reference = ours,
				   .witness = "theirs" };

	/* Many unwinders do not say where they end, so all of our frames are enough. */
	if (unskew_grade(&grading, false) == GRADE_SHORT && grading.common == ours->nr)
		grading.grade = GRADE_RIGHT;
	theirs->grades[grading.grade]++;
	theirs->unproved += unskew_judge(ours).verdict == VERDICT_CHECKED ||
			    (grading.grade == GRADE_RIGHT && ours->end != END_ROOT);
	theirs->unplaced += !unskew_grade_blame(
		&grading, grading.grade == GRADE_WRONG ? FAULT_THEIRS : NR_FAULT_KINDS, sample,
		findings);
}

void unskew_theirs_sample(struct theirs *theirs, struct decoder *decoder, struct findings *findings)
{
	const struct stack *ours = &decoder->stack;
	bool at_pmi;

	if (!unskew_theirs_take(theirs, decoder, &at_pmi)) {
		theirs->missing++;
		return;
	}
	if (at_pmi) {
		unskew_reconcile(&decoder->reconciler, METHOD_PMI, &theirs->at_pmi);
		ours = &theirs->at_pmi;
	}
	if (unskew_judge(ours).verdict == VERDICT_SPLICED || ours->end == END_NO_WITNESS)
		theirs->unjudged++;
	else
		judge(theirs, decoder->number, ours, findings);
}

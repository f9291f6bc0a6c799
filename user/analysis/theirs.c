// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/json_lines.h"
#include "analysis/theirs.h"

struct their_stack {
	bool at_pmi;
	bool claims_root;
	u32 nr;
	u64 ips[];
};

static bool get_count(json_object *object, const char *name, u64 *count)
{
	json_object *value = json_object_object_get(object, name);

	return json_object_is_type(value, json_type_int) && unskew_json_address(value, count);
}

static bool says(json_object *object, const char *name, const char *word)
{
	return !g_strcmp0(json_object_get_string(json_object_object_get(object, name)), word);
}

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
			if (says(frame, "inline", "true") || says(frame, "source", "skew"))
				continue;
			frame = json_object_object_get(frame, "ip");
		}
		if (!unskew_json_address(frame, &stack->ips[stack->nr++]))
			return unskew_fail(
				error, "frame %zu has no address; write it like \"0x401136\"", i);
	}
	return true;
}

static bool read_line(json_object *object, void *data, GError **error)
{
	json_object *frames = json_object_object_get(object, "stack");
	g_autofree struct their_stack *stack = NULL;
	struct theirs *theirs = data;
	g_autofree char *key = NULL;
	u64 number, tid, time;

	if (get_count(object, "sample", &number))
		key = number_key(number);
	else if (get_count(object, "tid", &tid) && get_count(object, "time", &time))
		key = time_key(tid, time);
	else
		return unskew_fail(
			error,
			"it names no sample; copy \"sample\", or \"tid\" and \"time\", from script --json");
	if (g_hash_table_contains(theirs->stacks, key))
		return unskew_fail(error, "%s comes twice; give each sample one line", key);
	if (!json_object_is_type(frames, json_type_array))
		return unskew_fail(error,
				   "it has no \"stack\"; give an array of addresses, leaf first");
	stack = g_malloc0(sizeof(*stack) + json_object_array_length(frames) * sizeof(u64));
	stack->at_pmi = says(object, "instant", "pmi");
	stack->claims_root = says(object, "end", "root");
	if (!read_frames(frames, stack, error))
		return false;
	g_hash_table_insert(theirs->stacks, g_steal_pointer(&key), g_steal_pointer(&stack));
	return true;
}

struct theirs *unskew_theirs_read(const char *path, GError **error)
{
	struct theirs *theirs = g_new0(struct theirs, 1);

	theirs->stacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	if (unskew_json_lines_read(path, read_line, theirs, error))
		return theirs;
	unskew_theirs_free(theirs);
	return NULL;
}

void unskew_theirs_free(struct theirs *theirs)
{
	g_hash_table_unref(theirs->stacks);
	unskew_stack_clear(&theirs->at_pmi);
	g_free(theirs);
}

u64 unskew_theirs_unmatched(const struct theirs *theirs)
{
	return g_hash_table_size(theirs->stacks);
}

static enum grade grade_of(const struct their_stack *stack, const struct stack *ours, u32 common)
{
	if (common == ours->nr && ours->end != END_ROOT)
		return GRADE_RIGHT;
	if (common < stack->nr)
		return GRADE_WRONG;
	if (common == ours->nr)
		return GRADE_RIGHT;
	return stack->claims_root ? GRADE_WRONG : GRADE_SHORT;
}

/* The fault lies with the last frame that both have; if they differ from the start, the leaf. */
static struct fault fault_at(const struct decoder *decoder, const struct their_stack *stack,
			     const struct stack *ours, u32 common)
{
	struct fault fault = { .kind = FAULT_THEIRS, .accused.witness = "theirs" };

	fault.frame = MAX(common, 1) - 1;
	fault.ip = ours->frames[fault.frame].ip;
	if (common < stack->nr) {
		fault.accused.ip = stack->ips[common];
		fault.accused.site = space_site(decoder->evidence.space, fault.accused.ip, common);
	}
	if (common < ours->nr) {
		const struct frame *frame = &ours->frames[common];

		fault.others[fault.nr_others++] = (struct claim){
			.witness = unskew_source_names[frame->source],
			.ip = frame->ip,
			.site = frame->site,
		};
	}
	return fault;
}

static void judge(struct theirs *theirs, const struct decoder *decoder,
		  const struct their_stack *stack, const struct stack *ours,
		  struct findings *findings)
{
	u32 common = 0, nr_right;
	struct fault fault;
	enum grade grade;

	while (common < MIN(stack->nr, ours->nr) &&
	       (stack->ips[common] == ours->frames[common].ip || ours->frames[common].ambiguous))
		common++;
	grade = grade_of(stack, ours, common);
	theirs->grades[grade]++;
	theirs->unproved += ours->verdict == VERDICT_CHECKED;
	fault = fault_at(decoder, stack, ours, common);
	nr_right = grade == GRADE_RIGHT ? common : fault.frame;
	for (u32 i = 0; i < nr_right + (grade == GRADE_WRONG); i++)
		if (ours->frames[i].site)
			unskew_findings_add(findings, decoder->totals.samples, ours->frames[i].site,
					    i < nr_right ? NULL : &fault);
}

void unskew_theirs_sample(struct theirs *theirs, struct decoder *decoder, struct findings *findings)
{
	g_autofree char *key = number_key(decoder->totals.samples);
	const struct stack *ours = &decoder->stack;
	const struct their_stack *stack;

	if (!g_hash_table_contains(theirs->stacks, key)) {
		g_free(key);
		key = time_key(decoder->record->tid, decoder->record->time);
	}
	stack = g_hash_table_lookup(theirs->stacks, key);
	if (!stack) {
		theirs->missing++;
		return;
	}
	if (stack->at_pmi) {
		unskew_reconcile(&decoder->evidence, METHOD_PMI, &theirs->at_pmi);
		ours = &theirs->at_pmi;
	}
	if (ours->verdict == VERDICT_SPLICED || ours->end == END_NO_WITNESS)
		theirs->unjudged++;
	else
		judge(theirs, decoder, stack, ours, findings);
	g_hash_table_remove(theirs->stacks, key);
}

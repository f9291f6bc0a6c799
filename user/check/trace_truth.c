// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "check/input.h"
#include "check/trace_truth.h"

#define DIGEST_FACTOR 1000003
#define DIGEST_MASK (BIT(52) - 1)
#define CPU_BITS 8
#define MAX_DIGITS 18

/*
 * A span is named by its ID, or in older files by its time. Both are TSC values, whose top bits are
 * the same throughout a run and so can be shifted out.
 */
static void *key_of(u64 cpu, u64 span, bool is_id)
{
	return GSIZE_TO_POINTER(((span * 2 + is_id) << CPU_BITS) + cpu);
}

/* Returns false if they are out of order. */
static bool add_callers(GHashTable *spans, void *key, const struct true_callers *callers)
{
	GArray *list = g_hash_table_lookup(spans, key);

	if (!list) {
		list = g_array_new(FALSE, FALSE, sizeof(*callers));
		g_hash_table_insert(spans, key, list);
	}
	if (list->len &&
	    g_array_index(list, struct true_callers, list->len - 1).branch > callers->branch)
		return false;
	g_array_append_vals(list, callers, 1);
	return true;
}

static bool take_number(const char **text, const char *label, u64 *number)
{
	const char *digits;

	if (!g_str_has_prefix(*text, label))
		return false;
	*text = digits = *text + strlen(label);
	for (*number = 0; g_ascii_isdigit(**text) && *text - digits < MAX_DIGITS; ++*text)
		*number = *number * 10 + (**text - '0');
	return *text > digits;
}

/* A line as the lab spells it. A second of kernel code has millions, and json-c would take minutes. */
static bool take_line(const char *line, void *spans)
{
	u64 cpu, span, branch, digest, in_exec;
	bool partial;

	if (!take_number(&line, "{\"cpu\":", &cpu) || !take_number(&line, ",\"span_id\":", &span) ||
	    !take_number(&line, ",\"branch\":", &branch) ||
	    !take_number(&line, ",\"callers\":", &digest))
		return false;
	in_exec = digest;
	if (g_str_has_prefix(line, ",\"kernel") &&
	    !take_number(&line, ",\"kernel_callers\":", &in_exec))
		return false;
	partial = !strcmp(line, ",\"partial\":true}");
	return (partial || !strcmp(line, "}")) &&
	       add_callers(spans, key_of(cpu, span, true),
			   &(struct true_callers){ branch, in_exec, digest, partial });
}

static bool parse_line(json_object *line, void *spans, GError **error)
{
	/* In the first release the lab gave each span a time of its own, and named it by that. */
	json_object *id = unskew_input_member(line, "span_id");
	u64 cpu, span, branch, digest;
	struct true_callers callers;

	if (!unskew_input_count(unskew_input_member(line, "cpu"), &cpu) ||
	    !unskew_input_count(id ?: unskew_input_member(line, "span"), &span) ||
	    !unskew_input_count(unskew_input_member(line, "branch"), &branch) ||
	    !unskew_input_count(unskew_input_member(line, "callers"), &digest))
		return unskew_fail(
			error,
			"it lacks a number in \"cpu\", \"span_id\", \"branch\" or \"callers\"; give a file from the lab's --trace-truth");
	callers = (struct true_callers){ branch, digest, digest,
					 unskew_input_says(line, "partial", "true") };
	if (unskew_input_count(unskew_input_member(line, "kernel_callers"), &digest))
		callers.in_exec = digest;
	return add_callers(spans, key_of(cpu, span, id), &callers) ||
	       unskew_fail(error, "its \"branch\" goes back; keep the lines in their order");
}

GHashTable *unskew_trace_truth_read(const char *path, bool *cut, GError **error)
{
	g_autoptr(GHashTable) spans =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	if (!unskew_input_many_json_lines(path, take_line, parse_line, spans, cut, error))
		return NULL;
	if (g_hash_table_size(spans))
		return g_steal_pointer(&spans);
	unskew_fail(error, "%s is empty; write it in the same run as a capture with --pt", path);
	return NULL;
}

const struct true_callers *unskew_trace_truth_at(GHashTable *spans, const struct synthesized *made)
{
	const struct trace_place *place = &made->place;
	const GArray *list =
		g_hash_table_lookup(spans, key_of(made->cpu, place->span_id, true)) ?:
			g_hash_table_lookup(spans, key_of(made->cpu, place->span, false));
	size_t count = list ? sorted_count_up_to(list->data, list->len, sizeof(struct true_callers),
						 load_u64, place->branch) :
			      0;

	return count ? &g_array_index(list, struct true_callers, count - 1) : NULL;
}

u64 unskew_callers_digest(const struct stack *stack)
{
	u64 sum = 0;

	for (u32 i = 1; i < stack->nr; i++)
		sum = sum * DIGEST_FACTOR + stack->frames[i].ip % CAPTURE_PAGE_SIZE + 1;
	return sum & DIGEST_MASK;
}

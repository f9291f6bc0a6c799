// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sums.h"
#include "report/annotation.h"
#include "report/disassembly.h"

/* The kernel and its modules are loaded at other addresses on each boot, but by whole pages. */
#define KEPT_BY_KASLR (CAPTURE_PAGE_SIZE - 1)
/* A symbol without a size can claim a whole section. */
#define MAX_LISTED_BYTES (1U << 20)

static void free_line(void *data)
{
	struct annotated_line *line = data;

	g_array_unref(line->costs);
	g_free(line->text);
	g_free(line);
}

static void free_function(void *data)
{
	struct annotated_function *function = data;

	g_tree_unref(function->lines);
	g_array_unref(function->costs);
	g_free(function);
}

void unskew_annotation_init(struct annotation *annotation, const char *symbol)
{
	*annotation = (struct annotation){
		.symbol = symbol ? unskew_label_typed(symbol) : NULL,
		.columns = g_array_new(FALSE, TRUE, sizeof(struct annotation_column)),
		.functions = g_ptr_array_new_with_free_func(free_function),
		.by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.by_function = g_hash_table_new(NULL, NULL),
		.other_labels = g_hash_table_new(NULL, NULL),
	};
}

void unskew_annotation_clear(struct annotation *annotation)
{
	g_array_unref(annotation->columns);
	g_ptr_array_unref(annotation->functions);
	g_hash_table_unref(annotation->by_identity);
	g_hash_table_unref(annotation->by_function);
	g_hash_table_unref(annotation->other_labels);
}

u32 unskew_annotation_add_column(struct annotation *annotation, const char *title,
				 const struct event_info *event)
{
	struct annotation_column column = { .title = g_intern_string(title),
					    .event = unskew_event_label(event),
					    .precise = event->precise };

	g_array_append_val(annotation->columns, column);
	return annotation->columns->len - 1;
}

u32 unskew_annotation_column_for(struct annotation *annotation, u32 first, const char *title,
				 const struct decoder *decoder)
{
	for (u32 i = first; i < annotation->columns->len; i++)
		if (annotation_column(annotation, i)->event == decoder->event_label)
			return i;
	return unskew_annotation_add_column(annotation, title, decoder->event);
}

/* A text that is the same in two captures only if the function is the same code. */
static char *identity_of(const struct annotation *annotation, const struct site *site,
			 const char *label)
{
	const struct function *function = site->function;
	const struct binary *binary = site->binary;
	g_autofree char *id = unskew_build_id_text(&binary->build_id);

	if (binary->kind == BINARY_ANONYMOUS)
		return g_strdup_printf("%u %p", annotation->captures, (void *)function);
	return g_strdup_printf("%s %" PRIx32 " %" PRIx64 " %" PRIx64 " %s %s", id, binary->code_sum,
			       binary->kind == BINARY_KERNEL ? function->start & KEPT_BY_KASLR :
							       function->start,
			       function->end - function->start,
			       *id && !function->module ? "" : site_dso(site), label);
}

static int compare_offsets(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
	return COMPARE((uintptr_t)a, (uintptr_t)b);
}

GTree *unskew_annotated_lines_new(GDestroyNotify release)
{
	return g_tree_new_full(compare_offsets, NULL, NULL, release);
}

/* Returns NULL for a function that is not wanted. */
static struct annotated_function *function_for(struct annotation *annotation, struct site *site)
{
	struct annotated_function *function =
		g_hash_table_lookup(annotation->by_function, site->function);
	g_autofree char *identity = NULL;
	const char *label;

	if (function)
		return function;
	label = unskew_site_label(site);
	if (annotation->symbol && label != annotation->symbol)
		return NULL;
	identity = identity_of(annotation, site, label);
	function = g_hash_table_lookup(annotation->by_identity, identity);
	if (!function) {
		function = g_new0(struct annotated_function, 1);
		function->label = label;
		function->dso = g_intern_string(site_dso(site));
		function->start = site->function->start;
		function->lines = unskew_annotated_lines_new(free_line);
		function->costs = g_array_new(FALSE, TRUE, sizeof(struct cost));
		g_ptr_array_add(annotation->functions, function);
		g_hash_table_insert(annotation->by_identity, g_steal_pointer(&identity), function);
	}
	g_hash_table_insert(annotation->by_function, site->function, function);
	return function;
}

/* A sampled instruction is read at once, since a JIT or the kernel may replace it later. */
static struct annotated_line *line_at(struct annotated_function *listed,
				      const struct function *function, u64 offset)
{
	struct annotated_line *line = g_tree_lookup(listed->lines, GSIZE_TO_POINTER(offset));
	GString *text;

	if (!line) {
		line = g_new0(struct annotated_line, 1);
		line->offset = offset;
		line->costs = g_array_new(FALSE, TRUE, sizeof(struct cost));
		g_tree_insert(listed->lines, GSIZE_TO_POINTER(offset), line);
	}
	if (line->text)
		return line;
	text = g_string_new(NULL);
	line->length = unskew_disassemble(function->binary, function->start + offset, text);
	line->text = g_string_free(text, !line->length);
	return line;
}

static void add_cost(struct cost *cost, const struct decoder *decoder)
{
	cost->samples++;
	cost->weight += decoder->record->sample.period;
}

static struct cost *cost_for(GArray *costs, u32 column)
{
	if (costs->len <= column)
		g_array_set_size(costs, column + 1);
	return &g_array_index(costs, struct cost, column);
}

void unskew_annotation_add(struct annotation *annotation, const struct decoder *decoder, u32 column)
{
	struct site *site = decoder_leaf(decoder);
	struct annotated_function *function =
		site && site->function ? function_for(annotation, site) : NULL;

	add_cost(&annotation_column(annotation, column)->all, decoder);
	if (!function) {
		sums_add(annotation->other_labels, unskew_site_label(site), 1);
		return;
	}
	add_cost(cost_for(function->costs, column), decoder);
	add_cost(cost_for(line_at(function, site->function, site->vaddr - site->function->start)
				  ->costs,
			  column),
		 decoder);
	cost_for(function->costs, column)->exact += decoder->judgement.verdict == VERDICT_EXACT;
}

static void add_source(struct annotated_line *line, const struct function *function)
{
	const GArray *frames =
		unskew_source_frames(function->binary, function->start + line->offset);
	const struct source_frame *innermost;

	if (!frames || line->file)
		return;
	innermost = &g_array_index(frames, struct source_frame, 0);
	line->file = g_intern_string(innermost->file);
	if (innermost->file && innermost->directory && !g_path_is_absolute(innermost->file))
		line->file = unskew_intern("%s/%s", innermost->directory, innermost->file);
	line->line = innermost->line;
	line->inlined = frames->len > 1 ? g_intern_string(innermost->name) : NULL;
}

/*
 * Reads on from each instruction to the next. A sampled address is known to start one, so the
 * listing goes on from there behind bytes that are data, or that the capture lacks.
 */
static void list_code(struct annotated_function *listed, const struct function *function)
{
	u64 size = MIN(function->end - function->start, MAX_LISTED_BYTES);

	for (u64 offset = 0;;) {
		struct annotated_line *line = line_at(listed, function, offset);
		GTreeNode *next = g_tree_upper_bound(listed->lines, GSIZE_TO_POINTER(offset));
		u64 known = next ? GPOINTER_TO_SIZE(g_tree_node_key(next)) : UINT64_MAX;

		add_source(line, function);
		offset = line->length && offset + line->length < size ?
				 MIN(offset + line->length, known) :
				 known;
		if (offset == UINT64_MAX)
			return;
	}
}

/* In percent, of the column in which it has the most. */
static double largest_share(const struct annotation *annotation,
			    const struct annotated_function *function)
{
	double most = 0;

	for (u32 i = 0; i < function->costs->len; i++)
		most = MAX(most, percent(cost_in(function->costs, i).weight,
					 annotation_column(annotation, i)->all.weight));
	return most;
}

void unskew_annotation_end_capture(struct annotation *annotation, double least_percent)
{
	GHashTableIter each;
	void *key, *listed;

	g_hash_table_iter_init(&each, annotation->by_function);
	while (g_hash_table_iter_next(&each, &key, &listed)) {
		const struct function *function = key;

		if (largest_share(annotation, listed) >= least_percent &&
		    unskew_function_starting_at(function->binary, function->start) == function)
			list_code(listed, function);
	}
	g_hash_table_remove_all(annotation->by_function);
	annotation->captures++;
}

static int by_share(const void *left, const void *right, void *annotation)
{
	return COMPARE(largest_share(annotation, *(void *const *)right),
		       largest_share(annotation, *(void *const *)left));
}

GPtrArray *unskew_annotation_find(const struct annotation *annotation, const char *label)
{
	GPtrArray *found = g_ptr_array_new();

	for (guint i = 0; i < annotation->functions->len; i++) {
		struct annotated_function *function = annotation->functions->pdata[i];

		if (!label || !strcmp(function->label, label))
			g_ptr_array_add(found, function);
	}
	g_ptr_array_sort_with_data(found, by_share, (void *)annotation);
	return found;
}

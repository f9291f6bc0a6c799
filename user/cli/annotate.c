// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "base/sums.h"
#include "cli/decoding.h"
#include "report/annotation.h"
#include "report/json.h"
#include "report/near_names.h"

/*
 * Without a symbol, the hottest function is known only when all captures are closed. So the code of
 * each function with this share is read before that.
 */
#define HOT_PERCENT 0.1

struct annotate {
	struct decoding decoding;
	struct annotation annotation;
	bool json;
};

static bool take(struct annotate *annotate, const char *path, GError **error)
{
	g_autoptr(decoder_t) decoder =
		unskew_decoder_open(path, &annotate->decoding.options, error);
	struct annotation *annotation = &annotate->annotation;
	u32 first = annotation->columns->len;

	if (!decoder)
		return false;
	while (unskew_decoder_next(decoder, error))
		unskew_annotation_add(annotation, decoder,
				      unskew_annotation_column_for(annotation, first, path,
								   decoder));
	unskew_annotation_end_capture(annotation, annotation->symbol ? 0 : HOT_PERCENT);
	if (!decoder->number && !*error)
		unskew_reader_warn(decoder->reader, "%s has no samples, and so no column", path);
	unskew_decoding_finish(&annotate->decoding, decoder);
	return !*error;
}

static int by_samples(const void *a, const void *b, void *counts)
{
	const char *first = *(char *const *)a, *second = *(char *const *)b;

	return COMPARE(sums_get(counts, second), sums_get(counts, first)) ?: strcmp(first, second);
}

static bool fail_unsampled(const struct annotation *annotation, GError **error)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	GHashTableIter each;
	void *label;

	if (!annotation->symbol ||
	    g_hash_table_contains(annotation->other_labels, annotation->symbol))
		return unskew_fail(
			error,
			"no sample is in a function whose bounds are known; 'unskew report' shows where they are, and which binaries are missing");
	g_hash_table_iter_init(&each, annotation->other_labels);
	while (g_hash_table_iter_next(&each, &label, NULL))
		g_ptr_array_add(labels, label);
	g_ptr_array_sort_with_data(labels, by_samples, annotation->other_labels);
	return unskew_fail_with_near_names("no sample was taken in", annotation->symbol, labels,
					   error);
}

static void append_json(GString *out, const struct annotate *annotate, const GPtrArray *functions)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "filter", annotate->decoding.options.filter.description);
	unskew_annotation_json(out, &annotate->annotation, functions);
	append_literal(out, "}\n");
}

static void append_text_of(GString *out, const struct annotate *annotate,
			   const GPtrArray *functions)
{
	const struct decoder_options *options = &annotate->decoding.options;

	if (options->filter.description) {
		append_literal(out, "# Only the samples of ");
		unskew_text_append(out, options->filter.description, "");
		append_literal(out, "\n");
	}
	for (guint i = 0; i < functions->len; i++) {
		append_text(out, i ? "\n" : "");
		unskew_annotation_text(out, &annotate->annotation, functions->pdata[i],
				       options->paths.symfs);
	}
}

static bool run(struct annotate *annotate, GError **error)
{
	const struct annotation *annotation = &annotate->annotation;
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GPtrArray) functions = NULL;

	for (char **path = unskew_decoding_inputs(&annotate->decoding); *path; path++)
		if (!take(annotate, *path, error))
			return false;
	functions = unskew_annotation_find(annotation, NULL);
	if (!functions->len)
		return fail_unsampled(annotation, error);
	if (!annotation->symbol)
		g_ptr_array_set_size(functions, 1);
	(annotate->json ? append_json : append_text_of)(out, annotate, functions);
	unskew_print(out);
	return true;
}

static bool read_symbol(const struct command_line *line, char **symbol, GError **error)
{
	for (char **word = line->command; word && *word; word++)
		g_ptr_array_add(line->words, *word);
	if (line->words->len + !!*symbol > 1)
		return unskew_misuse(
			error,
			"annotate takes one function; quote a name that has spaces, and give each capture an -i of its own");
	*symbol = *symbol ?: line->words->pdata[0];
	return true;
}

int unskew_cmd_annotate(int argc, char **argv)
{
	struct annotate annotate = { .decoding = { .takes_several = true,
						   .options.wants_lines = true } };
	char *symbol = NULL;
	const struct cli_option options[] = {
		{ 0, "json", NULL, "print one JSON object", .set = &annotate.json },
		/* perf's habits. */
		{ 's', "symbol", "SYMBOL", .text = &symbol },
		{ .name = "stdio" },
		{ .letter = 'n', .name = "show-nr-samples" },
		{ .letter = 'l', .name = "print-line" },
		{},
	};
	g_auto(command_line_t) line = {
		.arguments = "[OPTIONS] [SYMBOL]",
		.summary =
			"Shows a function's instructions with their cost and source lines; by default the hottest.\n"
			"Each capture and event has a column, so -i may be repeated.",
		.examples = "  unskew annotate\n"
			    "  unskew annotate -i old.usk -i new.usk --json\n",
	};
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (unskew_decoding_parse(&annotate.decoding, &line, argc, argv, &error) &&
	    read_symbol(&line, &symbol, &error)) {
		unskew_annotation_init(&annotate.annotation, symbol);
		run(&annotate, &error);
		unskew_annotation_clear(&annotate.annotation);
	}
	return unskew_exit_with(error);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "base/parse.h"
#include "check/explain.h"
#include "cli/decoding.h"
#include "report/print.h"

/* The page cache takes writes of this size in two thirds of the time that 64 KiB ones need. */
#define PRINT_BATCH (256U << 10)

struct script {
	bool json;
	bool raw;
	bool explain;
	bool nanoseconds;
	u64 sample; /* 0 for all */
};

static void append_sample(GString *out, struct printer *printer, const struct script *script,
			  struct decoder *decoder)
{
	if (script->explain)
		unskew_explain(out, decoder);
	else if (script->raw)
		unskew_json_raw_sample(out, printer, decoder);
	else if (script->json)
		unskew_json_sample(out, printer, decoder);
	else
		unskew_text_sample(out, printer, decoder, script->nanoseconds);
}

static void print_all(const struct script *script, struct decoder *decoder, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(printer_t) printer = unskew_printer_new();

	while (unskew_decoder_next(decoder, error)) {
		append_sample(out, &printer, script, decoder);
		if (out->len >= PRINT_BATCH)
			unskew_print(out);
	}
	unskew_print(out);
}

static void print_one(const struct script *script, struct decoder *decoder, GError **error)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(printer_t) printer = unskew_printer_new();

	do
		decoder->evidence.notes = decoder->number + 1 == script->sample ? notes : NULL;
	while (unskew_decoder_next(decoder, error) && decoder->number < script->sample);
	if (decoder->number == script->sample)
		append_sample(out, &printer, script, decoder);
	else if (!*error)
		unskew_fail(error,
			    "the capture has %" PRIu64
			    " samples; give --sample a number up to that",
			    decoder->number);
	decoder->evidence.notes = NULL;
	unskew_print(out);
}

static bool options_agree(struct script *script, const char *sample,
			  const struct decoder_options *options, GError **error)
{
	if (script->raw && !script->json)
		return unskew_misuse(error, "--raw adds to the JSON; add --json");
	if (script->explain && !sample)
		return unskew_misuse(error, "--explain is for one sample; add --sample N");
	if (script->explain && (script->json || options->method != METHOD_BEST))
		return unskew_misuse(
			error, "--explain shows every view, as text; drop --json and --stacks");
	if (sample && options->filter.description)
		return unskew_misuse(error, "--sample names one sample; drop it, or %s",
				     options->filter.description);
	return !sample ||
	       unskew_parse_number("--sample", sample, 1, INT64_MAX, &script->sample, error);
}

int unskew_cmd_script(int argc, char **argv)
{
	struct decoding decoding = { 0 };
	struct script script = { 0 };
	char *sample = NULL;
	const struct cli_option options[] = {
		{ 0, "json", NULL, "one JSON object for each sample", .set = &script.json },
		{ 0, "raw", NULL, "add the stack bytes, the LBR and the mappings to the JSON",
		  .set = &script.raw },
		{ 0, "sample", "N", "only this one, counting from 1", .text = &sample },
		{ 0, "explain", NULL,
		  "show its witnesses side by side, and how the verdict was reached",
		  .set = &script.explain },
		{ 0, "ns", NULL, "print times to the nanosecond", .set = &script.nanoseconds },
		{},
	};
	g_auto(command_line_t) line = {
		.summary = "Prints each sample with its stack, and how well that is known.",
		.examples = "  unskew script\n"
			    "  unskew script -i perf.data --inline\n"
			    "  unskew script --json --stacks naive\n"
			    "  unskew script --verdict exact --time 0%-10%\n"
			    "  unskew script --sample 42 --explain\n",
	};
	struct decoder *decoder = NULL;
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (!unskew_decoding_parse(&decoding, &line, argc, argv, &error) ||
	    !options_agree(&script, sample, &decoding.options, &error))
		return unskew_exit_with(error);
	/* On a terminal the samples themselves show the progress. */
	if (isatty(STDOUT_FILENO) && !script.sample)
		decoding.options.progress = NULL;
	decoder = unskew_decoding_open(&decoding, NULL, &error);
	if (!decoder)
		return unskew_exit_with(error);
	(script.sample ? print_one : print_all)(&script, decoder, &error);
	unskew_decoding_finish(&decoding, decoder);
	return unskew_exit_with(error);
}

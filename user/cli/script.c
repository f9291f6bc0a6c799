// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "cli/decoding.h"
#include "output/script.h"

#define OUTPUT_BATCH (64U << 10)

int unskew_cmd_script(int argc, char **argv)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(decoding_t) decoding = { 0 };
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;
	gboolean json = FALSE;
	const GOptionEntry options[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "One JSON object for each sample", NULL },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.summary = "Prints each sample with its stack, and how well that is known.",
		.examples = "Examples:\n"
			    "  unskew script\n"
			    "  unskew script -i perf.data --inline\n"
			    "  unskew script --json --stacks naive\n",
		.options = options,
	};

	if (!unskew_decoding_parse(&decoding, &usage, &argc, &argv, &error))
		return unskew_exit_with(error);
	/* On a terminal the samples themselves show the progress. */
	if (isatty(STDOUT_FILENO))
		decoding.options.progress = NULL;
	decoder = unskew_decoder_open(decoding.input, &decoding.options, &error);
	if (!decoder)
		return unskew_exit_with(error);
	while (unskew_decoder_next(decoder, &error)) {
		if (json)
			unskew_json_sample(out, decoder);
		else
			unskew_text_sample(out, decoder);
		if (out->len >= OUTPUT_BATCH && !unskew_print(out))
			break;
	}
	unskew_print(out);
	unskew_decoding_finish(&decoding, decoder);
	return error ? unskew_exit_with(error) : EXIT_DONE;
}

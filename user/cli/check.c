// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/check_truth.h"

int unskew_cmd_check(int argc, char **argv)
{
	g_auto(decoding_t) decoding = { 0 };
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;
	struct truth_options truth = { 0 };
	const GOptionEntry options[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &truth.json, "Print one JSON object", NULL },
		{ "truth", 0, 0, G_OPTION_ARG_FILENAME, &truth.truth,
		  "Score each method against these known stacks", "FILE" },
		{ "perf-script", 0, 0, G_OPTION_ARG_FILENAME, &truth.perf_script,
		  "Score this output of 'perf script -F tid,time,ip --ns --no-inline' too",
		  "FILE" },
		{ "verbose", 'v', 0, G_OPTION_ARG_NONE, &truth.verbose,
		  "Show each sample that is not right", NULL },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.summary = "Scores stacks against the truth.",
		.examples = "Examples:\n"
			    "  unskew check --truth truth.jsonl\n",
		.options = options,
	};
	int status;

	if (unskew_decoding_parse(&decoding, &usage, &argc, &argv, &error) &&
	    (truth.truth || unskew_misuse(&error, "name the truth with --truth FILE")))
		decoder = unskew_decoder_open(decoding.input, &decoding.options, &error);
	status = decoder ? unskew_check_truth(&decoding, decoder, &truth) : unskew_exit_with(error);
	g_free(truth.truth);
	g_free(truth.perf_script);
	return status;
}

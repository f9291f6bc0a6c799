// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/check_findings.h"
#include "cli/check_truth.h"

static bool options_agree(const struct decoding *decoding, const struct truth_options *truth,
			  const struct findings_options *check, GError **error)
{
	if (check->json && check->ktap)
		return unskew_misuse(error, "--json and --ktap are two formats; give one of them");
	if (truth->truth && (check->baseline || check->theirs || check->functions || check->ktap))
		return unskew_misuse(
			error,
			"--truth gives scores, not findings; drop it, or --baseline, --theirs, --function and --ktap");
	if (truth->perf_script && !truth->truth)
		return unskew_misuse(error,
				     "--perf-script is scored against a truth; add --truth FILE");
	if (!truth->truth && decoding->options.method != METHOD_BEST)
		return unskew_misuse(error, "check uses every witness; drop --stacks");
	return true;
}

int unskew_cmd_check(int argc, char **argv)
{
	g_auto(decoding_t) decoding = { 0 };
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;
	struct findings_options check = { 0 };
	struct truth_options truth = { 0 };
	const GOptionEntry options[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &check.json, "Print one JSON object", NULL },
		{ "ktap", 0, 0, G_OPTION_ARG_NONE, &check.ktap, "Print KTAP", NULL },
		{ "baseline", 0, 0, G_OPTION_ARG_FILENAME, &check.baseline,
		  "Fail only on what is new since this output of --json", "FILE" },
		{ "theirs", 0, 0, G_OPTION_ARG_FILENAME, &check.theirs,
		  "Check another unwinder's stacks, given as JSON Lines", "FILE" },
		{ "function", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &check.functions,
		  "Show which of its instructions were checked; may be repeated", "NAME" },
		{ "truth", 0, 0, G_OPTION_ARG_FILENAME, &truth.truth,
		  "Score each method against these known stacks", "FILE" },
		{ "perf-script", 0, 0, G_OPTION_ARG_FILENAME, &truth.perf_script,
		  "Score this output of 'perf script -F tid,time,ip --ns --no-inline' too",
		  "FILE" },
		{ "verbose", 'v', 0, G_OPTION_ARG_NONE, &check.verbose,
		  "Show every finding and function; with --truth, each sample that is not right",
		  NULL },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.summary =
			"Finds the instructions at which unwinding goes wrong, and exits 3 if there are any.",
		.examples = "Examples:\n"
			    "  unskew check\n"
			    "  unskew check -i old.usk --json > old.json\n"
			    "  unskew check -i new.usk --baseline old.json\n"
			    "  unskew check --truth truth.jsonl\n",
		.options = options,
	};
	int status;

	if (unskew_decoding_parse(&decoding, &usage, &argc, &argv, &error) &&
	    options_agree(&decoding, &truth, &check, &error))
		decoder = unskew_decoder_open(decoding.input, &decoding.options, &error);
	truth.json = check.json;
	truth.verbose = check.verbose;
	if (!decoder)
		status = unskew_exit_with(error);
	else if (truth.truth)
		status = unskew_check_truth(&decoding, decoder, &truth);
	else
		status = unskew_check_findings(&decoding, decoder, &check);
	g_free(truth.truth);
	g_free(truth.perf_script);
	g_free(check.baseline);
	g_free(check.theirs);
	g_strfreev(check.functions);
	return status;
}

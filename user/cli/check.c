// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/check.h"

static bool options_agree(const struct check *check, GError **error)
{
	if (check->json && check->ktap)
		return unskew_misuse(error, "--json and --ktap are two formats; give one of them");
	if (check->binaries)
		return true;
	if (check->truth && (check->baseline || check->theirs || check->functions || check->ktap ||
			     check->by_design))
		return unskew_misuse(
			error,
			"--truth gives scores, not findings; drop it, or --baseline, --theirs, --function, --known and --ktap");
	if (check->perf_script && !check->truth)
		return unskew_misuse(error,
				     "--perf-script is scored against a truth; add --truth FILE");
	if (!check->truth && check->decoding.options.method != METHOD_BEST)
		return unskew_misuse(error, "check uses every witness; drop --stacks");
	return true;
}

int unskew_cmd_check(int argc, char **argv)
{
	struct check check = { 0 };
	const struct cli_option options[] = {
		{ 0, "binary", "FILE...",
		  "check every instruction of these programs or libraries, with no capture",
		  .texts = &check.binaries, .many = true },
		{ 0, "known", NULL, "also show the findings that are by design, which fail no run",
		  .set = &check.by_design },
		{ 0, "json", NULL, "print one JSON object", .set = &check.json },
		{ 0, "ktap", NULL, "print KTAP", .set = &check.ktap },
		{ 0, "baseline", "FILE", "fail only on what is new since this output of --json",
		  .text = &check.baseline, .once = true },
		{ 0, "theirs", "FILE", "check another unwinder's stacks, given as JSON Lines",
		  .text = &check.theirs, .once = true },
		{ 0, "function", "NAME",
		  "show which of its instructions were checked; may be repeated",
		  .texts = &check.functions },
		{ 0, "truth", "FILE", "score each method against these known stacks",
		  .text = &check.truth, .once = true },
		{ 0, "perf-script", "FILE",
		  "score this output of 'perf script -F tid,time,ip --ns --no-inline' too",
		  .text = &check.perf_script, .once = true },
		{ 'v', "verbose", NULL, "show every finding and function; with --truth, each miss",
		  .set = &check.verbose },
		{},
	};
	g_auto(command_line_t) line = {
		.summary =
			"Finds the instructions at which unwinding goes wrong, and exits 3 if there are any.",
		.examples = "  unskew check\n"
			    "  unskew check -i old.usk --json > old.json\n"
			    "  unskew check -i new.usk --baseline old.json\n"
			    "  unskew check --binary /bin/true --known\n"
			    "  unskew check --truth truth.jsonl\n",
	};
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (!unskew_decoding_parse(&check.decoding, &line, argc, argv, &error) ||
	    !options_agree(&check, &error))
		return unskew_exit_with(error);
	if (check.binaries)
		return unskew_check_binaries(&check, &line);
	decoder = unskew_decoding_open(&check.decoding, NULL, &error);
	if (!decoder)
		return unskew_exit_with(error);
	return (check.truth ? unskew_check_truth : unskew_check_findings)(&check, decoder);
}

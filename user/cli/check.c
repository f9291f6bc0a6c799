// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "check/early_ends.h"
#include "cli/check.h"
#include "decode/label.h"

static guint count(char **names)
{
	return names ? g_strv_length(names) : 0;
}

static bool are_distinct(char **names, GError **error)
{
	for (char **name = names; name && *name; name++)
		if (g_strv_contains((const char *const *)name + 1, *name))
			return unskew_misuse(error, "%s is given twice; give it once", *name);
	return true;
}

static bool scoring_agrees(const struct check *check, GError **error)
{
	guint captures = count(check->decoding.inputs);

	if (check->baseline || check->functions || check->ktap || check->by_design)
		return unskew_misuse(
			error,
			"--truth gives scores, not findings; drop it, or --baseline, --function, --known and --ktap");
	if (check->trace_truths && !check->decoding.options.trace.period)
		return unskew_misuse(
			error, "--trace-truth scores synthesized samples; add --itrace=i1000");
	if (check->theirs && !check->truths)
		return unskew_misuse(error, "--theirs is scored against --truth FILE; add that");
	if ((count(check->truths) > 1 && count(check->truths) != captures) ||
	    (count(check->trace_truths) > 1 && count(check->trace_truths) != captures))
		return unskew_misuse(
			error,
			"the truths do not pair with the captures; give one for all, or one for each in the same order");
	return are_distinct(check->decoding.inputs, error) && are_distinct(check->theirs, error);
}

static bool options_agree(const struct check *check, GError **error)
{
	if (check->json && check->ktap)
		return unskew_misuse(error, "--json and --ktap are two formats; give one of them");
	if (check->allow_unsampled && !check->baseline)
		return unskew_misuse(error,
				     "--allow-unsampled needs a baseline; add --baseline FILE");
	if (check->binaries)
		return true;
	if (check->only && (check->truths || check->trace_truths || check->theirs))
		return unskew_misuse(
			error, "--truth and --theirs grade whole stacks; drop them, or --only");
	if (check->perf_script && !check->truths)
		return unskew_misuse(error,
				     "--perf-script is scored against a truth; add --truth FILE");
	if (check->truths || check->trace_truths)
		return scoring_agrees(check, error);
	if (count(check->decoding.inputs) > 1 || count(check->theirs) > 1)
		return unskew_misuse(error,
				     "--%s is given twice; give one at a time, or add --truth",
				     count(check->theirs) > 1 ? "theirs" : "input");
	if (check->decoding.options.method != METHOD_BEST)
		return unskew_misuse(error, "check uses every witness; drop --stacks");
	return true;
}

static bool read_sides(struct check *check, GError **error)
{
	u32 side = 0;

	if (!unskew_parse_choice("--only", check->only, unskew_side_names, NR_SIDES, &side, error))
		return false;
	check->sides = check->only ? BIT(side) : ALL_SIDES;
	return true;
}

/* As everywhere else, a function may be given by its mangled name. */
static void read_functions(char **names)
{
	for (; names && *names; names++)
		*names = (char *)unskew_label_typed(*names);
}

int unskew_cmd_check(int argc, char **argv)
{
	struct check check = { .decoding.takes_several = true };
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
		{ 0, "allow-unsampled", NULL,
		  "report, but do not fail on, a new finding where the baseline has no sample",
		  .set = &check.allow_unsampled },
		{ 0, "only", "kernel|user", "check only the frames in that code",
		  .text = &check.only, .once = true },
		{ 0, "theirs", "FILE", "check another unwinder's stacks, given as JSON Lines",
		  .texts = &check.theirs },
		{ 0, "function", "NAME",
		  "show which of its instructions were checked; may be repeated",
		  .texts = &check.functions },
		{ 0, "truth", "FILE",
		  "score each method against these known stacks; -i and --theirs may then be repeated",
		  .texts = &check.truths },
		{ 0, "trace-truth", "FILE",
		  "score the samples of --itrace against these known callers",
		  .texts = &check.trace_truths },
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
	struct decoder *decoder = NULL;
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (!unskew_decoding_parse(&check.decoding, &line, argc, argv, &error) ||
	    !read_sides(&check, &error) || !options_agree(&check, &error))
		return unskew_exit_with(error);
	read_functions(check.functions);
	if (check.binaries)
		return unskew_check_binaries(&check, &line);
	if (check.truths || check.trace_truths)
		return unskew_check_truth(&check);
	decoder = unskew_decoding_open(&check.decoding, NULL, &error);
	if (!decoder)
		return unskew_exit_with(error);
	return unskew_check_findings(&check, decoder);
}

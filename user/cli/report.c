// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "cli/decoding.h"
#include "report/flame.h"
#include "report/summary.h"

#define GRAPH_LIMIT 0.5 /* percent, as in perf */

static void write_page(const char *path, struct decoder *decoder, GError **error)
{
	FILE *file = unskew_result_open(path, error);

	if (!file)
		return;
	unskew_flame_write(file, decoder, error);
	unskew_result_close(file, path, error);
}

static void print_table(const struct decoding *decoding, struct decoder *decoder,
			const struct report_options *options, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	struct summary summary;
	bool complete;

	unskew_summary_init(&summary, options);
	while (unskew_decoder_next(decoder, error))
		unskew_summary_add(&summary, decoder);
	complete = unskew_summary_text(out, &summary, decoder, *error ? NULL : error);
	/* The warnings come first, and would scroll away unless they were paged too. */
	if (complete)
		unskew_pager_start();
	unskew_decoding_finish(decoding, decoder);
	if (complete)
		unskew_print(out);
	unskew_summary_clear(&summary);
}

/* As they were typed. */
struct report_words {
	char *html;
	char *limit;
	char *percentage;
	char *callers;
	char *callees;
	char **keys;
	char **graphs;
};

/*
 * perf's -g takes words and a threshold in any order. Its order "callee" starts at the callee, and
 * so shows callers. The first three choices are in the order of enum call_graphs, and the others
 * change nothing.
 */
static bool read_graphs(const char *text, struct report_options *report, GError **error)
{
	static const char *const choices[] = { "none",	"callee",   "caller",
					       "graph", "function", "percent" };
	g_auto(GStrv) words = g_strsplit(text, ",", -1);

	report->graphs = GRAPHS_OF_CALLERS;
	for (char **word = words; *word; word++) {
		u32 choice = ARRAY_SIZE(choices);

		if (strspn(g_strstrip(*word), "0123456789.") ?
			    !unskew_parse_percent("-g", *word, &report->graph_limit, error) :
			    !unskew_parse_choice("-g", *word, choices, ARRAY_SIZE(choices), &choice,
						 error))
			return false;
		if (choice <= GRAPHS_OF_CALLEES)
			report->graphs = choice;
	}
	return true;
}

static bool read_words(const struct report_words *words, struct report_options *report,
		       GError **error)
{
	static const char *const percentages[] = { "absolute", "relative" };
	u32 relative = 0;

	for (char **keys = words->keys; keys && *keys; keys++)
		if (!unskew_sort_keys_parse(&report->keys, *keys, error))
			return false;
	for (char **graphs = words->graphs; graphs && *graphs; graphs++)
		if (!read_graphs(*graphs, report, error))
			return false;
	if (!unskew_parse_choice("--percentage", words->percentage, percentages,
				 ARRAY_SIZE(percentages), &relative, error))
		return false;
	report->relative = relative;
	report->callers = words->callers ? unskew_label_typed(words->callers) : NULL;
	report->callees = words->callees ? unskew_label_typed(words->callees) : NULL;
	report->has_limit = words->limit;
	return !words->limit ||
	       unskew_parse_percent("--percent-limit", words->limit, &report->percent_limit, error);
}

static bool options_agree(const struct report_words *words, const struct report_options *report,
			  GError **error)
{
	bool trees = report->callers || report->callees;

	if (words->html &&
	    (words->limit || words->percentage || report->by_inclusive || words->keys || trees))
		return unskew_misuse(
			error,
			"--children, --sort, --callers, --callees and the percentages are for the table; drop them, or --html");
	if (trees && words->keys)
		return unskew_misuse(
			error,
			"--callers and --callees are by function; drop --sort, and choose samples with a filter such as --tid");
	return true;
}

int unskew_cmd_report(int argc, char **argv)
{
	struct report_options report = { .graph_limit = GRAPH_LIMIT };
	struct report_words words = { 0 };
	struct decoding decoding = { 0 };
	const struct cli_option options[] = {
		{ 0, "html", "FILE", "write a flame graph instead", .text = &words.html },
		{ 0, "callers", "SYMBOL", "show who calls this function", .text = &words.callers,
		  .once = true },
		{ 0, "callees", "SYMBOL", "show what it calls", .text = &words.callees,
		  .once = true },
		{ 's', "sort", "KEYS",
		  "sum by comm, pid, tid, dso, symbol, srcline, verdict, end, cpu, mem or addr",
		  .texts = &words.keys },
		{ 0, "children", NULL, "sort by inclusive cost", .set = &report.by_inclusive },
		{ 0, "no-children", NULL, "sort by self cost (the default)",
		  .unset = &report.by_inclusive },
		{ 'g', "call-graph", "HOW", "show each row's callers; with 'caller', its callees",
		  .texts = &words.graphs, .bare = "graph", .many = true },
		{ 0, "percent-limit", "PERCENT", "leave out what is below this share",
		  .text = &words.limit },
		{ 0, "percentage", "HOW",
		  "with a filter: absolute (the default), or relative to what it keeps",
		  .text = &words.percentage },
		/* perf's habits. The output is always text, and always has the number of samples. */
		{ .name = "stdio" },
		{ .letter = 'n', .name = "show-nr-samples" },
		{ 'b', "branch-stack",
		  .refusal =
			  "there is no table of branches; 'unskew script --json --raw' has each sample's" },
		{},
	};
	g_auto(command_line_t) line = {
		.summary = "Sums the samples by function, weighted by their periods.",
		.examples = "  unskew report\n"
			    "  unskew report --callers _start\n"
			    "  unskew report --sort tid,symbol --verdict exact\n"
			    "  unskew report --html flames.html\n"
			    "  unskew report -i perf.data --children --percent-limit 1\n",
	};
	struct decoder *decoder = NULL;
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (unskew_decoding_parse(&decoding, &line, argc, argv, &error) &&
	    read_words(&words, &report, &error) && options_agree(&words, &report, &error))
		decoder = unskew_decoding_open(&decoding, words.html, &error);
	decoding.options.wants_lines |= sort_keys_have(&report.keys, KEY_SRCLINE);
	if (decoder && words.html) {
		write_page(words.html, decoder, &error);
		unskew_decoding_finish(&decoding, decoder);
	} else if (decoder) {
		print_table(&decoding, decoder, &report, &error);
	}
	return unskew_exit_with(error);
}

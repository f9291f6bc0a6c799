// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "cli/compare_record.h"
#include "cli/decoding.h"
#include "cli/record_options.h"
#include "compare/comparison_formats.h"
#include "report/page.h"

#define DEFAULT_REPEATS 5
#define MAX_PRECISE 3
#define MAX_REPEATS 1000

struct compare {
	struct decoding decoding;
	struct recording recording;
	struct comparison comparison;
	GHashTable *warned;
	bool records;
	bool json;
	char *html;
	char *repeats;
	char *levels;
	char *keep;
};

/* A warning that every run would repeat is given once. */
static void warn(struct compare *compare, const struct decoder *decoder, const char *path)
{
	g_autoptr(GPtrArray) warnings = unskew_decoder_warnings(decoder);

	if (!decoder->number)
		g_ptr_array_add(warnings, g_strdup("it has no samples; use a shorter period (-c)"));
	for (guint i = 0; i < warnings->len; i++) {
		char *line;

		if (!g_hash_table_add(compare->warned, g_strdup(warnings->pdata[i])))
			continue;
		line = g_strdup_printf("%s: %s", path, (char *)warnings->pdata[i]);
		g_ptr_array_add(compare->comparison.warnings, line);
		if (compare->decoding.quiet)
			continue;
		/* A command that is still to be recorded must keep the terminal. */
		if (!compare->records)
			unskew_pager_start();
		unskew_say("warning: %s", line);
	}
}

static bool take(const char *path, u32 set, void *data, GError **error)
{
	struct compare *compare = data;
	g_autoptr(decoder_t) decoder = unskew_decoder_open(path, &compare->decoding.options, error);

	if (!decoder || !unskew_result_spares(compare->html, decoder->reader->fd, error) ||
	    !unskew_comparison_add(&compare->comparison, decoder, set, error))
		return false;
	warn(compare, decoder, path);
	return true;
}

static bool take_files(struct compare *compare, char **words, GError **error)
{
	u32 set = 0;

	if (!*words)
		return take(unskew_decoding_input(&compare->decoding), 0, compare, error);
	for (char **word = words; *word; word++) {
		if (g_ascii_strcasecmp(*word, "vs") != 0) {
			if (!take(*word, set, compare, error))
				return false;
		} else if (word == words || !word[1] || !g_ascii_strcasecmp(word[1], "vs")) {
			return unskew_misuse(
				error, "'vs' parts two sets of runs; give files on both sides");
		} else {
			set++;
		}
	}
	return true;
}

static bool take_recordings(struct compare *compare, const struct command_line *line, char **argv,
			    GError **error)
{
	g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(u32));
	struct campaign campaign = {
		.options = &compare->recording.options,
		.levels = levels,
		.keep = compare->keep,
		.quiet = compare->decoding.quiet,
		.take = take,
		.data = compare,
	};
	u64 repeats = DEFAULT_REPEATS;

	if (!*line->command)
		return unskew_misuse(error, "there is nothing to run; give a command after --");
	if (!unskew_recording_read(&compare->recording, line, argv, error) ||
	    (compare->repeats &&
	     !unskew_parse_number("--repeat", compare->repeats, 1, MAX_REPEATS, &repeats, error)) ||
	    (compare->levels &&
	     !unskew_parse_numbers("--levels", compare->levels, 0, MAX_PRECISE, levels, error)))
		return false;
	campaign.repeats = repeats;
	return unskew_campaign_run(&campaign, error);
}

static bool show(struct compare *compare, GError **error)
{
	const struct decoder_options *options = &compare->decoding.options;
	struct comparison *comparison = &compare->comparison;
	g_autoptr(GString) out = g_string_new(NULL);
	FILE *page;

	comparison->filter = options->filter.description;
	if (!comparison->levels->len && comparison->filter)
		return unskew_fail(error, "%s keeps no samples to compare; widen it, or drop it",
				   comparison->filter);
	if (!comparison->levels->len)
		return unskew_fail(
			error,
			"there are no samples to compare; record for longer, or with a shorter period (-c)");
	unskew_comparison_finish(comparison);
	if (g_strcmp0(compare->html, "-") != 0) {
		if (compare->json)
			unskew_comparison_json(out, comparison);
		else
			unskew_comparison_text(out, comparison, options->paths.symfs);
		unskew_print(out);
	}
	if (!compare->html)
		return true;
	page = unskew_result_open(compare->html, error);
	if (!page)
		return false;
	unskew_comparison_html(page, comparison);
	return unskew_result_close(page, compare->html, error);
}

/* @for_recording is the name of an option that only a recording takes, or NULL. */
static bool options_agree(const struct compare *compare, const struct command_line *line,
			  const char *for_recording, GError **error)
{
	if (compare->decoding.options.method != METHOD_BEST)
		return unskew_misuse(error, "compare shows every method; drop --stacks");
	if (!!compare->decoding.input + !!line->words->len + !!line->command > 1)
		return unskew_misuse(error,
				     "-i, FILE... and -- CMD exclude each other; give one of them");
	if (for_recording && !line->command)
		return unskew_misuse(error, "--%s is for recording; add -- CMD", for_recording);
	return true;
}

static bool run(struct compare *compare, int argc, char **argv, GError **error)
{
	const struct cli_option campaign[] = {
		{ 'r', "repeat", "N",
		  "runs of CMD at each level (default: " G_STRINGIFY(DEFAULT_REPEATS) ")",
		  .text = &compare->repeats },
		{ 0, "levels", "LIST", "only these precise levels; one given twice makes two sets",
		  .text = &compare->levels },
		{ 0, "keep", "DIR", "keep the captures here", .text = &compare->keep },
		{ 'o', "output", .refusal = "compare makes many captures; use --keep DIR" },
		{},
	};
	const struct cli_option results[] = {
		{ 0, "json", NULL, "print one JSON object", .set = &compare->json },
		{ 0, "html", "FILE", "write a page of plots too", .text = &compare->html },
		{},
	};
	g_auto(command_line_t) line = {
		.arguments = "[OPTIONS] (FILE... [vs FILE...] | -- CMD...)",
		.summary =
			"Shows how precise levels differ: the PMI's distance, broken stacks, shifted cost.",
		.examples = "  unskew compare -c 100003 --html levels.html -- ./program\n"
			    "  unskew compare --json perf.data\n"
			    "  unskew compare old/*.usk vs new/*.usk\n",
	};
	guint nr_for_recording;

	unskew_options_add(&line, campaign);
	unskew_recording_add_options(&compare->recording, &line);
	nr_for_recording = line.options->len;
	unskew_options_add(&line, results);
	if (!unskew_decoding_parse(&compare->decoding, &line, argc, argv, error) ||
	    !options_agree(compare, &line, unskew_options_given(&line, nr_for_recording), error))
		return false;
	compare->decoding.options.progress = NULL;
	compare->records = line.command;
	if (line.command ? take_recordings(compare, &line, argv, error) :
			   take_files(compare, (char **)line.words->pdata, error))
		return show(compare, error);
	return false;
}

int unskew_cmd_compare(int argc, char **argv)
{
	g_autoptr(GHashTable) warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct compare compare = { .warned = warned };
	g_autoptr(GError) error = NULL;

	unskew_comparison_init(&compare.comparison);
	run(&compare, argc, argv, &error);
	unskew_comparison_clear(&compare.comparison);
	unskew_recording_clear(&compare.recording);
	return unskew_exit_with(error);
}

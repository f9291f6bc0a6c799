// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "cli/compare_record.h"
#include "cli/decoding.h"
#include "cli/record_options.h"
#include "output/comparison.h"
#include "output/html.h"
#include "record/parse.h"

#define DEFAULT_REPEATS "5"
#define MAX_REPEATS 1000

struct compare {
	struct decoding decoding;
	struct comparison comparison;
	GHashTable *warned;
	gboolean json;
	char *html;
	char *repeats;
	char *levels;
	char *keep;
};

/* A warning that every run would repeat is given once. */
static void warn(struct compare *compare, const struct decoder *decoder, const char *path)
{
	g_autoptr(GPtrArray) warnings = unskew_decoder_warnings(decoder);

	if (!decoder->totals.samples)
		g_ptr_array_add(warnings, g_strdup("it has no samples; use a shorter period (-c)"));
	for (guint i = 0; i < warnings->len && !compare->decoding.quiet; i++)
		if (g_hash_table_add(compare->warned, g_strdup(warnings->pdata[i])))
			unskew_say("warning: %s: %s", path, (char *)warnings->pdata[i]);
}

static bool is_open_as(const char *path, int fd)
{
	struct stat named, open;

	return !stat(path, &named) && !fstat(fd, &open) && named.st_dev == open.st_dev &&
	       named.st_ino == open.st_ino;
}

static bool take(const char *path, u32 set, void *data, GError **error)
{
	struct compare *compare = data;
	g_autoptr(decoder_t) decoder = unskew_decoder_open(path, &compare->decoding.options, error);

	if (!decoder)
		return false;
	if (compare->html && is_open_as(compare->html, decoder->reader->fd))
		return unskew_misuse(error, "%s is a capture; give --html another file", path);
	if (!unskew_comparison_add(&compare->comparison, decoder, set, error))
		return false;
	warn(compare, decoder, path);
	return true;
}

static bool take_files(struct compare *compare, char **words, GError **error)
{
	u32 set = 0;

	if (compare->repeats || compare->levels || compare->keep)
		return unskew_misuse(error,
				     "--repeat, --levels and --keep are for recording; add -- CMD");
	if (!*words)
		return take(compare->decoding.input, 0, compare, error);
	for (char **word = words; *word; word++) {
		if (strcmp(*word, "vs") != 0) {
			if (!take(*word, set, compare, error))
				return false;
		} else if (word == words || !word[1]) {
			return unskew_misuse(
				error, "'vs' parts two sets of runs; give files on both sides");
		} else {
			set++;
		}
	}
	return true;
}

static bool take_recordings(struct compare *compare, GPtrArray *words, GError **error)
{
	g_autofree char *line = g_strjoinv(" ", (char **)words->pdata + 1);
	g_autofree char *command_line = g_strconcat("unskew compare ", line, NULL);
	struct campaign campaign = { .keep = compare->keep, .take = take, .data = compare };
	struct record_command command;
	u64 repeats = 0;
	bool done;

	done = unskew_record_command_parse(&command, words->len - 1, (char **)words->pdata,
					   error) &&
	       unskew_parse_number("--repeat", compare->repeats ?: DEFAULT_REPEATS, 1, MAX_REPEATS,
				   &repeats, error);
	if (done && !command.options.command)
		done = unskew_misuse(error, "there is nothing to run; give a command after --");
	if (done && strcmp(command.options.path, "unskew.usk") != 0)
		done = unskew_misuse(error, "compare makes many captures; use --keep DIR, not -o");
	if (done)
		campaign.levels = unskew_campaign_levels(compare->levels, error);
	campaign.options = command.options;
	campaign.options.command_line = command_line;
	campaign.repeats = repeats;
	campaign.quiet = compare->decoding.quiet;
	done = campaign.levels && unskew_campaign_run(&campaign, error);
	g_clear_pointer(&campaign.levels, g_array_unref);
	unskew_record_command_clear(&command);
	return done;
}

static bool show(struct compare *compare, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	FILE *page;

	if (!compare->comparison.levels->len)
		return unskew_fail(
			error,
			"there are no samples to compare; record for longer, or with a shorter period (-c)");
	unskew_comparison_finish(&compare->comparison);
	if (g_strcmp0(compare->html, "-") != 0) {
		(compare->json ? unskew_comparison_json :
				 unskew_comparison_text)(out, &compare->comparison);
		unskew_print(out);
	}
	if (!compare->html)
		return true;
	page = unskew_result_open(compare->html, NULL, error);
	if (!page)
		return false;
	unskew_comparison_html(page, &compare->comparison);
	return unskew_result_close(page, compare->html, error);
}

/* How many words, from @word on, are an option of compare's own or of the decoder's. */
static int own_option(const char *word)
{
	static const char *const flags[] = { "--json", "--inline", "--quiet", "-q",
					     "--help", "-h",	   NULL };
	static const char *const valued[] = { "--html",	  "--repeat", "-r",	    "--levels",
					      "--keep",	  "--symfs",  "--binaries", "--kallsyms",
					      "--stacks", NULL };
	g_autofree char *name = g_strndup(word, strcspn(word, "="));

	if (g_strv_contains(valued, name))
		return strchr(word, '=') ? 1 : 2;
	return g_strv_contains(flags, word);
}

/* Moves what belongs to record out of @argv. Returns NULL if there is no command. */
static GPtrArray *split_record_words(int *argc, char **argv)
{
	GPtrArray *words;
	int kept = 1, i = 1;

	if (!g_strv_contains((const char *const *)argv, "--"))
		return NULL;
	words = g_ptr_array_new();
	g_ptr_array_add(words, argv[0]);
	while (i < *argc && strcmp(argv[i], "--") != 0) {
		int count = own_option(argv[i]);

		if (!count)
			g_ptr_array_add(words, argv[i++]);
		while (count-- && i < *argc && strcmp(argv[i], "--") != 0)
			argv[kept++] = argv[i++];
	}
	while (i <= *argc)
		g_ptr_array_add(words, argv[i++]);
	argv[kept] = NULL;
	*argc = kept;
	return words;
}

static bool run(struct compare *compare, int argc, char **argv, GError **error)
{
	g_autoptr(GPtrArray) record_words = split_record_words(&argc, argv);
	const GOptionEntry options[] = {
		{ "json", 0, 0, G_OPTION_ARG_NONE, &compare->json, "Print one JSON object", NULL },
		{ "html", 0, 0, G_OPTION_ARG_FILENAME, &compare->html, "Write a page of plots too",
		  "FILE" },
		{ "repeat", 'r', 0, G_OPTION_ARG_FILENAME, &compare->repeats,
		  "Runs of CMD at each level (" DEFAULT_REPEATS ")", "N" },
		{ "levels", 0, 0, G_OPTION_ARG_FILENAME, &compare->levels,
		  "Only these precise levels; one given twice makes two sets", "LIST" },
		{ "keep", 0, 0, G_OPTION_ARG_FILENAME, &compare->keep, "Keep the captures here",
		  "DIR" },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.arguments = "(FILE... [vs FILE...] | [RECORD OPTIONS] -- CMD...)",
		.summary =
			"Shows how precise levels differ: the PMI's distance, broken stacks, shifted cost.",
		.examples = "Examples:\n"
			    "  unskew compare -c 100003 --html levels.html -- ./program\n"
			    "  unskew compare --json perf.data\n"
			    "  unskew compare old/*.usk vs new/*.usk\n",
		.options = options,
	};

	if (!unskew_decoding_parse(&compare->decoding, &usage, &argc, &argv, error))
		return false;
	if (compare->decoding.options.method != METHOD_BEST)
		return unskew_misuse(error, "compare shows every method; drop --stacks");
	compare->decoding.options.progress = NULL;
	if (record_words ? take_recordings(compare, record_words, error) :
			   take_files(compare, argv + 1, error))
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
	unskew_decoding_clear(&compare.decoding);
	g_free(compare.html);
	g_free(compare.repeats);
	g_free(compare.levels);
	g_free(compare.keep);
	return error ? unskew_exit_with(error) : EXIT_DONE;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/decoding.h"

#define DEFAULT_INPUT "unskew.usk"
#define PROGRESS_PERIOD_US 500000

static bool progress_shown;

static void show_progress(u64 position, u64 size)
{
	static s64 last;
	s64 now = g_get_monotonic_time();

	if (!last)
		last = now;
	if (now - last < PROGRESS_PERIOD_US)
		return;
	last = now;
	progress_shown = true;
	if (size)
		fprintf(stderr, "\runskew: decoding, %" PRIu64 "%%", position * 100 / size);
	else
		fprintf(stderr, "\runskew: decoding, %" PRIu64 " MiB", position >> 20);
}

int unskew_choose(const char *option, const char *word, const char *const *choices, int count,
		  GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);
	g_autofree char *bare = g_strstrip(g_strdup(word ?: ""));

	for (int i = 0; i < count; i++) {
		if (!g_ascii_strcasecmp(bare, choices[i]))
			return i;
		g_string_append_printf(list, "%s%s", i ? ", " : "", choices[i]);
	}
	if (word)
		unskew_misuse(error, "%s cannot be '%s'; choose from %s", option, word, list->str);
	else
		unskew_misuse(error, "%s is needed; choose from %s", option, list->str);
	return -1;
}

/* perf's spelling: i, the period, and i for its unit; then g for callchains, which are always on. */
static bool parse_itrace(const char *text, u64 *period, GError **error)
{
	g_autoptr(GRegex) form = g_regex_new("^\\s*i(\\d{1,15})i?(g\\d*)?\\s*$",
					     G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *digits = NULL;

	if (g_regex_match(form, text, 0, &match)) {
		digits = g_match_info_fetch(match, 1);
		*period = g_ascii_strtoull(digits, NULL, 10);
	}
	return *period ||
	       unskew_misuse(
		       error,
		       "--itrace cannot be '%s'; give i and a number of instructions, as in --itrace=i1000",
		       text);
}

static bool check_path(const char *option, const char *path, GFileTest kind, GError **error)
{
	if (!path || g_file_test(path, kind))
		return true;
	return unskew_misuse(error, "%s %s: there is no such %s; check its name", option, path,
			     kind == G_FILE_TEST_IS_DIR ? "directory" : "file");
}

static bool check_paths(const struct search_paths *paths, GError **error)
{
	for (char **directory = paths->binaries; directory && *directory; directory++)
		if (!check_path("--binaries", *directory, G_FILE_TEST_IS_DIR, error))
			return false;
	return check_path("--symfs", paths->symfs, G_FILE_TEST_IS_DIR, error) &&
	       check_path("--kallsyms", paths->kallsyms, G_FILE_TEST_IS_REGULAR, error);
}

bool unskew_decoding_parse(struct decoding *decoding, const struct usage *usage, int *argc,
			   char ***argv, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(usage->arguments);
	struct decoder_options *options = &decoding->options;
	gboolean inlines = FALSE, quiet = FALSE, no_recovery = FALSE;
	g_autofree char *itrace = NULL;
	g_autofree char *stacks = NULL;
	const GOptionEntry shared[] = {
		{ "input", 'i', 0, G_OPTION_ARG_FILENAME, &decoding->input,
		  "A .usk or perf.data; - for standard input (" DEFAULT_INPUT ")", "FILE" },
		{ "stacks", 0, 0, G_OPTION_ARG_FILENAME, &stacks,
		  "best, or one view: naive, pmi, splice, pebs, fp, lbr, pt, kernel", "METHOD" },
		{ "inline", 0, 0, G_OPTION_ARG_NONE, &inlines,
		  "Add inlined functions and source lines", NULL },
		{ "no-inline", 0, G_OPTION_FLAG_REVERSE | G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE,
		  &inlines, NULL, NULL },
		{ "symfs", 0, 0, G_OPTION_ARG_FILENAME, &options->paths.symfs,
		  "Look for binaries under this root", "DIR" },
		{ "binaries", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->paths.binaries,
		  "Look here too, by build-id or else by name; may be repeated", "DIR" },
		{ "kallsyms", 0, 0, G_OPTION_ARG_FILENAME, &options->paths.kallsyms,
		  "The kernel's symbols, for a perf.data", "FILE" },
		{ "itrace", 0, 0, G_OPTION_ARG_FILENAME, &itrace,
		  "Add a sample every N instructions of the trace", "iN" },
		{ "no-recovery", 0, 0, G_OPTION_ARG_NONE, &no_recovery,
		  "Do not mend the trace's stacks after a gap", NULL },
		{ "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no warnings or progress",
		  NULL },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	int method;

	g_option_context_set_summary(context, usage->summary);
	g_option_context_set_description(context, usage->examples);
	g_option_context_add_main_entries(context, usage->options, NULL);
	g_option_context_add_main_entries(context, shared, NULL);
	if (!g_option_context_parse(context, argc, argv, error)) {
		g_autoptr(GError) cause = g_steal_pointer(error);

		return unskew_misuse(error, "%s; see '%s --help'", cause->message, g_get_prgname());
	}
	if (*argc > 1 && !usage->arguments)
		return unskew_misuse(error, "'%s' is no option; name the capture with -i",
				     (*argv)[1]);
	method =
		unskew_choose("--stacks", stacks ?: "best", unskew_method_names, NR_METHODS, error);
	options->method = method;
	options->inlines = inlines;
	options->trace.no_recovery = no_recovery;
	options->progress = !quiet && isatty(STDERR_FILENO) ? show_progress : NULL;
	decoding->quiet = quiet;
	decoding->input = decoding->input ?: g_strdup(DEFAULT_INPUT);
	return method >= 0 && check_paths(&options->paths, error) &&
	       (!itrace || parse_itrace(itrace, &options->trace.period, error));
}

void unskew_decoding_clear(struct decoding *decoding)
{
	g_free(decoding->input);
	g_free(decoding->options.paths.symfs);
	g_free(decoding->options.paths.kallsyms);
	g_strfreev(decoding->options.paths.binaries);
}

void unskew_decoding_finish(const struct decoding *decoding, const struct decoder *decoder)
{
	g_autoptr(GPtrArray) warnings = unskew_decoder_warnings(decoder);

	fflush(stdout);
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
	for (guint i = 0; i < warnings->len && !decoding->quiet; i++)
		unskew_say("warning: %s", (char *)warnings->pdata[i]);
}

FILE *unskew_result_open(const char *path, const struct decoder *decoder, GError **error)
{
	struct stat input, output;
	FILE *file;

	if (!path || !strcmp(path, "-"))
		return stdout;
	if (decoder && !stat(path, &output) && !fstat(decoder->reader->fd, &input) &&
	    input.st_dev == output.st_dev && input.st_ino == output.st_ino) {
		unskew_misuse(error, "%s is the capture itself; choose another output", path);
		return NULL;
	}
	file = fopen(path, "we");
	if (!file)
		unskew_fail(error, "cannot create %s: %s; choose another output", path,
			    g_strerror(errno));
	return file;
}

bool unskew_result_close(FILE *file, const char *path, GError **error)
{
	bool failed = ferror(file);

	if (file == stdout || !(fclose(file) || failed))
		return true;
	if (!*error)
		unskew_fail(error, "cannot write %s: %s; check the space on its disk", path,
			    g_strerror(errno));
	return false;
}

bool unskew_print(GString *text)
{
	fwrite(text->str, 1, text->len, stdout);
	g_string_truncate(text, 0);
	return !ferror(stdout);
}

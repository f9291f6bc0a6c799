// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "base/parse.h"
#include "cli/decoding.h"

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
	       check_path("--vmlinux", paths->vmlinux, G_FILE_TEST_IS_REGULAR, error) &&
	       check_path("--kallsyms", paths->kallsyms, G_FILE_TEST_IS_REGULAR, error);
}

bool unskew_decoding_parse(struct decoding *decoding, struct command_line *line, int argc,
			   char **argv, GError **error)
{
	struct decoder_options *options = &decoding->options;
	char *itrace = NULL, *stacks = NULL;
	const struct cli_option shared[] = {
		{ 'i', "input", "FILE",
		  "a .usk or perf.data, or - for standard input (default: " DEFAULT_CAPTURE ")",
		  .texts = &decoding->inputs, .once = !decoding->takes_several,
		  .many = decoding->takes_several },
		{ 0, "stacks", "METHOD",
		  "best, or one view: naive, pmi, splice, pebs, fp, lbr, pt, kernel, orc, sframe",
		  .text = &stacks },
		{ 0, "inline", NULL, "add inlined functions and source lines",
		  .set = &options->inlines },
		{ 0, "no-inline", .unset = &options->inlines },
		{ 0, "symfs", "DIR", "look for binaries under this root",
		  .text = &options->paths.symfs },
		{ 0, "binaries", "DIR",
		  "look here too, by build-id or else by name; may be repeated",
		  .texts = &options->paths.binaries },
		{ 0, "kallsyms", "FILE", "the kernel's symbols, for a perf.data",
		  .text = &options->paths.kallsyms },
		{ 0, "vmlinux", "FILE", "the kernel's debug information, for source lines",
		  .text = &options->paths.vmlinux },
		{ 0, "itrace", "iN", "add a sample every N instructions of the trace",
		  .text = &itrace },
		{ 0, "no-recovery", NULL, "do not mend the trace's stacks after a gap",
		  .set = &options->trace.no_recovery },
		{ 'q', "quiet", NULL, "print no warnings or progress", .set = &decoding->quiet },
		{},
	};
	u32 method = METHOD_BEST;

	line->stray_cure = "name the capture with -i";
	unskew_options_add(line, shared);
	if (!unskew_options_parse(line, argc, argv, error) ||
	    !unskew_parse_choice("--stacks", stacks, unskew_method_names, NR_METHODS, &method,
				 error))
		return false;
	decoding->input = decoding->inputs ? *decoding->inputs : NULL;
	options->method = method;
	options->progress = !decoding->quiet && isatty(STDERR_FILENO) ? show_progress : NULL;
	return check_paths(&options->paths, error) &&
	       (!itrace || parse_itrace(itrace, &options->trace.period, error));
}

struct decoder *unskew_decoding_open(const struct decoding *decoding, const char *output,
				     GError **error)
{
	g_autoptr(decoder_t) decoder =
		unskew_decoder_open(decoding->input ?: DEFAULT_CAPTURE, &decoding->options, error);

	if (!decoder || !unskew_result_spares(output, decoder->reader->fd, error))
		return NULL;
	return g_steal_pointer(&decoder);
}

void unskew_decoding_finish(const struct decoding *decoding, const struct decoder *decoder)
{
	g_autoptr(GPtrArray) warnings = unskew_decoder_warnings(decoder);

	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
	for (guint i = 0; i < warnings->len && !decoding->quiet; i++)
		unskew_say("warning: %s", (char *)warnings->pdata[i]);
}

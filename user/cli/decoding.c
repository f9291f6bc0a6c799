// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "base/parse.h"
#include "base/path.h"
#include "cli/decoding.h"

#define PERF_CAPTURE "perf.data"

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

static bool check_path(const char *option, const char *path, bool directory, GError **error)
{
	g_autofree char *problem = path ? unskew_path_problem(path, directory) : NULL;

	return !problem || unskew_misuse(error, "%s %s: %s", option, path, problem);
}

static bool check_paths(const struct search_paths *paths, GError **error)
{
	for (char **directory = paths->binaries; directory && *directory; directory++)
		if (!check_path("--binaries", *directory, true, error))
			return false;
	return check_path("--symfs", paths->symfs, true, error) &&
	       check_path("--vmlinux", paths->vmlinux, false, error) &&
	       check_path("--kallsyms", paths->kallsyms, false, error);
}

static bool read_filters(struct decoder_options *options, struct command_line *line, GError **error)
{
	for (int kind = 0; kind < NR_FILTERS; kind++) {
		char **text = unskew_options_claim(line, unskew_filter_names[kind]);

		for (; text && *text; text++)
			if (!unskew_filter_add(&options->filter, kind, *text, error))
				return false;
	}
	return !options->filter.values[FILTER_VERDICT] || options->method == METHOD_BEST ||
	       unskew_misuse(error, "a single view has no verdict; drop --verdict or --stacks");
}

bool unskew_decoding_parse(struct decoding *decoding, struct command_line *line, int argc,
			   char **argv, GError **error)
{
	struct decoder_options *options = &decoding->options;
	char *itrace = NULL, *stacks = NULL;
	const struct cli_option shared[] = {
		{ 'i', "input", "FILE",
		  "a .usk or perf.data, or - for standard input (default: " DEFAULT_CAPTURE
		  ", or else " PERF_CAPTURE ")",
		  .texts = &decoding->inputs, .once = !decoding->takes_several,
		  .many = decoding->takes_several && !line->arguments },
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
		{ 0, "pid", "PIDS", "only the samples of these processes", .claimed = true },
		{ 0, "tid", "TIDS", "only those of these threads", .claimed = true },
		{ 'c', "comms", "NAMES", "only those of threads with these names",
		  .claimed = true },
		{ 'd', "dsos", "NAMES", "only those taken in these binaries", .claimed = true },
		{ 'S', "symbols", "NAMES", "only those taken in these functions", .claimed = true },
		{ 'C', "cpu", "CPUS", "only those on these CPUs, such as 0,2-3", .claimed = true },
		{ 0, "time", "RANGES", "only those in these seconds or shares: 41.2,41.5 or 0%-10%",
		  .claimed = true },
		{ 0, "verdict", "LIST", "only the stacks that are exact, checked or spliced",
		  .claimed = true },
		/* perf refuses another user's file without this. */
		{ .letter = 'f', .name = "force" },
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
	options->wants_lines |= options->inlines;
	options->progress = !decoding->quiet && isatty(STDERR_FILENO) ? unskew_progress_show : NULL;
	return check_paths(&options->paths, error) && read_filters(options, line, error) &&
	       (!itrace || parse_itrace(itrace, &options->trace.period, error));
}

const char *unskew_decoding_input(const struct decoding *decoding)
{
	if (decoding->input)
		return decoding->input;
	if (g_file_test(DEFAULT_CAPTURE, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK) ||
	    !g_file_test(PERF_CAPTURE, G_FILE_TEST_EXISTS))
		return DEFAULT_CAPTURE;
	if (!decoding->quiet)
		unskew_say("reading " PERF_CAPTURE ", as there is no " DEFAULT_CAPTURE " here");
	return PERF_CAPTURE;
}

char **unskew_decoding_inputs(const struct decoding *decoding)
{
	static char *only[2];

	if (decoding->inputs)
		return decoding->inputs;
	only[0] = (char *)unskew_decoding_input(decoding);
	return only;
}

struct decoder *unskew_decoding_open(const struct decoding *decoding, const char *output,
				     GError **error)
{
	static struct decoder *decoder; /* so that a leak checker finds it in use */

	decoder = unskew_decoder_open(unskew_decoding_input(decoding), &decoding->options, error);
	return decoder && unskew_result_spares(output, decoder->reader->fd, error) ? decoder : NULL;
}

void unskew_decoding_finish(const struct decoding *decoding, const struct decoder *decoder)
{
	g_autoptr(GPtrArray) warnings = unskew_decoder_warnings(decoder);

	unskew_progress_end();
	for (guint i = 0; i < warnings->len && !decoding->quiet; i++)
		unskew_say("warning: %s", (char *)warnings->pdata[i]);
}

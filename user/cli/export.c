// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <unistd.h>

#include "base/parse.h"
#include "cli/decoding.h"
#include "export/folded.h"
#include "export/perf_data.h"
#include "export/timeline.h"

enum format {
	FORMAT_FOLDED,
	FORMAT_PERF,
	FORMAT_TIMELINE,
	NR_FORMATS,
};

struct exporting {
	u32 format;
	char *output;
	bool count_samples;
	struct timeline timeline;
};

static void export_folded(FILE *file, struct decoder *decoder, bool count_samples, GError **error)
{
	struct profile profile;

	unskew_profile_init(&profile);
	while (unskew_decoder_next(decoder, error))
		unskew_profile_add(&profile, decoder);
	unskew_folded_write(file, &profile, count_samples);
	unskew_profile_clear(&profile);
}

static bool can_hold_perf_data(int fd, GError **error)
{
	if (isatty(fd) || lseek(fd, 0, SEEK_CUR) || (fcntl(fd, F_GETFL) & O_APPEND))
		return unskew_misuse(error,
				     "a perf.data needs a file of its own; name one with -o");
	return true;
}

static void write_all(struct exporting *export, const struct decoding *decoding,
		      struct decoder *decoder, GError **error)
{
	FILE *file = unskew_result_open(export->output, error);

	if (!file)
		return;
	if (export->format == FORMAT_FOLDED)
		export_folded(file, decoder, export->count_samples, error);
	else if (export->format == FORMAT_TIMELINE)
		unskew_timeline_write(&export->timeline, file, decoder, error);
	else if (can_hold_perf_data(fileno(file), error))
		unskew_perf_data_write(file, decoder, error);
	unskew_result_close(file, export->output, error);
	unskew_decoding_finish(decoding, decoder);
}

static bool choose_format(struct exporting *export, const char *to, GError **error)
{
	static const char *const names[NR_FORMATS] = { "folded", "perf", "timeline" };

	if (!to)
		return unskew_misuse(error, "--to is needed; choose from folded, perf, timeline");
	if (!unskew_parse_choice("--to", to, names, NR_FORMATS, &export->format, error))
		return false;
	return !export->count_samples || export->format == FORMAT_FOLDED ||
	       unskew_misuse(error, "--count is for folded stacks; drop it");
}

int unskew_cmd_export(int argc, char **argv)
{
	struct decoding decoding = { 0 };
	struct exporting export = { 0 };
	char *to = NULL;
	const struct cli_option options[] = {
		{ 0, "to", "FORMAT", "folded, perf, or timeline for a trace", .text = &to },
		{ 'o', "output", "FILE", "write here, not to standard output",
		  .text = &export.output },
		{ 0, "count", NULL, "in folded stacks, count samples and not their periods",
		  .set = &export.count_samples },
		{},
	};
	g_auto(command_line_t) line = {
		.summary = "Writes the repaired stacks for other tools.",
		.examples =
			"  unskew export --to folded | flamegraph.pl > flames.svg\n"
			"  unskew export --to perf -o repaired.data && perf report -i repaired.data\n"
			"  unskew export --to timeline -o timeline.json\n",
	};
	struct decoder *decoder = NULL;
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (!unskew_decoding_parse(&decoding, &line, argc, argv, &error) ||
	    !choose_format(&export, to, &error))
		return unskew_exit_with(error);
	if (export.format == FORMAT_TIMELINE)
		decoding.options.trace.listener = unskew_timeline_listener(&export.timeline);
	decoder = unskew_decoding_open(&decoding, export.output, &error);
	if (decoder)
		write_all(&export, &decoding, decoder, &error);
	return unskew_exit_with(error);
}

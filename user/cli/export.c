// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <unistd.h>

#include "cli/decoding.h"
#include "output/folded.h"
#include "output/perf_data.h"
#include "output/timeline.h"

struct exporting {
	struct decoder *decoder;
	FILE *file;
	gboolean count_samples;
	struct timeline *timeline;
};

static void export_folded(const struct exporting *export, GError **error)
{
	struct profile profile;

	unskew_profile_init(&profile);
	while (unskew_decoder_next(export->decoder, error))
		unskew_profile_add(&profile, export->decoder, &export->decoder->stack);
	unskew_folded_write(export->file, &profile, export->count_samples);
	unskew_profile_clear(&profile);
}

static void export_timeline(const struct exporting *export, GError **error)
{
	unskew_timeline_write(export->timeline, export->file, export->decoder, error);
}

static void export_perf(const struct exporting *export, GError **error)
{
	int fd = fileno(export->file);
	u64 cut;

	if (isatty(fd) || lseek(fd, 0, SEEK_CUR) || (fcntl(fd, F_GETFL) & O_APPEND)) {
		unskew_misuse(error, "a perf.data needs a file of its own; name one with -o");
		return;
	}
	cut = unskew_perf_data_write(export->file, export->decoder, error);
	if (cut)
		unskew_say("warning: %" PRIu64
			   " stacks were cut to fit perf's records, at %u frames",
			   cut, MAX_EXPORTED_FRAMES);
}

static const char *const format_names[] = { "folded", "perf", "timeline" };
static void (*const exporters[])(const struct exporting *export,
				 GError **error) = { export_folded, export_perf, export_timeline };

int unskew_cmd_export(int argc, char **argv)
{
	g_auto(decoding_t) decoding = { 0 };
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;
	g_autofree char *output = NULL;
	g_autofree char *to = NULL;
	struct timeline timeline;
	struct exporting export = { .timeline = &timeline };
	const GOptionEntry options[] = {
		{ "to", 0, 0, G_OPTION_ARG_FILENAME, &to, "folded, perf, or timeline for a trace",
		  "FORMAT" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
		  "Write here, not to standard output", "FILE" },
		{ "count", 0, 0, G_OPTION_ARG_NONE, &export.count_samples,
		  "In folded stacks, count samples and not their periods", NULL },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.summary = "Writes the repaired stacks for other tools.",
		.examples =
			"Examples:\n"
			"  unskew export --to folded | flamegraph.pl > flames.svg\n"
			"  unskew export --to perf -o repaired.data && perf report -i repaired.data\n"
			"  unskew export --to timeline -o timeline.json\n",
		.options = options,
	};
	int format = -1;

	if (unskew_decoding_parse(&decoding, &usage, &argc, &argv, &error))
		format = unskew_choose("--to", to, format_names, ARRAY_SIZE(format_names), &error);
	if (format >= 0 && exporters[format] == export_timeline)
		decoding.options.trace.listener = unskew_timeline_listener(&timeline);
	if (format >= 0)
		decoder = unskew_decoder_open(decoding.input, &decoding.options, &error);
	if (decoder)
		export.file = unskew_result_open(output, decoder, &error);
	if (format < 0 || !export.file)
		return unskew_exit_with(error);
	export.decoder = decoder;
	exporters[format](&export, &error);
	unskew_decoding_finish(&decoding, decoder);
	unskew_result_close(export.file, output, &error);
	return error ? unskew_exit_with(error) : EXIT_DONE;
}

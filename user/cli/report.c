// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/parse.h"
#include "cli/decoding.h"
#include "report/flame.h"
#include "report/summary.h"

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
	struct profile profile;

	unskew_profile_init(&profile);
	while (unskew_decoder_next(decoder, error))
		unskew_profile_add(&profile, decoder);
	unskew_decoding_finish(decoding, decoder);
	unskew_report_text(out, decoder, &profile, options);
	unskew_print(out);
	unskew_profile_clear(&profile);
}

static bool options_agree(const char *html, const char *limit, struct report_options *report,
			  GError **error)
{
	if (html && (limit || report->by_inclusive))
		return unskew_misuse(
			error,
			"--children and --percent-limit are for the table; drop them, or --html");
	return !limit ||
	       unskew_parse_percent("--percent-limit", limit, &report->percent_limit, error);
}

int unskew_cmd_report(int argc, char **argv)
{
	struct report_options report = { 0 };
	struct decoding decoding = { 0 };
	char *html = NULL, *limit = NULL;
	const struct cli_option options[] = {
		{ 0, "html", "FILE", "write a flame graph instead", .text = &html },
		{ 0, "children", NULL, "sort by inclusive cost", .set = &report.by_inclusive },
		{ 0, "percent-limit", "PERCENT", "leave out the functions below this share",
		  .text = &limit },
		{},
	};
	g_auto(command_line_t) line = {
		.summary = "Sums the samples by function, weighted by their periods.",
		.examples = "  unskew report\n"
			    "  unskew report --html flames.html\n"
			    "  unskew report -i perf.data --children --percent-limit 1\n",
	};
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;

	unskew_options_add(&line, options);
	if (unskew_decoding_parse(&decoding, &line, argc, argv, &error) &&
	    options_agree(html, limit, &report, &error))
		decoder = unskew_decoding_open(&decoding, html, &error);
	if (decoder && html) {
		write_page(html, decoder, &error);
		unskew_decoding_finish(&decoding, decoder);
	} else if (decoder) {
		print_table(&decoding, decoder, &report, &error);
	}
	return unskew_exit_with(error);
}

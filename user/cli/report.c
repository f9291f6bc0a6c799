// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/decoding.h"
#include "output/html.h"
#include "output/report.h"

static void write_page(const char *path, struct decoder *decoder, GError **error)
{
	FILE *file = unskew_result_open(path, decoder, error);
	struct profile repaired, as_perf;
	struct stack view = { 0 };

	if (!file)
		return;
	unskew_profile_init(&repaired);
	unskew_profile_init(&as_perf);
	while (unskew_decoder_next(decoder, error)) {
		unskew_profile_add(&repaired, decoder, &decoder->stack);
		unskew_profile_add_perf_view(&as_perf, decoder, &view);
	}
	unskew_flame_html(file, decoder, &repaired, &as_perf);
	unskew_result_close(file, path, error);
	unskew_stack_clear(&view);
	unskew_profile_clear(&as_perf);
	unskew_profile_clear(&repaired);
}

int unskew_cmd_report(int argc, char **argv)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(decoding_t) decoding = { 0 };
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;
	struct report_options report = { 0 };
	g_autofree char *html = NULL;
	gboolean children = FALSE;
	const GOptionEntry options[] = {
		{ "html", 0, 0, G_OPTION_ARG_FILENAME, &html, "Write a flame graph instead",
		  "FILE" },
		{ "children", 0, 0, G_OPTION_ARG_NONE, &children, "Sort by inclusive cost", NULL },
		{ "percent-limit", 0, 0, G_OPTION_ARG_DOUBLE, &report.percent_limit,
		  "Leave out the functions below this share", "PERCENT" },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.summary = "Sums the samples by function, weighted by their periods.",
		.examples = "Examples:\n"
			    "  unskew report\n"
			    "  unskew report --html flames.html\n"
			    "  unskew report -i perf.data --children --percent-limit 1\n",
		.options = options,
	};
	struct profile profile;

	if (unskew_decoding_parse(&decoding, &usage, &argc, &argv, &error))
		decoder = unskew_decoder_open(decoding.input, &decoding.options, &error);
	if (!decoder)
		return unskew_exit_with(error);
	if (html) {
		write_page(html, decoder, &error);
		unskew_decoding_finish(&decoding, decoder);
		return error ? unskew_exit_with(error) : EXIT_DONE;
	}
	report.by_inclusive = children;
	unskew_profile_init(&profile);
	while (unskew_decoder_next(decoder, &error))
		unskew_profile_add(&profile, decoder, &decoder->stack);
	unskew_decoding_finish(&decoding, decoder);
	unskew_report_text(out, decoder, &profile, &report);
	unskew_print(out);
	unskew_profile_clear(&profile);
	return error ? unskew_exit_with(error) : EXIT_DONE;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/decoding.h"
#include "output/report.h"

int unskew_cmd_report(int argc, char **argv)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(decoding_t) decoding = { 0 };
	g_autoptr(decoder_t) decoder = NULL;
	g_autoptr(GError) error = NULL;
	struct report_options report = { 0 };
	gboolean children = FALSE;
	const GOptionEntry options[] = {
		{ "children", 0, 0, G_OPTION_ARG_NONE, &children, "Sort by inclusive cost", NULL },
		{ "percent-limit", 0, 0, G_OPTION_ARG_DOUBLE, &report.percent_limit,
		  "Leave out the functions below this share", "PERCENT" },
		{ NULL, 0, 0, 0, NULL, NULL, NULL },
	};
	const struct usage usage = {
		.summary = "Sums the samples by function, weighted by their periods.",
		.examples = "Examples:\n"
			    "  unskew report\n"
			    "  unskew report -i perf.data --children --percent-limit 1\n",
		.options = options,
	};
	struct profile profile;

	if (unskew_decoding_parse(&decoding, &usage, &argc, &argv, &error))
		decoder = unskew_decoder_open(decoding.input, &decoding.options, &error);
	if (!decoder)
		return unskew_exit_with(error);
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

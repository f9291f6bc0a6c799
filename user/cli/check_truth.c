// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/perf_script.h"
#include "check/score_formats.h"
#include "cli/check.h"
#include "report/print.h"

static void show_sample(GString *out, GHashTable *texts, const struct decoder *decoder,
			const struct score *score, enum grade grade)
{
	if (score->wrong_register)
		g_string_append_printf(out, "%s is wrong, and ", score->wrong_register);
	g_string_append_printf(out, "sample %" PRIu64 " is %s:\n", decoder->totals.samples,
			       score->expected.nr ? unskew_grade_names[grade] : "not in the truth");
	unskew_text_sample(out, texts, decoder);
	if (score->expected.nr) {
		g_string_append(out, "the truth:\n");
		unskew_text_stack(out, texts, &score->expected, decoder->options->inlines);
		g_string_append(out, "\n");
	}
	unskew_print(out);
}

static bool is_meaningful(const struct score *score, const struct check *check, GError **error)
{
	if (!score->samples)
		return unskew_fail(error,
				   "the capture has no samples to score; use a shorter period");
	if (score->perf_script && score->unmatched < score->samples && !score->in_perf_script)
		return unskew_fail(
			error,
			"%s has none of this capture's samples; run perf script on the same file",
			check->perf_script);
	return true;
}

int unskew_check_truth(const struct check *check, struct decoder *decoder)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GHashTable) texts = site_texts_new();
	g_autoptr(GError) error = NULL;
	struct score score = { .truth = unskew_truth_read(check->truth, &error) };
	bool promise_broken;

	if (!error && check->perf_script)
		score.perf_script = unskew_perf_script_read(check->perf_script, &error);
	while (!error && unskew_decoder_next(decoder, &error)) {
		enum grade grade = unskew_score_sample(&score, decoder);

		if ((grade != GRADE_RIGHT || score.wrong_register) && check->verbose &&
		    !check->json)
			show_sample(out, texts, decoder, &score, grade);
	}
	unskew_decoding_finish(&check->decoding, decoder);
	if (!error && is_meaningful(&score, check, &error)) {
		(check->json ? unskew_score_json : unskew_score_text)(out, &score,
								      &decoder->reader->info);
		unskew_print(out);
	}
	promise_broken = score.methods[METHOD_BEST].exact_wrong || score.wrong_registers ||
			 score.unmatched;
	unskew_score_clear(&score);
	if (error)
		return unskew_exit_with(error);
	return promise_broken ? EXIT_FINDINGS : EXIT_DONE;
}

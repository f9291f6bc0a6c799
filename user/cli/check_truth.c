// SPDX-License-Identifier: GPL-2.0-or-later
/* 'unskew check --truth': one capture after the other, into one table. */
#include "check/perf_script.h"
#include "check/score_formats.h"
#include "check/trace_truth.h"
#include "cli/check.h"
#include "report/print.h"

struct session {
	const struct check *check;
	char **captures;
	struct scorer scorer;
	struct score_sheet sheet;
	struct score *sum;
	GString *out;
};

static bool is_several(char **names)
{
	return names && names[1];
}

static void show_sample(const struct session *session, struct printer *printer,
			const struct decoder *decoder, enum grade grade)
{
	const struct scorer *scorer = &session->scorer;
	GString *out = session->out;

	if (scorer->wrong_register)
		g_string_append_printf(out, "%s is wrong, and ", scorer->wrong_register);
	g_string_append_printf(out, "sample %" PRIu64 " is %s:\n", decoder->number,
			       scorer->matched ? unskew_grade_names[grade] : "not in the truth");
	unskew_text_sample(out, printer, decoder, false);
	if (scorer->expected.nr) {
		g_string_append(out, "the truth:\n");
		unskew_text_stack(out, printer, &scorer->expected, decoder->options->inlines);
		g_string_append(out, "\n");
	}
	unskew_print(out);
}

static void warn_of_cut(const struct session *session, const char *path, bool cut)
{
	if (cut && !session->check->decoding.quiet)
		unskew_say(
			"warning: the last line of %s breaks off; samples behind it are not scored",
			path);
}

static bool read_outsiders(struct session *session, GError **error)
{
	const struct check *check = session->check;
	struct scorer *scorer = &session->scorer;

	for (char **path = check->theirs; path && *path; path++) {
		struct theirs *theirs = unskew_theirs_read(*path, error);

		if (!theirs)
			return false;
		g_ptr_array_add(scorer->theirs, theirs);
		g_ptr_array_add(scorer->their_names, is_several(check->theirs) ?
							     g_strconcat("theirs:", *path, NULL) :
							     g_strdup("theirs"));
		if (theirs->by_number && is_several(session->captures))
			return unskew_fail(
				error,
				"%s names samples by number, which does not say of which capture; give \"tid\" and \"time\" instead",
				*path);
	}
	if (check->perf_script)
		scorer->perf_script = unskew_perf_script_read(check->perf_script, error);
	return !*error;
}

/* There is one file of each kind for all captures, or one for each. */
static bool read_truths(struct session *session, guint capture, GError **error)
{
	char **truths = session->check->truths, **traces = session->check->trace_truths;
	struct scorer *scorer = &session->scorer;

	if (truths && (!capture || is_several(truths))) {
		g_clear_pointer(&scorer->truth, unskew_truth_free);
		scorer->truth_cut = false;
		scorer->truth = unskew_truth_read(truths[capture], &scorer->truth_cut, error);
		warn_of_cut(session, truths[capture], scorer->truth_cut);
	}
	if (!*error && traces && (!capture || is_several(traces))) {
		g_clear_pointer(&scorer->trace_truth, g_hash_table_unref);
		scorer->trace_truth_cut = false;
		scorer->trace_truth =
			unskew_trace_truth_read(traces[capture], &scorer->trace_truth_cut, error);
		warn_of_cut(session, traces[capture], scorer->trace_truth_cut);
	}
	return !*error;
}

static bool outsiders_took_part(const struct session *session, const struct score *sum,
				GError **error)
{
	const struct check *check = session->check;

	if (sum->counts.unmatched == sum->counts.samples)
		return true;
	if (check->perf_script && !sum->rows[ROW_PERF].applies)
		return unskew_fail(
			error,
			"%s has none of this capture's samples; run perf script on the same file",
			check->perf_script);
	for (u32 i = ROW_FIRST_THEIRS; i < sum->nr_rows; i++)
		if (!sum->rows[i].applies)
			return unskew_fail(
				error,
				"%s has none of this capture's samples; make it from the same file's script --json --raw",
				check->theirs[i - ROW_FIRST_THEIRS]);
	return true;
}

static void score_samples(struct session *session, struct decoder *decoder, struct score *score,
			  GError **error)
{
	g_auto(printer_t) printer = unskew_printer_new();
	const struct check *check = session->check;

	while (unskew_decoder_next(decoder, error)) {
		enum grade grade = unskew_score_sample(score, &session->scorer, decoder);

		if ((grade != GRADE_RIGHT || session->scorer.wrong_register) && check->verbose &&
		    !check->json)
			show_sample(session, &printer, decoder, grade);
	}
	unskew_decoding_finish(&check->decoding, decoder);
	for (u32 i = 0; i < score->nr_rows; i++)
		if (score->rows[i].misses.points)
			unskew_findings_finish(&score->rows[i].misses);
}

/* The last capture also finishes the sheet, since a lone capture's misses point into its decoder. */
static void score_capture(struct session *session, guint index, GError **error)
{
	const struct decoder_options *options = &session->check->decoding.options;
	const char *path = session->captures[index];
	g_autoptr(decoder_t) decoder = unskew_decoder_open(path, options, error);
	bool alone = !is_several(session->captures);
	struct score *score;

	if (!decoder || !read_truths(session, index, error))
		return;
	score = unskew_score_new(&session->scorer, options->method);
	score_samples(session, decoder, score, error);
	if (!*error && !score->counts.samples)
		unskew_fail(error, "%s has no samples to score; use a shorter period", path);
	unskew_score_add(session->sum, score);
	session->sheet.label = session->sheet.label ?: g_strdup(decoder->reader->info.label);
	if (!alone)
		unskew_sheet_add(&session->sheet, path, decoder->reader->info.label, score);
	if (!*error && !session->captures[index + 1] &&
	    outsiders_took_part(session, session->sum, error))
		unskew_sheet_finish(&session->sheet, alone ? score : session->sum, session->out);
	unskew_score_free(score);
}

int unskew_check_truth(const struct check *check)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GString) whole = g_string_new(NULL);
	g_autoptr(GString) partial = g_string_new(NULL);
	g_autoptr(GString) misses = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	struct session session = {
		.check = check,
		.captures = unskew_decoding_inputs(&check->decoding),
		.scorer.theirs = g_ptr_array_new_with_free_func((GDestroyNotify)unskew_theirs_free),
		.scorer.their_names = g_ptr_array_new_with_free_func(g_free),
		.sheet = { check->json, check->verbose, 0, NULL, whole, partial, misses },
		.out = out,
	};
	bool promise_broken;

	for (char **path = session.captures; is_several(session.captures) && *path; path++)
		session.sheet.name_width =
			MAX(session.sheet.name_width, (int)MAX(strlen(*path), strlen("capture")));
	read_outsiders(&session, &error);
	session.sum = unskew_score_new(&session.scorer, NR_METHODS);
	for (guint i = 0; session.captures[i] && !error; i++)
		score_capture(&session, i, &error);
	unskew_print(out);
	promise_broken = unskew_score_breaks_promise(session.sum);
	unskew_score_free(session.sum);
	unskew_scorer_clear(&session.scorer);
	g_free(session.sheet.label);
	if (error)
		return unskew_exit_with(error);
	return promise_broken ? EXIT_FINDINGS : EXIT_DONE;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "check/findings_formats.h"
#include "check/score_formats.h"
#include "report/json.h"

#define MAX_MISSES 10
#define SUM_NAME "all"
#define PARTIAL_NAME "partial"

static int method_width(const struct score *score)
{
	size_t width = 0;

	for (u32 i = 0; i < score->nr_rows; i++)
		width = MAX(width, strlen(score->rows[i].name));
	return (int)width;
}

static void append_name(GString *out, const char *name, int width)
{
	size_t start = out->len;

	unskew_text_append(out, name, "");
	g_string_append_printf(out, "%*s ",
			       MAX(width - (int)g_utf8_strlen(out->str + start, -1), 0), "");
}

static void append_tally(GString *out, const struct grade_counts *tally, bool has_verdicts)
{
	g_string_append_printf(out, "%8" PRIu64, tally->samples);
	for (int grade = 0; grade < NR_GRADES; grade++)
		g_string_append_printf(out, " %7.2f%%",
				       percent(tally->grades[grade], tally->samples));
	if (tally->frames)
		g_string_append_printf(out, " %7.2f%%",
				       percent(tally->frames_right, tally->frames));
	else
		g_string_append_printf(out, " %8s", "-");
	if (has_verdicts)
		g_string_append_printf(out, " %7.2f%% %16" PRIu64,
				       percent(tally->exact, tally->samples), tally->exact_wrong);
	g_string_append(out, "\n");
}

static void append_rows(GString *out, const char *first, int width, const struct score *score,
			bool partial)
{
	for (u32 i = 0; i < score->nr_rows; i++) {
		const struct row *row = &score->rows[i];
		const struct grade_counts *tally = partial ? &row->counts.partial :
							     &row->counts.whole;

		if (!row->applies || !tally->samples)
			continue;
		if (width)
			append_name(out, first, width);
		append_name(out, row->name, method_width(score));
		append_tally(out, tally,
			     i == METHOD_BEST || i == ROW_SYNTHESIZED || i == ROW_BEST_KERNEL);
	}
}

static void append_misses(const struct score_sheet *sheet, const char *capture,
			  const struct row *row)
{
	const GPtrArray *list = row->misses.list;
	GString *out = sheet->misses;

	g_string_append(out, "\nWhere ");
	unskew_text_append(out, row->name, "");
	g_string_append(out, sheet->name_width ? " misses in " : " misses");
	unskew_text_append(out, sheet->name_width ? capture : "", "");
	g_string_append(out, ":\n");
	for (guint i = 0; i < list->len; i++) {
		if (i == MAX_MISSES && !sheet->verbose) {
			g_string_append_printf(out, "     -v shows all %u ranges.\n", list->len);
			break;
		}
		g_string_append_printf(out, "%3u. ", i + 1);
		unskew_finding_headline(out, list->pdata[i]);
		g_string_append(out, "\n");
		if (sheet->verbose)
			unskew_finding_details(out, list->pdata[i]);
	}
}

static void add_text(struct score_sheet *sheet, const char *capture, const struct score *score)
{
	append_rows(sheet->whole, capture, sheet->name_width, score, false);
	append_rows(sheet->partial, sheet->name_width ? capture : PARTIAL_NAME,
		    sheet->name_width ?: (int)strlen(PARTIAL_NAME), score, true);
	for (const struct row *row = score->rows; row < score->rows + score->nr_rows; row++)
		if (row->applies && row->misses.points && row->misses.list->len)
			append_misses(sheet, capture, row);
}

static void finish_text(struct score_sheet *sheet, const struct score *sum, GString *out)
{
	const struct sample_counts *counts = &sum->counts;

	add_text(sheet, SUM_NAME, sum);
	if (sheet->label) {
		unskew_text_append(out, sheet->label, "");
		g_string_append(out, "\n");
	}
	g_string_append_printf(out,
			       "%" PRIu64 " samples; %" PRIu64 " not in the truth, %" PRIu64
			       " with a wrong register, %" PRIu64 " with a partial truth\n\n",
			       counts->samples, counts->unmatched, counts->wrong_registers,
			       counts->partial);
	if (sheet->name_width)
		append_name(out, "capture", sheet->name_width);
	append_name(out, "method", method_width(sum));
	g_string_append_printf(out, "%8s %8s %8s %8s %8s %8s %16s\n%s", "samples", "right", "short",
			       "wrong", "frames", "exact", "exact but wrong", sheet->whole->str);
	if (sheet->partial->len)
		g_string_append_printf(out, "\nAgainst a partial truth, as far as that goes:\n%s",
				       sheet->partial->str);
	g_string_append(out, sheet->misses->str);
}

static void append_counts(GString *out, const char *const *names, const u64 *counts, int nr)
{
	for (int i = 0; i < nr; i++)
		unskew_json_count(out, names[i], counts[i]);
}

static void open_tally(GString *out, const char *key, const struct grade_counts *tally)
{
	unskew_json_open(out, key, '{');
	append_counts(out, unskew_grade_names, tally->grades, NR_GRADES);
	unskew_json_count(out, "exact", tally->exact);
	unskew_json_count(out, "exact_wrong", tally->exact_wrong);
	unskew_json_count(out, "samples", tally->samples);
	unskew_json_count(out, "frames", tally->frames);
	unskew_json_count(out, "frames_right", tally->frames_right);
}

static void append_row(GString *out, const struct row *row)
{
	struct grade_counts all = unskew_row_total(row);

	open_tally(out, row->name, &all);
	open_tally(out, "whole", &row->counts.whole);
	json_close(out, '}');
	open_tally(out, "partial", &row->counts.partial);
	json_close(out, '}');
	unskew_json_open(out, "by_function", '{');
	append_counts(out, unskew_grade_names, row->counts.by_function, NR_GRADES);
	unskew_json_count(out, "wrong_unspliced", row->counts.wrong_unspliced);
	json_close(out, '}');
	unskew_json_open(out, "not_right_on", '{');
	append_counts(out, unskew_insn_class_names, row->counts.not_right_on, NR_INSN_CLASSES);
	json_close(out, '}');
	if (row->misses.points) {
		unskew_json_open(out, "misses", '[');
		for (guint i = 0; i < row->misses.list->len; i++)
			unskew_finding_json(out, row->misses.list->pdata[i]);
		json_close(out, ']');
	}
	json_close(out, '}');
}

static void append_score(GString *out, const struct score *score, const char *label)
{
	unskew_json_count(out, "samples", score->counts.samples);
	unskew_json_count(out, "unmatched", score->counts.unmatched);
	unskew_json_count(out, "wrong_registers", score->counts.wrong_registers);
	unskew_json_count(out, "partial", score->counts.partial);
	unskew_json_text(out, "label", label);
	unskew_json_open(out, "methods", '{');
	/* The first five are always there, so that a reader need not test for them. */
	for (u32 i = 0; i < score->nr_rows; i++)
		if (i <= METHOD_PEBS || score->rows[i].applies)
			append_row(out, &score->rows[i]);
	json_close(out, '}');
}

void unskew_sheet_add(struct score_sheet *sheet, const char *capture, const char *label,
		      const struct score *score)
{
	if (!sheet->json) {
		add_text(sheet, capture, score);
		return;
	}
	unskew_json_open(sheet->whole, NULL, '{');
	unskew_json_text(sheet->whole, "input", capture);
	append_score(sheet->whole, score, label);
	json_close(sheet->whole, '}');
}

void unskew_sheet_finish(struct score_sheet *sheet, const struct score *sum, GString *out)
{
	if (!sheet->json) {
		finish_text(sheet, sum, out);
		return;
	}
	unskew_json_open(out, NULL, '{');
	append_score(out, sum, sheet->label);
	if (sheet->name_width)
		g_string_append_printf(out, ",\"captures\":[%s]", sheet->whole->str);
	g_string_append(out, "}\n");
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "check/score_formats.h"
#include "report/json.h"

static const char *scored_name(int method)
{
	return method == SCORED_PERF ? "perf" : unskew_method_names[method];
}

void unskew_score_text(GString *out, const struct score *score, const struct capture_info *info)
{
	if (info->label) {
		unskew_text_append(out, info->label, "");
		g_string_append(out, "\n");
	}
	g_string_append_printf(out,
			       "%" PRIu64 " samples; %" PRIu64 " not in the truth, %" PRIu64
			       " with a wrong register\n\n%-8s %8s %8s %8s %8s %16s\n",
			       score->samples, score->unmatched, score->wrong_registers, "method",
			       "right", "short", "wrong", "exact", "exact but wrong");
	for (int method = 0; method < NR_SCORED; method++) {
		const struct method_score *result = &score->methods[method];

		if (!result->applies)
			continue;
		g_string_append_printf(out, "%-8s", scored_name(method));
		for (int grade = 0; grade < NR_GRADES; grade++)
			g_string_append_printf(out, " %7.2f%%",
					       percent(result->grades[grade], score->samples));
		if (method == METHOD_BEST)
			g_string_append_printf(out, " %7.2f%% %16" PRIu64,
					       percent(result->exact, score->samples),
					       result->exact_wrong);
		g_string_append(out, "\n");
	}
}

static void open_counts(GString *out, const char *key, const char *const *names, const u64 *counts,
			int nr)
{
	unskew_json_open(out, key, '{');
	for (int i = 0; i < nr; i++)
		unskew_json_count(out, names[i], counts[i]);
}

static void append_method(GString *out, const char *name, const struct method_score *result)
{
	open_counts(out, name, unskew_grade_names, result->grades, NR_GRADES);
	unskew_json_count(out, "exact", result->exact);
	unskew_json_count(out, "exact_wrong", result->exact_wrong);
	open_counts(out, "by_function", unskew_grade_names, result->by_function, NR_GRADES);
	unskew_json_count(out, "wrong_unspliced", result->wrong_unspliced);
	json_close(out, '}');
	open_counts(out, "not_right_on", unskew_insn_class_names, result->not_right_on,
		    NR_INSN_CLASSES);
	g_string_append(out, "}}");
}

void unskew_score_json(GString *out, const struct score *score, const struct capture_info *info)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_count(out, "samples", score->samples);
	unskew_json_count(out, "unmatched", score->unmatched);
	unskew_json_count(out, "wrong_registers", score->wrong_registers);
	unskew_json_count(out, "partial", score->partial);
	unskew_json_text(out, "label", info->label);
	unskew_json_open(out, "methods", '{');
	/* The first five are always there, so that a reader need not test for them. */
	for (int method = 0; method < NR_SCORED; method++)
		if (method <= METHOD_PEBS || score->methods[method].applies)
			append_method(out, scored_name(method), &score->methods[method]);
	g_string_append(out, "}}\n");
}

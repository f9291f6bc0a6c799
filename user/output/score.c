// SPDX-License-Identifier: GPL-2.0-or-later
#include "output/format.h"
#include "output/score.h"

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

static void append_counts(GString *out, const char *const *names, const u64 *counts, int nr)
{
	for (int i = 0; i < nr; i++)
		g_string_append_printf(out, "%s\"%s\":%" PRIu64, i ? "," : "", names[i], counts[i]);
}

static void append_method(GString *out, const struct method_score *result)
{
	append_counts(out, unskew_grade_names, result->grades, NR_GRADES);
	g_string_append_printf(out,
			       ",\"exact\":%" PRIu64 ",\"exact_wrong\":%" PRIu64
			       ",\"by_function\":{",
			       result->exact, result->exact_wrong);
	append_counts(out, unskew_grade_names, result->by_function, NR_GRADES);
	g_string_append_printf(out, ",\"wrong_unspliced\":%" PRIu64 "},\"not_right_on\":{",
			       result->wrong_unspliced);
	append_counts(out, unskew_insn_class_names, result->not_right_on, NR_INSN_CLASSES);
	g_string_append(out, "}");
}

void unskew_score_json(GString *out, const struct score *score, const struct capture_info *info)
{
	g_string_append_printf(out,
			       "{\"samples\":%" PRIu64 ",\"unmatched\":%" PRIu64
			       ",\"wrong_registers\":%" PRIu64 ",\"partial\":%" PRIu64
			       ",\"label\":",
			       score->samples, score->unmatched, score->wrong_registers,
			       score->partial);
	unskew_text_append_json(out, info->label);
	g_string_append(out, ",\"methods\":{");
	for (int method = 0; method < NR_SCORED; method++) {
		/* The design's five are always there, so that a reader need not test for them. */
		if (method > METHOD_PEBS && !score->methods[method].applies)
			continue;
		g_string_append_printf(out, "%s\"%s\":{", method ? "," : "", scored_name(method));
		append_method(out, &score->methods[method]);
		g_string_append(out, "}");
	}
	g_string_append(out, "}}\n");
}

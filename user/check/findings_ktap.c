// SPDX-License-Identifier: GPL-2.0-or-later
/* One test for each finding, old or new, after one that says that something was checked. */
#include "base/text.h"
#include "check/findings_formats.h"
#include "check/scan_formats.h"

static void append_comment(GString *out, GString *text)
{
	g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);

	for (char **line = lines; *line && **line; line++)
		g_string_append_printf(out, "# %s\n", *line);
	g_string_truncate(text, 0);
}

void unskew_findings_ktap(GString *out, const struct check_result *result)
{
	const GPtrArray *old_list = result->baseline ? result->baseline->findings : NULL;
	g_autoptr(GString) tests = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	u32 count = 1;

	unskew_findings_summary(text, result);
	if (result->scan)
		unskew_scan_text(text, result->scan, NULL,
				 result->verbose ? G_MAXUINT : MAX_UNJUDGED);
	append_comment(tests, text);
	g_string_append_printf(tests, "ok 1 %s were checked\n",
			       result->scan ? "binaries" : "samples");
	for (guint i = 0; i < findings_count(result->findings, result->by_design); i++) {
		const struct finding *finding = finding_at(result->findings, i);
		const char *excuse = result_excuse(result, finding);

		unskew_finding_details(text, finding);
		append_comment(tests, text);
		g_string_append_printf(tests, "%s %u ", excuse ? "ok" : "not ok", ++count);
		unskew_finding_headline(tests, finding);
		g_string_append_printf(tests, "%s%s\n", excuse ? " # XFAIL " : "", excuse ?: "");
	}
	for (int side = 0; side < NR_SIDES; side++) {
		/* As with findings, only a failure is a test. The summary has the shares. */
		if (!result_ends_rose(result, side))
			continue;
		g_string_append_printf(tests, "not ok %u ", ++count);
		unskew_early_ends_text(tests, result, side);
	}
	if (result->theirs && result->theirs->unplaced)
		g_string_append_printf(
			tests,
			"not ok %u their unwinder is wrong in unmapped code, in %" PRIu64
			" samples\n",
			++count, result->theirs->unplaced);
	for (guint i = 0; old_list && i < old_list->len; i++) {
		const struct old_finding *old = old_list->pdata[i];

		if (old->fate == FATE_REMAINS)
			continue;
		g_string_append_printf(tests, "ok %u %s", ++count,
				       old->fate == FATE_FIXED ? "fixed: " : "");
		unskew_text_append(tests, old->function, "#");
		g_string_append(tests, old->fate == FATE_FIXED ? "\n" : " # SKIP not sampled\n");
	}
	g_string_append_printf(out, "KTAP version 1\n1..%u\n%s", count, tests->str);
}

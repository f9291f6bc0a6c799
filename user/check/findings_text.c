// SPDX-License-Identifier: GPL-2.0-or-later
/* The whole result as text: a summary, the findings, and the coverage. */
#include "base/append.h"
#include "check/findings_formats.h"
#include "check/scan_formats.h"
#include "decode/label.h"

#define MAX_DETAILED 10
#define MAX_COVERED 10

static u32 count_fate(const struct baseline *baseline, enum fate fate)
{
	u32 count = 0;

	for (guint i = 0; i < baseline->findings->len; i++)
		count += ((struct old_finding *)baseline->findings->pdata[i])->fate == fate;
	return count;
}

void unskew_early_ends_text(GString *out, const struct check_result *result, enum side side)
{
	const struct early_ends *now = &result->findings->ends[side];
	const struct early_ends *before = &result->baseline->ends[side];

	g_string_append_printf(
		out, "%.1f%% of %" PRIu64 " %s stacks end early, %s %.1f%% in the baseline\n",
		percent(now->early, now->stacks), now->stacks, unskew_side_names[side],
		result_ends_rose(result, side) ? "which is a rise from" : "against",
		percent(before->early, before->stacks));
}

void unskew_findings_summary(GString *out, const struct check_result *result)
{
	const struct findings *findings = result->findings;
	const struct theirs *theirs = result->theirs;
	const char *label = result->decoder ? result->decoder->reader->info.label : NULL;
	u32 new = 0;

	g_string_append_printf(out, "%u finding%s", findings->list->len,
			       findings->list->len == 1 ? "" : "s");
	if (result->decoder)
		g_string_append_printf(out,
				       ", in %" PRIu64 " samples; %" PRIu64 " of %" PRIu64
				       " samples were checked",
				       findings->samples_faulty, findings->samples_checked,
				       result->decoder->totals.samples);
	else
		unskew_scan_summary(out, result->scan);
	if (findings->samples_blind)
		g_string_append_printf(out, "; %" PRIu64 " " BLIND_SAMPLES,
				       findings->samples_blind);
	if (findings->by_design->len)
		g_string_append_printf(out, "; %u more by design%s", findings->by_design->len,
				       result->by_design ? "" : ", which --known shows");
	if (label && *label) {
		g_string_append(out, "; label: ");
		unskew_text_append(out, label, "");
	}
	g_string_append(out, "\n");
	for (guint i = 0; i < findings->list->len; i++)
		new += ((struct finding *)findings->list->pdata[i])->novelty == NOVELTY_NEW;
	if (result->baseline)
		g_string_append_printf(
			out, "Against the baseline: %u new, %u known, %u fixed, %u not sampled\n",
			new, findings->list->len - new, count_fate(result->baseline, FATE_FIXED),
			count_fate(result->baseline, FATE_NOT_SAMPLED));
	for (int side = 0; side < NR_SIDES; side++)
		if (result_compares_ends(result, side))
			unskew_early_ends_text(out, result, side);
	if (theirs)
		g_string_append_printf(
			out,
			"Their stacks: %" PRIu64 " right, %" PRIu64 " short, %" PRIu64
			" wrong (%" PRIu64 " of all these by an unproved stack); %" PRIu64
			" not judged, %" PRIu64 " missing, %" PRIu64 " of no sample\n",
			theirs->grades[GRADE_RIGHT], theirs->grades[GRADE_SHORT],
			theirs->grades[GRADE_WRONG], theirs->unproved, theirs->unjudged,
			theirs->missing, unskew_theirs_unmatched(theirs));
}

static void append_gone(GString *out, const struct baseline *baseline)
{
	for (guint i = 0; baseline && i < baseline->findings->len; i++) {
		const struct old_finding *old = baseline->findings->pdata[i];

		if (old->fate == FATE_REMAINS)
			continue;
		g_string_append(out,
				old->fate == FATE_FIXED ? "     fixed: " : "     not sampled: ");
		unskew_text_append(out, old->function, "");
		g_string_append_printf(out, "+0x%" PRIx64, offset_at(old->offsets, 0));
		unskew_file_text(out, old->dso);
		g_string_append(out, ": ");
		unskew_text_append(out, old->kind, "");
		g_string_append(out, "\n");
	}
}

static void append_covered(GString *out, const struct coverage *function, bool listing)
{
	u32 length = 1;

	g_string_append_printf(out, "%7.1f%% %5u of %-5u %9" PRIu64 "  ",
			       percent(function->offsets->len, function->instructions),
			       function->offsets->len, function->instructions, function->steps);
	unskew_text_append(out, unskew_site_label(function->site), "");
	unskew_file_text(out, site_dso(function->site));
	g_string_append(out, "\n");
	for (u64 at = 0; listing && length && at < function->size; at += length)
		length = unskew_insn_line(out, function, function->base + at,
					  unskew_coverage_has(function, at) ? '*' : ' ');
}

static void append_coverage(GString *out, const struct check_result *result)
{
	const GPtrArray *all = result->findings->coverage;
	guint shown = 0;

	g_string_append_printf(out, "\n%8s %14s %9s  %s\n", "Covered", "Instructions", "Steps",
			       "Function");
	for (guint i = 0; i < all->len; i++) {
		const struct coverage *function = all->pdata[i];

		if (!function->size)
			continue;
		if (result->functions ? g_strv_contains((const char *const *)result->functions,
							unskew_site_label(function->site)) :
					result->verbose || shown < MAX_COVERED) {
			append_covered(out, function, result->functions);
			shown++;
		}
	}
	if (result->functions && !shown)
		g_string_append_printf(out, "No function of that name was %s.\n",
				       result->scan ? "judged" : "sampled");
	else if (!result->functions && !result->verbose && shown == MAX_COVERED)
		g_string_append(
			out,
			"-v lists every function, and --function NAME the instructions of one.\n");
}

void unskew_findings_text(GString *out, const struct check_result *result)
{
	const struct findings *findings = result->findings;
	guint count = findings_count(findings, result->by_design);

	unskew_findings_summary(out, result);
	for (guint i = 0; i < count; i++) {
		g_string_append_printf(out, "%3u. ", i + 1);
		unskew_finding_headline(out, finding_at(findings, i));
		g_string_append(out, "\n");
	}
	append_gone(out, result->baseline);
	for (guint i = 0; i < count; i++) {
		if (i == MAX_DETAILED && !result->verbose) {
			g_string_append(out, "\n-v shows the other findings too.\n");
			break;
		}
		g_string_append_printf(out, "\n%u. ", i + 1);
		unskew_finding_headline(out, finding_at(findings, i));
		g_string_append(out, "\n");
		unskew_finding_details(out, finding_at(findings, i));
	}
	if (result->scan && result->scan->unjudged->len && !result->functions)
		g_string_append(out, "\n");
	if (result->scan)
		unskew_scan_text(out, result->scan, result->functions,
				 result->verbose ? G_MAXUINT : MAX_UNJUDGED);
	/* The functions of a binary that are not listed above are covered whole. */
	if (!result->scan || result->functions || result->verbose)
		append_coverage(out, result);
}

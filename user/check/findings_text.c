// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "report/disassembly.h"
#include "check/findings_formats.h"
#include "check/scan_formats.h"
#include "image/orc.h"
#include "decode/label.h"

#define MAX_DETAILED 10
#define MAX_COVERED 10
#define MAX_LISTED_INSNS 24
#define CONTEXT_BYTES 12

static const char *const fault_phrases[NR_FAULT_KINDS] = {
	[FAULT_WRONG_CFI] = "the CFI is wrong",
	[FAULT_MISSING_CFI] = "the CFI is missing",
	[FAULT_WRONG_REGISTER] = "the CFI restores a register wrongly",
	[FAULT_WRONG_SFRAME] = "the SFrame is wrong",
	[FAULT_CALLCHAIN_WRONG] = "the kernel's user callchain is wrong",
	[FAULT_CALLCHAIN_SKIPS] = "the kernel's user callchain skips the caller",
	[FAULT_KERNEL_WRONG] = "the kernel's unwinder is wrong",
	[FAULT_KERNEL_STOPS] = "the kernel's unwinder stops early",
	[FAULT_THEIRS] = "their unwinder is wrong",
	[FAULT_STACK_WRONG] = "the stack goes wrong",
	[FAULT_STACK_SHORT] = "the stack ends early",
};

void unskew_file_text(GString *out, const char *dso)
{
	g_string_append(out, " (");
	unskew_text_append(out, file_name(dso), "#");
	g_string_append(out, ")");
}

void unskew_place_text(GString *out, struct site *site)
{
	unskew_text_append(out, unskew_site_label(site), "");
	if (site)
		g_string_append_printf(out, "+0x%" PRIx64,
				       site->vaddr - (site->function ? site->function->start : 0));
}

void unskew_finding_headline(GString *out, const struct finding *finding)
{
	const struct coverage *function = finding->function;

	if (finding->by_design)
		g_string_append(out, "by design: ");
	else if (finding->novelty)
		g_string_append(out, finding->novelty == NOVELTY_NEW ? "new: " : "known: ");
	unskew_text_append(out, unskew_site_label(function->site), "#");
	g_string_append_printf(out, "+0x%" PRIx64 "..0x%" PRIx64, finding->start - function->base,
			       finding->end - function->base);
	unskew_file_text(out, site_dso(function->site));
	g_string_append_printf(out, ": %s", fault_phrases[finding->example->kind]);
	if (finding->example->sample)
		g_string_append_printf(out, " in %" PRIu64 " of %" PRIu64 " steps", finding->faults,
				       finding->steps);
	else
		g_string_append_printf(out, " at %" PRIu64 " instruction%s", finding->faults,
				       finding->faults == 1 ? "" : "s");
	if (finding->by_design)
		g_string_append_printf(out, "; %s", finding->by_design);
	else if (finding_is_unsampled(finding))
		g_string_append(out, "; the baseline did not sample it");
}

static void append_claim(GString *out, const struct claim *claim)
{
	g_string_append_printf(out, "  %-7s ", claim->witness);
	if (claim->ip) {
		g_string_append_printf(out, "caller 0x%" PRIx64 " ", claim->ip);
		unskew_place_text(out, claim->site);
	} else {
		g_string_append(out, "no caller");
	}
	if (claim->rule) {
		g_string_append(out, ", by ");
		unskew_rule_format(claim->rule, out);
	} else if (claim->depth) {
		g_string_append_printf(out, ", by cfa=sp%+" PRId64, claim->depth);
	}
	g_string_append(out, "\n");
}

/* Returns the instruction's length, or 0 if there is none. */
static u32 append_insn(GString *out, const struct coverage *function, u64 address, char mark)
{
	u32 length;

	g_string_append_printf(out, "  %c +0x%-4" PRIx64 " ", mark, address - function->base);
	length = unskew_disassembly_text(function->site->binary, address, out);
	g_string_append(out, "\n");
	return length;
}

static void append_range(GString *out, const struct finding *finding)
{
	const struct coverage *function = finding->function;
	u64 at = function->size ? function->base : finding->start;
	u32 length = 1;

	while (length && at + CONTEXT_BYTES < finding->start) {
		length = unskew_insn_at(function->site->binary, at).length;
		at = length ? at + length : finding->start;
	}
	for (u32 count = 0; at <= finding->end; count++, at += length) {
		if (at == finding->end && at - function->base >= function->size)
			break;
		if (count == MAX_LISTED_INSNS) {
			g_string_append(out, "    ...\n");
			break;
		}
		length = append_insn(out, function, at,
				     at >= finding->start && at < finding->end ? '>' : ' ');
		if (!length)
			break;
	}
}

static void append_rule(GString *out, const struct claim *claim)
{
	g_string_append_printf(out, "  %-7s ", claim->witness);
	unskew_rule_format(claim->rule, out);
	g_string_append(out, "\n");
}

/* Without a sample there are no callers to show. */
static void append_rules(GString *out, const struct finding *finding)
{
	const struct fault *fault = finding->example;

	g_string_append_printf(out, "  At +0x%" PRIx64 ", address 0x%" PRIx64 ":\n",
			       offset_at(finding->offsets, 0), fault->ip);
	append_rule(out, &fault->accused);
	for (u32 i = 0; i < fault->nr_others; i++)
		append_rule(out, &fault->others[i]);
	if (!fault->nr_others)
		g_string_append(
			out,
			"  SP has moved by an amount that is not fixed, and the CFI has not followed.\n");
}

static void append_culprit(GString *out, const struct finding *finding)
{
	static const char *const texts[] = {
		[CULPRIT_TABLE] = "The ORC table is wrong",
		[CULPRIT_NO_ENTRY] = "No ORC table covers it",
		[CULPRIT_UNWINDER] = "The unwinder is wrong, and the ORC table is right",
	};
	const struct fault *fault = finding->example;

	if (fault->detail)
		g_string_append_printf(out, "  %s\n", fault->detail);
	if (!fault->culprit)
		return;
	g_string_append_printf(out, "  %s", texts[fault->culprit]);
	if (fault->has_entry) {
		g_string_append_printf(out, ": from +0x%" PRIx64 " it has ",
				       MAX(fault->entry.start, finding->function->base) -
					       finding->function->base);
		unskew_orc_format(&fault->entry, out);
	}
	g_string_append(out, "\n");
}

static void append_source(GString *out, const struct finding *finding)
{
	const GArray *frames = unskew_finding_source(finding);

	for (guint i = 0; frames && i < frames->len; i++) {
		const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);

		g_string_append(out, i ? "    inlined in " : "  In ");
		unskew_text_append(out, frame->name ?: "[unknown]", "");
		g_string_append(out, " at ");
		unskew_text_append(out, frame->file ?: "[unknown]", "");
		g_string_append_printf(out, ":%u\n", frame->line);
	}
}

void unskew_finding_details(GString *out, const struct finding *finding)
{
	const struct fault *fault = finding->example;

	append_source(out, finding);
	append_range(out, finding);
	if (!fault->sample) {
		append_rules(out, finding);
		return;
	}
	g_string_append_printf(out,
			       "  At +0x%" PRIx64 ", as in 'unskew script --sample %" PRIu64
			       " --explain':\n",
			       offset_at(finding->offsets, 0), fault->sample);
	append_claim(out, &fault->accused);
	for (u32 i = 0; i < fault->nr_others; i++)
		append_claim(out, &fault->others[i]);
	if (!fault->nr_others)
		g_string_append(out,
				fault->kind >= FAULT_THEIRS || fault->at_root ?
					"  The stack has its root here.\n" :
					"  No call that leads here comes before that address.\n");
	append_culprit(out, finding);
}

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
		length = append_insn(out, function, function->base + at,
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

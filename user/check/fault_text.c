// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "check/fault_text.h"
#include "decode/label.h"
#include "image/orc.h"
#include "report/disassembly.h"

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

u32 unskew_insn_line(GString *out, const struct coverage *function, u64 address, char mark)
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
		length = unskew_insn_line(out, function, at,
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

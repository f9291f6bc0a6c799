// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "check/audit.h"
#include "check/explain.h"
#include "check/fault_text.h"
#include "report/disassembly.h"

#define MAX_CELL 36

struct column {
	struct stack stack;
	GPtrArray *cells;
	glong width;
};

static void append_instant(GString *out, const struct evidence *evidence, const char *name, u64 ip)
{
	struct site *site = space_site(evidence->space, ip, false);

	g_string_append_printf(out, "  %-7s 0x%" PRIx64 " ", name, ip);
	unskew_place_text(out, site);
	g_string_append(out, "  ");
	if (site)
		unskew_disassembly_text(site->binary, site->vaddr, out);
	else
		g_string_append(out, "(no code)");
	g_string_append(out, "\n");
}

static void append_instants(GString *out, const struct reconciler *reconciler)
{
	const struct evidence *evidence = reconciler->evidence;
	const struct sample *sample = evidence->sample;
	const struct regs *pebs = &sample->pebs, *pmi = &sample->pmi;

	g_string_append(out, "Instants\n");
	append_instant(out, evidence, "sample", sample->ip);
	if (regs_has(pebs, REG_IP))
		append_instant(out, evidence, "pebs", pebs->value[REG_IP]);
	if (regs_has(pmi, REG_IP))
		append_instant(out, evidence, "pmi", pmi->value[REG_IP]);
	for (int reg = 0; reg < NR_GENERAL_REGS; reg++)
		if (regs_has(pebs, reg) && regs_has(pmi, reg) &&
		    pebs->value[reg] != pmi->value[reg])
			g_string_append_printf(
				out, "  %-7s 0x%" PRIx64 " at pebs, 0x%" PRIx64 " at pmi\n",
				unskew_reg_names[reg], pebs->value[reg], pmi->value[reg]);
	if (reconciler->window >= 0)
		g_string_append_printf(out, "  window  %d instructions\n", reconciler->window);
}

static void append_judgement(GString *out, const struct decoder *decoder)
{
	const struct judgement *judgement = &decoder->judgement;
	const struct reason *proof = &unskew_proofs[judgement->proof];

	g_string_append_printf(out, "  Proof: %s (%s).\n", proof->name ?: "none", proof->meaning);
	if (!judgement->doubts)
		g_string_append(out, "  Doubts: none.\n");
	for (u32 left = judgement->doubts; left; left &= left - 1) {
		const struct reason *doubt = &unskew_doubts[__builtin_ctz(left)];

		g_string_append_printf(out, "  Doubt: %s (%s).\n", doubt->name, doubt->meaning);
	}
	g_string_append_printf(out, "  Frames proved: %u of %u.\n  Verdict: %s. End: %s.\n",
			       judgement->proved, decoder->stack.nr,
			       unskew_verdict_names[judgement->verdict],
			       unskew_end_names[decoder->stack.end]);
}

static void append_reasoning(GString *out, const struct decoder *decoder)
{
	const GPtrArray *notes = decoder->evidence.notes;

	g_string_append(out, "\nReasoning\n");
	for (guint i = 0; i < notes->len; i++) {
		g_string_append(out, "  - ");
		unskew_text_append(out, notes->pdata[i], "");
		g_string_append(out, "\n");
	}
	append_judgement(out, decoder);
}

static void add_cell(struct column *column, char *text)
{
	g_ptr_array_add(column->cells, text);
	column->width = MAX(column->width, g_utf8_strlen(text, -1));
}

/* A long name loses its middle, so that the offset stays. */
static char *frame_cell(const struct frame *frame, bool differs)
{
	GString *text = g_string_new(differs ? "!" : " ");
	const char *cut, *kept;

	if (frame->source == SOURCE_SKEW)
		g_string_append(text, "[skew]");
	else if (frame->site)
		unskew_place_text(text, frame->site);
	else
		g_string_append_printf(text, "0x%" PRIx64, frame->ip);
	if (g_utf8_strlen(text->str, -1) > MAX_CELL) {
		cut = g_utf8_offset_to_pointer(text->str, MAX_CELL / 2 - 1);
		kept = g_utf8_offset_to_pointer(text->str + text->len, -MAX_CELL / 2);
		g_string_insert_c(g_string_erase(text, cut - text->str, kept - cut),
				  cut - text->str, '~');
	}
	return g_string_free(text, FALSE);
}

static void fill_column(struct column *column, const char *title, const struct stack *best)
{
	const struct stack *stack = &column->stack;

	column->cells = g_ptr_array_new_with_free_func(g_free);
	add_cell(column, g_strconcat(" ", title, NULL));
	for (u32 i = 0; i < stack->nr; i++)
		add_cell(column,
			 frame_cell(&stack->frames[i],
				    i >= best->nr || stack->frames[i].ip != best->frames[i].ip));
	add_cell(column, g_strdup_printf(" (%s)", unskew_end_names[stack->end]));
}

static void append_columns(GString *out, const struct column *columns, u32 count)
{
	guint rows = 0;

	for (u32 i = 0; i < count; i++)
		rows = MAX(rows, columns[i].cells->len);
	for (guint row = 0; row < rows; row++) {
		for (u32 i = 0; i < count; i++) {
			const char *text =
				row < columns[i].cells->len ? columns[i].cells->pdata[row] : "";

			g_string_append_printf(out, " %s%*s", text,
					       (int)(columns[i].width - g_utf8_strlen(text, -1)),
					       "");
		}
		while (out->str[out->len - 1] == ' ')
			g_string_truncate(out, out->len - 1);
		g_string_append(out, "\n");
	}
}

/* Views that say the same share a column. */
static void append_views(GString *out, struct decoder *decoder)
{
	struct column columns[NR_METHODS] = { 0 };
	GString *titles[NR_METHODS] = { 0 };
	u32 count = 0;

	for (int method = 0; method < NR_METHODS; method++) {
		struct stack *stack = &columns[count].stack;
		u32 same = 0;

		if (method == METHOD_BEST)
			unskew_stack_copy(stack, &decoder->stack);
		else if (unskew_method_applies(&decoder->reconciler, method))
			unskew_reconcile(&decoder->reconciler, method, stack);
		else
			continue;
		while (!stack_equal(&columns[same].stack, stack) ||
		       columns[same].stack.end != stack->end)
			same++;
		if (same == count)
			titles[count++] = g_string_new(unskew_method_names[method]);
		else
			g_string_append_printf(titles[same], ",%s", unskew_method_names[method]);
	}
	for (u32 i = 0; i < count; i++) {
		fill_column(&columns[i], titles[i]->str, &decoder->stack);
		g_string_free(titles[i], TRUE);
	}
	g_string_append(out, "\nWitnesses (! is not the best stack's frame)\n");
	append_columns(out, columns, count);
	for (u32 i = 0; i < NR_METHODS; i++) {
		unskew_stack_clear(&columns[i].stack);
		g_clear_pointer(&columns[i].cells, g_ptr_array_unref);
	}
}

static void append_sources(GString *out, const struct stack *stack)
{
	g_string_append(out, "\nThe best stack: each frame's source, and the rule at it\n");
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->nr;
	     frame++) {
		const struct rule *rule = frame->site ? site_rule(frame->site) : NULL;

		g_string_append_printf(out, "  %-7s ", unskew_source_names[frame->source]);
		if (frame->source != SOURCE_SKEW) {
			g_string_append_printf(out, "0x%" PRIx64 " ", frame->ip);
			unskew_place_text(out, frame->site);
		}
		if (rule) {
			g_string_append(out, rule != frame->site->cfi ? "  by the code: " : "  ");
			unskew_rule_format(rule, out);
		}
		for (u32 left = frame->doubts; left; left &= left - 1)
			g_string_append_printf(out, " [%s]",
					       unskew_doubts[__builtin_ctz(left)].name);
		g_string_append(out, "\n");
	}
}

static void append_faults(GString *out, struct decoder *decoder)
{
	struct findings findings;
	struct audit audit;

	unskew_findings_init(&findings);
	unskew_audit_init(&audit, decoder, &findings);
	unskew_audit_sample(&audit);
	unskew_findings_finish(&findings);
	for (guint i = 0; i < findings_count(&findings, true); i++) {
		g_string_append(out, "\nFault: ");
		unskew_finding_headline(out, finding_at(&findings, i));
		g_string_append(out, "\n");
		unskew_finding_details(out, finding_at(&findings, i));
	}
	unskew_audit_clear(&audit);
	unskew_findings_clear(&findings);
}

void unskew_explain(GString *out, struct decoder *decoder)
{
	g_string_append_printf(out, "Sample %" PRIu64 " of ", decoder->number);
	unskew_text_append(out, decoder->event->name, "");
	g_string_append_printf(out, ", in thread %u (", decoder->record->tid);
	unskew_text_append(out, decoder->thread->comm ?: "[unknown]", "");
	g_string_append(out, ")\n\n");
	if (decoder->record->sample.flags & SAMPLE_SYNTHESIZED) {
		g_string_append(out, "It was made from the trace, which is its only witness.\n");
		append_judgement(out, decoder);
		append_sources(out, &decoder->stack);
		return;
	}
	append_instants(out, &decoder->reconciler);
	append_reasoning(out, decoder);
	append_views(out, decoder);
	append_sources(out, &decoder->stack);
	append_faults(out, decoder);
}

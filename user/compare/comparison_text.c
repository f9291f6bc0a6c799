// SPDX-License-Identifier: GPL-2.0-or-later
/* The conclusions, then for each event the figures behind them, and last the terms. */
#include <math.h>

#include "base/append.h"
#include "compare/comparison_formats.h"
#include "compare/conclusions.h"
#include "compare/glossary.h"
#include "compare/level_tables.h"

#define LINE_WIDTH 100
#define MAX_EFFECTS 10
#define MAX_UNPROVED 5
#define MAX_ANNOTATED_LINES 60

/* Fills lines with @text. The first starts with @lead, and the others are indented as far. */
static void append_paragraph(GString *out, const char *lead, const char *text)
{
	g_autoptr(GString) escaped = g_string_new(NULL);
	const size_t indent = strlen(lead);
	g_auto(GStrv) words = NULL;
	size_t column = indent;

	unskew_text_append(escaped, text, "");
	words = g_strsplit(escaped->str, " ", -1);
	append_text(out, lead);
	for (char **word = words; *word; word++) {
		if (column > indent && column + 1 + strlen(*word) > LINE_WIDTH) {
			g_string_append_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		}
		g_string_append_printf(out, "%s%s", column > indent ? " " : "", *word);
		column += (column > indent) + strlen(*word);
	}
	append_literal(out, "\n");
}

/* What a capture does not say, or its CPU does not have, gets no line. */
static void append_fact(GString *out, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	g_string_append_printf(out, "%-13s", name);
	unskew_text_append(out, value, "");
	append_literal(out, "\n");
}

static void append_origin(GString *out, const struct comparison *comparison)
{
	const char *title = "Programmed:";

	for (guint i = 0; i < comparison->machines->len; i++) {
		const struct capture_info *info = comparison->machines->pdata[i];
		g_autofree char *cpu =
			info->cpu_name && info->cpu_id ?
				g_strdup_printf("%s (%s)", info->cpu_name, info->cpu_id) :
				g_strdup(info->cpu_name ?: info->cpu_id);

		append_fact(out, "Label:", info->label);
		append_fact(out, "CPU:", cpu);
		append_fact(out, "Microcode:", info->microcode);
		append_fact(out, "Kernel:", info->kernel_release);
		append_fact(out, "PEBS format:", info->pebs_format);
	}
	for (guint i = 0; i < comparison->levels->len; i++) {
		const struct level *level = comparison->levels->pdata[i];
		g_autofree char *text = NULL;

		if (!level->programmed)
			continue;
		text = g_strdup_printf("%s as %s", level->name, level->programmed);
		append_fact(out, title, text);
		title = "";
	}
}

static void append_shift(GString *out, const struct contrast *contrast, const struct shift *shift)
{
	const struct cost_item *item = shift->item;

	g_string_append_printf(out, "  %6.2f%% -> %6.2f%%  %+6.2f", 100 * shift->from,
			       100 * shift->to, 100 * (shift->to - shift->from));
	if (isfinite(shift->margin))
		g_string_append_printf(out, " +-%-5.2f", 100 * shift->margin);
	g_string_append_printf(out, " %7" PRIu64 " -> %-7" PRIu64 " ",
			       item_samples(contrast->from, item),
			       item_samples(contrast->to, item));
	unskew_text_append(out, item->function, "");
	if (item->grain == GRAIN_INSTRUCTION)
		g_string_append_printf(out, "+0x%" PRIx64 "  %s", item->offset, item->code ?: "");
	append_literal(out, "\n");
}

static void append_shifts(GString *out, const struct contrast *contrast, enum grain grain)
{
	u32 effects = contrast->nr_effects[grain], shown = MIN(effects, MAX_EFFECTS);

	g_string_append_printf(out, "\nCost of %s from ",
			       grain == GRAIN_FUNCTION ? "functions" : "instructions");
	unskew_text_append(out, contrast->from->name, "");
	append_literal(out, " to ");
	unskew_text_append(out, contrast->to->name, "");
	if (!contrast_is_repeated(contrast)) {
		append_literal(out, ": without repeats, these may be noise\n");
		shown = MIN(contrast->shifts[grain]->len, MAX_UNPROVED);
	} else if (!effects) {
		append_literal(out, ": no shift beyond the noise\n");
	} else {
		g_string_append_printf(out, ": %u beyond the noise%s\n", effects,
				       shown < effects ? ", all of which are in --json" : "");
	}
	if (shown)
		g_string_append_printf(out, "  %18s  %6s%s %14s\n", "Share", "Shift",
				       contrast_is_repeated(contrast) ? "   Noise" : "", "Samples");
	for (u32 i = 0; i < shown; i++)
		append_shift(out, contrast, contrast_shift(contrast, grain, i));
}

static double line_shift(const struct family *family, const struct annotated_line *line)
{
	u32 from = family->most_shifted_in->from->column, to = family->most_shifted_in->to->column;

	return fabs(percent(cost_in(line->costs, from).weight,
			    annotation_column(&family->annotation, from)->all.weight) -
		    percent(cost_in(line->costs, to).weight,
			    annotation_column(&family->annotation, to)->all.weight));
}

/* The stretch of the function around the instruction whose cost shifts most. */
static GTree *excerpt_of(const struct family *family, const struct annotated_function *function)
{
	GTree *excerpt = unskew_annotated_lines_new(NULL);
	GTreeNode *node = g_tree_node_first(function->lines), *first = node;

	for (; node; node = g_tree_node_next(node))
		if (line_shift(family, g_tree_node_value(node)) >
		    line_shift(family, g_tree_node_value(first)))
			first = node;
	for (u32 i = 0; i < MAX_ANNOTATED_LINES / 2 && g_tree_node_previous(first); i++)
		first = g_tree_node_previous(first);
	for (node = first; node && g_tree_nnodes(excerpt) < MAX_ANNOTATED_LINES;
	     node = g_tree_node_next(node))
		g_tree_insert(excerpt, g_tree_node_key(node), g_tree_node_value(node));
	return excerpt;
}

static void append_annotated(GString *out, const struct family *family, const char *symfs)
{
	g_autofree char *why = unskew_why_annotated(family);
	g_autofree char *text =
		g_strconcat(why, " Below, shares are of the function's own cost.", NULL);

	append_literal(out, "\nThe most shifted function\n");
	append_paragraph(out, "  ", text);
	for (guint i = 0; i < family->annotated->len; i++) {
		struct annotated_function function =
			*(struct annotated_function *)family->annotated->pdata[i];
		int length = g_tree_nnodes(function.lines);
		g_autoptr(GTree) excerpt =
			length > MAX_ANNOTATED_LINES ? excerpt_of(family, &function) : NULL;

		function.lines = excerpt ?: function.lines;
		append_literal(out, "\n");
		unskew_annotation_text(out, &family->annotation, &function, symfs);
		if (excerpt)
			g_string_append_printf(
				out,
				"# These are %d of %d instructions, around the largest shift. --html and 'unskew annotate' have all.\n",
				g_tree_nnodes(excerpt), length);
	}
}

static void append_family(GString *out, const struct family *family, const char *symfs)
{
	const GPtrArray *levels = family->levels;
	const char *traits[NR_TRAITS];

	unskew_levels_append_counts(out, levels);
	unskew_levels_append_ratios(out, levels, "Stacks that perf breaks", RATIO_BROKEN,
				    (const char *[]){ "on any instruction" }, 1);
	unskew_levels_append_ratios(out, levels, "The same, of the samples on each kind",
				    RATIO_BLAME, unskew_insn_class_names, NR_INSN_CLASSES);
	for (guint i = 0; i < family->contrasts->len; i++)
		for (int grain = 0; grain < NR_GRAINS; grain++)
			append_shifts(out, family_contrast(family, i), grain);
	if (family->most_shifted)
		append_annotated(out, family, symfs);

	unskew_levels_append_ratios(out, levels, "Best stacks that are proved", RATIO_PROVED,
				    (const char *[]){ "exact, and to the root" }, 1);
	unskew_levels_append_ratios(out, levels, "Their verdicts", RATIO_VERDICTS,
				    unskew_verdict_names, VERDICT_NONE);
	unskew_levels_append_ratios(out, levels, "Stacks that end before the root", RATIO_BREAKS,
				    unskew_method_names, NR_METHODS);
	unskew_levels_append_ratios(out, levels, "Stacks that differ from the best", RATIO_DIFFERS,
				    unskew_method_names, NR_METHODS);
	for (int i = 0; i < NR_TRAITS; i++)
		traits[i] = unskew_traits[i].phrase;
	unskew_levels_append_ratios(out, levels, "The PMI", RATIO_TRAITS, traits, NR_TRAITS);
	for (int measure = 0; measure < NR_MEASURES; measure++)
		unskew_levels_append_histograms(out, levels, measure);
}

void unskew_comparison_text(GString *out, const struct comparison *comparison, const char *symfs)
{
	g_autoptr(GPtrArray) conclusions = unskew_conclusions(comparison);
	g_autoptr(GArray) terms = unskew_glossary(comparison);

	append_literal(out, "Conclusions (the terms are defined at the end)\n");
	for (guint i = 0; i < conclusions->len; i++)
		append_paragraph(out, "  - ", conclusions->pdata[i]);
	append_literal(out, "\n");
	append_origin(out, comparison);
	for (guint i = 0; i < comparison->families->len; i++) {
		const struct family *family = comparison->families->pdata[i];

		if (comparison->families->len > 1)
			append_fact(out, "\n==== Event:", family->name);
		append_family(out, family, symfs);
	}
	append_literal(out, "\nTerms\n");
	for (guint i = 0; i < terms->len; i++) {
		const struct term *term = &g_array_index(terms, struct term, i);
		g_autofree char *lead = g_strdup_printf("  %-15s", term->key);

		append_paragraph(out, lead, term->phrase);
	}
}

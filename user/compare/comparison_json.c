// SPDX-License-Identifier: GPL-2.0-or-later
#include "compare/comparison_formats.h"
#include "compare/conclusions.h"
#include "compare/glossary.h"
#include "report/json.h"

#define MIN_SHIFTS 20

/* A ratio that no sample has is null. @text, which may be NULL, is the caption for the page. */
static void append_ratio(GString *out, const char *key, const char *text, const struct level *level,
			 u32 ratio)
{
	struct estimate estimate = unskew_level_ratio(level, ratio);

	if (!estimate.runs) {
		unskew_json_text(out, key, NULL);
		return;
	}
	unskew_json_open(out, key, '{');
	if (text)
		unskew_json_text(out, "text", text);
	unskew_json_real(out, "share", estimate.mean);
	unskew_json_real(out, "margin", unskew_estimate_margin(&estimate));
	unskew_json_count(out, "count", unskew_level_counts(level, ratio).count);
	unskew_json_count(out, "of", (u64)estimate.samples);
	json_close(out, '}');
}

static void append_ratios(GString *out, const char *key, const struct level *level, u32 first,
			  const char *const *names, u32 count)
{
	unskew_json_open(out, key, '{');
	for (u32 i = 0; i < count; i++)
		append_ratio(out, names[i], NULL, level, first + i);
	json_close(out, '}');
}

static void append_histogram(GString *out, const struct term *term,
			     const struct histogram *histogram)
{
	if (!histogram->count) {
		unskew_json_text(out, term->key, NULL);
		return;
	}
	unskew_json_open(out, term->key, '{');
	unskew_json_text(out, "text", term->phrase);
	unskew_json_count(out, "known", histogram->count);
	unskew_json_count(out, "min", histogram->min);
	unskew_json_count(out, "max", histogram->max);
	unskew_json_real(out, "mean", histogram->sum / (double)histogram->count);
	unskew_json_open(out, "histogram", '[');
	for (u32 i = bucket_of(histogram->min); i <= bucket_of(histogram->max); i++) {
		unskew_json_open(out, NULL, '{');
		unskew_json_count(out, "from", bucket_first(i));
		unskew_json_count(out, "to", bucket_last(i));
		unskew_json_count(out, "samples", histogram->buckets[i]);
		json_close(out, '}');
	}
	g_string_append(out, "]}");
}

static void append_level(GString *out, const struct level *level)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "name", level->name);
	unskew_json_text(out, "event", level->event);
	unskew_json_text(out, "family", level->family->name);
	unskew_json_count(out, "column", level->column);
	unskew_json_count(out, "precise", level->precise);
	unskew_json_text(out, "programmed", level->programmed);
	unskew_json_count(out, "runs", level->runs->len);
	unskew_json_count(out, "samples", level->samples);
	unskew_json_count(out, "lost", level->losses[LOSS_SAMPLES]);
	unskew_json_count(out, "throttled", level->losses[LOSS_THROTTLES]);
	unskew_json_pmu_time(out, &level->pmu_time);
	unskew_json_open(out, "distance", '{');
	for (int i = 0; i < NR_MEASURES; i++)
		append_histogram(out, &unskew_measures[i], &level->histograms[i]);
	json_close(out, '}');
	unskew_json_open(out, "pmi", '{');
	for (int i = 0; i < NR_TRAITS; i++)
		append_ratio(out, unskew_traits[i].key, unskew_traits[i].phrase, level,
			     RATIO_TRAITS + i);
	json_close(out, '}');
	append_ratios(out, "proved", level, RATIO_PROVED, (const char *[]){ "exact_to_root" }, 1);
	append_ratio(out, "perf_breaks", NULL, level, RATIO_BROKEN);
	append_ratios(out, "verdicts", level, RATIO_VERDICTS, unskew_verdict_names, VERDICT_NONE);
	append_ratios(out, "breaks", level, RATIO_BREAKS, unskew_method_names, NR_METHODS);
	append_ratios(out, "differs", level, RATIO_DIFFERS, unskew_method_names, NR_METHODS);
	append_ratios(out, "blame", level, RATIO_BLAME, unskew_insn_class_names, NR_INSN_CLASSES);
	json_close(out, '}');
}

static void append_shifts(GString *out, const struct contrast *contrast, enum grain grain)
{
	const GArray *shifts = contrast->shifts[grain];

	unskew_json_open(out, grain == GRAIN_FUNCTION ? "functions" : "instructions", '[');
	for (guint i = 0; i < MIN(shifts->len, MAX(contrast->nr_effects[grain], MIN_SHIFTS)); i++) {
		const struct shift *shift = contrast_shift(contrast, grain, i);

		unskew_json_open(out, NULL, '{');
		unskew_json_text(out, "function", shift->item->function);
		unskew_json_text(out, "dso", shift->item->dso);
		if (grain == GRAIN_INSTRUCTION) {
			unskew_json_hex(out, "offset", shift->item->offset);
			unskew_json_text(out, "code", shift->item->code);
		}
		unskew_json_real(out, "from", shift->from);
		unskew_json_real(out, "to", shift->to);
		unskew_json_count(out, "from_samples", item_samples(contrast->from, shift->item));
		unskew_json_count(out, "to_samples", item_samples(contrast->to, shift->item));
		unskew_json_real(out, "margin", shift->margin);
		unskew_json_bool(out, "effect", shift->is_effect);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void append_contrast(GString *out, const struct contrast *contrast)
{
	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "from", contrast->from->name);
	unskew_json_text(out, "to", contrast->to->name);
	unskew_json_count(out, "effects",
			  contrast->nr_effects[GRAIN_FUNCTION] +
				  contrast->nr_effects[GRAIN_INSTRUCTION]);
	for (int grain = 0; grain < NR_GRAINS; grain++)
		append_shifts(out, contrast, grain);
	json_close(out, '}');
}

static void append_annotated(GString *out, const struct family *family)
{
	g_autofree char *why = unskew_why_annotated(family);

	unskew_json_open(out, NULL, '{');
	unskew_json_text(out, "family", family->name);
	unskew_json_text(out, "text", why);
	unskew_json_bool(out, "effect", family->most_shifted->is_effect);
	unskew_annotation_json(out, &family->annotation, family->annotated);
	json_close(out, '}');
}

static void append_families(GString *out, const GPtrArray *families)
{
	unskew_json_open(out, "shifts", '[');
	for (guint i = 0; i < families->len; i++) {
		const struct family *family = families->pdata[i];

		for (guint j = 0; j < family->contrasts->len; j++)
			append_contrast(out, family_contrast(family, j));
	}
	json_close(out, ']');
	unskew_json_open(out, "annotated", '[');
	for (guint i = 0; i < families->len; i++)
		if (((struct family *)families->pdata[i])->most_shifted)
			append_annotated(out, families->pdata[i]);
	json_close(out, ']');
}

static void append_words(GString *out, const struct comparison *comparison)
{
	g_autoptr(GPtrArray) conclusions = unskew_conclusions(comparison);
	g_autoptr(GArray) terms = unskew_glossary(comparison);

	unskew_json_texts(out, "conclusions", conclusions);
	unskew_json_texts(out, "warnings", comparison->warnings);
	unskew_json_text(out, "filter", comparison->filter);
	unskew_json_open(out, "terms", '{');
	for (guint i = 0; i < terms->len; i++) {
		const struct term *term = &g_array_index(terms, struct term, i);

		unskew_json_text(out, term->key, term->phrase);
	}
	json_close(out, '}');
}

void unskew_comparison_json(GString *out, const struct comparison *comparison)
{
	unskew_json_open(out, NULL, '{');
	append_words(out, comparison);
	unskew_json_real(out, "confidence", 1 - INTERVAL_RISK);
	unskew_json_open(out, "machines", '[');
	for (guint i = 0; i < comparison->machines->len; i++) {
		unskew_json_open(out, NULL, '{');
		unskew_json_machine(out, comparison->machines->pdata[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
	unskew_json_open(out, "levels", '[');
	for (guint i = 0; i < comparison->levels->len; i++)
		append_level(out, comparison->levels->pdata[i]);
	json_close(out, ']');
	append_families(out, comparison->families);
	g_string_append(out, "}\n");
}

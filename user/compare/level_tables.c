// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "base/append.h"
#include "compare/conclusions.h"
#include "compare/level_tables.h"

#define TITLE_WIDTH 38
#define CELL_WIDTH 16

static const struct level *level_at(const GPtrArray *levels, guint index)
{
	return levels->pdata[index];
}

static void start_row(GString *out, const char *title)
{
	g_string_append_printf(out, "\n  %-*s", TITLE_WIDTH - 2, title);
}

/* A column is as wide as its level's name needs. */
static void __printf(3, 4)
	append_cell(GString *out, const struct level *level, const char *format, ...)
{
	g_autoptr(GString) cell = g_string_new(NULL);
	va_list args;

	va_start(args, format);
	unskew_text_append_vprintf(cell, format, args);
	va_end(args);
	g_string_append_printf(out, " %*s", (int)MAX(CELL_WIDTH - 1, strlen(level->name) + 1),
			       cell->str);
}

/* Each table names its columns, since the first has long scrolled away. */
static void start_table(GString *out, const GPtrArray *levels, const char *heading)
{
	g_string_append_printf(out, "\n%s", heading);
	if (strlen(heading) < TITLE_WIDTH)
		g_string_append_printf(out, "%*s", TITLE_WIDTH - (int)strlen(heading), "");
	else
		start_row(out, "");
	for (guint i = 0; i < levels->len; i++)
		append_cell(out, level_at(levels, i), "%s", level_at(levels, i)->name);
}

void unskew_levels_append_counts(GString *out, const GPtrArray *levels)
{
	static const char *const titles[] = { "Precise level", "Runs", "Samples", "Lost",
					      "Throttled" };

	start_table(out, levels, "What was recorded");
	for (size_t row = 0; row < ARRAY_SIZE(titles); row++) {
		start_row(out, titles[row]);
		for (guint i = 0; i < levels->len; i++) {
			const struct level *level = level_at(levels, i);
			const u64 counts[] = { level->precise, level->runs->len, level->samples,
					       level->losses[LOSS_SAMPLES],
					       level->losses[LOSS_THROTTLES] };

			append_cell(out, level, "%" PRIu64, counts[row]);
		}
	}
	append_literal(out, "\n");
	for (guint i = 0; i < levels->len; i++) {
		g_autofree char *counted = unskew_pmu_time_describe(&level_at(levels, i)->pmu_time);

		if (!counted)
			continue;
		append_literal(out, "  ");
		unskew_text_append(out, level_at(levels, i)->name, "");
		g_string_append_printf(out, " %s\n", counted);
	}
}

static void append_estimate(GString *out, const struct level *level, u32 ratio)
{
	struct estimate estimate = unskew_level_ratio(level, ratio);
	double margin = unskew_estimate_margin(&estimate);
	g_autoptr(GString) cell = g_string_new(estimate.runs ? NULL : "-");

	if (estimate.runs)
		unskew_append_share(cell, estimate.mean);
	if (isfinite(margin))
		g_string_append_printf(cell, " +-%.1f", CLAMP(100 * margin, 0.1, 100));
	append_cell(out, level, "%s", cell->str);
}

/* The shares, and below them their counts. */
static void append_ratio(GString *out, const GPtrArray *levels, const char *title, u32 ratio)
{
	start_row(out, title);
	for (guint i = 0; i < levels->len; i++)
		append_estimate(out, level_at(levels, i), ratio);
	start_row(out, "");
	for (guint i = 0; i < levels->len; i++) {
		struct ratio counts = unskew_level_counts(level_at(levels, i), ratio);

		if (counts.of)
			append_cell(out, level_at(levels, i), "%" PRIu64 "/%" PRIu64, counts.count,
				    counts.of);
		else
			append_cell(out, level_at(levels, i), "-");
	}
}

void unskew_levels_append_ratios(GString *out, const GPtrArray *levels, const char *heading,
				 u32 first, const char *const *titles, u32 count)
{
	bool started = false;

	for (u32 row = 0; row < count; row++) {
		u64 known = 0;

		for (guint i = 0; i < levels->len; i++)
			known += unskew_level_counts(level_at(levels, i), first + row).of;
		if (!known)
			continue;
		if (!started)
			start_table(out, levels, heading);
		started = true;
		append_ratio(out, levels, titles[row], first + row);
	}
	append_text(out, started ? "\n" : "");
}

static void append_part(GString *out, const struct level *level, u64 part, u64 whole)
{
	g_autoptr(GString) share = g_string_new(NULL);

	if (!whole) {
		append_cell(out, level, "-");
		return;
	}
	unskew_append_share(share, (double)part / (double)whole);
	append_cell(out, level, "%" PRIu64 " %6s", part, share->str);
}

static void append_extent(GString *out, const GPtrArray *levels, enum measure measure)
{
	start_row(out, "known in");
	for (guint i = 0; i < levels->len; i++) {
		const struct level *level = level_at(levels, i);

		append_part(out, level, level->histograms[measure].count, level->samples);
	}
	start_row(out, "least..most");
	for (guint i = 0; i < levels->len; i++) {
		const struct histogram *histogram = &level_at(levels, i)->histograms[measure];

		if (histogram->count)
			append_cell(out, level_at(levels, i),
				    histogram->max < 1000000 ? "%" PRIu64 "..%.0f" :
							       "%" PRIu64 "..%.1e",
				    histogram->min, (double)histogram->max);
		else
			append_cell(out, level_at(levels, i), "-");
	}
}

void unskew_levels_append_histograms(GString *out, const GPtrArray *levels, enum measure measure)
{
	bool started = false;

	for (u32 bucket = 0; bucket < NR_BUCKETS; bucket++) {
		char title[48];
		u64 count = 0;

		for (guint i = 0; i < levels->len; i++)
			count += level_at(levels, i)->histograms[measure].buckets[bucket];
		if (!count)
			continue;
		if (!started) {
			start_table(out, levels, unskew_measures[measure].phrase);
			append_extent(out, levels, measure);
		}
		started = true;
		if (bucket < 2)
			g_snprintf(title, sizeof(title), "%u", bucket);
		else
			g_snprintf(title, sizeof(title), "%" PRIu64 "-%" PRIu64,
				   bucket_first(bucket), bucket_last(bucket));
		start_row(out, title);
		for (guint i = 0; i < levels->len; i++) {
			const struct histogram *histogram =
				&level_at(levels, i)->histograms[measure];

			append_part(out, level_at(levels, i), histogram->buckets[bucket],
				    histogram->count);
		}
	}
	append_text(out, started ? "\n" : "");
}

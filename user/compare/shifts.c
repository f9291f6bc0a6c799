// SPDX-License-Identifier: GPL-2.0-or-later
/* Holds each level against the most precise one of its event. */
#include <math.h>

#include "compare/comparison.h"

/*
 * So many builds of a function are annotated: an old and a new one. JIT code would have one for
 * each run.
 */
#define MAX_BUILDS 2

static struct estimate cost_of(const struct level *level, const struct cost_item *item)
{
	struct estimate estimate = NO_ESTIMATE;

	for (guint i = 0; i < level->runs->len; i++) {
		const struct run *run = level->runs->pdata[i];
		u64 weight = sums_get(run->weights, item);

		unskew_estimate_add(&estimate, (double)weight / (double)MAX(run->weight, 1),
				    run->samples);
	}
	return estimate;
}

/* Effects come first, then functions before instructions, and then the largest. */
static int by_rank(const void *left, const void *right)
{
	const struct shift *a = left, *b = right;
	int order = COMPARE(b->is_effect, a->is_effect);

	order = order ?: COMPARE(a->item->grain, b->item->grain);
	order = order ?: COMPARE(fabs(b->to - b->from), fabs(a->to - a->from));
	order = order ?: strcmp(a->item->function, b->item->function);
	order = order ?: COMPARE(a->item->offset, b->item->offset);
	return order ?: strcmp(a->item->dso, b->item->dso);
}

static void find_shifts(const struct comparison *comparison, struct contrast *contrast,
			const u64 nr_tests[NR_GRAINS])
{
	GHashTableIter iterator;
	void *key;

	for (int grain = 0; grain < NR_GRAINS; grain++)
		contrast->shifts[grain] = g_array_new(FALSE, FALSE, sizeof(struct shift));
	g_hash_table_iter_init(&iterator, comparison->items);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		const struct cost_item *item = key;
		struct estimate from = cost_of(contrast->from, item),
				to = cost_of(contrast->to, item);
		struct shift shift = { item, from.mean, to.mean, 0, false };

		if (from.mean == to.mean)
			continue;
		shift.margin = unskew_difference_margin(&from, &to, nr_tests[item->grain]);
		shift.is_effect = fabs(to.mean - from.mean) > shift.margin;
		contrast->nr_effects[item->grain] += shift.is_effect;
		g_array_append_val(contrast->shifts[item->grain], shift);
	}
	for (int grain = 0; grain < NR_GRAINS; grain++)
		g_array_sort(contrast->shifts[grain], by_rank);
}

static int by_precision(const void *left, const void *right)
{
	const struct level *a = *(struct level *const *)left, *b = *(struct level *const *)right;
	int order = strcmp(a->family->name, b->family->name);

	order = order ?: COMPARE(a->precise, b->precise);
	return order ?: COMPARE(a->set, b->set);
}

static int by_name(const void *a, const void *b)
{
	return strcmp((*(struct family *const *)a)->name, (*(struct family *const *)b)->name);
}

static void name_levels(const GPtrArray *levels)
{
	bool sets = false;

	for (guint i = 0; i < levels->len; i++)
		sets |= ((struct level *)levels->pdata[i])->set != 0;
	for (guint i = 0; i < levels->len; i++) {
		struct level *level = levels->pdata[i];

		level->name = sets ? g_strdup_printf("%s #%u", level->event, level->set + 1) :
				     g_strdup(level->event);
		annotation_column(&level->family->annotation, level->column)->title = unskew_intern(
			"%u run%s%s", level->runs->len, level->runs->len > 1 ? "s" : "",
			sets ? unskew_intern(" of set %u", level->set + 1) : "");
	}
}

/* Its function, once for each build of its binary. There is none where the bounds are unknown. */
static GPtrArray *annotated_for(const struct family *family, const struct cost_item *item)
{
	GPtrArray *found = unskew_annotation_find(&family->annotation, item->function);

	for (guint i = found->len; i--;)
		if (((struct annotated_function *)found->pdata[i])->dso != item->dso)
			g_ptr_array_remove_index(found, i);
	g_ptr_array_set_size(found, (gint)MIN(found->len, MAX_BUILDS));
	return found;
}

static void offer_for_annotation(struct family *family, const struct contrast *contrast,
				 enum grain grain)
{
	for (u32 i = 0; i < contrast->shifts[grain]->len; i++) {
		const struct shift *shift = contrast_shift(contrast, grain, i);
		g_autoptr(GPtrArray) found = NULL;

		if (family->most_shifted && by_rank(shift, family->most_shifted) >= 0)
			return;
		found = annotated_for(family, shift->item);
		if (!found->len)
			continue;
		family->most_shifted = shift;
		family->most_shifted_in = contrast;
		g_ptr_array_unref(family->annotated);
		family->annotated = g_steal_pointer(&found);
	}
}

static void contrast_levels(const struct comparison *comparison, struct family *family,
			    const u64 nr_tests[NR_GRAINS])
{
	g_array_set_size(family->contrasts, family->levels->len - 1);
	for (guint i = 0; i < family->contrasts->len; i++) {
		struct contrast *contrast = family_contrast(family, i);

		contrast->from = family->levels->pdata[i];
		contrast->to = family->levels->pdata[family->contrasts->len];
		find_shifts(comparison, contrast, nr_tests);
		for (int grain = 0; grain < NR_GRAINS; grain++)
			offer_for_annotation(family, contrast, grain);
	}
}

void unskew_comparison_finish(struct comparison *comparison)
{
	GPtrArray *levels = comparison->levels, *families = comparison->families;
	u64 nr_contrasts = levels->len - families->len, nr_tests[NR_GRAINS] = { 0 };
	GHashTableIter iterator;
	void *item;

	g_ptr_array_sort(families, by_name);
	g_ptr_array_sort(levels, by_precision);
	name_levels(levels);
	for (guint i = 0; i < levels->len; i++)
		g_ptr_array_add(((struct level *)levels->pdata[i])->family->levels,
				levels->pdata[i]);
	/* The grains share the risk evenly, so that the many instructions do not drown the functions. */
	g_hash_table_iter_init(&iterator, comparison->items);
	while (g_hash_table_iter_next(&iterator, &item, NULL))
		nr_tests[((struct cost_item *)item)->grain] += NR_GRAINS * nr_contrasts;
	for (guint i = 0; i < families->len; i++)
		contrast_levels(comparison, families->pdata[i], nr_tests);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Holds each level against the most precise one of its event. */
#include <math.h>

#include "compare/comparison.h"

static struct estimate cost_of(const struct level *level, const struct cost_item *item)
{
	struct estimate estimate = NO_ESTIMATE;

	for (guint i = 0; i < level->runs->len; i++) {
		const struct run *run = level->runs->pdata[i];
		u64 weight = GPOINTER_TO_SIZE(g_hash_table_lookup(run->weights, item));

		unskew_estimate_add(&estimate, (double)weight / (double)MAX(run->weight, 1),
				    run->samples);
	}
	return estimate;
}

static int by_size(const void *left, const void *right)
{
	const struct shift *a = left, *b = right;
	int order = COMPARE(b->is_effect, a->is_effect);

	order = order ?: COMPARE(fabs(b->to - b->from), fabs(a->to - a->from));
	order = order ?: strcmp(a->item->function, b->item->function);
	return order ?: COMPARE(a->item->offset, b->item->offset);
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
		g_array_sort(contrast->shifts[grain], by_size);
}

static int by_precision(const void *left, const void *right)
{
	const struct level *a = *(struct level *const *)left, *b = *(struct level *const *)right;
	int order = strcmp(a->family, b->family);

	order = order ?: COMPARE(a->precise, b->precise);
	return order ?: COMPARE(a->set, b->set);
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
	}
}

void unskew_comparison_finish(struct comparison *comparison)
{
	GPtrArray *levels = comparison->levels;
	GArray *contrasts = comparison->contrasts;
	const struct level *reference = NULL;
	u64 nr_tests[NR_GRAINS] = { 0 };
	GHashTableIter iterator;
	void *item;

	g_ptr_array_sort(levels, by_precision);
	name_levels(levels);
	for (guint i = levels->len; i--;) {
		struct contrast contrast = { .from = levels->pdata[i], .to = reference };

		if (reference && !strcmp(reference->family, contrast.from->family))
			g_array_prepend_val(contrasts, contrast);
		else
			reference = contrast.from;
	}
	/* The grains share the risk evenly, so that the many instructions do not drown the functions. */
	g_hash_table_iter_init(&iterator, comparison->items);
	while (g_hash_table_iter_next(&iterator, &item, NULL))
		nr_tests[((struct cost_item *)item)->grain] += NR_GRAINS * contrasts->len;
	for (guint i = 0; i < contrasts->len; i++)
		find_shifts(comparison, &g_array_index(contrasts, struct contrast, i), nr_tests);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/label_list.h"

struct numbered_label {
	struct label label;
	u32 number;
};

static guint hash_label(const void *key)
{
	const struct label *label = key;
	u64 sum = (uintptr_t)label->name + 3 * (uintptr_t)label->dso + 5 * (uintptr_t)label->line;

	return sum * GOLDEN_RATIO >> 32;
}

static gboolean same_label(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct label));
}

void unskew_label_list_init(struct label_list *list)
{
	list->by_number = g_ptr_array_new_with_free_func(g_free);
	list->set = g_hash_table_new(hash_label, same_label);
}

void unskew_label_list_clear(struct label_list *list)
{
	g_hash_table_unref(list->set);
	g_ptr_array_unref(list->by_number);
}

u32 unskew_label_number(struct label_list *list, struct label label)
{
	struct numbered_label key = { label, label_count(list) };
	struct numbered_label *known = g_hash_table_lookup(list->set, &key);

	if (!known) {
		known = g_memdup2(&key, sizeof(key));
		g_hash_table_add(list->set, known);
		g_ptr_array_add(list->by_number, known);
	}
	return known->number;
}

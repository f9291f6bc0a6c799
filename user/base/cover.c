// SPDX-License-Identifier: GPL-2.0-or-later
/* The tree holds ranges that do not overlap: each has its end for a key, and its start for a value. */
#include "base/cover.h"

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(GPOINTER_TO_SIZE(a), GPOINTER_TO_SIZE(b));
}

GTree *unskew_cover_new(void)
{
	return g_tree_new(compare_addresses);
}

bool unskew_cover_add(GTree *cover, u64 start, u64 end, cover_visit_t *visit, void *data)
{
	u64 at = start, first = start;
	GTreeNode *node;

	while ((node = g_tree_upper_bound(cover, GSIZE_TO_POINTER(start))) &&
	       GPOINTER_TO_SIZE(g_tree_node_value(node)) < end) {
		u64 from = GPOINTER_TO_SIZE(g_tree_node_value(node));

		if (visit && at < from)
			visit(at, from, data);
		first = MIN(first, from);
		at = GPOINTER_TO_SIZE(g_tree_node_key(node));
		g_tree_remove(cover, GSIZE_TO_POINTER(at));
	}
	if (visit && at < end)
		visit(at, end, data);
	g_tree_insert(cover, GSIZE_TO_POINTER(MAX(at, end)), GSIZE_TO_POINTER(first));
	return at == start;
}

bool unskew_cover_has(GTree *cover, u64 address)
{
	GTreeNode *node = g_tree_upper_bound(cover, GSIZE_TO_POINTER(address));

	return node && GPOINTER_TO_SIZE(g_tree_node_value(node)) <= address;
}

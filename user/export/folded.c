// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/append.h"
#include "export/folded.h"

void unskew_folded_write(FILE *file, const struct profile *profile, bool count_samples)
{
	const struct profile_node *top = &profile->root, *node;
	g_autoptr(GArray) lengths = g_array_new(FALSE, TRUE, sizeof(gsize));
	g_autoptr(GString) line = g_string_new(NULL);
	u32 depth = 0;

	if (top->first_child && !top->first_child->next_sibling)
		top = top->first_child;
	g_array_set_size(lengths, 1);
	for (node = top; (node = unskew_profile_next(top, node, &depth));) {
		g_string_truncate(line, g_array_index(lengths, gsize, depth - 1));
		append_text(line, depth > 1 ? ";" : "");
		unskew_text_append(line, node->name, ";");
		g_array_set_size(lengths, depth + 1);
		g_array_index(lengths, gsize, depth) = line->len;
		if (!node->samples)
			continue;
		append_literal(line, " ");
		append_decimal(line, count_samples ? node->samples : node_weight(node));
		append_literal(line, "\n");
		fwrite(line->str, 1, line->len, file);
	}
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The callers or the callees of one row of a table, as a tree in text. */
#ifndef UNSKEW_REPORT_CALL_TREE_H
#define UNSKEW_REPORT_CALL_TREE_H

#include "report/table.h"

struct call_tree {
	const struct table *table;
	const struct profile_event *event;
	const struct row *row;
	u64 whole; /* the weight that is 100% */
	bool callees;
	bool self_only; /* only the stacks whose leaf is the row */
	bool shows_row; /* as the first line */
	bool has_verdicts;
	/* Smaller branches are summed. If it is a @share_of_row, the first level is shown whole. */
	double least_share;
	bool share_of_row;
};

/* Each line has the self and the inclusive cost, the samples, the exact share, and the function. */
void unskew_call_tree_append(GString *out, const struct call_tree *tree);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The flame page's call trees, with each function's cost, callers and callees. Those are summed
 * here and not in the page, so that they stay true when the page gets only the widest frames.
 */
#ifndef UNSKEW_REPORT_FLAME_TREE_H
#define UNSKEW_REPORT_FLAME_TREE_H

#include "report/profile.h"

struct flame_forest;

struct flame_forest *unskew_flame_forest_new(void);
void unskew_flame_forest_free(struct flame_forest *forest);
/* Adds a tree for each event, whose stacks it sorts. @view and @profile have to outlive the forest. */
void unskew_flame_forest_add(struct flame_forest *forest, const char *view,
			     struct profile *profile);
/*
 * Adds the members "trees", "labels", "binaries" and "least_share" to an open object. If all of it
 * would make the page too large, whatever has less than "least_share" of its event is folded.
 */
void unskew_flame_forest_json(GString *out, const struct flame_forest *forest);

typedef struct flame_forest flame_forest_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flame_forest_t, unskew_flame_forest_free)

#endif

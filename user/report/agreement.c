// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/agreement.h"

/*
 * In the leaf only the function has to agree. The views of the PMI start at another IP than the
 * sample's, and would otherwise differ every time.
 */
static bool same_leaf(const struct frame *a, const struct frame *b)
{
	return a->ip == b->ip || (frame_function(a) && frame_function(a) == frame_function(b));
}

enum agreement unskew_agreement(const struct stack *view, const struct stack *best)
{
	if (!same_leaf(&view->frames[0], &best->frames[0]))
		return AGREEMENT_OTHER;
	for (u32 i = 1; i < MIN(view->nr, best->nr); i++)
		if (view->frames[i].ip != best->frames[i].ip)
			return AGREEMENT_OTHER;
	if (view->nr > best->nr)
		return best->end == END_ROOT ? AGREEMENT_OTHER : AGREEMENT_UNKNOWN;
	return view->nr < best->nr ? AGREEMENT_SHORT : AGREEMENT_SAME;
}

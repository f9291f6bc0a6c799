// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/sorted.h"
#include "repair/candidates.h"

static void add(struct candidates *candidates, struct site *site)
{
	struct caller caller = { 0, site };

	if (unskew_flow_fit(candidates->space, site, candidates->callee) == candidates->fit &&
	    unskew_space_address_of(candidates->space, site->binary, site->vaddr - 1,
				    &caller.address)) {
		caller.address++;
		g_array_append_val(candidates->calls, caller);
	}
}

bool unskew_candidates_start(struct candidates *candidates, const struct odds *odds,
			     struct space *space, struct function *callee, enum fit fit)
{
	const struct callers *callers = unskew_callers_of(space, callee);
	const GPtrArray *seen = unskew_odds_callers_seen(odds, callee);
	const GArray *own = fit == FIT_INDIRECT ? unskew_pointer_calls(callee->binary) : NULL;

	*candidates = (struct candidates){ odds, space, callee, fit, .is_small = own };
	candidates->calls = g_array_new(FALSE, FALSE, sizeof(struct caller));
	if (fit == FIT_DIRECT && !callers->too_many) {
		g_array_append_vals(candidates->calls, callers->calls->data, callers->calls->len);
		return false;
	}
	for (guint i = 0; seen && i < seen->len; i++)
		add(candidates, seen->pdata[i]);
	for (guint i = 0; own && i < own->len; i++)
		add(candidates, unskew_site_get(callee->binary, g_array_index(own, u64, i), true));
	return true;
}

static void add_calls_in(struct candidates *candidates, struct function *function, s32 cfa_offset)
{
	const GArray *calls = function->binary->elf ? unskew_calls_in(function) : NULL;

	for (guint i = 0; calls && i < calls->len; i++) {
		struct call_site *call = &g_array_index(calls, struct call_site, i);
		s32 own = cfa_offset == CFA_ANY ? CFA_ANY :
						  unskew_call_cfa_offset(function->binary, call);

		if (own == cfa_offset || own == CFA_WITHOUT_TABLE)
			add(candidates, unskew_site_get(function->binary, call->vaddr, true));
	}
}

void unskew_candidates_add_below(struct candidates *candidates, struct site *link, s32 cfa_offset)
{
	const GPtrArray *seen;
	struct reached reached;

	if (!link || !insn_is_call(&link->insn))
		return;
	unskew_flow_reach(candidates->space, link, &reached);
	for (u32 i = 0; i < reached.nr; i++)
		add_calls_in(candidates, reached.functions[i], cfa_offset);
	seen = reached.any_other ? unskew_odds_callees_seen(candidates->odds, link) : NULL;
	for (guint i = 0; seen && i < seen->len; i++)
		add_calls_in(candidates, seen->pdata[i], cfa_offset);
}

const GArray *unskew_candidates_list(struct candidates *candidates)
{
	GArray *calls = candidates->calls;
	struct caller *list = (struct caller *)calls->data;
	guint kept = 0;

	g_array_sort(calls, sorted_compare_u64);
	for (guint i = 0; i < calls->len; i++)
		if (!kept || list[i].address != list[kept - 1].address)
			list[kept++] = list[i];
	return g_array_set_size(calls, kept);
}

double unskew_candidates_untried(const struct candidates *candidates)
{
	return candidates->is_small ?
		       0 :
		       unskew_odds_of_new_caller(candidates->odds, candidates->callee);
}

void unskew_candidates_clear(struct candidates *candidates)
{
	g_clear_pointer(&candidates->calls, g_array_unref);
}

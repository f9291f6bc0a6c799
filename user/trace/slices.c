// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/slices.h"

/* Many events share one timing packet. A nanosecond between them keeps their order in a viewer. */
static u64 tick(struct slices *slices, u64 time)
{
	slices->clock = MAX(slices->clock + 1, time);
	return slices->clock;
}

void unskew_slices_begin(struct slices *slices, u64 time)
{
	struct slice gap = { slices->pid, slices->tid, .is_gap = true, .start = slices->clock };

	if (gap.start) {
		gap.start = tick(slices, 0);
		gap.end = tick(slices, time);
		slices->listener->slice(&gap, slices->listener->data);
	}
	slices->since = tick(slices, time);
}

void unskew_slices_call(struct slices *slices, u64 time)
{
	time = tick(slices, time);
	g_array_append_val(slices->entries, time);
}

static void finish(struct slices *slices, struct site *site, u64 time, bool exit_unseen)
{
	struct slice slice = { slices->pid,
			       slices->tid,
			       site,
			       .start = slices->since,
			       .end = tick(slices, time),
			       .exit_unseen = exit_unseen };
	GArray *entries = slices->entries;

	slice.entry_unseen = !entries->len;
	if (entries->len) {
		slice.start = g_array_index(entries, u64, entries->len - 1);
		g_array_set_size(entries, entries->len - 1);
	}
	slices->listener->slice(&slice, slices->listener->data);
}

void unskew_slices_return(struct slices *slices, struct site *site, u64 time)
{
	finish(slices, site, time, false);
}

void unskew_slices_end(struct slices *slices, struct site *leaf, const struct link *top, u64 time)
{
	if (!slices->since)
		return;
	finish(slices, leaf, time, true);
	for (; top->caller; top = top->caller)
		finish(slices, top->site, time, true);
	g_array_set_size(slices->entries, 0);
	slices->since = 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "trace/kernel_history.h"

static void add(struct kernel_history *history, struct past_run run)
{
	struct past_run *slot;

	if (!history->runs)
		history->runs = g_new0(struct past_run, KERNEL_HISTORY_RUNS);
	slot = &history->runs[history->added++ % KERNEL_HISTORY_RUNS];
	link_get(run.callers);
	unskew_link_put(slot->callers);
	*slot = run;
	history->nr = MIN(history->nr + 1, KERNEL_HISTORY_RUNS);
}

void unskew_kernel_history_add_step(struct kernel_history *history, const struct pt_step *step,
				    struct link *callers)
{
	u16 size = step->count == step->block->count ? step->block->size : step->to - step->ip;

	add(history, (struct past_run){ step->ip, size, step->count, callers });
}

void unskew_kernel_history_add_interrupt(struct kernel_history *history, struct link *interrupted)
{
	add(history, (struct past_run){ .callers = interrupted });
}

void unskew_kernel_history_restart(struct kernel_history *history)
{
	history->nr = 0;
}

void unskew_kernel_history_clear(struct kernel_history *history)
{
	for (u32 i = 0; history->runs && i < KERNEL_HISTORY_RUNS; i++)
		unskew_link_put(history->runs[i].callers);
	g_free(history->runs);
	*history = (struct kernel_history){};
}

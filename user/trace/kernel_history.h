/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel code that a task has last run on a CPU, with its callers: a precise event lies in it. */
#ifndef UNSKEW_TRACE_KERNEL_HISTORY_H
#define UNSKEW_TRACE_KERNEL_HISTORY_H

#include "trace/flow.h"
#include "trace/link.h"

/* The PMI's handler runs a few hundred blocks before it takes the sample's time. */
#define KERNEL_HISTORY_RUNS 8192

/* Instructions that ran one after the other; or with none, the interrupt that made @callers. */
struct past_run {
	u64 ip;
	u16 size;
	u16 count;
	struct link *callers;
};

struct kernel_history {
	struct past_run *runs; /* a ring */
	u64 added;
	u32 nr;
};

void unskew_kernel_history_add_step(struct kernel_history *history, const struct pt_step *step,
				    struct link *callers);
void unskew_kernel_history_add_interrupt(struct kernel_history *history, struct link *interrupted);
/* What comes next does not follow from what is there. */
void unskew_kernel_history_restart(struct kernel_history *history);
void unskew_kernel_history_clear(struct kernel_history *history);

/* The newest has the age 0. Returns NULL past the oldest. */
static inline const struct past_run *kernel_history_at(const struct kernel_history *history,
						       u32 age)
{
	return age < history->nr ?
		       &history->runs[(history->added - 1 - age) % KERNEL_HISTORY_RUNS] :
		       NULL;
}

#endif

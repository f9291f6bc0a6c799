// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf exports neither get_perf_callchain() nor perf_prepare_sample(). But the overflow handler that
 * it gives an event by default calls them, and then drops the sample if the event has no buffer.
 */
#include <linux/sched/task_stack.h>

#include "callchain.h"
#include "chain.h"
#include "regs.h"

static perf_overflow_handler_t default_handler;

int unskew_callchain_prepare(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
	};
	struct perf_event *event = perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL);

	if (IS_ERR(event))
		return PTR_ERR(event);
	WRITE_ONCE(default_handler, event->overflow_handler);
	perf_event_release_kernel(event);
	return 0;
}

void unskew_callchain_request(struct perf_event_attr *attr, const struct unskew_config *config)
{
	if (!(config->flags & UNSKEW_CONFIG_CALLCHAIN))
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = UNSKEW_MAX_CALLCHAIN;
	attr->exclude_callchain_kernel = 1;
}

static bool differs(const struct unskew_regs *user, enum unskew_reg reg, unsigned long value)
{
	return unskew_regs_have(user, reg) && user->value[reg] != value;
}

/* In entry code the task's pt_regs are still those of its last entry, which perf does not notice. */
static bool starts_elsewhere(struct pt_regs *regs, const struct unskew_regs *user)
{
	if (!user_mode(regs))
		regs = task_pt_regs(current);
	return differs(user, UNSKEW_REG_IP, regs->ip) || differs(user, UNSKEW_REG_SP, regs->sp) ||
	       differs(user, UNSKEW_REG_BP, regs->bp);
}

struct unskew_chain unskew_callchain_copy(struct unskew_output *out, struct perf_event *event,
					  struct perf_sample_data *data, struct pt_regs *regs,
					  const struct unskew_regs *user)
{
	const struct perf_callchain_entry *entry;
	struct unskew_chain chain = {};

	if (starts_elsewhere(regs, user))
		return chain;
	/* The drivers of PEBS and IBS have made it already, from the PMI's registers. */
	if (!(data->sample_flags & PERF_SAMPLE_CALLCHAIN))
		READ_ONCE(default_handler)(event, data, regs);
	/* It lies in perf's buffer for this CPU and context, and starts with a mark and the IP. */
	entry = data->callchain;
	if (entry->nr < 2 || entry->ip[0] != PERF_CONTEXT_USER)
		return chain;
	chain.stop = entry->nr > UNSKEW_MAX_CALLCHAIN ? UNSKEW_STOP_FULL : UNSKEW_STOP_UNRECORDED;
	for (u64 i = 2; i < entry->nr; i++)
		unskew_chain_add(out, &chain, entry->ip[i], 0, 0);
	return chain;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "reconcile/run_on.h"

#define LATENCY_MEMORY 256

/* The fields of an Intel event selector that say what is counted (SDM vol. 3, IA32_PERFEVTSELx). */
#define SELECT_MEANING 0xff84ffffU
#define SELECT_CYCLES 0x003c
#define SELECT_INSTRUCTIONS 0x00c0
#define SELECT_INSTRUCTIONS_DISTRIBUTED 0x01c0
#define SELECT_FIXED_INSTRUCTIONS 0x0100
#define SELECT_BRANCHES 0x00c4
#define SELECT_BRANCHES_PRECISE 0x04c4

static enum unit generic_unit(u32 config)
{
	switch (config) {
	case PERF_COUNT_HW_CPU_CYCLES:
		return UNIT_CYCLES;
	case PERF_COUNT_HW_INSTRUCTIONS:
		return UNIT_INSTRUCTIONS;
	case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
		return UNIT_BRANCHES;
	default:
		return UNIT_UNKNOWN;
	}
}

enum unit unskew_event_unit(const struct event_info *event)
{
	/* The upper half of a generic event names the PMU of a hybrid CPU. */
	if (event->type == PERF_TYPE_HARDWARE)
		return generic_unit((u32)event->config);
	if (event->type != PERF_TYPE_RAW && !g_str_has_prefix(event->name, "cpu_"))
		return UNIT_UNKNOWN;
	switch (event->config & SELECT_MEANING) {
	case SELECT_CYCLES:
		return UNIT_CYCLES;
	case SELECT_INSTRUCTIONS:
	case SELECT_INSTRUCTIONS_DISTRIBUTED:
	case SELECT_FIXED_INSTRUCTIONS:
		return UNIT_INSTRUCTIONS;
	case SELECT_BRANCHES:
	case SELECT_BRANCHES_PRECISE:
		return UNIT_BRANCHES;
	default:
		return UNIT_UNKNOWN;
	}
}

u64 unskew_run_on_error(const struct latency *latency, u64 run_on, u64 distance)
{
	return (u64)MIN(fabs((double)distance + latency->events - (double)run_on), INT32_MAX);
}

void unskew_run_on_learn(struct latency *latency, u64 run_on, u64 distance)
{
	if (!run_on)
		return;
	latency->samples = MIN(latency->samples + 1, LATENCY_MEMORY);
	latency->events += ((double)run_on - (double)distance - latency->events) / latency->samples;
}
